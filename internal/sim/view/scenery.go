package view

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rally/rally/game"
)

var (
	errSceneryTwice = errors.New("the view has scenery twice")
	errOnlyAdd      = errors.New("scenery may only be added to, and has no eyes or scenery of its own")
)

// scenery is the layer of a view that is built only when its version changes.
type scenery struct {
	builder Builder
	// built is that of version, or nil if it must be built again.
	built   *View
	version uint64
	// given and err are about the view in progress.
	given bool
	err   error
}

// Scenery implements game.View.
func (b *Builder) Scenery(version uint64, show func(game.View)) {
	if b.scenery == nil {
		b.scenery = &scenery{builder: Builder{layouts: b.layouts}}
	}
	s := b.scenery
	switch {
	case s.given:
		s.err = errSceneryTwice
	case s.built == nil || s.version != version:
		s.built, s.version = nil, version
		s.builder.Begin(b.tick)
		show(&s.builder)
		if len(s.builder.eyes) > 0 || s.builder.scenery != nil {
			s.err, s.builder.scenery = errOnlyAdd, nil
		} else {
			s.built, s.err = s.builder.Build()
		}
	}
	s.given = true
}

// DoubtScenery has the next view build its scenery, since the state has gone back and may use a version again.
func (b *Builder) DoubtScenery() {
	if b.scenery != nil {
		b.scenery.built = nil
	}
}

func (s *scenery) begin() {
	if s == nil {
		return
	}
	if !s.given {
		// What comes back after a view without it may have been changed as an ordinary entity.
		s.built, s.builder.last = nil, nil
	}
	s.given, s.err = false, nil
}

// shown is nil if the view in progress has no scenery.
func (s *scenery) shown() (*View, error) {
	if s == nil || !s.given {
		return nil, nil //nolint:nilnil // Having none is no error.
	}
	return s.built, s.err
}

// sharedID finds an id that two sorted lists have, in a time that hardly grows with the second.
func sharedID(few, many []*Entity) (uint32, bool) {
	for _, e := range few {
		if len(many) > 0 && many[0].ID < e.ID {
			at, _ := slices.BinarySearchFunc(many, e.ID, func(e *Entity, id uint32) int { return cmp.Compare(e.ID, id) })
			many = many[at:]
		}
		if len(many) > 0 && many[0].ID == e.ID {
			return e.ID, true
		}
	}
	return 0, false
}
