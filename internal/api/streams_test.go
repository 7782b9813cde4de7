package api_test

import (
	"context"
	"flag"
	"testing"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

var streams = flag.Int("streams", 600, "how many streams share one gRPC channel; a node takes 20000")

func (r rig) waitingTicket() string {
	request := &rallyv1.CreateTicketRequest{Queue: "q", Players: []*rallyv1.TicketPlayer{{PlayerId: "ada"}}}
	return must(r.Tickets.CreateTicket(r.Context(), connect.NewRequest(request))).Msg.GetTicket().GetId()
}

// Unlike Go's HTTP client, gRPC opens no second connection when the first has its limit of streams.
func TestOneGRPCChannelCarriesManyStreamsAndACall(t *testing.T) {
	r := newRig(t)
	id := r.waitingTicket()
	channel := must(grpc.NewClient(r.url[len("http://"):], grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer channel.Close()
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+secret), time.Minute)
	defer cancel()
	open := make([]grpc.ClientStream, *streams)
	var opening errgroup.Group
	opening.SetLimit(50)
	for i := range open {
		opening.Go(func() (err error) {
			if open[i], err = channel.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, rallyv1connect.TicketServiceWatchTicketProcedure); err != nil {
				return err
			}
			_, _ = open[i].SendMsg(&rallyv1.WatchTicketRequest{TicketId: id}), open[i].CloseSend() // RecvMsg has the error.
			return open[i].RecvMsg(new(rallyv1.WatchTicketResponse))
		})
	}
	if err := opening.Wait(); err != nil {
		t.Fatal(err)
	}
	if err := channel.Invoke(ctx, rallyv1connect.TicketServiceCancelTicketProcedure, &rallyv1.CancelTicketRequest{TicketId: id}, new(rallyv1.CancelTicketResponse)); err != nil {
		t.Fatal(err)
	}
	for i, stream := range open {
		for reply := new(rallyv1.WatchTicketResponse); reply.GetTicket().GetState() != rallyv1.TicketState_TICKET_STATE_CANCELLED; {
			if err := stream.RecvMsg(reply); err != nil {
				t.Fatalf("stream %d: %v", i, err)
			}
		}
	}
}

// A proxy's usual limit for a silent stream is a minute.
func TestStreamsSpeakWhileNothingHappens(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ticket := must(r.Tickets.WatchTicket(ctx, connect.NewRequest(&rallyv1.WatchTicketRequest{TicketId: r.waitingTicket()})))
	defer ticket.Close()
	results := must(r.Matches.WatchResults(ctx, connect.NewRequest(new(rallyv1.WatchResultsRequest))))
	defer results.Close()
	for range 2 {
		if !ticket.Receive() || ticket.Msg().GetTicket().GetState() != rallyv1.TicketState_TICKET_STATE_WAITING {
			t.Fatalf("the ticket's stream gave %v: %v", ticket.Msg(), ticket.Err())
		}
		if !results.Receive() || results.Msg().GetCursor() == "" {
			t.Fatalf("the stream of results gave %v: %v", results.Msg(), results.Err())
		}
	}
}
