//go:build unix

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	"github.com/rally/rally/internal/testcluster"
)

func TestProbesBeforeEtcdAndThroughAnOutage(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: -1})
	c.Etcd.Stop()
	node := c.Add(testcluster.NodeOptions{NoWait: true, Args: []string{"--etcd-wait=0"}})
	testcluster.Eventually(t, "/readyz to blame etcd", func() bool {
		status, reason := node.Get("/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(reason, "cannot reach etcd at "+c.Etcd.Endpoint())
	})
	if status := plainGet(node.API + "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gives %d before etcd is up", status)
	}
	if err := c.Etcd.Restart(); err != nil {
		t.Fatal(err)
	}
	node.WaitReady()
	match := startSolo(t, c.HTTP, node.API, "")

	testcluster.Eventually(t, "rally_etcd_up to be 1", func() bool { return node.Metric("rally_etcd_up") == 1 })
	c.Etcd.Stop()
	testcluster.Eventually(t, "the node to notice the outage", func() bool { return node.Metric("rally_etcd_up") == 0 })
	match.echo()
	for path, want := range map[string]int{
		"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/metrics": http.StatusOK, "/debug/pprof/heap": http.StatusUnauthorized,
	} {
		if status := plainGet(node.API + path); status != want {
			t.Errorf("without a key, %s gives %d, want %d", path, status, want)
		}
	}
	if status, _ := node.Get("/debug/pprof/heap"); status != http.StatusOK {
		t.Errorf("with the key, a profile gives %d", status)
	}
}

func TestEtcdThatWantsAPassword(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: -1, Args: []string{"--etcd-user=rally"}})
	admin, ctx := etcdtest.Client(t, c.Etcd), t.Context()
	done := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"root", "rally"} {
		done(admin.UserAdd(ctx, name, "right"))
		done(admin.RoleAdd(ctx, name))
		done(admin.UserGrantRole(ctx, name, name))
	}
	done(admin.RoleGrantPermission(ctx, "rally", "/rally/", clientv3.GetPrefixRangeEnd("/rally/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	done(admin.AuthEnable(ctx))

	refused := c.Add(testcluster.NodeOptions{NoWait: true, Env: []string{"RALLY_ETCD_PASSWORD=wrong"}})
	if refused.Wait() == nil || !strings.Contains(refused.Log(), "check --etcd-user") {
		t.Errorf("with a wrong password: %s", refused.Log())
	}
	node := c.Add(testcluster.NodeOptions{Env: []string{"RALLY_ETCD_PASSWORD=right"}})
	startSolo(t, c.HTTP, node.API, "").end(node.API)
}

func TestADrainingNodeStaysReachable(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	node := c.Nodes[0]
	match := startSolo(t, c.HTTP, node.API, "")
	node.Terminate()
	testcluster.Eventually(t, "/readyz to fail", func() bool { return plainGet(node.API+"/readyz") == http.StatusServiceUnavailable })
	node.Terminate() // A supervisor that repeats itself must not cut the drain short.
	match.echo()
	if status := plainGet(node.API + "/readyz?serving"); status != http.StatusOK {
		t.Errorf("/readyz?serving gives %d", status)
	}
	match.end(node.API)
	if err := node.Wait(); err != nil {
		t.Errorf("after the drain: %v", err)
	}
}

func TestKeyFilesRotateUnderAPlayer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put := func(name string, keys ...string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path+".new", []byte(strings.Join(keys, "\r\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(path+".new", path); err != nil {
			t.Fatal(err)
		}
		return path
	}
	oldAPI, newCluster := strings.Repeat("a", 32), strings.Repeat("c", 32)
	c := testcluster.Start(t, testcluster.Options{Nodes: 2, Args: []string{
		"--cluster-key-file", put("cluster", testcluster.ClusterKey), "--api-key-file", put("api", testcluster.APIKey, oldAPI),
	}})
	logged := func(text string, times int) {
		for _, node := range c.Nodes {
			testcluster.Eventually(t, node.Name+" to log "+text, func() bool { return strings.Count(node.Log(), text) == times })
		}
	}
	accepts := func(key string) bool {
		command := c.Command("nodes")
		command.Env = append(command.Env, "RALLY_API_KEY="+key)
		return command.Run() == nil
	}
	match := startSolo(t, c.HTTP, c.API(), "")

	put("cluster", "too short")
	logged("keeping the old keys", 1)
	if !accepts(oldAPI) {
		t.Error("a broken file cost the node its keys")
	}
	put("api", testcluster.APIKey)
	put("cluster", testcluster.ClusterKey, newCluster)
	logged("keys changed", 1)
	if accepts(oldAPI) {
		t.Error("a removed API key still works")
	}
	put("cluster", newCluster, testcluster.ClusterKey)
	logged("keys changed", 2)

	// The player's token was sealed with the old key, and must still get in on another node.
	c.Node(match.protected(c.API()).GetNode()).Kill()
	match.echo()
}

func TestOutsideEtcdAndTLSEverywhere(t *testing.T) {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("etcd is not installed")
	}
	cert, key := writeLoopbackCertificate(t)
	endpoint, peerURL := "https://"+testcluster.FreeAddress(t), "http://"+testcluster.FreeAddress(t)
	etcd := exec.Command("etcd", "--data-dir", filepath.Join(t.TempDir(), "etcd"),
		"--listen-client-urls", endpoint, "--advertise-client-urls", endpoint,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL,
		"--cert-file", cert, "--key-file", key, "--trusted-ca-file", cert, "--client-cert-auth")
	process, err := child.Start(etcd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Stop)

	c := testcluster.Start(t, testcluster.Options{Nodes: 1, Etcd: endpoint, Args: []string{"--etcd-ca", cert, "--etcd-cert", cert, "--etcd-key", key}})
	secure := c.Add(testcluster.NodeOptions{NoWait: true, Args: []string{
		"--api-tls-cert", cert, "--api-tls-key", key, "--ws-tls-cert", cert, "--ws-tls-key", key,
		"--webtransport", "127.0.0.1:0", "--webtransport-tls-cert", cert, "--webtransport-tls-key", key,
	}})
	testcluster.Eventually(t, "the second node", func() bool { return strings.Contains(secure.Log(), "ws=wss://") })
	match := startSolo(t, c.HTTP, c.API(), "")
	match.protected(c.API())
	c.Nodes[0].Drain()
	match.echo()

	for _, transport := range []string{"ws", "webtransport"} {
		load := c.Command("load", "--api", strings.Replace(secure.API, "http:", "https:", 1), "--api-ca", cert, "--transport", transport, "--players=2", "--duration=500ms")
		load.Env = append(load.Env, "SSL_CERT_FILE="+cert)
		if output, err := load.CombinedOutput(); err != nil {
			t.Errorf("rally load over https and %s: %v\n%s", transport, err, output)
		}
	}
}

// writeLoopbackCertificate makes a certificate that is its own authority, for servers and clients.
func writeLoopbackCertificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	template.Subject.CommonName = "rally-test"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	dir := t.TempDir()
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	check(os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	check(os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return certFile, keyFile
}
