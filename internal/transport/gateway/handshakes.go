package gateway

import (
	"bytes"
	cryptorand "crypto/rand"
	"encoding/binary"
	"errors"
	"runtime"
	"time"

	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/handshake"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// receiveInit does the cheap checks on the socket's goroutine, and leaves the rest to another.
func (g *Gateway) receiveInit(now time.Time, from path, header datagram.Header, packet []byte) {
	init, err := handshake.ParseInit(header, packet)
	if err != nil {
		g.reject(err)
		return
	}
	if !from.relayed() { // Otherwise it has passed the gate of the relaying node.
		if cookie := g.gate.Check(now, from.client.Remote, init); cookie != nil {
			g.drop(dropNeedsCookie)
			g.send(from, cookie)
			return
		}
	}

	g.handshakeMu.Lock()
	defer g.handshakeMu.Unlock()
	digest := init.Digest()
	if earlier := g.handshakes.Find(now, digest, from); earlier != nil {
		g.drop(dropReplayed)
		if earlier.Reply != nil {
			g.send(from, earlier.Reply)
		}
		return
	}
	request, err := handshake.Verify(g.config.Keys, init, cryptorand.Reader)
	if err != nil {
		g.reject(err)
		// A token whose secret is wrong fails as forged, and its holder needs telling too.
		g.refuseStranger(from, init.ID, wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN)
		return
	}
	pending := g.handshakes.Add(digest, from, request.Entitlement)
	if pending == nil {
		g.drop(dropHandshakeLimit)
		return
	}
	pending.Standby = request.StandbyID != 0
	packet = bytes.Clone(packet)
	g.running.Go(func() {
		g.answer(request, pending, packet)
		g.Flush()
	})
}

func (g *Gateway) refuseStranger(to path, id datagram.ID, status wirev1.OpenStatus) {
	g.countRefusal(status)
	g.send(to, handshake.Refusal(id, status))
}

func (g *Gateway) answer(request *handshake.Request, pending *handshake.Pending[path], init []byte) {
	from := pending.Path
	may := redirectOrRelay
	if from.relayed() {
		may = noFurther
	}
	verdict := g.decide(request.Entitlement.MatchID, request.StandbyID, from.kind(), may)
	if verdict.owner.IsValid() {
		// The owner remembers the reply. Here a repeat is routed afresh, in case the owner has changed.
		g.forget(pending)
		g.forward(verdict.owner, from, init)
		return
	}
	if verdict.accepted() {
		verdict.reply.ConnectionId = uint64(g.newID())
	}
	reply, keys, err := g.exchangeKeys(request, verdict.reply)
	if err != nil {
		g.reject(err)
		g.forget(pending)
		return
	}
	g.handshakeMu.Lock()
	if verdict.accepted() {
		g.handshakes.Accept(time.Now(), pending, reply, datagram.ID(verdict.reply.ConnectionId), keys)
	} else {
		g.handshakes.Refuse(time.Now(), pending, reply)
	}
	g.handshakeMu.Unlock()
	g.send(from, reply)
}

func (g *Gateway) exchangeKeys(request *handshake.Request, reply *wirev1.OpenReply) ([]byte, datagram.Keys, error) {
	g.exchanges <- struct{}{}
	defer func() { <-g.exchanges }()
	// Without this turn for the others, a run of exchanges would each find the slot free.
	runtime.Gosched()
	packet, keys, err := request.Answer(reply)
	if errors.Is(err, handshake.ErrLongReply) { // Only a redirect can be.
		reply.Redirect = &wirev1.Endpoint{Udp: reply.Redirect.Udp}
		return request.Answer(reply)
	}
	return packet, keys, err
}

func (g *Gateway) forget(pending *handshake.Pending[path]) {
	g.handshakeMu.Lock()
	defer g.handshakeMu.Unlock()
	g.handshakes.Remove(pending)
}

// newID avoids live links. If two pending handshakes draw the same id, one client tries again.
func (g *Gateway) newID() datagram.ID {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for {
		if id := datagram.NewID(g.tag, uint32(random64())); g.links[id] == nil {
			return id
		}
	}
}

func random64() uint64 {
	var drawn [8]byte
	cryptorand.Read(drawn[:])
	return binary.BigEndian.Uint64(drawn[:])
}

// establish makes the link of an accepted handshake, if the datagram is sealed with its keys.
func (g *Gateway) establish(now time.Time, header datagram.Header, packet []byte) *udpLink {
	g.handshakeMu.Lock()
	defer g.handshakeMu.Unlock()
	pending := g.handshakes.Unused(now, header.ID)
	// Only its sink times a link out, so none may begin with a datagram that no sink sees.
	if pending == nil || (header.Type != datagram.Envelope && header.Type != datagram.Close) {
		g.drop(dropNoConnection)
		return nil
	}
	trial := datagram.NewOpener(pending.Keys.Receive)
	if _, _, err := trial.Open(bytes.Clone(packet)); err != nil {
		g.reject(err)
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.links) >= g.config.Settings.MaxLinks || g.ctx.Err() != nil {
		g.drop(dropLinkLimit)
		return nil
	}
	link := newUDPLink(g, header.ID, pending)
	g.links[header.ID] = link
	g.handshakes.Use(pending)
	return link
}
