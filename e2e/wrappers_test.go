//go:build unix

package e2e

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rally/rally"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/testcluster"
)

const startVariable = "RALLY_TEST_THROUGH_START"

// wrap returns a program that runs the Rally binary by way of a command.
func wrap(t *testing.T, command string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rally")
	// Written by another process, since a fork of this one could hold the file open as it is run.
	write := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, path)
	write.Stdin = strings.NewReader(fmt.Sprintf("#!/bin/sh\nexec %s %q \"$@\"\n", command, testcluster.Binary(t)))
	if err := write.Run(); err != nil {
		t.Fatal(err)
	}
	return path
}

// asProcessOne runs a node as a container does: when it exits, its children are killed.
func asProcessOne(t *testing.T) string {
	t.Helper()
	const unshare = "unshare --user --map-root-user --pid --fork --kill-child"
	if output, err := exec.Command("sh", "-c", unshare+" true").CombinedOutput(); err != nil {
		t.Skipf("no PID namespaces here: %v: %s", err, output)
	}
	return wrap(t, unshare)
}

// throughStart runs a node as a studio's own program would.
func throughStart(t *testing.T) string {
	t.Helper()
	return wrap(t, "env "+startVariable+"=1")
}

func serveThroughStart() {
	config := rally.Config{Games: []game.Definition{poisonGame}, APIKey: testcluster.APIKey, ClusterKey: testcluster.ClusterKey, Log: slog.Default()}
	flags := flag.NewFlagSet("node", flag.ExitOnError)
	for name, value := range map[string]*string{"name": &config.Name, "api": &config.API, "udp": &config.UDP, "ws": &config.WS, "peer": &config.Peer} {
		flags.StringVar(value, name, "", "")
	}
	etcd := flags.String("etcd", "", "")
	_ = flags.Parse(os.Args[2:])
	config.Etcd = []string{*etcd}
	node, err := rally.Start(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	<-node.Done()
	os.Exit(0)
}
