package replica

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rally/rally/cluster/internal/balance"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	ms           = time.Millisecond
	simLease     = 3 * time.Second
	simLostAfter = 20 * time.Second
)

// world is a cluster in virtual time: real Nodes, and a model of the links, etcd and the game.
type world struct {
	// No match ticks before asleepUntil.
	asleepUntil time.Duration
	// reporting makes matches report their rounds.
	reporting bool

	rand        *rand.Rand
	settings    Settings
	rebalancing balance.Settings
	sabotage    sabotage
	now         time.Duration
	events      eventQueue
	sequence    int
	// rough turns on long delays, lost messages and unknown outcomes.
	rough bool

	nodes     []*simNode
	lastDeath time.Duration
	links     map[[2]NodeID]*simLink
	// linkRate is in bytes a second. Zero is no limit.
	linkRate float64
	traffic  traffic
	saves    saveShape
	// someReleased gives some nodes no features.
	someReleased bool

	etcdDownUntil time.Duration
	revision      int64
	records       map[string]Record
	results       map[string]*storev1.Result
	members       []*storev1.Member
	restores
	parkings

	// history has the state of each match at each committed tick, from tick 1.
	history map[string][]uint64
	// poisoned matches kill their nodes. Only the guilty may end as a game error.
	poisoned  map[string]poison
	guilty    map[string]bool
	ids       []string
	violation error
	seen      map[string]int
	// moves lists each change of owner, and rebalancedAt is when each match was last frozen to be rebalanced.
	moves        []move
	rebalancedAt map[string]time.Duration
}

func newWorld(seed uint64) *world {
	return &world{
		rand: rand.New(rand.NewPCG(seed, 0)), settings: DefaultSettings(), rebalancing: balance.DefaultSettings(), links: map[[2]NodeID]*simLink{},
		records: map[string]Record{}, results: map[string]*storev1.Result{}, history: map[string][]uint64{}, seen: map[string]int{},
		poisoned: map[string]poison{}, guilty: map[string]bool{}, rebalancedAt: map[string]time.Duration{}, restores: newRestores(), parkings: newParkings(),
	}
}

type event struct {
	at       time.Duration
	sequence int
	do       func()
}

type eventQueue []event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].sequence < q[j].sequence
}
func (q *eventQueue) Push(e any) { *q = append(*q, e.(event)) }
func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (w *world) after(delay time.Duration, do func()) {
	w.sequence++
	heap.Push(&w.events, event{w.now + delay, w.sequence, do})
}

func (w *world) run(d time.Duration) {
	end := w.now + d
	for w.violation == nil && len(w.events) > 0 && w.events[0].at <= end {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.do()
	}
	w.now = end
}

func (w *world) failf(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf("at %v: %s", w.now, fmt.Sprintf(format, args...))
	}
}

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d))) + 1
}
func (w *world) rarely(oneIn int) bool { return w.rough && w.rand.IntN(oneIn) == 0 }

func (w *world) latency(slowOneIn int) time.Duration {
	if w.rarely(slowOneIn) {
		return w.upTo(900 * ms)
	}
	return w.upTo(3 * ms)
}

// simNode is one run of a node, and its Env.
type simNode struct {
	*Node
	world  *world
	member *storev1.Member
	dead   bool
	// mute is a kind of message that the node never gets out.
	mute peerv1.Kind
	// deafToWrites loses the outcome of every transaction.
	deafToWrites bool
	// held is what waits for a paused node, or nil.
	held         []func()
	cutFromEtcd  time.Duration
	renewedAt    time.Duration
	watchArrives time.Duration
	directory    map[string]Record
	matches      []*simMatch
	recollection
}

