// Package lobby takes a player from a cluster's URL to a connected match, with no backend between.
//
//	match, err := lobby.New(url, lobby.Options{Name: "Ann"}).FindMatch(ctx, "duel")
//
// Each call signs in if it has to, and is tried again while a node is away. An error from the lobby
// is a [connect.Error], whose message can be shown to the player.
package lobby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/base/wait"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

const (
	// patience is how long a call is tried again. It outlasts a dead node's place in a load balancer.
	patience = 15 * time.Second
	// attemptTimeout is above the lobby's own, so that its answer comes first.
	attemptTimeout = 6 * time.Second
	firstPause     = 50 * time.Millisecond
	longestPause   = time.Second
)

// Options say who the player is. The zero value is a guest with no name.
type Options struct {
	// Name is what the player wants to be called.
	Name string
	// JWT, if set, gives a token from the studio's identity provider, each time that one is needed.
	JWT func(context.Context) (string, error)
	// Session is what [Lobby.SignIn] gave in an earlier run. With it, a guest is the same player again.
	Session string
	// Attributes must be the same for all the players of a match, such as a client's version.
	Attributes map[string]string
	// Latencies are round trips to regions, in milliseconds.
	Latencies map[string]float64
	// Join is given to client.Join.
	Join []client.Option
	// HTTP replaces http.DefaultClient.
	HTTP *http.Client
}

// Lobby is one player's use of a cluster's lobby. It is safe for concurrent use.
type Lobby struct {
	options Options
	nodes   []rallyv1connect.LobbyServiceClient
	// mistake is what is wrong with the arguments of New, and so with every call.
	mistake error

	// signing is held for a whole sign-in, so that calls made at once are one guest's.
	signing sync.Mutex
	mu      sync.Mutex
	// player has no ID until it has signed in.
	player Player
	// node is the one to try next.
	node int
}

// Player is who has signed in.
type Player struct {
	ID string
	// Session is a secret. Keep it for Options.Session.
	Session string
}

// New makes no call. The URL is that of the players' port. Several nodes' may be given, separated by commas.
func New(url string, options Options) *Lobby {
	l := &Lobby{options: options, player: Player{Session: options.Session}}
	if !utf8.ValidString(options.Name) {
		l.mistake = connect.NewError(connect.CodeInvalidArgument, errors.New("name: is not valid UTF-8"))
	}
	for one := range strings.SplitSeq(url, ",") {
		one = strings.TrimSpace(one)
		if rest, isSocket := strings.CutPrefix(one, "ws"); isSocket && (strings.HasPrefix(rest, "://") || strings.HasPrefix(rest, "s://")) {
			one = "http" + rest
		}
		if !strings.HasPrefix(one, "http://") && !strings.HasPrefix(one, "https://") {
			l.mistake = connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("the lobby's URL, %q, must begin with http:// or https://", one))
		}
		l.options.Join = append(slices.Clip(l.options.Join), client.WithRelay(strings.TrimRight(one, "/")+"/"))
		l.nodes = append(l.nodes, rallyv1connect.NewLobbyServiceClient(cmp.Or(options.HTTP, http.DefaultClient), one))
	}
	return l
}

// SignIn returns the player, and signs in first unless that has been done.
func (l *Lobby) SignIn(ctx context.Context) (player Player, err error) {
	err = l.persist(ctx, func(_ context.Context, _ rallyv1connect.LobbyServiceClient, signedIn Player) (bool, error) {
		player = signedIn
		return false, nil
	})
	return player, err
}

// attempt reports whether the node was heard from, which begins the patience anew.
type attempt func(context.Context, rallyv1connect.LobbyServiceClient, Player) (heard bool, err error)

// persist makes attempts until one has an answer that another node would give too.
func (l *Lobby) persist(ctx context.Context, try attempt) error {
	if l.mistake != nil {
		return l.mistake
	}
	since, pause, renewed := time.Now(), firstPause, false
	for {
		node := l.currentNode()
		player, err := l.signIn(ctx, node)
		heard, signedIn := false, err == nil
		if signedIn {
			heard, err = try(ctx, l.nodes[node], player)
		}
		if heard {
			since, pause = time.Now(), firstPause
		}
		switch {
		case err == nil || ctx.Err() != nil:
			return err
		case signedIn && !renewed && connect.CodeOf(err) == connect.CodeUnauthenticated:
			renewed = true
			l.setPlayer(Player{Session: player.Session})
		case connect.CodeOf(err) == connect.CodeUnimplemented && !connect.IsWireError(err):
			return connect.NewError(connect.CodeUnimplemented, errors.New("there is no lobby at this URL: it is on the players' port, not the API's"))
		case !isPassing(err) || time.Since(since) > patience:
			return err
		case !wait.Sleep(ctx, pause):
			return ctx.Err()
		default:
			pause = min(2*pause, longestPause)
			l.passOver(node)
		}
	}
}

// isPassing holds for what the lobby did not say itself, such as a broken stream, unless it is a proxy's refusal.
func isPassing(err error) bool {
	coded, isCoded := errors.AsType[*connect.Error](err)
	if !isCoded {
		return false
	}
	switch coded.Code() {
	case connect.CodeUnavailable:
		return true
	case connect.CodeUnimplemented, connect.CodePermissionDenied, connect.CodeUnauthenticated:
		return false
	default:
		return !connect.IsWireError(err)
	}
}

func (l *Lobby) signIn(ctx context.Context, node int) (Player, error) {
	l.signing.Lock()
	defer l.signing.Unlock()
	l.mu.Lock()
	player := l.player
	l.mu.Unlock()
	if player.ID != "" {
		return player, nil
	}
	request := &rallyv1.SignInRequest{Name: l.options.Name}
	if l.options.JWT != nil {
		var err error
		if request.Jwt, err = l.options.JWT(ctx); err != nil {
			return Player{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	reply, err := l.nodes[node].SignIn(ctx, as(player, request))
	if err != nil {
		return Player{}, err
	}
	player = Player{reply.Msg.GetPlayerId(), reply.Msg.GetSession()}
	l.setPlayer(player)
	return player, nil
}

func (l *Lobby) setPlayer(player Player) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.player = player
}

func (l *Lobby) currentNode() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.node
}

func (l *Lobby) passOver(node int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.node = (node + 1) % len(l.nodes)
}

func as[Request any](player Player, message *Request) *connect.Request[Request] {
	request := connect.NewRequest(message)
	if player.Session != "" {
		request.Header().Set("Authorization", "Bearer "+player.Session)
	}
	return request
}

// call makes one that is no stream.
func call[Request, Reply any](
	ctx context.Context, l *Lobby, request *Request,
	method func(rallyv1connect.LobbyServiceClient, context.Context, *connect.Request[Request]) (*connect.Response[Reply], error),
) (reply *Reply, err error) {
	err = l.persist(ctx, func(ctx context.Context, node rallyv1connect.LobbyServiceClient, player Player) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		response, err := method(node, ctx, as(player, request))
		if err == nil {
			reply = response.Msg
		}
		return false, err
	})
	return reply, err
}
