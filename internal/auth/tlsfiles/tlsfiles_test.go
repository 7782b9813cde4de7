package tlsfiles

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestARenewalIsServedOnceBothFilesAgree(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		issue := func(name string) (cert, key []byte) {
			public, private, err := ed25519.GenerateKey(rand.Reader)
			check(err)
			template := &x509.Certificate{DNSNames: []string{name}}
			cert, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
			check(err)
			key, err = x509.MarshalPKCS8PrivateKey(private)
			check(err)
			return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
		}
		cert, key := issue("old")
		check(os.WriteFile(certFile, cert, 0o600))
		check(os.WriteFile(keyFile, key, 0o600))
		config, err := Config(certFile, keyFile)
		check(err)

		cert, key = issue("new")
		for _, step := range []struct {
			file, want string
			data       []byte
		}{{certFile, "old", cert}, {keyFile, "new", key}} {
			check(os.WriteFile(step.file, step.data, 0o600))
			time.Sleep(rereadAfter)
			served, err := config.GetCertificate(nil)
			check(err)
			if got := served.Leaf.DNSNames[0]; got != step.want {
				t.Errorf("after %s changed, the %s certificate is served", filepath.Base(step.file), got)
			}
		}
	})
}
