package cluster

import (
	"testing"

	"github.com/rally/rally/actors"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

func TestAnAudienceComesInOrderAndWithinItsLimit(t *testing.T) {
	encoded, _ := (&logv1.Audience{Tick: 1000}).MarshalVT()
	var in audienceInbox
	for range 2 {
		_, _ = in.take(&peerv1.AudiencePiece{Data: encoded[:1]})
	}
	if audience, err := in.take(&peerv1.AudiencePiece{Offset: 1, Data: encoded[1:], Last: true}); err != nil || audience.GetTick() != 1000 {
		t.Errorf("got %v, %v", audience, err)
	}
	for _, piece := range []*peerv1.AudiencePiece{{Offset: 1}, {Data: make([]byte, actors.MaxAudience+1)}} {
		if _, err := in.take(piece); err == nil {
			t.Errorf("%d bytes at %d were taken", len(piece.Data), piece.Offset)
		}
	}
}
