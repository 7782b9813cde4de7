package matchmaker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/matchmaker/matching"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// jobTimeout bounds one allocation.
const jobTimeout = 10 * time.Second

// target is where a job puts its tickets: a region for a new match, or a running match.
type target struct {
	queue, region, match string
	// creates tells a new match in the region "" from a job that has no target.
	creates bool
}

// job is some writes on behalf of some tickets, done off the actor.
type job struct {
	target
	entries []*entry
	began   time.Time
}

func (l *leader) pass(now time.Time) {
	depths := l.board.tidy()
	select {
	case <-l.counts: // Only the latest count matters.
	default:
	}
	l.counts <- depths
	l.config.Metrics.TicketsWaiting.Set(len(l.board.byID))
	maps.DeleteFunc(l.backoff, func(_ target, until time.Time) bool { return now.After(until) })

	for name, entries := range l.board.queues {
		parties := l.triage(entries, now)
		// Tickets of a queue that this node has not heard of wait for a node that has, or expire.
		if queue, known := l.config.Queues[name]; known && len(parties) > 0 && len(l.jobs) < maxJobs {
			l.match(name, queue, parties, now)
		}
	}
}

// triage deals with the tickets that are overdue, orphaned or half joined, and returns those that are free.
func (l *leader) triage(entries []*entry, now time.Time) []*matching.Party {
	parties := make([]*matching.Party, 0, len(entries))
	isOrphan := orphanTest(l.config.Allocator.Members())
	for _, e := range entries {
		ticket := e.Ticket
		orphaned := isWaiting(ticket) && slices.ContainsFunc(ticket.GetPlayers(), isOrphan)
		if !orphaned {
			e.orphanedAt = time.Time{}
		} else if e.orphanedAt.IsZero() {
			e.orphanedAt = now
		}
		switch {
		case e.busy || now.Before(e.notBefore):
		case orphaned && (now.Sub(e.orphanedAt) < orphanGrace || len(l.jobs) >= maxJobs):
		case orphaned:
			l.launch(target{}, []*entry{e}, func(ctx context.Context) error {
				_, err := l.swap(ctx, ticket, without(ticket, isOrphan))
				return err
			})
		case isWaiting(ticket) && now.UnixMilli() < ticket.GetDeadlineUnixMs():
			parties = append(parties, &e.party)
		case len(l.jobs) >= maxJobs:
		case isWaiting(ticket):
			l.launch(target{}, []*entry{e}, func(ctx context.Context) error {
				_, err := l.swap(ctx, ticket, inState(ticket, storev1.TicketState_TICKET_STATE_EXPIRED, "", nil))
				return err
			})
		default:
			l.launch(target{queue: ticket.GetQueue(), match: ticket.GetMatchId()}, []*entry{e}, func(ctx context.Context) error {
				return l.rejoin(ctx, ticket)
			})
		}
	}
	return parties
}

func (l *leader) match(name string, queue Queue, parties []*matching.Party, now time.Time) {
	members := l.config.Allocator.Members()
	pool := matching.Pool{Parties: parties, Limit: maxJobs - len(l.jobs)}
	pool.Regions = slices.DeleteFunc(queue.regions(members), func(region string) bool {
		return !l.backoff[target{queue: name, region: region, creates: true}].IsZero()
	})
	var running map[string]*storev1.Match
	if queue.Backfill {
		// A job changes which seats are open. Waiting a moment for it keeps a newcomer from
		// starting a second match while the first is being made.
		for pending := range l.jobs {
			if pending.queue == name && now.Sub(pending.began) < time.Second {
				return
			}
		}
		pool.Rooms, running = l.rooms(name, queue, members)
	}
	plan := matching.Pass(queue.rules(), pool, now)
	for _, fill := range plan.Fills {
		e := l.board.byID[fill.Party.ID]
		ticket := e.Ticket
		l.launch(target{queue: name, match: fill.Room}, []*entry{e}, func(ctx context.Context) error {
			return l.backfill(ctx, ticket, running[fill.Room], fill.Team)
		})
	}
	for _, lineup := range plan.Lineups {
		entries, tickets := make([]*entry, len(lineup.Parties)), make([]store.Ticket, len(lineup.Parties))
		for i, placed := range lineup.Parties {
			entries[i] = l.board.byID[placed.Party.ID]
			tickets[i] = entries[i].Ticket
		}
		l.launch(target{queue: name, region: lineup.Region, creates: true}, entries, func(ctx context.Context) error {
			return l.create(ctx, name, lineup, tickets)
		})
	}
}

