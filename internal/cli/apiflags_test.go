package cli

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/rally/rally/internal/cli/dev/devfile"
)

func TestADevClustersKeyGoesOnlyToThatCluster(t *testing.T) {
	t.Setenv("RALLY_DEV_STATE", t.TempDir())
	running, killed, other := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler())
	defer running.Close()
	defer other.Close()
	killed.Close()
	for _, server := range []*httptest.Server{running, killed} {
		if _, err := devfile.Write(devfile.Cluster{APIKey: "key of " + server.URL, Nodes: []devfile.Node{{API: server.URL}}}); err != nil {
			t.Fatal(err)
		}
	}

	for _, flags := range []APIFlags{{}, {API: []string{running.Listener.Addr().String() + "/"}}} {
		target, err := flags.Target()
		if err != nil || target.Key != "key of "+running.URL || !slices.Equal(target.URLs, []string{running.URL}) {
			t.Errorf("with %v: got %v, %q and %v", flags.API, target.URLs, target.Key, err)
		}
	}
	if target, err := (&APIFlags{API: []string{running.URL, other.URL}}).Target(); err == nil {
		t.Errorf("%v would be sent %q", target.URLs, target.Key)
	}
}
