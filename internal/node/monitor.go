package node

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/base/crash"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/telemetry/export"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// monitorRetry spaces out the starts of a monitor that keeps exiting.
const monitorRetry = 5 * time.Second

// A monitor is this program started again. It turns aside here, before the program's own main runs.
func init() { crash.Serve(convict) }

// monitored is what the crash monitor knows of a node.
type monitored struct {
	Name      string
	Etcd      Etcd
	LogFormat string
}

// monitors keeps the process's one monitor briefed on every node in it.
var monitors = monitorKeeper{nodes: map[*Node]monitored{}}

type monitorKeeper struct {
	mu      sync.Mutex
	nodes   map[*Node]monitored
	current *crash.Monitor
}

// add returns the function that undoes it.
func (k *monitorKeeper) add(n *Node) (remove func()) {
	k.change(n.log, func() { k.nodes[n] = monitored{n.options.Name, n.options.Etcd, n.options.LogFormat} })
	return func() { k.change(n.log, func() { delete(k.nodes, n) }) }
}

func (k *monitorKeeper) change(log *slog.Logger, edit func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	edit()
	k.restart(log)
}

func (k *monitorKeeper) restart(log *slog.Logger) {
	if k.current != nil {
		k.current.Stop()
		k.current = nil
	}
	if len(k.nodes) == 0 {
		return
	}
	briefing, err := json.Marshal(slices.Collect(maps.Values(k.nodes)))
	if err == nil {
		k.current, err = crash.Start(briefing)
	}
	if err != nil {
		log.Warn("no crash monitor: a match that kills this node will cost more nodes before it is found", "error", err)
		return
	}
	go k.replace(k.current, log)
}

// replace starts another monitor if this one exits by itself.
func (k *monitorKeeper) replace(monitor *crash.Monitor, log *slog.Logger) {
	<-monitor.Done()
	if !k.is(monitor) {
		return
	}
	log.Warn("the crash monitor exited, and will be started again")
	time.Sleep(monitorRetry)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.current == monitor {
		k.restart(log)
	}
}

func (k *monitorKeeper) is(monitor *crash.Monitor) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current == monitor
}

// convict runs in the monitor, while the node's process is held in its last moment.
func convict(ctx context.Context, briefing []byte, report crash.Report) {
	var nodes []monitored
	fault := cluster.FaultOf(report)
	if fault == nil || json.Unmarshal(briefing, &nodes) != nil {
		return
	}
	for _, node := range nodes {
		if node.Name == fault.GetNodeName() {
			node.convict(ctx, fault)
		}
	}
}

func (m monitored) convict(ctx context.Context, fault *storev1.Fault) {
	log := export.Logger(os.Stderr, m.LogFormat, slog.LevelInfo).With("node", m.Name, "match", fault.GetMatchId())
	// The node's own report stands in the middle of a line.
	fmt.Fprintln(os.Stderr)
	log.Error("a match killed this node", "game", fault.GetGame(), "cause", fault.GetCause(), "stack", fault.GetStack())
	if err := m.store(ctx, fault); err != nil {
		log.Error("the match could not be ended, and may kill another node", "error", err)
	}
}

func (m monitored) store(ctx context.Context, fault *storev1.Fault) error {
	config, err := m.Etcd.clientConfig()
	if err != nil {
		return err
	}
	records, err := reachEtcd(ctx, config, m.Etcd.Prefix, func(error) {})
	if err != nil {
		return err
	}
	defer records.Close()
	for {
		try, cancel := context.WithTimeout(ctx, time.Second)
		err := cluster.Convict(try, records, fault)
		cancel()
		if err == nil || !wait.Sleep(ctx, 50*time.Millisecond) {
			return err
		}
	}
}
