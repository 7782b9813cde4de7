package api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestEveryCallHasAScope(t *testing.T) {
	for _, file := range []protoreflect.FileDescriptor{
		rallyv1.File_rally_v1_match_service_proto, rallyv1.File_rally_v1_ticket_service_proto, rallyv1.File_rally_v1_cluster_service_proto,
		rallyv1.File_rally_v1_key_service_proto,
	} {
		service := file.Services().Get(0)
		for i := range service.Methods().Len() {
			if call := fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(i).Name()); scopeOf[call] == 0 {
				t.Errorf("%s has no scope", call)
			}
		}
	}
}

func TestBadKeysLeaveTheOldOnesAndAreNotShown(t *testing.T) {
	good := strings.Repeat("k", 32)
	keys, err := NewKeys(KeySet{Admin: []string{good + "\n"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, set := range []KeySet{{}, {Admin: []string{good}, Read: []string{"hunter2"}}, {Admin: []string{good[:31]}}} {
		if err := keys.Set(set); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v gave %v", set, err)
		}
	}
	if err := keys.check(map[string][]string{"Authorization": {"Bearer " + good}}, ScopeOperate); err != nil {
		t.Error(err)
	}
}

func TestStoredReasonsHaveThePublicNumbers(t *testing.T) {
	for number, name := range storev1.EndReason_name {
		if public := rallyv1.EndReason(number).String(); public != name {
			t.Errorf("%s is shown as %s", name, public)
		}
	}
}

func TestDataThatNoStructHoldsIsKeptAsText(t *testing.T) {
	const data = `{"a":1,"a":2}`
	if got := describeResult(&storev1.Result{Data: []byte(data)}).GetData().AsMap(); got["unparsed"] != data {
		t.Errorf("got %v", got)
	}
}

func TestStreamsAreLimitedAndEndWithTheServer(t *testing.T) {
	s := &Server{options: Options{Settings: Settings{MaxStreams: 1}, Metrics: new(telemetry.Metrics)}}
	s.open, s.close = context.WithCancel(t.Context())
	began, ended := make(chan struct{}), make(chan error)
	stream := bounds{s}.WrapStreamingHandler(func(ctx context.Context, _ connect.StreamingHandlerConn) error {
		close(began)
		<-ctx.Done()
		return ctx.Err()
	})
	go func() { ended <- stream(t.Context(), nil) }()
	<-began
	if err := stream(t.Context(), nil); connect.CodeOf(err) != connect.CodeResourceExhausted {
		t.Errorf("a second stream gave %v", err)
	}
	s.Close()
	if err := <-ended; connect.CodeOf(err) != connect.CodeUnavailable {
		t.Errorf("the first ended with %v", err)
	}
}

func defaultBounds(t *testing.T) bounds {
	return bounds{&Server{options: Options{Settings: DefaultSettings(), Metrics: new(telemetry.Metrics)}, open: t.Context()}}
}

func TestANodeHolds20000Streams(t *testing.T) {
	opened := 0
	var stream connect.StreamingHandlerFunc
	stream = defaultBounds(t).WrapStreamingHandler(func(context.Context, connect.StreamingHandlerConn) error {
		opened++
		if opened > 20_000 {
			return nil
		}
		return stream(t.Context(), nil) // Each stays open while it opens the next.
	})
	if err := stream(t.Context(), nil); opened != 20_000 || connect.CodeOf(err) != connect.CodeResourceExhausted {
		t.Errorf("after %d streams: %v", opened, err)
	}
}

func TestACallIsGivenUpAfterFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := defaultBounds(t).WrapUnary(func(ctx context.Context, _ connect.AnyRequest) (connect.AnyResponse, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})(t.Context(), nil)
		if took := time.Since(began); took != 5*time.Second || connect.CodeOf(err) != connect.CodeUnavailable {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

func FuzzCreateMatchRequest(f *testing.F) {
	f.Add(`{"key":"k","game":"probe","seats":[{"playerId":"a","team":1}],"maxSeats":2,"params":{"a":[1,null]}}`)
	f.Add("\ufeff{}")
	f.Add(`{"params":` + strings.Repeat(`{"a":`, 200))
	f.Fuzz(func(t *testing.T, body string) {
		request := new(rallyv1.CreateMatchRequest)
		if strictJSON("json").Unmarshal([]byte(body), request) != nil {
			return
		}
		create, err := parseCreate(request)
		if coded, ok := errors.AsType[*connect.Error](err); err != nil && (!ok || coded.Code() != connect.CodeInvalidArgument) {
			t.Errorf("got %v", err)
		}
		if err == nil && (!strings.HasPrefix(string(create.Params), "{") || len(create.Params) > MaxParams) {
			t.Errorf("the params are %.100s", create.Params)
		}
	})
}
