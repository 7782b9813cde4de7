package play

import (
	"errors"

	"github.com/rally/rally/game"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// maxJoined bounds what is held of a frame or checkpoint whose last piece is still to come.
const maxJoined = 4 * game.MaxSave

var errTooManyPieces = errors.New("a frame or checkpoint is too long")

// joiner puts together lockstep frames and checkpoints that are longer than one message. The zero
// value is ready, and after an error it must be zeroed.
type joiner struct {
	frame []byte
	// checkpoint holds the chunks before nextChunk.
	checkpoint []byte
	nextChunk  uint32
}

// addFramePiece takes any piece of a frame but the last.
func (j *joiner) addFramePiece(payload []byte) error {
	j.frame = append(j.frame, payload...)
	return bounded(j.frame)
}

// endFrame takes the last piece, which is most often the only one.
func (j *joiner) endFrame(payload []byte) (*wirev1.Frame, error) {
	if j.frame != nil {
		payload, j.frame = append(j.frame, payload...), nil
	}
	frame := new(wirev1.Frame)
	return frame, frame.UnmarshalVT(payload)
}

// addChunk returns a checkpoint once it has its last chunk.
func (j *joiner) addChunk(payload []byte) (*wirev1.LockstepCheckpoint, error) {
	var chunk wirev1.CheckpointChunk
	if err := chunk.UnmarshalVT(payload); err != nil {
		return nil, err
	}
	if chunk.Index == 0 {
		j.checkpoint, j.nextChunk = nil, 0
	}
	if chunk.Index != j.nextChunk {
		// The rest of a checkpoint whose start a resync skipped. Another follows.
		return nil, nil
	}
	j.checkpoint = append(j.checkpoint, chunk.Data...)
	j.nextChunk++
	if j.nextChunk < chunk.Count {
		return nil, bounded(j.checkpoint)
	}
	checkpoint := new(wirev1.LockstepCheckpoint)
	if err := checkpoint.UnmarshalVT(j.checkpoint); err != nil {
		return nil, err
	}
	j.checkpoint, j.nextChunk = nil, 0
	return checkpoint, nil
}

func bounded(pieces []byte) error {
	if len(pieces) > maxJoined {
		return errTooManyPieces
	}
	return nil
}
