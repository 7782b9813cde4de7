package selfsigned

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
)

const day = 24 * time.Hour

var (
	oldKey, newKey = strings.Repeat("o", 32), strings.Repeat("n", 32)
	// start is that of a period of 7 days.
	start = time.Unix(3000*7*24*3600, 0)
)

func node(t *testing.T, keys ...string) *Certificates {
	ring, err := keyring.New(keys...)
	if err != nil {
		t.Fatal(err)
	}
	return New(ring, MaxPeriod)
}

func presented(c *Certificates, now time.Time) []byte { return c.at(now).certificate.Certificate[0] }

func covers(hashes [][]byte, der []byte) bool {
	hash := sha256.Sum256(der)
	return slices.ContainsFunc(hashes, func(known []byte) bool { return bytes.Equal(known, hash[:]) })
}

func TestEveryNodeOfEveryReleaseMakesTheSameCertificate(t *testing.T) {
	const want = "341597dd8a761c8417072d593ca75e641c7060b055c6ce6a5f689003f9716714"
	if hash := sha256.Sum256(presented(node(t, oldKey), start.Add(day))); hex.EncodeToString(hash[:]) != want {
		t.Errorf("its hash is %x", hash)
	}
}

func TestCertificatesAreOnesThatBrowsersPin(t *testing.T) {
	serials := map[string]bool{}
	for _, now := range []time.Time{start, start.Add(MaxPeriod), start.Add(2 * MaxPeriod)} {
		c, err := x509.ParseCertificate(presented(node(t, oldKey), now))
		if err != nil {
			t.Fatal(err)
		}
		if c.SignatureAlgorithm != x509.ECDSAWithSHA256 || len(c.Extensions) == 0 || serials[c.SerialNumber.String()] ||
			!c.NotBefore.Equal(now.Add(-3*day)) || !c.NotAfter.Equal(now.Add(10*day)) {
			t.Errorf("%v, number %v, from %v to %v", c.SignatureAlgorithm, c.SerialNumber, c.NotBefore, c.NotAfter)
		}
		serials[c.SerialNumber.String()] = true
	}
}

func TestHashesCoverSlowClocksAndTheNextPeriod(t *testing.T) {
	other := node(t, oldKey)
	for _, c := range []struct {
		listed, presented time.Duration
		covered           bool
		hashes            int
	}{
		{time.Minute, -time.Minute, true, 3},
		{2 * time.Hour, -time.Minute, false, 2},
		{7*day - time.Second, 14*day - time.Second, true, 2},
		{7*day - time.Second, 14 * day, false, 2},
	} {
		hashes := node(t, oldKey).Hashes(start.Add(c.listed))
		if covers(hashes, presented(other, start.Add(c.presented))) != c.covered || len(hashes) != c.hashes {
			t.Errorf("%+v: the list has %d", c, len(hashes))
		}
	}
}

func TestHashesCoverNodesOneStepApartInAKeyRotation(t *testing.T) {
	steps := []*Certificates{node(t, oldKey), node(t, oldKey, newKey), node(t, newKey, oldKey), node(t, newKey)}
	for i := range len(steps) - 1 {
		if !covers(steps[i].Hashes(start), presented(steps[i+1], start)) || !covers(steps[i+1].Hashes(start), presented(steps[i], start)) {
			t.Errorf("steps %d and %d disagree", i, i+1)
		}
	}
	if covers(steps[3].Hashes(start), presented(steps[0], start)) {
		t.Error("a key that was removed is still trusted")
	}
}
