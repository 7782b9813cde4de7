// Package selfsigned makes the certificates of a WebTransport listener that was given none.
//
// A certificate is a function of the cluster key and the period of time. So every node presents the
// same one, and can name those of the future, with nothing stored or exchanged.
package selfsigned

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"math/big"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
)

const (
	// MaxPeriod, with clientSkew on either side, stays under the 14 days that browsers allow.
	MaxPeriod = 7 * 24 * time.Hour
	// MinPeriod is the resolution of a certificate's dates.
	MinPeriod = time.Second

	clientSkew = 3 * 24 * time.Hour
	// nodeSkew is how long into a period another node may still be in the last.
	nodeSkew = time.Hour
	purpose  = "webtransport certificate"
)

// Certificates is safe for concurrent use.
type Certificates struct {
	ring   *keyring.Ring
	period time.Duration

	mu   sync.Mutex
	last *issue
}

// stage is all that an issue depends on.
type stage struct {
	// signing is the first cluster key and newest the last, which a rotation is about to put first.
	signing, newest keyring.Key
	period          int64
	early           bool
}

// issue is what a node presents and announces for a while.
type issue struct {
	stage       stage
	certificate *tls.Certificate
	hashes      [][]byte
}

// New takes a period from MinPeriod to MaxPeriod.
func New(ring *keyring.Ring, period time.Duration) *Certificates {
	return &Certificates{ring: ring, period: period}
}

// TLS presents the certificate of the moment.
func (c *Certificates) TLS() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS13,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.at(time.Now()).certificate, nil },
	}
}

// Hashes lists the SHA-256 of each certificate that a node may present from now until the next period
// ends. The caller must not change them.
func (c *Certificates) Hashes(now time.Time) [][]byte { return c.at(now).hashes }

func (c *Certificates) at(now time.Time) *issue {
	keys, since := c.ring.Keys(purpose), time.Duration(now.UnixNano())
	present := stage{signing: keys[0], newest: keys[len(keys)-1], period: int64(since / c.period), early: since%c.period < min(c.period/4, nodeSkew)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil || c.last.stage != present {
		c.last = c.issue(present)
	}
	return c.last
}

func (c *Certificates) issue(s stage) *issue {
	issued, periods := &issue{stage: s}, []int64{s.period, s.period + 1}
	if s.early {
		periods = append(periods, s.period-1)
	}
	for _, key := range slices.Compact([]keyring.Key{s.signing, s.newest}) {
		for _, period := range periods {
			certificate := derive(key, time.Unix(0, period*int64(c.period)), c.period)
			hash := sha256.Sum256(certificate.Certificate[0])
			issued.hashes = append(issued.hashes, hash[:])
			if issued.certificate == nil {
				issued.certificate = certificate
			}
		}
	}
	return issued
}

// derive must give the same bytes in every release, or nodes would disagree during an upgrade.
func derive(key keyring.Key, start time.Time, period time.Duration) *tls.Certificate {
	var private *ecdsa.PrivateKey
	var drawn []byte
	// One draw in 2^32 is not below the order of the curve.
	for attempt := 0; private == nil; attempt++ {
		drawn = must(hkdf.Expand(sha256.New, key.Secret[:], fmt.Sprintf("%d %d %d", start.UnixNano(), period, attempt), 48))
		private, _ = ecdsa.ParseRawPrivateKey(elliptic.P256(), drawn[:32])
	}
	template := &x509.Certificate{
		// Firefox refuses a serial number that it has seen on another certificate, and Chromium a certificate with no extension.
		SerialNumber: new(big.Int).SetBytes(drawn[32:]),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		Subject:      pkix.Name{CommonName: "rally"},
		NotBefore:    start.Add(-clientSkew),
		NotAfter:     start.Add(period + clientSkew),
	}
	der := must(x509.CreateCertificate(nil, template, template, private.Public(), deterministic{private}))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

// deterministic signs by RFC 6979.
type deterministic struct{ *ecdsa.PrivateKey }

func (d deterministic) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return d.PrivateKey.Sign(nil, digest, options)
}

// must is for calls whose arguments have fixed sizes, and so cannot fail.
func must(value []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return value
}
