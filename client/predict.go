package client

// Predictor shows a player's own actions at once, without waiting for the server. S is the part
// of the game that is predicted, such as the player's position.
type Predictor[S any] struct {
	// Restore reads the authoritative state from a snapshot.
	Restore func(*Snapshot) S
	// Step applies one tick's input, as the game does on the server. The input may be empty.
	Step func(state S, input []byte) S
}

// Predict restores the newest snapshot and replays the inputs that the client has sent for later
// ticks, at most 120. It reports false before the first snapshot.
func (p *Predictor[S]) Predict(c *Client) (state S, ok bool) {
	snapshot, inputs := c.unconfirmed()
	if snapshot == nil {
		return state, false
	}
	state = p.Restore(snapshot)
	for _, input := range inputs {
		state = p.Step(state, input)
	}
	return state, true
}

// unconfirmed returns the newest snapshot, and the inputs that it does not reflect yet.
func (c *Client) unconfirmed() (*Snapshot, [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.updates.recent) == 0 {
		return nil, nil
	}
	newest := c.updates.recent[len(c.updates.recent)-1]
	return newest, c.machine.InputsAfter(newest.Tick)
}
