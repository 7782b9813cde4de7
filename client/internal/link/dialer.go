package link

import (
	"slices"
	"time"

	"github.com/rally/rally/internal/transport"
)

const (
	// redialAfter is when a handshake gets company from a fresh socket, which may be on another
	// network, or reach another node behind a load balancer.
	redialAfter = 400 * time.Millisecond
	// Once a target has eagerDials under way, the next waits for slowRedialAfter.
	eagerDials      = 3
	slowRedialAfter = 2 * time.Second
	// dialTimeout leaves a WebSocket its four round trips on a very slow link.
	dialTimeout = 5 * time.Second
	// maxDials bounds the sockets of a search. At the limit, the oldest UDP dial makes room.
	maxDials = 18
)

// dialer holds the handshakes that are racing.
type dialer struct {
	network Network
	margin  *margin
	lastID  ID
	// dials are those under way, oldest first, and at most maxDials. Each is closed here, unless
	// win hands it on.
	dials []dialing
	// tried holds the targets of this attempt. None is dialled twice, which ends a loop of redirects.
	tried []Target
}

type dialing struct {
	id      ID
	target  Target
	started time.Duration
}

func (d *dialer) busy() bool { return len(d.dials) > 0 }

// attempt dials those targets that may be dialled now, and reports whether there were any.
func (d *dialer) attempt(targets []Target, now time.Duration) bool {
	d.tried = d.tried[:0]
	for _, target := range targets {
		d.dial(target, now)
	}
	return len(d.tried) > 0
}

// dial adds a target to the present attempt.
func (d *dialer) dial(target Target, now time.Duration) {
	if target.Address() == "" || slices.ContainsFunc(d.tried, target.same) || d.dialledLately(target, now) || len(d.tried) >= maxDials {
		return
	}
	if len(d.dials) == maxDials {
		d.close(max(slices.IndexFunc(d.dials, func(old dialing) bool { return old.target.Kind == transport.UDP }), 0))
	}
	id := d.newID()
	d.dials, d.tried = append(d.dials, dialing{id, target, now}), append(d.tried, target)
	d.network.Dial(id, target)
}

func (d *dialer) newID() ID {
	d.lastID++
	return d.lastID
}

// dialledLately spaces out the handshakes with one target. Each repeats itself anyway, and more of
// them would only add to the load on a server that is silent because it is busy.
func (d *dialer) dialledLately(target Target, now time.Duration) bool {
	count, newest := 0, time.Duration(0)
	for _, other := range d.dials {
		if other.target.same(target) {
			count, newest = count+1, other.started
		}
	}
	spacing := redialAfter
	if count >= eagerDials {
		spacing = slowRedialAfter
	}
	return count > 0 && now < newest+spacing+d.margin.at(now)
}

// win ends the race in favour of one dial, which is then the caller's to close.
func (d *dialer) win(id ID) (dialing, bool) {
	winner, ok := d.remove(id)
	if ok {
		d.closeAll()
	}
	return winner, ok
}

// lose closes a dial that has failed.
func (d *dialer) lose(id ID) (dialing, bool) {
	loser, ok := d.remove(id)
	if ok {
		d.network.Close(id)
	}
	return loser, ok
}

func (d *dialer) remove(id ID) (dialing, bool) {
	for i, found := range d.dials {
		if found.id == id {
			d.dials = slices.Delete(d.dials, i, i+1)
			return found, true
		}
	}
	return dialing{}, false
}

// deadline is when expire has a dial to close.
func (d *dialer) deadline() time.Duration {
	if !d.busy() {
		return never
	}
	return d.dials[0].started + dialTimeout
}

func (d *dialer) expire(now time.Duration) {
	for now >= d.deadline() {
		d.close(0)
	}
}

func (d *dialer) close(i int) {
	d.network.Close(d.dials[i].id)
	d.dials = slices.Delete(d.dials, i, i+1)
}

// closeAll ends the attempt.
func (d *dialer) closeAll() {
	for d.busy() {
		d.close(0)
	}
	d.tried = d.tried[:0]
}