func (w *world) addNode(version uint32, describe ...func(*storev1.Member)) *simNode {
	member := &storev1.Member{
		Id: w.rand.Uint64() | 1, Name: fmt.Sprint("node-", len(w.nodes)+1), PeerAddress: fmt.Sprint("address-", len(w.nodes)+1),
		Games: []*storev1.HostedGame{{Name: "game", Version: version, OldestSave: 1}}, Features: w.drawFeatures(), Era: w.era,
	}
	for _, change := range describe {
		change(member)
	}
	n := &simNode{world: w, member: member, directory: map[string]Record{}}
	n.recollection = recollection{era: w.era, reached: w.revision, ahead: map[string]Record{}}
	for id, record := range w.records {
		n.directory[id] = record
	}
	n.Node = New(member, w.settings, n, n.wallClock())
	rebalancing := w.rebalancing
	rebalancing.Enabled = !member.Pinned
	n.Rebalance(rebalancing)
	for id, record := range w.records {
		n.Watched(id, record.Match)
	}
	w.nodes = append(w.nodes, n)
	var tick, sweep, watchLease func()
	sweep = func() {
		var records []Record
		for _, id := range w.ids {
			if record := n.directory[id]; record.Match != nil {
				records = append(records, record)
			}
		}
		n.Sweep(records, simLostAfter)
		n.sweepHeld()
		n.after(SweepEvery, sweep)
	}
	n.after(SweepEvery, sweep)
	tick = func() {
		if !n.Dormant() || n.wallClock().Sub(n.wall) >= DormantTickEvery {
			n.Tick(n.wallClock())
		}
		n.renew()
		for _, m := range slices.Clone(n.matches) {
			if !n.dead {
				m.step()
			}
			if !n.dead {
				m.keep()
			}
		}
		if !n.dead {
			n.wakeAny()
		}
		n.after(TickEvery, tick)
	}
	watchLease = func() {
		if w.now < w.etcdDownUntil {
			n.renewedAt = w.now
		} else if w.now-n.renewedAt > simLease {
			w.setMember(n.member.Id, nil)
			if n.dead {
				return
			}
		}
		w.after(time.Second, watchLease)
	}
	n.after(w.upTo(TickEvery), tick)
	w.after(time.Second, watchLease)
	return n
}

func (n *simNode) wallClock() time.Time { return time.Unix(1e9, 0).Add(n.world.now) }

// after runs something on the node, unless it is dead by then, and not while it is paused.
func (n *simNode) after(delay time.Duration, do func()) {
	n.world.after(delay, func() {
		if n.held != nil {
			n.held = append(n.held, do)
		} else if !n.dead {
			do()
		}
	})
}

func (n *simNode) pause(d time.Duration) {
	if n.held != nil {
		return
	}
	n.held = []func(){}
	n.world.after(d, func() {
		held := n.held
		n.held = nil
		for _, do := range held {
			if !n.dead {
				do()
			}
		}
	})
}

// crash ends the process. With loudly its peers see their links close, as they do unless the
// machine itself has gone.
func (n *simNode) crash(loudly bool) {
	n.dead, n.refusing, n.world.lastDeath = true, loudly, n.world.now
	for _, other := range n.world.nodes {
		if loudly {
			n.world.link(n, other).carry(other, func() { other.Disconnected(n.member.Id) })
		}
	}
}

// simLink is one direction between two nodes. It keeps order.
type simLink struct {
	lastArrival, busyUntil, stalledUntil, losingUntil time.Duration
}

func (w *world) link(from, to *simNode) *simLink {
	key := [2]NodeID{from.member.Id, to.member.Id}
	if w.links[key] == nil {
		w.links[key] = new(simLink)
	}
	return w.links[key]
}

func (l *simLink) carry(to *simNode, deliver func()) {
	w := to.world
	l.lastArrival = max(l.lastArrival, l.stalledUntil, max(w.now, l.busyUntil)+w.latency(500))
	to.after(l.lastArrival-w.now, deliver)
}

func (w *world) node(id NodeID) *simNode {
	for _, n := range w.nodes {
		if n.member.Id == id {
			return n
		}
	}
	return nil
}

func (n *simNode) Send(id NodeID, m *peerv1.Message) {
	w := n.world
	to := w.node(id)
	link := w.link(n, to)
	w.sabotage.forge(n, to, m)
	if n.dead || to.dead || m.Kind == n.mute || w.now < link.losingUntil || w.rarely(200) || !link.transmit(to, m) {
		return
	}
	sent := &peerv1.Message{
		Kind: m.Kind, Stream: m.Stream, Tick: m.Tick, Data: m.Data, Urgent: m.Urgent,
		MatchId: m.MatchId, Epoch: m.Epoch, GameVersion: m.GameVersion, NextStream: m.NextStream, Stepping: m.Stepping, Stuck: m.Stuck,
		Piece: m.Piece, Receipt: m.Receipt,
		Terms: m.Terms, NoRoom: m.NoRoom,
	}
	link.carry(to, func() { to.Receive(n.member.Id, sent) })
}

func (n *simNode) Visit(id NodeID, _ string) {
	if other := n.world.node(id); !other.dead {
		n.Send(id, &peerv1.Message{Kind: peerv1.Kind_KIND_PING})
	}
}

// reset loses what two nodes send each other while they connect again.
func (w *world) reset(a, b *simNode) {
	for _, pair := range [][2]*simNode{{a, b}, {b, a}} {
		w.link(pair[0], pair[1]).losingUntil = w.now + 50*ms
		pair[0].after(0, func() { pair[0].Interrupted(pair[1].member.Id) })
	}
}

func (n *simNode) Flush(NodeID)            {}
func (n *simNode) Forget(NodeID)           {}
func (n *simNode) Lookup(id string) Record { return n.directory[id] }
