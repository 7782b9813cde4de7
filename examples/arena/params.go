package arena

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/rally/rally/examples/arena/internal/model"
)

type params struct {
	KillsToWin      int  `json:"killsToWin"`
	RoundSeconds    int  `json:"roundSeconds"`
	RoundsToWin     int  `json:"roundsToWin"`
	MinPlayers      int  `json:"minPlayers"`
	PauseSeconds    int  `json:"pauseSeconds"`
	LagCompensation bool `json:"lagCompensation"`
	Fog             bool `json:"fog"`
	SnapshotHz      int  `json:"snapshotHz"`
}

func parseParams(raw json.RawMessage) (params, error) {
	p := params{
		KillsToWin: 5, RoundSeconds: 60, RoundsToWin: 2, MinPlayers: 2, PauseSeconds: 3,
		LagCompensation: true, Fog: true, SnapshotHz: 30,
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return p, err
	}
	for _, bound := range []struct {
		name               string
		value, least, most int
	}{
		{"killsToWin", p.KillsToWin, 1, 200},
		{"roundSeconds", p.RoundSeconds, 1, 3600},
		{"roundsToWin", p.RoundsToWin, 1, 20},
		{"minPlayers", p.MinPlayers, 2, model.MaxFighters},
		{"pauseSeconds", p.PauseSeconds, 0, 60},
		{"snapshotHz", p.SnapshotHz, 1, model.TickRate},
	} {
		if bound.value < bound.least || bound.value > bound.most {
			return p, fmt.Errorf("%s must be from %d to %d, not %d", bound.name, bound.least, bound.most, bound.value)
		}
	}
	return p, nil
}
