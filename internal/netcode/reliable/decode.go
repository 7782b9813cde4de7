package reliable

import (
	"errors"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// ErrOversized is returned for a packet over MaxEnvelope.
var ErrOversized = errors.New("oversized envelope")

// Decoder decodes envelopes, and allocates only for their messages and control. The zero value is ready.
type Decoder struct {
	envelope wirev1.Envelope
	inputs   wirev1.Inputs
	snapshot wirev1.Snapshot
	report   wirev1.InputReport
}

// Decode returns an envelope that points into packet and is valid until the next call. Its Control
// alone is the caller's to keep. Inputs without data, and a snapshot or report of tick 0, read as absent.
func (d *Decoder) Decode(packet []byte) (*wirev1.Envelope, error) {
	if len(packet) > MaxEnvelope {
		return nil, ErrOversized
	}
	d.inputs = wirev1.Inputs{Data: d.inputs.Data[:0]}
	d.snapshot, d.report = wirev1.Snapshot{}, wirev1.InputReport{}
	d.envelope = wirev1.Envelope{
		Messages: d.envelope.Messages[:0], Inputs: &d.inputs, Snapshot: &d.snapshot, Report: &d.report,
	}
	envelope := &d.envelope
	if err := envelope.UnmarshalVTUnsafe(packet); err != nil {
		return nil, err
	}
	if len(d.inputs.Data) == 0 {
		envelope.Inputs = nil
	}
	if d.snapshot.Tick == 0 {
		envelope.Snapshot = nil
	}
	if d.report.Tick == 0 {
		envelope.Report = nil
	}
	if envelope.Control != nil {
		// Its strings point into the packet, and cloning the message would not copy them.
		var copied wirev1.Envelope
		if err := copied.UnmarshalVT(packet); err != nil {
			return nil, err
		}
		envelope.Control = copied.Control
	}
	return envelope, nil
}
