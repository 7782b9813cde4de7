package client

import "math"

// Interpolator shows the rest of the world smoothly, by drawing it a little in the past: just far
// enough for the link's jitter. S is what is drawn. It is not safe for concurrent use.
type Interpolator[S any] struct {
	// Decode reads a snapshot. Its result is cached, so Blend must not change it.
	Decode func(*Snapshot) S
	// Blend mixes two states: fraction 0 is from, and 1 is to. When snapshots run out, the fraction
	// briefly goes above 1, to extrapolate.
	Blend func(from, to S, fraction float64) S

	cache [2]decoded[S]
}

type decoded[S any] struct {
	snapshot *Snapshot
	state    S
}

// Sample returns what to draw now, and false before the first snapshot. The client notes the tick
// that was shown, and sends it with the next SetInput for the game's lag compensation.
func (p *Interpolator[S]) Sample(c *Client) (state S, ok bool) {
	from, to, fraction := c.show()
	if to == nil {
		return state, false
	}
	if from == to {
		return p.decode(to).state, true
	}
	p.cache = [2]decoded[S]{p.decode(from), p.decode(to)}
	return p.Blend(p.cache[0].state, p.cache[1].state, fraction), true
}

func (p *Interpolator[S]) decode(snapshot *Snapshot) decoded[S] {
	for _, cached := range p.cache {
		if cached.snapshot == snapshot {
			return cached
		}
	}
	return decoded[S]{snapshot, p.Decode(snapshot)}
}

// show finds the snapshots on either side of the tick to be drawn, and notes that tick as seen.
func (c *Client) show() (from, to *Snapshot, fraction float64) {
	now := c.lock()
	defer c.mu.Unlock()
	recent := c.updates.recent
	if len(recent) == 0 {
		return nil, nil, 0
	}
	c.interpolates = true
	tick := c.machine.ViewTick(now)
	if tick == 0 {
		// The new owner has sent nothing yet.
		recent = recent[len(recent)-1:]
	}
	if len(recent) == 1 || tick <= float64(recent[0].Tick) {
		c.viewTick = recent[0].Tick
		return recent[0], recent[0], 0
	}
	i := len(recent) - 1
	for float64(recent[i-1].Tick) >= tick {
		i--
	}
	from, to = recent[i-1], recent[i]
	c.viewTick = uint64(math.Round(tick))
	return from, to, (tick - float64(from.Tick)) / float64(to.Tick-from.Tick)
}
