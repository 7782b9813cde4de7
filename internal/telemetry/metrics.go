// Package telemetry is how the rest of a node records metrics and spans. Recording never blocks
// and needs no set-up: a new(Metrics) and a nil *Tracer both work. Package export sends them on.
package telemetry

// Metrics is all that one node measures. Each field's tags give its exported name, unit, label and help.
type Metrics struct {
	// GameMetrics has the sums over all games. Record into the part that Game gives.
	GameMetrics
	games gameTable

	SecondsPlayed  Counter  `name:"match_seconds.played" help:"Seconds of one match in which players sent inputs."`
	SecondsStarved Counter  `name:"match_seconds.starved" help:"Those in which over 5% of most players' inputs came late."`
	MailboxDepth   Gauge    `name:"mailbox.depth" help:"Messages waiting in actors' mailboxes."`
	ActorRestarts  Labelled `name:"actor.restarts" label:"kind" help:"Actors restarted after a panic."`
	FatalFaults    Counter  `name:"game.fatal_faults" help:"Nodes that a game killed. Every other node counts each."`
	HungSteps      Gauge    `name:"hung_steps" help:"Game steps that never returned. Only a restart frees them."`

	PacketsIn      Counter   `name:"packets.received" help:"Datagrams and WebSocket frames from clients."`
	PacketsOut     Counter   `name:"packets.sent" help:"Datagrams and WebSocket frames to clients."`
	BytesIn        Counter   `name:"traffic.received" unit:"By" help:"Bytes from clients."`
	BytesOut       Counter   `name:"traffic.sent" unit:"By" help:"Bytes to clients."`
	PacketsRelayed Counter   `name:"packets.relayed" help:"Packets passed between a client and another node."`
	Drops          Drops     `name:"drops" label:"reason" help:"Packets, inputs and messages thrown away."`
	UDPBacklog     Durations `name:"udp.backlog" help:"How long datagrams waited in the kernel to be read, sampled. Linux only."`
	RTT            Durations `name:"link.rtt" help:"Round-trip time of players' links, sampled about once a second each."`
	Loss           Ratios    `name:"link.loss" help:"Packet loss of players' links, sampled about once a second each."`
	Resends        Counter   `name:"resends" help:"Reliable messages sent again."`
	LevelChanges   Labelled  `name:"level.changes" label:"level" help:"Link-quality changes, by the level entered."`
	StandbyLinks   Gauge     `name:"standby_links" help:"Idle links that clients keep to this node, in case it takes their match over."`
	StandbyResumes Counter   `name:"standby_links.used" help:"Standby links on which a client claimed its seat."`
	Refusals       Labelled  `name:"refusals" label:"reason" help:"Clients turned away."`

	Members            Gauge     `name:"members" help:"Nodes that this node sees in etcd."`
	EtcdUp             Gauge     `name:"etcd.up" help:"1 while this node holds its lease in etcd."`
	Draining           Gauge     `name:"draining" help:"1 while this node drains."`
	Overloaded         Gauge     `name:"overloaded" help:"1 while this node refuses new matches because it is overloaded."`
	Standbys           Gauge     `name:"standbys" help:"Matches for which this node is the standby."`
	UnprotectedMatches Gauge     `name:"matches.unprotected" help:"Owned matches that have no standby."`
	ReplicationLag     Durations `name:"replication.lag" help:"From sending a tick to the standby until it confirms."`
	CheckpointBytes    Gauge     `name:"checkpoints.size" unit:"By" help:"The sum of the last checkpoints of owned matches."`
	CheckpointsWaiting Gauge     `name:"checkpoints.waiting" help:"Large checkpoints on their way to other nodes, or waiting their turn."`
	PeerBytesOut       Counter   `name:"peer.sent" unit:"By" help:"Bytes of messages to other nodes."`
	FailoverTime       Durations `name:"failover.duration" help:"From the last word of an owner until its standby runs the match."`
	Migrations         Counter   `name:"migrations" help:"Matches handed to this node, by a drain or by rebalancing."`
	Moves              Labelled  `name:"moves" label:"cause" help:"Running matches that came to this node, by drain, rebalance or failover."`
	MatchesRefused     Counter   `name:"matches.refused" help:"New matches refused for want of room."`
	ReplayErrors       Counter   `name:"replay.errors" help:"Recordings stopped by a write error or a full queue."`

	SleepingMatches Gauge     `name:"matches.asleep" help:"Owned matches that are asleep."`
	ParkedMatches   Gauge     `name:"matches.parked" help:"Parked matches, counted once a minute. Only the node that runs their timers reports them."`
	UnstoredMatches Gauge     `name:"matches.unstored" help:"Owned matches whose last checkpoint could not be stored."`
	Parkings        Labelled  `name:"parkings" label:"cause" help:"Matches that left this node for storage, when idle or in a shutdown."`
	Wakings         Labelled  `name:"wakings" label:"cause" help:"Parked matches that woke on this node, for a claim, the API or a timer."`
	WakeTime        Durations `name:"wake.duration" help:"From reading a parked match's record until the match runs."`
	WakeFailures    Counter   `name:"wake.failures" help:"Attempts to wake a match whose checkpoint is damaged, does not load, or kills nodes."`
	Rewinds         Counter   `name:"rewinds" help:"Matches that went back to a stored checkpoint."`
	StorageErrors   Labelled  `name:"storage.errors" label:"operation" help:"Reads, writes and deletions that storage failed or refused."`

	EtcdSilentEndpoints Gauge   `name:"etcd.silent_endpoints" help:"Endpoints of etcd that did not answer this node's last probe, or lagged behind the others."`
	EtcdLogins          Counter `name:"etcd.logins" help:"Logins to etcd."`
	EtcdLoginsRefused   Counter `name:"etcd.logins_refused" help:"Logins that etcd refused."`
	EtcdFull            Gauge   `name:"etcd.full" help:"1 while etcd refuses writes for want of space."`
	EtcdShared          Gauge   `name:"etcd.shared" help:"1 if this node is set to compact an etcd that is not the cluster's alone."`
	EtcdRestores        Counter `name:"etcd.restores" help:"Times that this node found etcd restored or replaced."`
	EtcdHeldMatches     Gauge   `name:"etcd.held_matches" help:"Matches that cannot move or end until more nodes have reached the restored etcd."`

	TicketsWaiting Gauge     `name:"tickets.waiting" help:"Tickets in all queues. Only the node that runs the matchmaker reports them."`
	TicketWait     Durations `name:"ticket.wait" help:"From the creation of a ticket until it was matched."`
	Tickets        Labelled  `name:"tickets.closed" label:"outcome" help:"Tickets that left their queue."`
	APICalls       Labelled  `name:"api.calls" label:"code" help:"Control API calls, by status code."`
	LobbyCalls     Labelled  `name:"lobby.calls" label:"code" help:"Lobby calls, by status code."`
}
