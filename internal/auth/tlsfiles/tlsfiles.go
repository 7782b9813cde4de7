// Package tlsfiles builds TLS settings from PEM files, and follows certificates as they are renewed.
package tlsfiles

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync"
	"time"
)

// rereadAfter bounds both the file reads that handshakes can cause and the age of a served certificate.
const rereadAfter = 5 * time.Second

// Roots reads the certificates to trust.
func Roots(path string) (*x509.CertPool, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

// Config presents the certificate in the files, as a server or as a client.
func Config(certFile, keyFile string) (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	pair := &keyPair{certFile: certFile, keyFile: keyFile, certificate: &certificate, read: time.Now()}
	return &tls.Config{
		MinVersion:           tls.VersionTLS12,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(), nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.current(), nil },
	}, nil
}

type keyPair struct {
	certFile, keyFile string

	mu          sync.Mutex
	certificate *tls.Certificate
	read        time.Time
}

// current keeps the old certificate while the files disagree, as they do halfway through a renewal.
func (p *keyPair) current() *tls.Certificate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.read) >= rereadAfter {
		p.read = time.Now()
		if renewed, err := tls.LoadX509KeyPair(p.certFile, p.keyFile); err == nil {
			p.certificate = &renewed
		}
	}
	return p.certificate
}
