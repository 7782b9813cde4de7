package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rally/rally/client"
)

// A probe command is the run's id, the sender, the command's number, and when it was sent.
const commandSize = 4 + 4 + 4 + 8

// check takes each event that a probe bot reads.
func (b *bot) check(event []byte) {
	r := b.run
	// A queue may seat others in the same match.
	if len(event) != commandSize || binary.LittleEndian.Uint32(event) != r.id {
		return
	}
	sender, number := binary.LittleEndian.Uint32(event[4:]), binary.LittleEndian.Uint32(event[8:])
	if int(sender) >= len(r.bots) || r.bots[sender].match != b.match || number > r.bots[sender].numbered.Load() {
		r.problem(errors.New("an event came that no bot of its match had sent"))
		return
	}
	if sender == b.index {
		r.echo.add(time.Since(r.began) - time.Duration(binary.LittleEndian.Uint64(event[12:])))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ledgerOf(sender).see(number)
}

func (b *bot) ledgerOf(sender uint32) *ledger {
	if b.ledgers[sender] == nil {
		b.ledgers[sender] = new(ledger)
	}
	return b.ledgers[sender]
}

// sendCommands sends at the run's rate until ctx ends. Bots start at random, as players would.
func (b *bot) sendCommands(ctx context.Context) {
	r := b.run
	period := time.Duration(min(float64(time.Second)/r.CommandsHz, float64(24*time.Hour)))
	next := time.Now().Add(rand.N(period)) //nolint:gosec // It only spreads the load.
	timer := time.NewTimer(time.Until(next))
	defer timer.Stop()
	command := binary.LittleEndian.AppendUint32(make([]byte, 0, commandSize), r.id)
	command = binary.LittleEndian.AppendUint32(command, b.index)
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		command = binary.LittleEndian.AppendUint32(command[:8], b.numbered.Add(1))
		command = binary.LittleEndian.AppendUint64(command, uint64(time.Since(r.began)))
		if _, err := b.client.Send(command); err != nil {
			b.numbered.Add(^uint32(0))
			if !errors.Is(err, client.ErrBacklog) {
				return
			}
		}
		next = next.Add(period)
		timer.Reset(time.Until(next))
	}
}

// audit adds up what this bot has found wrong with the commands of its match.
func (b *bot) audit() (lost, duplicated, reordered uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, sender := range b.match.bots {
		l := b.ledgerOf(sender.index)
		lost += l.lost(sender.numbered.Load())
		duplicated += l.duplicated
		reordered += l.reordered
	}
	return lost, duplicated, reordered
}

// checkCounts compares the commands that the game counted with those that were sent.
func (m *match) checkCounts() error {
	counts := m.result.GetData().GetFields()["commands"].GetStructValue().GetFields()
	for _, b := range m.bots {
		if counted, sent := counts[b.playerID].GetNumberValue(), b.numbered.Load(); counted != float64(sent) {
			return fmt.Errorf("match %s counted %v commands from %s, who sent %d", m.id, counted, b.playerID, sent)
		}
	}
	return nil
}
