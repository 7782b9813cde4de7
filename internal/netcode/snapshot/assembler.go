package snapshot

import (
	"slices"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
)

const (
	// assemblies is how many snapshots can be incomplete at once. A further one evicts the oldest.
	assemblies = 4
	// assemblyTimeout is how long fragments wait for the rest.
	assemblyTimeout = 2 * time.Second
	maxFragments    = maxBody/reliable.FragmentSize + 1
)

// Assembler joins one link's snapshots, as reliable.Fragment has cut them. Its zero value is ready.
type Assembler struct {
	// open is sorted by stamp.
	open []assembly
}

type assembly struct {
	header  Header
	started time.Duration
	body    []byte
	have    []bool
	missing int
}

// Add takes fragment index of count, where a count of 0 means a whole body. It returns the body
// once it is complete. The result may be the piece itself.
func (a *Assembler) Add(now time.Duration, h Header, index, count uint32, piece []byte) (body []byte, complete bool, err error) {
	if len(a.open) > 0 {
		a.open = slices.DeleteFunc(a.open, func(s assembly) bool { return now-s.started > assemblyTimeout })
	}
	if count <= 1 && index == 0 {
		return piece, true, nil
	}
	last := index == count-1
	if index >= count || count > maxFragments || len(piece) > reliable.FragmentSize || (!last && len(piece) != reliable.FragmentSize) {
		return nil, false, ErrMalformed
	}
	at := 0
	for at < len(a.open) && a.open[at].header.Stamp() < h.Stamp() {
		at++
	}
	if at == len(a.open) || a.open[at].header.Stamp() != h.Stamp() {
		if len(a.open) == assemblies {
			if at == 0 {
				return nil, false, nil
			}
			a.open, at = slices.Delete(a.open, 0, 1), at-1
		}
		a.open = slices.Insert(a.open, at, assembly{
			header: h, started: now, body: make([]byte, count*reliable.FragmentSize), have: make([]bool, count), missing: int(count),
		})
	}
	s := &a.open[at]
	if s.header != h || len(s.have) != int(count) {
		return nil, false, ErrMalformed
	}
	if s.have[index] {
		return nil, false, nil
	}
	offset := int(index) * reliable.FragmentSize
	copy(s.body[offset:], piece)
	if last {
		s.body = s.body[:offset+len(piece)]
	}
	s.have[index] = true
	s.missing--
	if s.missing > 0 {
		return nil, false, nil
	}
	body = s.body
	a.open = slices.Delete(a.open, 0, at+1)
	return body, true, nil
}
