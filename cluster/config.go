package cluster

import (
	"log/slog"
	"net"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Config is what a node brings to the cluster.
type Config struct {
	// Self needs its name, addresses, place, limit and release. New fills in the rest.
	Self  *storev1.Member
	Host  *actors.Host
	Store *store.Store
	// Storage is nil if checkpoints are to be kept in etcd.
	Storage blob.Store
	// Ephemeral means that etcd ends with this node, so a drain ends matches and does not park them.
	Ephemeral bool
	Keys      *keyring.Ring
	// Peers is closed with the cluster.
	Peers    net.Listener
	Settings Settings
	Metrics  *telemetry.Metrics
	Tracer   *telemetry.Tracer
	Logger   *slog.Logger
}
