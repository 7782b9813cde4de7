package netsim

import (
	"bytes"
	"cmp"
	"container/heap"
	"math/rand/v2"
	"time"
)

// MaxInFlight bounds the packets on a path. More are dropped.
const MaxInFlight = 1 << 16

// Path is one direction of a network. It holds no clock, and is not safe for concurrent use.
type Path struct {
	// Profile may be changed at any time. It applies to packets sent afterwards.
	Profile Profile
	// Down drops every packet that is sent while it is set.
	Down  bool
	Stats Stats

	random   *rand.Rand
	inBurst  bool
	busy     time.Time
	outages  []outage
	inFlight packetHeap
}

// Stats counts what was sent into a path.
type Stats struct {
	Packets, Dropped int
	// WireBytes includes HeaderBytes for each packet, dropped or not.
	WireBytes int
}

type outage struct{ from, until time.Time }

// NewPath makes a path. The same seed and calls give the same faults.
func NewPath(seed uint64, profile Profile) *Path {
	return &Path{Profile: profile, random: rand.New(rand.NewPCG(seed, 1))}
}

// NewPaths makes the two directions of a network, with independent faults.
func NewPaths(seed uint64, profile Profile) (up, down *Path) {
	return NewPath(seed, profile), &Path{Profile: profile, random: rand.New(rand.NewPCG(seed, 2))}
}

// Outage drops every packet that is sent in a span of time.
func (p *Path) Outage(from time.Time, length time.Duration) {
	p.outages = append(p.outages, outage{from, from.Add(length)})
}

// Send puts a copy of a packet on the path. Times must not go backwards.
func (p *Path) Send(now time.Time, packet []byte) {
	departure, survives := p.admit(now, len(packet))
	if !survives {
		return
	}
	p.launch(departure, packet)
	if p.random.Float64() < p.Profile.Duplicate {
		p.launch(departure, packet)
	}
}

// Transit tells when a packet of some size would arrive, if at all, and leaves carrying it to the caller.
func (p *Path) Transit(now time.Time, size int) (time.Time, bool) {
	departure, survives := p.admit(now, size)
	return departure.Add(p.delay()), survives
}

func (p *Path) admit(now time.Time, size int) (departure time.Time, survives bool) {
	p.Stats.Packets++
	p.Stats.WireBytes += size + HeaderBytes
	fits := p.Profile.MaxPayload == 0 || size <= p.Profile.MaxPayload
	if fits && !p.Down && !p.inOutage(now) && len(p.inFlight) < MaxInFlight {
		departure, survives = p.depart(now, size+HeaderBytes)
	}
	if !survives || p.lose() {
		p.Stats.Dropped++
		return now, false
	}
	return departure, true
}

// Next tells when the next packet arrives, if any is on its way.
func (p *Path) Next() (time.Time, bool) {
	if len(p.inFlight) == 0 {
		return time.Time{}, false
	}
	return p.inFlight[0].arrival, true
}

// Receive takes the next packet that has arrived by now.
func (p *Path) Receive(now time.Time) ([]byte, bool) {
	if arrival, ok := p.Next(); !ok || arrival.After(now) {
		return nil, false
	}
	return heap.Pop(&p.inFlight).(flight).data, true
}

func (p *Path) inOutage(now time.Time) bool {
	for _, o := range p.outages {
		if !now.Before(o.from) && now.Before(o.until) {
			return true
		}
	}
	return false
}

func (p *Path) depart(now time.Time, size int) (time.Time, bool) {
	if p.Profile.Rate == 0 {
		return now, true
	}
	if p.busy.Before(now) {
		p.busy = now
	}
	if p.busy.Sub(now) > cmp.Or(p.Profile.Queue, time.Second) {
		return now, false
	}
	p.busy = p.busy.Add(time.Duration(size) * time.Second / time.Duration(p.Profile.Rate))
	return p.busy, true
}

func (p *Path) lose() bool {
	loss, burst, roll := p.Profile.Loss, p.Profile.Burst, p.random.Float64()
	switch {
	case burst <= 1 || loss >= 1 || loss <= 0:
		return roll < loss
	case p.inBurst:
		p.inBurst = roll >= 1/burst
	default:
		// Entering at this rate makes the share of packets spent in bursts equal the loss.
		p.inBurst = roll < loss/(burst*(1-loss))
	}
	return p.inBurst
}

func (p *Path) launch(departure time.Time, packet []byte) {
	heap.Push(&p.inFlight, flight{departure.Add(p.delay()), p.Stats.Packets, bytes.Clone(packet)})
}

func (p *Path) delay() time.Duration {
	delay := p.Profile.Delay + p.upTo(p.Profile.Jitter)
	if p.random.Float64() < p.Profile.Reorder {
		delay += p.upTo(cmp.Or(p.Profile.ReorderDelay, 50*time.Millisecond))
	}
	return delay
}

func (p *Path) upTo(limit time.Duration) time.Duration {
	return time.Duration(p.random.Float64() * float64(limit))
}

type flight struct {
	arrival time.Time
	order   int
	data    []byte
}

type packetHeap []flight

func (h packetHeap) Len() int      { return len(h) }
func (h packetHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h packetHeap) Less(i, j int) bool {
	return cmp.Or(h[i].arrival.Compare(h[j].arrival), h[i].order-h[j].order) < 0
}
func (h *packetHeap) Push(x any) { *h = append(*h, x.(flight)) }
func (h *packetHeap) Pop() any {
	last := len(*h) - 1
	popped := (*h)[last]
	(*h)[last] = flight{}
	*h = (*h)[:last]
	return popped
}
