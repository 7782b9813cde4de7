//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/testcluster"
	"github.com/rally/rally/internal/transport/dial"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// mostRealClients is about what fits on the clients' core. Beyond it the bots are light ones.
	mostRealClients = 500
	// lightLead is how many ticks ahead of the last report a light bot's inputs are.
	lightLead = 4
	// phases spreads the light bots over the tick period.
	phases = 16
)

// lightBot sends the packets that a real client would on a clean link, and only counts the
// snapshots that it gets. All light bots share one goroutine and one socket.
type lightBot struct {
	socket *sharedConn
	conn   dial.Conn
	// envelope is the next to send, and changes in place.
	envelope wirev1.Envelope
	inputs   wirev1.Inputs
}

type lightLoad struct {
	mu        sync.Mutex
	bots      [phases][]*lightBot
	snapshots uint64
	err       error

	decoder reliable.Decoder
	packet  [maxDatagram]byte
}

// startLightLoad is startLoad for probe with light bots.
func startLightLoad(t testcluster.T, cluster *testcluster.Cluster, players int) (finish func() load.Report) {
	shared, err := newSharedSocket()
	check(t, err)
	ctx, stop := context.WithCancel(context.Background())
	l := new(lightLoad)
	var playing sync.WaitGroup
	playing.Go(func() { l.play(ctx, shared) })
	t.Cleanup(func() {
		stop()
		playing.Wait()
		shared.socket.Close()
	})
	api := rallyv1connect.NewMatchServiceClient(cluster.HTTP, cluster.API())
	var seats []*rallyv1.SeatToken
	for first := 0; first < players; first += matchSize {
		request := &rallyv1.CreateMatchRequest{
			Game: "probe", MaxSeats: matchSize,
			Params: &structpb.Struct{Fields: map[string]*structpb.Value{"snapshotHz": structpb.NewNumberValue(tickRate)}},
		}
		for i := range matchSize {
			request.Seats = append(request.Seats, &rallyv1.SeatRequest{PlayerId: fmt.Sprint("bot-", first+i)})
		}
		created, err := api.CreateMatch(ctx, connect.NewRequest(request))
		check(t, err)
		seats = append(seats, created.Msg.Seats...)
	}
	// The matches come first, since a node that is nearly full refuses new ones.
	for i, seat := range seats {
		check(t, l.join(ctx, shared, seat.Token, i%phases))
	}
	began, before := time.Now(), l.count(t)
	return func() load.Report {
		return load.Report{Snapshots: l.count(t) - before, Seconds: time.Since(began).Seconds()}
	}
}

func (l *lightLoad) count(t testcluster.T) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	check(t, l.err)
	return l.snapshots
}

func (l *lightLoad) join(ctx context.Context, shared *sharedSocket, seatToken string, phase int) error {
	seat, err := token.Parse(seatToken)
	if err != nil {
		return err
	}
	server, err := netip.ParseAddrPort(seat.Endpoints[0].UDP)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	bot := &lightBot{socket: shared.dial(server)}
	if bot.conn, err = dial.Over(ctx, bot.socket, seat, 0); err != nil {
		return err
	}
	bot.envelope.Control = &wirev1.Control{Hello: &wirev1.Hello{Version: reliable.Version, Session: 1, Generation: 1}}
	bot.inputs = wirev1.Inputs{Round: 1, ViewLags: []byte{2, 2, 2, 2}}
	for range bot.inputs.ViewLags {
		bot.inputs.Data = append(bot.inputs.Data, make([]byte, 8))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bots[phase] = append(l.bots[phase], bot)
	return nil
}

func (l *lightLoad) play(ctx context.Context, shared *sharedSocket) {
	began := time.Now()
	for step := 0; ctx.Err() == nil; step++ {
		time.Sleep(time.Until(began.Add(time.Duration(step) * time.Second / (tickRate * phases))))
		l.mu.Lock()
		for _, bot := range l.bots[step%phases] {
			if l.err == nil {
				l.err = errors.Join(l.hear(bot), l.send(bot))
			}
		}
		l.mu.Unlock()
		shared.socket.Flush()
	}
}

func (l *lightLoad) hear(bot *lightBot) error {
	for out := &bot.envelope; len(bot.socket.incoming) > 0; {
		packet, err := bot.conn.Receive()
		if err != nil {
			return err
		}
		in, err := l.decoder.Decode(packet)
		if err != nil {
			return err
		}
		if in.Control.GetWelcome() != nil {
			out.Control = nil
		}
		if out.Control != nil {
			continue
		}
		out.Ack, out.AckBits = max(out.Ack, in.Seq), math.MaxUint32
		if in.Snapshot != nil {
			out.SnapshotAck = in.Snapshot.Tick
			l.snapshots++
		}
		if wanted := in.Report.GetTick() + lightLead; in.Report != nil && bot.inputs.Tick+2 < wanted {
			bot.inputs.Tick, out.Inputs = wanted, &bot.inputs
		}
	}
	return nil
}

func (l *lightLoad) send(bot *lightBot) error {
	bot.envelope.Seq++
	if bot.envelope.Inputs != nil {
		bot.inputs.Tick++
		binary.LittleEndian.PutUint64(bot.inputs.Data[0], bot.inputs.Tick)
	}
	size, err := bot.envelope.MarshalToVT(l.packet[:])
	if err != nil {
		return err
	}
	return bot.conn.Send(l.packet[:size])
}
