//go:build unix

package stage

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	// maxUnread is far above what any scenario leaves unread.
	maxUnread = 20_000
	// transcriptLines holds all of a scenario that goes as it should.
	transcriptLines = 4000
)

// inbox holds what a driver has said of one player, until the scenario takes it.
type inbox struct {
	name       string
	transcript *transcript
	// changed holds a signal if a line has come since the last wait.
	changed chan struct{}

	mu     sync.Mutex
	unread []Line
	state
}

// state is what a player's lines add up to.
type state struct {
	reconnecting bool
	// outages counts the times that reconnecting became true.
	outages int
	// end is the line that ended the player's newest client, if one has.
	end Line
	// breach is the first breach of the line protocol.
	breach error
}

func (in *inbox) put(line Line) {
	in.transcript.add("<", in.name, line.String())
	in.mu.Lock()
	defer in.mu.Unlock()
	switch err := line.check(); {
	case in.breach != nil:
	case err != nil:
		in.breach = fmt.Errorf("%s said %q, which is not in the line protocol: %w", in.name, line, err)
	case len(in.unread) == maxUnread:
		in.breach = fmt.Errorf("%s said over %d lines that nothing asked for", in.name, maxUnread)
	case line.isEnd() && in.end != nil:
		in.breach = fmt.Errorf("%s ended twice: %q, and then %q", in.name, in.end, line)
	case line.isEnd():
		in.end, in.unread = line, append(in.unread, line)
	case line[0] == "reconnecting" && !in.reconnecting:
		in.reconnecting = true
		in.outages++
	case line[0] == "reconnecting", line[0] == "connected":
		in.reconnecting = line[0] == "reconnecting"
	default:
		in.unread = append(in.unread, line)
	}
	select {
	case in.changed <- struct{}{}:
	default:
	}
}

// take removes the oldest line that is wanted. It is nil if there is none.
func (in *inbox) take(wanted func(Line) bool) (Line, state) {
	in.mu.Lock()
	defer in.mu.Unlock()
	i := slices.IndexFunc(in.unread, wanted)
	if i < 0 {
		return nil, in.state
	}
	line := in.unread[i]
	in.unread = slices.Delete(in.unread, i, i+1)
	return line, in.state
}

func (in *inbox) now() state {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.state
}

// newClient forgets what the player's last client said.
func (in *inbox) newClient() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.unread, in.state = nil, state{breach: in.breach}
}

// transcript keeps the last lines of a scenario, both ways.
type transcript struct {
	began time.Time
	mu    sync.Mutex
	lines []string
}

var tokenText = regexp.MustCompile(`(rally1\.\S{8}).+`)

func (t *transcript) add(direction, player, text string) {
	line := fmt.Sprintf("%6.2fs %s %s %s", time.Since(t.began).Seconds(), direction, player, tokenText.ReplaceAllString(text, "$1..."))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines[max(len(t.lines)-transcriptLines+1, 0):], line)
}

func (t *transcript) last() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines)
}
