package cluster

import (
	"time"

	"github.com/rally/rally/cluster/internal/balance"
	"github.com/rally/rally/cluster/internal/peer"
	"github.com/rally/rally/cluster/internal/replica"
)

// Settings are the cluster's timings and limits.
type Settings struct {
	Failover  replica.Settings `yaml:"failover"`
	Peers     peer.Settings    `yaml:"peers"`
	Rebalance balance.Settings `yaml:"rebalance"`
	// Lease is how long a node stays a member after its last word to etcd.
	Lease time.Duration `yaml:"lease"`
	// LostAfter is how long a match's owner and standby may both be gone before it ends as lost.
	// With the lease, it should be under the time for which clients try to resume, so that they learn of it.
	LostAfter time.Duration `yaml:"lostAfter"`
	// DrainTimeout is how long a match that cannot move plays on in a drain.
	DrainTimeout time.Duration `yaml:"drainTimeout"`
	// CallTimeout bounds a call to etcd or to a match's owner, retries included.
	CallTimeout time.Duration `yaml:"callTimeout"`
	// MaxCPU is the share of its cores that a node may use after taking over from a dead one.
	MaxCPU float64 `yaml:"maxCPU"`
	// MaxLateness is how late the ticks of a 60 Hz match may begin. Other matches get the same share
	// of their tick period.
	MaxLateness time.Duration `yaml:"maxLateness"`
}

// DefaultSettings returns the usual timings and limits.
func DefaultSettings() Settings {
	return Settings{
		Failover:     replica.DefaultSettings(),
		Peers:        peer.DefaultSettings(),
		Rebalance:    balance.DefaultSettings(),
		Lease:        5 * time.Second,
		LostAfter:    20 * time.Second,
		DrainTimeout: 25 * time.Second,
		CallTimeout:  4 * time.Second,
		MaxCPU:       0.9,
		MaxLateness:  10 * time.Millisecond,
	}
}

// MaxLatePeriods is MaxLateness in tick periods.
func (s Settings) MaxLatePeriods() float64 { return s.MaxLateness.Seconds() * 60 }
