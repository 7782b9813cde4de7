package handshake

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"github.com/rally/rally/internal/transport/datagram"
)

// A cookie is good in the period in which it was made, and in the next.
const cookiePeriod = 15

// Gate lets handshakes through up to a rate. Beyond it, a client must first show, by echoing a
// cookie, that it receives at its address. The gate keeps nothing for a client, so any number may
// share an IP address. It is not safe for concurrent use.
type Gate struct {
	unproven *rate.Limiter
	mac      hash.Hash
}

// NewGate makes a gate that lets so many handshakes a second through without a cookie.
func NewGate(perSecond int) *Gate {
	key := make([]byte, 32)
	rand.Read(key)
	return &Gate{unproven: rate.NewLimiter(rate.Limit(perSecond), perSecond), mac: hmac.New(sha256.New, key)}
}

// Check returns nil to let an Init through, or else the Cookie datagram to answer with.
func (g *Gate) Check(now time.Time, from netip.AddrPort, init Init) []byte {
	period := now.Unix() / cookiePeriod
	current := g.cookie(period, from, init.ID)
	if hmac.Equal(init.cookie, current) || hmac.Equal(init.cookie, g.cookie(period-1, from, init.ID)) || g.unproven.AllowN(now, 1) {
		return nil
	}
	return append(datagram.Header{Type: datagram.Cookie, ID: init.ID}.Append(nil), current...)
}

func (g *Gate) cookie(period int64, from netip.AddrPort, id datagram.ID) []byte {
	address := from.Addr().As16()
	input := append(make([]byte, 0, 64), address[:]...)
	input = binary.BigEndian.AppendUint16(input, from.Port())
	input = binary.BigEndian.AppendUint64(input, uint64(period))
	input = binary.BigEndian.AppendUint64(input, uint64(id))
	g.mac.Reset()
	g.mac.Write(input)
	return g.mac.Sum(input[:0])[:cookieSize]
}
