//go:build linux

package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/client"
	_ "github.com/rally/rally/client/webtransport"
	"github.com/rally/rally/examples/swarm"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
)

func (b *bench) startCluster(t testcluster.T, options testcluster.Options) (cluster *testcluster.Cluster, pids []int) {
	options.Env = []string{oneProc}
	cluster = testcluster.Start(t, options)
	for _, node := range cluster.Nodes {
		check(t, pin(node.PID(), b.serverCore))
		pids = append(pids, node.PID())
	}
	return cluster, pids
}

func (b *bench) measureRally(t testcluster.T, s setup) sample {
	nodes := testcluster.Options{Nodes: s.nodes, Binary: s.binary, WebTransport: s.webTransport}
	play := load.Options{Game: s.server, Players: s.players, MatchSize: matchSize, SnapshotHz: tickRate, Transport: client.UDP}
	if s.webTransport {
		play.Transport = client.WebTransport
	}
	if s.webSocket {
		nodes.Args = webSocketTLS(t)
		play.Transport, play.Join = client.WebSocket, []client.Option{client.WithTLS(fixedTLS("http/1.1"))}
	}
	if s.server == swarm.Game.Name {
		play.MatchSize, play.SnapshotHz, play.Games = s.players, 30, []game.Definition{swarm.Game}
		play.Params = &structpb.Struct{Fields: map[string]*structpb.Value{"entities": structpb.NewNumberValue(float64(s.entities))}}
	}
	cluster, pids := b.startCluster(t, nodes)
	finish := func() load.Report { return load.Report{} }
	if s.players > mostRealClients {
		finish = startLightLoad(t, cluster, s.players)
	} else if s.players > 0 {
		finish = startLoad(t, cluster, play)
	}

	time.Sleep(warmUp)
	profiled := b.startProfile(cluster, s)
	before := scrape(t, cluster)
	result := b.window(s, pids...)
	after := scrape(t, cluster)
	check(t, <-profiled)
	result.liveMemory = liveMemory(t, cluster)
	report := finish()
	result.fault = report.Err()

	// Counters were read just outside the window, so they are scaled to it.
	scale := result.seconds / after.at.Sub(before.at).Seconds()
	grown := func(series string) float64 { return (after.values[series] - before.values[series]) * scale }
	result.allocations = grown("go_memstats_mallocs_total")
	result.packets = grown("rally_packets_received_total") + grown("rally_packets_sent_total")
	result.bytesOut = grown("rally_traffic_sent_bytes_total")
	lateness := after.histogram("rally_tick_lateness_seconds").Since(before.histogram("rally_tick_lateness_seconds"))
	result.latenessP99, result.onTime = lateness.Quantile(0.99), shareWithin(lateness, 0.004)
	result.tickP99 = after.histogram("rally_tick_duration_seconds").Since(before.histogram("rally_tick_duration_seconds")).Quantile(0.99)
	if s.players > 0 {
		inputs := (grown("rally_inputs_expected_total") - grown("rally_inputs_missed_total")) / (result.seconds * tickRate)
		states := float64(report.Snapshots) / (report.Seconds * float64(play.SnapshotHz))
		result.arrived = min(inputs, states) / float64(s.players)
	}
	return result
}

// webSocketTLS gives the flags with which a node has the certificate of its peer in the benchmark.
func webSocketTLS(t testcluster.T) []string {
	certificate := fixedTLS("").Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	check(t, err)
	file, err := os.CreateTemp("", "rally-bench-*.pem")
	check(t, err)
	t.Cleanup(func() { _ = os.Remove(file.Name()) })
	check(t, errors.Join(pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		pem.Encode(file, &pem.Block{Type: "PRIVATE KEY", Bytes: key}), file.Close()))
	return []string{"--ws-tls-cert", file.Name(), "--ws-tls-key", file.Name()}
}

// startLoad returns once all bots have joined. They play until finish is called.
func startLoad(t testcluster.T, cluster *testcluster.Cluster, options load.Options) (finish func() load.Report) {
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	joined, ended := make(chan struct{}), make(chan error, 1)
	options.APIs, options.HTTP, options.Duration = cluster.APIs(), cluster.HTTP, 24*time.Hour
	options.OnJoined = func([]string) { close(joined) }
	var report load.Report
	go func() {
		var err error
		report, err = load.Run(ctx, options)
		ended <- err
	}()
	select {
	case <-joined:
	case err := <-ended:
		t.Fatalf("the bots did not start: %v", err)
	}
	return func() load.Report {
		stop()
		check(t, <-ended)
		return report
	}
}

func (b *bench) startProfile(cluster *testcluster.Cluster, s setup) <-chan error {
	saved := make(chan error, 1)
	if b.profile == "" {
		saved <- nil
		return saved
	}
	name := s.server
	if s.webTransport {
		name += "-webtransport"
	} else if s.webSocket {
		name += "-websocket"
	}
	go func() {
		url := fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", cluster.API(), b.duration.Seconds())
		saved <- download(cluster.HTTP, url, filepath.Join(b.profile, fmt.Sprintf("%s-%d-on-%d.pprof", name, s.players+s.entities, s.nodes)))
	}()
	return saved
}

func download(web *http.Client, url, path string) error {
	response, err := web.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o644)
}
