package gateway

import (
	"context"
	"net/url"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// opening is what a socketLink's first message says.
type opening struct {
	seat        token.Token
	entitlement token.Entitlement
	standbyID   uint64
	// refusal is set, beside an error, if the frame deserves an answer.
	refusal wirev1.OpenStatus
}

func readOpening(keys *keyring.Ring, frame []byte) (opening, error) {
	var open wirev1.Open
	if err := open.UnmarshalVT(frame); err != nil {
		return opening{}, err
	}
	if open.Version != transport.Version {
		return opening{refusal: wirev1.OpenStatus_OPEN_STATUS_WRONG_VERSION}, datagram.ErrVersion
	}
	var entitlement token.Entitlement
	seat, err := token.Parse(open.Token)
	if err == nil {
		entitlement, err = token.Verify(keys, seat)
	}
	if err != nil {
		return opening{refusal: wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN}, err
	}
	return opening{seat: seat, entitlement: entitlement, standbyID: open.StandbyId}, nil
}

// run sees a link that was requested at a URL through to its end. It follows enter, and calls
// shown once the link no longer counts among the tokenless.
func (g *Gateway) run(link *socketLink, at *url.URL, tokenBy time.Time, shown func()) {
	defer g.running.Done()
	defer context.AfterFunc(g.ctx, link.conn.Close)()
	if at.Query().Has(transport.RelayQuery) {
		link.onward = relayOnly
	}
	g.open(link, tokenBy, shown)
	link.conn.Close()
	<-link.conn.Done()
}

// open answers a link's first message, and serves the link if it is accepted.
func (g *Gateway) open(link *socketLink, tokenBy time.Time, shown func()) {
	ctx, cancel := context.WithDeadline(g.ctx, tokenBy)
	var (
		frame []byte
		err   error
	)
	link.read(func() { frame, err = link.conn.ReceiveOpening(ctx) })
	cancel()
	shown()
	var opened opening
	if err == nil {
		opened, err = readOpening(g.config.Keys, frame)
	}
	if err != nil {
		g.reject(err)
		if opened.refusal != 0 {
			g.countRefusal(opened.refusal)
			link.reply(&wirev1.OpenReply{Status: opened.refusal})
		}
		return
	}
	link.entitlement = opened.entitlement
	verdict := g.decide(link.entitlement.MatchID, opened.standbyID, link.kind, link.onward)
	if verdict.owner.IsValid() {
		g.relayLink(link, opened, verdict.owner)
		return
	}
	link.reply(verdict.reply)
	if verdict.accepted() {
		link.read(func() { link.serve(opened.standbyID != 0) })
	}
}
