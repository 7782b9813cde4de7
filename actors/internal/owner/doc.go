// Package owner is what the node that runs a match decides, as a state machine. It has no
// goroutine, clock, lock or socket: the time and messages go in through the methods of an [Owner],
// and effects come out through the ports of its [Config].
//
// An Owner gathers what arrives between ticks into a log entry, has package sim run the entry, and
// holds back all that depends on it until it has committed. It only sets the order. The work is
// done by parts, each of which uses only those below it:
//
//	sessions     lets players in and out, and queues what each is owed
//	spectators   does that for viewers without a seat, after their delay
//	intake       checks inputs and commands, and logs them in their tick
//	strain       counts the ticks and inputs that come late
//	lockstep     the input delay, hash reports and repairs
//	seats        who holds each seat, and when it expires
//	calls        calls to the outside world, and their answers
//	reports      the results of rounds, until they are stored
//	intents      changes that wait for the next tick
//	commitQueue  the commit rule
//	recipients   the clients that are attached, as of the last commit
//	stepper      runs the game, and rolls it back from a history when it fails
//	culprits     the players and answers that made it fail
//	sleeper      leaves out the ticks in which nothing can happen
//	pacer        when a tick is due
//	greeter, recorder, draft, history
package owner
