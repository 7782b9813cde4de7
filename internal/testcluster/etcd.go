//go:build unix

package testcluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rally/rally/internal/lab/child"
)

// etcdVariable makes a program that called Main an etcd, with the config file that it names.
const etcdVariable = "RALLY_TEST_ETCD"

// EtcdBuild is a version of etcd.
type EtcdBuild string

// The builds.
const (
	// InstalledEtcd is the one on PATH. Debian's is 3.4, the oldest that Rally supports.
	InstalledEtcd EtcdBuild = "installed"
	// EmbeddedEtcd is the one that Rally links, here in a process of its own. It needs Main.
	EmbeddedEtcd EtcdBuild = "embedded"
)

// EtcdMember is an etcd process, which a test can freeze or give other data.
type EtcdMember struct {
	// Endpoint is the URL for clients. It may be changed before Start.
	Endpoint string

	t       T
	build   EtcdBuild
	dir     string
	config  map[string]any
	process *child.Process
}

// StartEtcd returns once a cluster of etcd serves. settings are keys of etcd's config file.
func StartEtcd(t T, build EtcdBuild, size int, settings map[string]any) []*EtcdMember {
	t.Helper()
	var members []*EtcdMember
	var peers []string
	for i := range size {
		name, peer := fmt.Sprint("etcd-", i), "http://"+FreeAddress(t)
		m := &EtcdMember{Endpoint: "http://" + FreeAddress(t), t: t, build: build}
		var err error
		m.dir, err = os.MkdirTemp("", "rally-etcd-")
		m.must(err)
		t.Cleanup(m.close)
		m.config = map[string]any{
			"name": name, "data-dir": m.dataDir(), "listen-peer-urls": peer, "initial-advertise-peer-urls": peer,
			"unsafe-no-fsync": true, "bcrypt-cost": 4,
		}
		if size == 1 {
			// A restarted member waits out an election.
			m.config["heartbeat-interval"], m.config["election-timeout"] = 50, 250
		}
		maps.Copy(m.config, settings)
		members, peers = append(members, m), append(peers, name+"="+peer)
	}
	for _, m := range members {
		m.config["initial-cluster"] = strings.Join(peers, ",")
		m.launch()
	}
	for _, m := range members {
		m.awaitLeader()
	}
	return members
}

func (m *EtcdMember) dataDir() string { return filepath.Join(m.dir, "data") }

func (m *EtcdMember) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatalf("%v", err)
	}
}

func (m *EtcdMember) launch() {
	m.t.Helper()
	m.config["listen-client-urls"], m.config["advertise-client-urls"] = m.Endpoint, m.Endpoint
	config, err := json.Marshal(m.config)
	m.must(err)
	file := filepath.Join(m.dir, "etcd.yaml")
	m.must(os.WriteFile(file, config, 0o600))
	command := exec.Command("etcd", "--config-file", file)
	if m.build == EmbeddedEtcd {
		command = exec.Command(Binary(m.t))
		command.Env = []string{etcdVariable + "=" + file}
	}
	log, err := os.OpenFile(filepath.Join(m.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	m.must(err)
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	m.process, err = child.Start(command)
	m.must(err)
}

func (m *EtcdMember) awaitLeader() {
	m.t.Helper()
	Eventually(m.t, "etcd to have a leader", func() bool { return m.Metric("etcd_server_has_leader") == 1 })
}

// Start runs a stopped member again, and waits until it serves.
func (m *EtcdMember) Start() {
	m.t.Helper()
	m.launch()
	m.awaitLeader()
}

// Stop is kill -9.
func (m *EtcdMember) Stop() { m.process.Stop() }

// Pause freezes the process.
func (m *EtcdMember) Pause() { m.must(m.process.Signal(syscall.SIGSTOP)) }

// Resume lets a paused process go on.
func (m *EtcdMember) Resume() { m.must(m.process.Signal(syscall.SIGCONT)) }

// Snapshot copies the member's data, as a snapshot of its volume would. Of all backups that is the
// hardest to tell from the original, since it keeps the cluster's id and term.
func (m *EtcdMember) Snapshot() (snapshot string) {
	m.t.Helper()
	snapshot, err := os.MkdirTemp(m.dir, "snapshot-")
	m.must(err)
	m.Stop()
	m.copy(m.dataDir(), snapshot)
	m.Start()
	return snapshot
}

// Restore gives a stopped member the data of a snapshot, or for "" none.
func (m *EtcdMember) Restore(snapshot string) {
	m.t.Helper()
	m.must(os.RemoveAll(m.dataDir()))
	if snapshot != "" {
		m.copy(snapshot, m.dataDir())
	}
}

func (m *EtcdMember) copy(from, to string) {
	m.t.Helper()
	m.must(os.CopyFS(to, os.DirFS(from)))
	m.must(os.Chmod(to, 0o700))
}

// Metric is like Node.Metric. It is 0 if the member does not answer.
func (m *EtcdMember) Metric(name string, labels ...string) float64 {
	_, page := fetch(&http.Client{Timeout: 10 * time.Second}, http.MethodGet, m.Endpoint+"/metrics", "")
	return sumOf(page, name, labels)
}

func (m *EtcdMember) close() {
	if m.process != nil {
		m.Stop()
	}
	if log, _ := os.ReadFile(filepath.Join(m.dir, "log")); m.t.Failed() {
		m.t.Logf("log of %s:\n%s", m.config["name"], log[max(len(log)-1500, 0):])
	}
	_ = os.RemoveAll(m.dir)
}
