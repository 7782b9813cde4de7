//go:build linux

package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/testcluster"
)

//go:embed page.js
var script string

// report is what page.js saw. Times are in milliseconds.
type report struct {
	Echoes []float64
	// Gaps has the longest wait for a snapshot in each epoch.
	Gaps                      []float64
	Sent, Disordered, Resumes int
	// OtherTransport counts the snapshots that came by another transport than the one asked for.
	OtherTransport int
	// Missed is the share of ticks that ran without their input.
	Missed float64
}

// play has a Chromium join, with the client that the nodes serve. Once it plays, warm runs, and then during, which is measured.
func play(t testcluster.T, token, transport string, warm, during func()) report {
	root, err := testcluster.Root()
	if err != nil {
		t.Fatalf("%v", err)
	}
	ready, start, stop, reports := make(chan struct{}), make(chan struct{}), make(chan struct{}), make(chan report, 1)
	awaiting := func(done <-chan struct{}, r *http.Request) {
		select {
		case <-done:
		case <-r.Context().Done():
		}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!DOCTYPE html><script type="module">`+script+`</script>`)
	})
	routes.HandleFunc("/rally.js", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(root, "internal/node/web/dist/rally.js"))
	})
	routes.HandleFunc("/seat", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"token": token, "transport": transport})
	})
	routes.HandleFunc("/ready", func(_ http.ResponseWriter, r *http.Request) {
		close(ready)
		awaiting(start, r)
	})
	routes.HandleFunc("/stop", func(_ http.ResponseWriter, r *http.Request) { awaiting(stop, r) })
	routes.HandleFunc("/report", func(_ http.ResponseWriter, r *http.Request) {
		var seen report
		if err := json.NewDecoder(r.Body).Decode(&seen); err != nil {
			t.Errorf("read the page's report: %v", err)
		}
		reports <- seen
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	openChromium(t, server.URL)

	receive(t, ready, "the page to play over "+transport)
	warm()
	close(start)
	during()
	close(stop)
	return receive(t, reports, "the page's report")
}

func receive[V any](t testcluster.T, from <-chan V, what string) (value V) {
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatalf("timed out waiting for %s", what)
	}
	return value
}

func openChromium(t testcluster.T, url string) {
	profile, err := os.MkdirTemp("", "rally-chromium-")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	// In its namespace this program is root, as which Chromium will not start with its sandbox.
	command := exec.Command(cmp.Or(os.Getenv("CHROMIUM"), "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server", "--user-data-dir="+profile, url)
	command.Env = os.Environ()
	process, err := child.Start(command)
	if err != nil {
		t.Fatalf("start Chromium: %v: install it, or set CHROMIUM to its path", err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-process.Pid, syscall.SIGKILL)
		process.Stop()
	})
}
