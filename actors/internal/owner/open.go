package owner

import (
	"time"

	"github.com/rally/rally/actors/internal/owner/feed"
	"github.com/rally/rally/internal/sim"
)

// Open builds a match, and gives the log its first checkpoint unless it goes on from the origin's.
// It has no other effect until Run. An error says why the game would not start or load the match.
func Open(config Config, from Origin) (*Owner, error) {
	s, restarted, err := newSim(config, from)
	if err != nil {
		return nil, err
	}
	o := assemble(config, s)
	o.restarted = restarted
	keptLog, err := o.catchUp(from, config)
	if err != nil {
		return nil, err
	}

	index := from.Index + uint64(len(from.Entries))
	o.history.base = index - uint64(len(o.history.ends))
	o.commits.inherited, o.commits.sealed, o.commits.released = index, index, index
	if from.Checkpoint != nil {
		o.spectators.inheritsUntil = s.Tick() + s.Ticks(config.Settings.SeatHold)
	}
	if from.Watched {
		o.spectators.awaitAudience()
	}
	o.seats.reset()
	if !keptLog {
		o.log.Checkpoint(index, o.history.checkpoint)
	}
	o.calls.start(s.Calls())
	o.reports.start(s.Reports())
	// Those came with the log, so they wait for no tick, which a match that is asleep may never run.
	o.commits.seal(index, 0, nil)
	if s.Ending() != nil {
		o.commits.afterEnd(o.finish)
	}
	return o, nil
}

// catchUp runs the entries that the match is opened with. It then starts the history after them, or
// keeps the origin's log as the history.
func (o *Owner) catchUp(from Origin, config Config) (keptLog bool, err error) {
	rewound, firstTick := from.Rewinds > o.sim.Timeline(), o.sim.Tick()
	keep := !rewound && config.DevBuild == 0 && worthKeeping(from.Checkpoint, o.sim)
	if keep {
		o.history.restart(from.Checkpoint)
	} else if err := o.stepper.checkpoint(); err != nil {
		return false, err
	}
	o.recorder = recorder{record: config.Record, firstTick: firstTick, checkpoint: o.history.checkpoint}
	if len(from.Entries) == 0 && !rewound {
		return keep, nil
	}
	began := o.cadence.now()
	err = o.stepper.replay(from.Entries, func(encoded []byte) {
		o.recorder.entries = append(o.recorder.entries, recorded{o.sim.Tick(), encoded})
	})
	// The next standby may be a released node, which cannot run an entry that follows a sleep.
	slept := o.sim.Tick()-firstTick > uint64(len(from.Entries))
	switch {
	case err != nil:
		return false, err
	case keep && !slept:
		o.cadence.stepped(began, len(from.Entries))
		o.history.add(from.Entries)
		return true, nil
	case !rewound:
		return false, o.stepper.checkpoint()
	}
	o.sim.Branch(from.Rewinds)
	err = o.stepper.checkpoint()
	o.recorder = recorder{record: config.Record, firstTick: o.sim.Tick(), checkpoint: o.history.checkpoint}
	return false, err
}

// worthKeeping spares a node that takes over many matches at once from saving each, and sending that
// to a standby which is being sent the log already. Entries replay only on the version that saved.
func worthKeeping(checkpoint []byte, restored *sim.Sim) bool {
	if len(checkpoint) < largeCheckpoint {
		return false
	}
	header, err := sim.CheckpointHeader(checkpoint)
	return err == nil && int(header.Version) == restored.Definition().Version
}

func newSim(config Config, from Origin) (s *sim.Sim, restarted, err error) {
	if from.Checkpoint != nil {
		return sim.Reload(config.Game, from.Checkpoint, config.DevBuild)
	}
	if s, err = sim.New(config.Game, from.Start); err == nil {
		s.SetDevBuild(config.DevBuild)
	}
	return s, nil, err
}

// assemble gives each part what it uses. The parts lie within the Owner, so that a tick finds them
// together in the cache.
func assemble(config Config, s *sim.Sim) *Owner {
	def, settings, channels := s.Definition(), config.Settings, config.Channels
	o := &Owner{
		sim: s, settings: settings, log: config.Log, channels: channels, watchdog: config.Watchdog, ended: config.Ended,
		report: reporter{metrics: config.Metrics, game: config.Metrics.Game(def.Name), logger: config.Logger, trace: config.Trace},
	}
	o.life = sim.LifetimeOf(s.Start().Lifetime, def, settings.SeatHold, settings.SeatClaim)
	o.pacer = pacer{rate: def.TickRate, catchUp: settings.CatchUp}
	o.cadence = cadence{sim: s, history: &o.history, every: max(s.Ticks(settings.CheckpointEvery), 1), stopwatch: config.Stopwatch}
	o.stepper = stepper{
		sim: s, history: &o.history, cadence: &o.cadence, watchdog: config.Watchdog,
		culprits: &o.culprits, sleeper: &o.sleeper, report: &o.report,
	}
	o.culprits = culprits{seats: &o.seats, intents: &o.intents, report: &o.report}
	o.sleeper = sleeper{sim: s, pacer: &o.pacer, seats: &o.seats, log: config.Log, zero: config.Zero}
	o.reports = reports{sim: s, commits: &o.commits, log: config.Log}
	o.greeter = greeter{sim: s, node: config.Node, epoch: config.Epoch, seatHold: o.life.SeatHold}
	o.recipients = recipients{channels: channels, bySeat: make([]recipient, len(s.Seats()))}
	o.commits = commitQueue{log: config.Log, recipients: &o.recipients, recorder: &o.recorder, escrow: config.Escrow, report: &o.report}
	o.intents = intents{sim: s, commits: &o.commits}
	o.calls = calls{sim: s, draft: &o.draft, commits: &o.commits, call: config.Call}
	o.seats = seats{sim: s, draft: &o.draft, commits: &o.commits, recipients: &o.recipients, settings: &o.settings, life: &o.life, report: &o.report}
	o.lockstep = lockstep{enabled: def.Lockstep, sim: s, draft: &o.draft, report: &o.report}
	o.strain = strain{rate: def.TickRate, allowed: config.MaxLatePeriods, metrics: config.Metrics, game: o.report.game}
	o.intake = intake{sim: s, draft: &o.draft, lockstep: &o.lockstep, strain: &o.strain, metrics: config.Metrics, game: o.report.game}
	o.spectators = spectators{
		sim: s, commits: &o.commits, greeter: &o.greeter, channels: channels,
		hold: settings.SeatHold, byHolder: map[Holder]*spectator{}, byDelay: map[time.Duration][]*spectator{},
		live: feed.NewLive(), delayed: feed.NewDelayed(s.Schema()),
	}
	o.sessions = sessions{
		sim: s, seats: &o.seats, intents: &o.intents, commits: &o.commits, recipients: &o.recipients,
		greeter: &o.greeter, lockstep: &o.lockstep, channels: channels, drops: &config.Metrics.Drops,
	}
	return o
}
