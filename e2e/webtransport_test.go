//go:build unix

package e2e

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/selfsigned"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/lab/netsim/proxy"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestWebTransportOutlivesItsCertificatesAKillAndADrain(t *testing.T) {
	const rotation = 2 * time.Second
	f := startFaulty(t, testcluster.Options{WebTransport: true, Args: []string{"--webtransport-rotation", rotation.String()}})
	id, tokens := f.create("probe", "ada", "bob")
	ada := f.join(tokens[0], client.WithTransport(client.WebTransport))
	ada.echo("first")
	f.await(id, "the link to be named", func(m *rallyv1.Match) bool { return m.GetSeats()[0].GetLink().GetTransport() == "webtransport" })

	seat, err := token.Parse(tokens[1])
	f.must(err)
	listed, err := apiclient.Over(f.HTTP, f.API()).Cluster.ListNodes(t.Context(), connect.NewRequest(new(rallyv1.ListNodesRequest)))
	f.must(err)
	if got := listed.Msg.GetNodes()[0].GetPublicWebtransport(); got != "https://"+f.Nodes[0].WebTransport || len(tokens[1]) > 700 {
		t.Errorf("the first node is at %q, and a token has %d characters", got, len(tokens[1]))
	}
	ring, err := keyring.New(testcluster.ClusterKey)
	f.must(err)
	testcluster.Eventually(t, "the token's certificates to be replaced", func() bool {
		presented := selfsigned.New(ring, rotation).Hashes(time.Now())[0]
		return !slices.ContainsFunc(seat.CertificateHashes, func(hash []byte) bool { return bytes.Equal(hash, presented) })
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = client.Join(ctx, tokens[1], client.WithTransport(client.WebTransport), client.WithReconnect(client.Reconnect{MaxAttempts: 1}))
	if err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with the old hashes: %v", err)
	}

	for _, fault := range []func(*testcluster.Node){(*testcluster.Node).Kill, (*testcluster.Node).Drain} {
		owner := f.owner(id)
		fault(owner)
		ada.echo("after " + owner.Name)
		if info := ada.Info(); info.Transport != client.WebTransport || info.Node == owner.Name {
			t.Errorf("ada is on %s over %v", info.Node, info.Transport)
		}
	}
}

func TestPlayGoesOnWhereLargeDatagramsAreDropped(t *testing.T) {
	public := testcluster.FreeAddress(t)
	f := startFaulty(t, testcluster.Options{Nodes: 1, Args: []string{"--public-udp", public}})
	startProxy(t, proxy.Config{Listen: public, UDP: f.Nodes[0].UDP, Profile: netsim.Profile{MaxPayload: 972}})
	_, tokens := f.create("probe", "ada")
	ada := f.join(tokens[0], client.WithTransport(client.UDP))
	ada.echo(strings.Repeat("x", 5000))
}
