package actors

// release is all that waits for one tick to commit.
type release struct {
	tick uint64
	// deliveries go out first, so that a client has a tick's events before it hears of its end.
	deliveries []seatDelivery
	actions    []func()
	// entry is for the recording.
	entry []byte
}

type seatDelivery struct {
	delivery
	holder  holder
	session uint64
}

func (r *release) urgent() bool { return len(r.deliveries)+len(r.actions) > 0 }

// onCommit runs an action once the tick in progress has committed.
func (o *owner) onCommit(action func()) { o.next.actions = append(o.next.actions, action) }

// afterLastTick runs an action once the last tick that ran has committed.
func (o *owner) afterLastTick(action func()) {
	o.onCommit(action)
	o.queueRelease()
	o.releaseCommitted(false)
}

func (o *owner) queueRelease() {
	if o.next.urgent() || o.next.entry != nil {
		o.next.tick = o.sim.Tick()
		o.releases.push(o.next)
	}
	o.next = release{}
}

// releaseCommitted lets go of what has committed. With updateFollows, channels hold their packets
// for the tick's update.
func (o *owner) releaseCommitted(updateFollows bool) {
	for {
		for o.releases.len() > 0 && o.releases.front().tick <= o.match.committed.Load() && o.prologue == nil {
			o.release(o.releases.pop(), updateFollows)
		}
		awaited := o.firstUrgent()
		o.match.awaited.Store(awaited)
		// A commit that came just before that store woke nobody.
		if awaited == 0 || awaited > o.match.committed.Load() || o.prologue != nil {
			return
		}
	}
}

func (o *owner) firstUrgent() uint64 {
	for i := range o.releases.len() {
		if r := o.releases.at(i); r.urgent() {
			return r.tick
		}
	}
	return 0
}

func (o *owner) release(r release, updateFollows bool) {
	if r.entry != nil && o.recording != nil {
		o.recording.Entry(r.tick, r.entry)
	}
	for i := range r.deliveries {
		d := &r.deliveries[i]
		if seat := &o.seats[d.holder.seat]; seat.channel != nil && seat.channelHolder == d.holder && seat.channelSession == d.session {
			if updateFollows {
				d.rideWith = o.sim.Tick()
			}
			o.host.tell(seat.channel, &d.delivery)
		}
	}
	for _, action := range r.actions {
		action()
	}
}
