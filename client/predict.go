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
	state, _, ok = p.PredictTick(c)
	return state, ok
}

// PredictTick is Predict, and also gives the tick that the state has reached.
func (p *Predictor[S]) PredictTick(c *Client) (state S, tick uint64, ok bool) {
	snapshot, inputs := c.unconfirmed()
	if snapshot == nil {
		return state, 0, false
	}
	state = p.Restore(snapshot)
	for _, input := range inputs {
		state = p.Step(state, input)
	}
	return state, snapshot.Tick + uint64(len(inputs)), true
}

// unconfirmed returns the newest snapshot, and the inputs that it does not reflect yet.
func (c *Client) unconfirmed() (*Snapshot, [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.updates.recent) == 0 {
		return nil, nil
	}
	newest := c.updates.recent[len(c.updates.recent)-1]
	inputs := c.machine.InputsAfter(newest.Tick)
	for i, input := range inputs {
		inputs[i] = c.updates.translator.inputToApp(input)
	}
	return newest, inputs
}
