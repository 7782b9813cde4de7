package client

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
