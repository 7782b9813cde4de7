package owner

import "github.com/rally/rally/internal/sim"

// Open builds a match, and gives the log its first checkpoint. It has no other effect until Run.
// An error says why the game would not start or load the match.
func Open(config Config, from Origin) (*Owner, error) {
	s, err := newSim(config, from)
	if err != nil {
		return nil, err
	}
	o := assemble(config, s)
	if err := o.stepper.checkpoint(); err != nil {
		return nil, err
	}
	o.recorder = recorder{record: config.Record, firstTick: s.Tick(), checkpoint: o.history.checkpoint, entries: from.Entries}
	if len(from.Entries) > 0 {
		if err := o.stepper.replay(from.Entries); err != nil {
			return nil, err
		}
		if err := o.stepper.checkpoint(); err != nil {
			return nil, err
		}
	}

	o.commits.inherited, o.commits.sealed = s.Tick(), s.Tick()
	if from.Checkpoint != nil {
		o.spectators.inheritsUntil = s.Tick() + s.Ticks(config.Settings.SeatHold)
	}
	o.seats.reset()
	o.log.Checkpoint(s.Tick(), o.history.checkpoint)
	o.calls.start(s.Calls())
	if s.Ending() != nil {
		o.commits.afterEnd(o.finish)
	}
	return o, nil
}

func newSim(config Config, from Origin) (*sim.Sim, error) {
	if from.Checkpoint == nil {
		return sim.New(config.Game, from.Start)
	}
	return sim.Restore(config.Game, from.Checkpoint)
}

// assemble gives each part what it uses. The parts lie within the Owner, so that a tick finds them
// together in the cache.
func assemble(config Config, s *sim.Sim) *Owner {
	def, settings, channels := s.Definition(), config.Settings, config.Channels
	o := &Owner{
		sim: s, settings: settings, log: config.Log, channels: channels, watchdog: config.Watchdog, ended: config.Ended,
		report: reporter{metrics: config.Metrics, logger: config.Logger, trace: config.Trace},
	}
	o.pacer = pacer{rate: def.TickRate, catchUp: settings.CatchUp}
	o.stepper = stepper{sim: s, history: &o.history, watchdog: config.Watchdog, report: &o.report}
	o.greeter = greeter{sim: s, node: config.Node, epoch: config.Epoch, seatHold: settings.SeatHold}
	o.recipients = recipients{channels: channels, bySeat: make([]recipient, len(s.Seats()))}
	o.commits = commitQueue{log: config.Log, recipients: &o.recipients, recorder: &o.recorder, escrow: config.Escrow}
	o.intents = intents{sim: s, commits: &o.commits}
	o.calls = calls{sim: s, draft: &o.draft, commits: &o.commits, call: config.Call}
	o.seats = seats{sim: s, draft: &o.draft, commits: &o.commits, recipients: &o.recipients, settings: &o.settings}
	o.lockstep = lockstep{enabled: def.Lockstep, sim: s, draft: &o.draft, report: &o.report}
	o.strain = strain{rate: def.TickRate, allowed: config.MaxLatePeriods, metrics: config.Metrics}
	o.intake = intake{sim: s, draft: &o.draft, lockstep: &o.lockstep, strain: &o.strain, metrics: config.Metrics}
	o.spectators = spectators{
		sim: s, commits: &o.commits, greeter: &o.greeter, channels: channels,
		hold: settings.SeatHold, byHolder: map[Holder]*spectator{},
	}
	o.sessions = sessions{
		sim: s, seats: &o.seats, intents: &o.intents, commits: &o.commits, recipients: &o.recipients,
		greeter: &o.greeter, lockstep: &o.lockstep, channels: channels, drops: &config.Metrics.Drops,
	}
	return o
}
