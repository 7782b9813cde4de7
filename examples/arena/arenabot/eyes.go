package arenabot

import (
	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena/internal/model"
)

// sight is what would be on a player's screen.
type sight struct {
	own
	// rivals is indexed by seat. One that is absent, hidden or dead has no health.
	rivals rivals
}

// own is what is taken from the newest snapshot, and predicted from there.
type own struct {
	self    model.Fighter
	maze    *model.Maze
	phase   model.Phase
	medkits []model.Point
	// taken is indexed by seat.
	taken [model.MaxFighters]bool
}

type rivals [model.MaxFighters]model.Fighter

type eyes struct {
	predictor    client.Predictor[own]
	interpolator client.Interpolator[rivals]
}

func newEyes(seat uint32) *eyes {
	return &eyes{
		predictor: client.Predictor[own]{
			Restore: func(snapshot *client.Snapshot) own { return readOwn(snapshot, seat) },
			Step:    predict,
		},
		interpolator: client.Interpolator[rivals]{
			Decode: func(snapshot *client.Snapshot) rivals { return readRivals(snapshot, seat) },
			Blend:  blend,
		},
	}
}

func (e *eyes) look(c *client.Client) (sight, bool) {
	own, predicted := e.predictor.Predict(c)
	rivals, sampled := e.interpolator.Sample(c)
	return sight{own, rivals}, predicted && sampled && own.maze != nil
}

func readOwn(snapshot *client.Snapshot, seat uint32) own {
	var o own
	for _, entity := range snapshot.Entities {
		switch {
		case entity.ID == model.MatchID:
			match, _ := model.DecodeMatch(entity.Data)
			o.phase = match.Phase
		case entity.ID == model.MazeID:
			o.maze, _ = model.DecodeMaze(entity.Data)
		case entity.ID == model.FighterID+seat:
			o.self, _ = model.DecodeFighter(entity.Data)
		case entity.ID >= model.ScoreID && entity.ID < model.ScoreID+model.MaxFighters:
			o.taken[entity.ID-model.ScoreID] = true
		case entity.ID&^0xff == model.MedkitID:
			at, _ := model.DecodePoint(entity.Data)
			o.medkits = append(o.medkits, at)
		}
	}
	return o
}

func predict(o own, input []byte) own {
	if o.maze != nil && o.self.Health > 0 {
		o.self.Body = model.Move(o.self.Body, model.DecodeInput(input), o.maze)
	}
	return o
}

func readRivals(snapshot *client.Snapshot, ownSeat uint32) rivals {
	var r rivals
	for seat := range uint32(len(r)) {
		if data, ok := snapshot.Find(model.FighterID + seat); ok && seat != ownSeat {
			r[seat], _ = model.DecodeFighter(data)
		}
	}
	return r
}

func blend(from, to rivals, fraction float64) rivals {
	for seat, was := range from {
		if now := &to[seat]; was.Health > 0 && now.Health > 0 && was.Life == now.Life {
			now.X = was.X + int32(float64(now.X-was.X)*fraction)
			now.Y = was.Y + int32(float64(now.Y-was.Y)*fraction)
		}
	}
	return to
}
