package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
)

const keyPurpose = "peer tls"

var errForeignKey = errors.New("the peer does not have this cluster's key")

// tlsConfig serves both ends of a connection. Each cluster key gives one Ed25519 key. A node proves that
// it has the signing key's, and accepts any in the ring. The ring is read at each handshake, so
// keys can be rotated while connections stay up.
func tlsConfig(ring *keyring.Ring) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		SessionTicketsDisabled: true,
		// Small records would only delay a batch.
		DynamicRecordSizingDisabled: true,
		// There are no names or chains to check. VerifyConnection pins the public key.
		InsecureSkipVerify:   true,
		ClientAuth:           tls.RequireAnyClientCert,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(ring) },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate(ring) },
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return errForeignKey
			}
			for _, key := range ring.Keys(keyPurpose) {
				if public, ok := ed25519.NewKeyFromSeed(key.Secret[:]).Public().(ed25519.PublicKey); ok && public.Equal(state.PeerCertificates[0].PublicKey) {
					return nil
				}
			}
			return errForeignKey
		},
	}
}

func certificate(ring *keyring.Ring) (*tls.Certificate, error) {
	seed := ring.Signing(keyPurpose).Secret
	private := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, fmt.Errorf("make the peer certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, nil
}
