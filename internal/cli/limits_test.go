package cli

import (
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

func TestDevTakesAtMost32NodesFromPort65000(t *testing.T) {
	for flag, valid := range map[string]bool{"--nodes=32": true, "--nodes=33": false, "--port=65000": true, "--port=65001": false} {
		if _, err := kong.Must(new(devCommand)).Parse([]string{flag}); (err == nil) != valid {
			t.Errorf("%s gave %v", flag, err)
		}
	}
}

func TestANodeWaitsAMinuteForEtcd(t *testing.T) {
	var command nodeCommand
	if _, err := kong.Must(&command).Parse(nil); err != nil || command.Etcd.Wait != time.Minute {
		t.Errorf("got %v, %v", command.Etcd.Wait, err)
	}
}
