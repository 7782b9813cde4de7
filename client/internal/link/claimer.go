package link

import (
	"bytes"
	"cmp"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// maxEarly bounds the envelopes that a claim holds.
	maxEarly = 8
	// maxTickRate bounds what a welcome may ask of the client's clock.
	maxTickRate = 1000
)

// featuresFor leaves out the directions, unless WebTransport needs them.
func featuresFor(only transport.Kind) []wirev1.Feature {
	if only == transport.WebTransport {
		return reliable.KnownFeatures.List()
	}
	return (reliable.KnownFeatures &^ reliable.FeaturesOf(wirev1.Feature_FEATURE_DIRECTIONS)).List()
}

// claimer asks for the seat, on one link at a time.
type claimer struct {
	settings *Settings
	sender   *sender
	// progress says where play stands, and gives nil until there has been a welcome.
	progress func() *wirev1.Resume

	// session is not 0, and lasts as long as the app. Another session's claim replaces this one.
	session uint64
	// generation is that of the newest claim. It rises with each link claimed on and never falls,
	// and the server seats the highest that it has seen. So a claim that arrives late cannot take
	// the seat back, and only an answer to this generation can be true. It also follows that any
	// claim may have unseated the link before it, whether or not it was answered.
	generation uint64
	// pending is the claim that awaits its answer, or nil. Its link is the claimer's to close,
	// until take hands it on.
	pending *claim
	// schema is that of the last welcome to be taken, or nil.
	schema *schema.Schema
}

// claim is a request for the seat on a link.
type claim struct {
	link           *Link
	made, repeatAt time.Duration
	// overdue means that other links are being dialled for want of an answer.
	overdue bool
	// request is the resume as it was first sent, or nil for a hello. Repeats may say more, since
	// the old link can move the positions on.
	request *wirev1.Resume
	// early holds envelopes that overtook the answer. Dropped, they would read as loss.
	early [][]byte
	// pieces are those of the schema, by index, and welcome an answer that has come before them all.
	pieces  [][]byte
	welcome []byte
}

// begin claims the seat on a link, in place of any claim that is pending.
func (c *claimer) begin(l *Link, now time.Duration) {
	c.drop()
	c.generation++
	c.pending = &claim{link: l, made: now, request: c.progress()}
	c.send(now)
}

// deadline is when send is next due.
func (c *claimer) deadline() time.Duration {
	if c.pending == nil {
		return never
	}
	return c.pending.repeatAt
}

func (c *claimer) send(now time.Duration) {
	control, features := &wirev1.Control{Resume: c.progress()}, featuresFor(c.settings.Only)
	if r := control.Resume; r != nil {
		r.Version, r.Session, r.Generation, r.Features = reliable.Version, c.session, c.generation, features
		if c.schema != nil {
			r.SchemaHash = c.schema.Hash
		}
	} else {
		control.Hello = &wirev1.Hello{Version: reliable.Version, Session: c.session, Generation: c.generation, Features: features}
	}
	c.pending.repeatAt = now + c.settings.ClaimInterval
	c.sender.sendControl(c.pending.link, control, now)
}

// answer returns the welcome in a control message, if it is for the newest claim and makes sense.
func (c *claimer) answer(control *wirev1.Control) *wirev1.Welcome {
	w := cmp.Or(control.GetWelcome(), control.GetResumed())
	if w == nil || w.Session != c.session || w.Generation != c.generation ||
		w.TickRate == 0 || w.TickRate > maxTickRate || w.NextCommand == 0 || w.NextMessage == 0 {
		return nil
	}
	return w
}

func (c *claimer) hold(packet []byte) {
	if len(c.pending.early) < maxEarly {
		c.pending.early = append(c.pending.early, bytes.Clone(packet))
	}
}

// take hands on the link whose claim was answered.
func (c *claimer) take() *Link {
	l := c.pending.link
	c.pending = nil
	return l
}

func (c *claimer) drop() {
	if c.pending != nil {
		c.sender.network.Close(c.take().id)
	}
}