// rooms lists the queue's matches that have open seats and no job on them, oldest first.
func (l *leader) rooms(name string, queue Queue, members []*storev1.Member) ([]matching.Room, map[string]*storev1.Match) {
	running := map[string]*storev1.Match{}
	for _, match := range l.config.Allocator.Matches() {
		if match.GetQueue() == name && match.GetGame() == queue.Game && len(match.GetSummary().GetSeats()) < int(match.GetMaxSeats()) &&
			!match.GetSummary().GetLocked() && l.backoff[target{queue: name, match: match.GetId()}].IsZero() {
			running[match.GetId()] = match
		}
	}
	for pending := range l.jobs {
		delete(running, pending.match)
	}
	for _, e := range l.board.queues[name] {
		delete(running, e.GetMatchId()) // Its seats may or may not be in the summary.
	}
	regionOf := map[uint64]string{}
	for _, member := range members {
		regionOf[member.GetId()] = member.GetRegion()
	}
	var rooms []matching.Room
	for _, match := range slices.SortedFunc(maps.Values(running), func(a, b *storev1.Match) int {
		return cmp.Or(cmp.Compare(a.GetCreatedUnixMs(), b.GetCreatedUnixMs()), cmp.Compare(a.GetId(), b.GetId()))
	}) {
		region, alive := regionOf[match.GetOwner()]
		if !alive {
			continue
		}
		seats := match.GetSummary().GetSeats()
		room := matching.Room{
			ID: match.GetId(), Region: region, Skill: match.GetSkill(), Kind: kindOf(match.GetAttributes()),
			Open: int(match.GetMaxSeats()) - len(seats), Teams: make([]int, queue.Teams),
		}
		if removed := match.GetSummary().GetRemoved(); len(removed) > 0 {
			room.Bars = func(player string) bool { return slices.Contains(removed, store.PlayerChecksum(player)) }
		}
		for _, seat := range seats {
			room.Players = append(room.Players, seat.GetPlayerId())
			if team := int(seat.GetTeam()); team >= 0 && team < queue.Teams {
				room.Teams[team]++
			}
		}
		rooms = append(rooms, room)
	}
	return rooms, running
}

func (l *leader) launch(to target, entries []*entry, work func(context.Context) error) {
	started := &job{to, entries, time.Now()}
	l.jobs[started] = true
	for _, e := range entries {
		e.busy = true
	}
	l.helpers.Go(func() {
		select {
		case l.workers <- struct{}{}:
			l.send(jobDone{started, l.attempt(work)})
			<-l.workers
		case <-l.life.Done():
		}
	})
}

// attempt runs outside the actor's supervision, and a panic must not take the node's matches down.
func (l *leader) attempt(work func(context.Context) error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("panic: %v", reason)
		}
	}()
	ctx, cancel := context.WithTimeout(l.life, jobTimeout)
	defer cancel()
	return work(ctx)
}

// finish frees a job's tickets. After a failure they are where they were, and as old.
func (l *leader) finish(done *job, err error) {
	delete(l.jobs, done)
	now := time.Now()
	raced := errors.Is(err, store.ErrTicketChanged) || errors.Is(err, cluster.ErrConflict)
	for _, e := range done.entries {
		e.busy = false
		if err == nil && !e.gone {
			l.board.remove(e.GetId())
		} else if !raced && !errors.Is(err, errNoSeats) && done.region == "" {
			e.notBefore = now.Add(retryAfter)
		}
	}
	if err == nil || raced {
		return
	}
	l.backoff[done.target] = now.Add(2 * retryAfter)
	if !errors.Is(err, errNoSeats) && l.life.Err() == nil && now.Sub(l.warned) > 10*time.Second {
		l.warned = now
		l.config.Log.Warn("tickets could not be placed, and go on waiting", "queue", done.entries[0].GetQueue(), "error", err)
	}
}
