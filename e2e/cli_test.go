//go:build unix

package e2e

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/internal/testcluster"
)

func TestMistakesGetOneClearLine(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	misspelt := filepath.Join(t.TempDir(), "rally.yaml")
	if err := os.WriteFile(misspelt, []byte("# queues\nqeues: {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	nobody := testcluster.FreeAddress(t)
	node := func(args ...string) []string {
		const free = "127.0.0.1:0"
		return slices.Concat([]string{"node", "--etcd", nobody, "--etcd-wait=1s", "--api", free, "--ws", free, "--udp", free, "--peer", free}, args)
	}

	for name, mistake := range map[string]struct {
		args, env []string
		want      string
	}{
		"unknown command":   {args: []string{"nod"}, want: `nod.*rally --help`},
		"unknown flag":      {args: node("--max-matchs=3"), want: `--max-matchs.*rally node --help`},
		"bad variable":      {args: node(), env: []string{"RALLY_MAX_MATCHES=many"}, want: `max-matches.*many`},
		"no cluster key":    {args: node(), env: []string{"RALLY_CLUSTER_KEY="}, want: `RALLY_CLUSTER_KEY.*32 characters`},
		"short API key":     {args: node(), env: []string{"RALLY_API_KEY=hunter2"}, want: `RALLY_API_KEY has 7 characters`},
		"missing key file":  {args: node("--cluster-key-file=absent"), want: `--cluster-key-file.*absent`},
		"no etcd":           {args: []string{"node"}, want: `--etcd.*rally dev`},
		"unreachable etcd":  {args: node(), want: `cannot reach etcd at ` + nobody + `.*connection refused`},
		"password in URL":   {args: node("--etcd=http://root:hunter2@" + nobody), want: `--etcd-user`},
		"busy port":         {args: node("--ws", busy.Addr().String()), want: busy.Addr().String() + `.*in use.*--ws`},
		"port alone":        {args: node("--udp=7402"), want: `--udp.*HOST:PORT`},
		"wildcard address":  {args: node("--public-udp=0.0.0.0:7402"), want: `--public-udp`},
		"http for ws":       {args: node("--public-ws=https://play.example.com"), want: `--public-ws.*wss://`},
		"certificate alone": {args: node("--ws-tls-cert=cert.pem"), want: `--ws-tls-key`},
		"misspelt config":   {args: node("--config", misspelt), want: `rally.yaml.*2.*qeues`},
		"no nodes":          {args: []string{"dev", "--nodes=0"}, want: `--nodes`},
		"no cluster to ask": {args: []string{"nodes"}, env: []string{"RALLY_API_KEY="}, want: `RALLY_API_KEY.*rally dev`},
		"nobody answers":    {args: []string{"nodes", "--api", nobody}, want: `--api`},
	} {
		t.Run(name, func(t *testing.T) {
			command := testcluster.Command(t, mistake.args...)
			command.Env = slices.Concat(command.Env, []string{
				"RALLY_API_KEY=" + testcluster.APIKey, "RALLY_CLUSTER_KEY=" + testcluster.ClusterKey, "RALLY_DEV_STATE=" + t.TempDir(),
			}, mistake.env)
			var stdout, stderr bytes.Buffer
			command.Stdout, command.Stderr = &stdout, &stderr
			if command.Run() == nil {
				t.Error("the exit status is 0")
			}
			if !regexp.MustCompile(`^rally: .*`+mistake.want+`.*\n$`).Match(stderr.Bytes()) || stdout.Len() > 0 {
				t.Errorf("stdout %q and stderr %q, want one line on stderr that matches %s", &stdout, &stderr, mistake.want)
			}
			if strings.Contains(stderr.String(), "hunter2") {
				t.Errorf("the error shows a secret: %s", &stderr)
			}
		})
	}
}

func TestManualListsEveryFlagOfNodeAndDev(t *testing.T) {
	manual, err := os.ReadFile("../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"node", "dev"} {
		help, err := testcluster.Command(t, name, "--help").Output()
		flags := regexp.MustCompile(`(?m)^\s+(--[a-z-]+)`).FindAllSubmatch(help, -1)
		if err != nil || len(flags) == 0 {
			t.Fatalf("rally %s --help: %v\n%s", name, err, help)
		}
		for _, flag := range flags {
			if !bytes.Contains(manual, []byte("`"+string(flag[1])+"`")) {
				t.Errorf("docs/cli.md lacks %s of rally %s", flag[1], name)
			}
		}
	}
}
