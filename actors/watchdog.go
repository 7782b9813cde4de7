package actors

import (
	"fmt"
	"time"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const patrolEvery = 250 * time.Millisecond

// patrol ends matches whose game has hung. It counts its own rounds and not the time, so a node
// that was frozen in the middle of a step does not blame the game.
func (h *Host) patrol() {
	matches, depth := h.openMatches(), 0
	for _, m := range matches {
		depth += m.mailbox.UserMessageCount()
		progress := m.progress.Load()
		if progress != m.patrolled || progress%2 == 0 {
			m.patrolled, m.stuckRounds = progress, 0
			continue
		}
		if m.stuckRounds++; m.stuckRounds == int(h.settings.StepTimeout/patrolEvery) {
			h.metrics.HungSteps.Add(1)
			m.hung.Store(true)
			m.abort(&logv1.Ending{
				Reason: logv1.Reason_REASON_GAME_ERROR,
				Detail: fmt.Sprintf("the game did not return within %v", h.settings.StepTimeout),
			})
		}
	}
	h.metrics.MailboxDepth.Set(depth)
	if len(matches) > 0 {
		h.watchdog.by(time.Now().Add(patrolEvery))
	}
}
