package telemetry

import (
	"slices"
	"sync"
	"sync/atomic"
)

// DropReason says why a packet, input or message was thrown away.
type DropReason uint8

const maxDropReasons = 128

var dropReasons = struct {
	sync.Mutex
	names []string
}{names: []string{"other"}}

// DropReceiveBuffer is for the datagrams that the kernel dropped before the node could read them.
var DropReceiveBuffer = NewDropReason("receive_buffer_full")

// NewDropReason names a reason, in snake case. Keep the result in a package-level variable.
// The same name gives the same reason.
func NewDropReason(name string) DropReason {
	dropReasons.Lock()
	defer dropReasons.Unlock()
	if i := slices.Index(dropReasons.names, name); i >= 0 {
		return DropReason(i)
	}
	if len(dropReasons.names) == maxDropReasons {
		return 0
	}
	dropReasons.names = append(dropReasons.names, name)
	return DropReason(len(dropReasons.names) - 1)
}

func (r DropReason) String() string {
	dropReasons.Lock()
	defer dropReasons.Unlock()
	return dropReasons.names[r]
}

// Drops counts by reason, without a lock.
type Drops struct{ counts [maxDropReasons]atomic.Uint64 }

// Inc counts one drop.
func (d *Drops) Inc(reason DropReason) { d.counts[reason].Add(1) }

// Add counts n drops.
func (d *Drops) Add(reason DropReason, n int) {
	if n > 0 {
		d.counts[reason].Add(uint64(n))
	}
}

// Value is the count for one reason.
func (d *Drops) Value(reason DropReason) uint64 { return d.counts[reason].Load() }

// Values has the count for every reason that has a name, zeros included.
func (d *Drops) Values() map[string]uint64 {
	dropReasons.Lock()
	defer dropReasons.Unlock()
	values := make(map[string]uint64, len(dropReasons.names))
	for i, name := range dropReasons.names {
		values[name] = d.counts[i].Load()
	}
	return values
}
