package step

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"unicode/utf8"

	"github.com/rally/rally/game"
)

// tick is the game.Tick. What it refuses depends on its input alone, so every copy of a game agrees.
type tick struct {
	services   map[string]game.Service
	in         *Input
	out        Output
	eventBytes int
	source     rand.PCG
	random     *rand.Rand
	logger     *slog.Logger
}

func (t *tick) Number() uint64           { return t.in.Number }
func (t *tick) Round() int               { return t.in.Round }
func (t *tick) Players() []game.Player   { return t.in.Players }
func (t *tick) Changes() []game.Change   { return t.in.Changes }
func (t *tick) Commands() []game.Command { return t.in.Commands }
func (t *tick) Answers() []game.Answer   { return t.in.Answers }
func (t *tick) Rewound() bool            { return t.in.Rewound }
func (t *tick) NextRound()               { t.out.NextRound = true }
func (t *tick) SetOpen(open bool)        { t.out.Open = &open }
func (t *tick) SleepUntil(tick uint64)   { t.out.SleepUntil = tick }

func (t *tick) Rand() *rand.Rand {
	if t.random == nil {
		t.random = rand.New(&t.source) //nolint:gosec // A game's dice must be repeatable.
	}
	return t.random
}

func (t *tick) Emit(to game.Audience, payload []byte) error {
	err := t.reserve("event", len(payload))
	if err == nil {
		t.out.Events = append(t.out.Events, Event{To: to, Payload: bytes.Clone(payload)})
	}
	return err
}

func (t *tick) Reply(to game.CommandID, payload []byte) error {
	return t.reply(Reply{To: to, Payload: bytes.Clone(payload)})
}

func (t *tick) Refuse(to game.CommandID, reason string) error {
	return t.reply(Reply{To: to, Payload: []byte(strings.ToValidUTF8(reason, "?")), Refused: true})
}

func (t *tick) reply(reply Reply) error {
	err := t.reserve("reply", len(reply.Payload))
	if err == nil {
		t.out.Replies = append(t.out.Replies, reply)
	}
	return err
}

// reserve counts a message to players against the limits.
func (t *tick) reserve(what string, size int) error {
	if size > game.MaxMessage {
		return fmt.Errorf("the %s has %d bytes, over the limit of %d", what, size, game.MaxMessage)
	}
	if len(t.out.Events)+len(t.out.Replies) == MaxEvents || t.eventBytes+size > MaxEventBytes {
		return fmt.Errorf("a tick's events are over the limit of %d events or %d bytes", MaxEvents, MaxEventBytes)
	}
	t.eventBytes += size
	return nil
}

func (t *tick) Remove(seat game.Seat) {
	if seat >= 0 && seat < game.MaxSeats {
		t.out.Removed = append(t.out.Removed, seat)
	}
}

func (t *tick) End(result json.RawMessage) {
	if !t.out.Ended {
		t.out.Ended, t.out.Result = true, bytes.Clone(result)
	}
}

func (t *tick) Call(service string, payload []byte) (game.CallID, error) {
	switch {
	case t.services[service] == nil:
		return 0, fmt.Errorf("the game's definition has no service %q", service)
	case len(payload) > game.MaxMessage:
		return 0, fmt.Errorf("the call has %d bytes, over the limit of %d", len(payload), game.MaxMessage)
	case t.in.OpenCalls+len(t.out.Calls) >= game.MaxCalls:
		return 0, fmt.Errorf("%d calls await an answer, which is the limit", game.MaxCalls)
	}
	id := game.CallID(t.in.Number*game.MaxCalls + uint64(len(t.out.Calls)))
	t.out.Calls = append(t.out.Calls, Call{ID: id, Service: service, Payload: bytes.Clone(payload)})
	return id, nil
}

func (t *tick) SetLabel(key, value string) error {
	labels := t.out.Labels
	if labels == nil {
		labels = t.in.Labels
	}
	switch {
	case key == "" || len(key) > game.MaxLabelKey || !utf8.ValidString(key):
		return fmt.Errorf("a label's key must be 1 to %d bytes of UTF-8", game.MaxLabelKey)
	case len(value) > game.MaxLabelValue || !utf8.ValidString(value):
		return fmt.Errorf("the label %q must be at most %d bytes of UTF-8", key, game.MaxLabelValue)
	case labels[key] == value:
		return nil
	case labels[key] == "" && len(labels) >= game.MaxLabels:
		return fmt.Errorf("the label %q is over the limit of %d labels", key, game.MaxLabels)
	}
	if t.out.Labels == nil {
		t.out.Labels = make(map[string]string, len(labels)+1)
		maps.Copy(t.out.Labels, labels)
	}
	t.out.Labels[key] = value
	if value == "" {
		delete(t.out.Labels, key)
	}
	return nil
}

func (t *tick) Report(result json.RawMessage) error {
	if t.in.OpenReports+len(t.out.Reports) >= game.MaxReports {
		return fmt.Errorf("%d reports have yet to be stored, which is the limit", game.MaxReports)
	}
	err := CheckResult(result)
	if err == nil {
		t.out.Reports = append(t.out.Reports, bytes.Clone(result))
	}
	return err
}

// CheckResult passes a JSON object within the limit, or nothing.
func CheckResult(result json.RawMessage) error {
	switch {
	case len(result) == 0:
		return nil
	case len(result) > game.MaxResult:
		return fmt.Errorf("the result has %d bytes, over the limit of %d", len(result), game.MaxResult)
	case !json.Valid(result) || !utf8.Valid(result) || bytes.TrimSpace(result)[0] != '{':
		return errors.New("the result is not a JSON object")
	}
	return nil
}
