package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/auth/keyring"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// Scope is a set of the rights that a key can have.
type Scope uint8

// The scopes. Every key may read.
const (
	ScopeRead Scope = 1 << iota
	ScopeAllocate
	ScopeOperate
)

// scopeOf says which keys may make each call: those that have any of the rights listed.
var scopeOf = map[string]Scope{
	rallyv1connect.MatchServiceGetMatchProcedure:         ScopeRead,
	rallyv1connect.MatchServiceListMatchesProcedure:      ScopeRead,
	rallyv1connect.MatchServiceListResultsProcedure:      ScopeRead,
	rallyv1connect.MatchServiceWatchResultsProcedure:     ScopeRead,
	rallyv1connect.MatchServiceGetReplayProcedure:        ScopeRead,
	rallyv1connect.MatchServiceGetMatchStateProcedure:    ScopeRead, // Without ScopeOperate, these two leave out what is hidden.
	rallyv1connect.MatchServiceGetMatchTimelineProcedure: ScopeRead,
	rallyv1connect.TicketServiceListQueuesProcedure:      ScopeRead,
	rallyv1connect.ClusterServiceListNodesProcedure:      ScopeRead,
	rallyv1connect.MatchServiceCreateMatchProcedure:      ScopeAllocate,
	rallyv1connect.MatchServiceAddSeatsProcedure:         ScopeAllocate,
	rallyv1connect.MatchServiceFindPlayerProcedure:       ScopeAllocate,
	rallyv1connect.TicketServiceCreateTicketProcedure:    ScopeAllocate,
	rallyv1connect.TicketServiceGetTicketProcedure:       ScopeAllocate, // A matched ticket holds tokens.
	rallyv1connect.TicketServiceWatchTicketProcedure:     ScopeAllocate,
	rallyv1connect.TicketServiceCancelTicketProcedure:    ScopeAllocate,
	rallyv1connect.MatchServiceEndMatchProcedure:         ScopeAllocate | ScopeOperate,
	rallyv1connect.MatchServiceRemoveSeatProcedure:       ScopeAllocate | ScopeOperate,
	rallyv1connect.MatchServiceSpectateProcedure:         ScopeAllocate | ScopeOperate,
	rallyv1connect.ClusterServiceDrainNodeProcedure:      ScopeOperate,
	rallyv1connect.KeyServiceGetScopesProcedure:          ScopeRead,
}

// KeySet lists the keys of each scope. While a key is being replaced, its scope has two.
type KeySet struct {
	// Admin keys may do everything.
	Admin, Read, Allocate, Operate []string
}

// Keys checks the API key of a request. Its keys may be replaced while it is in use.
type Keys struct{ current atomic.Pointer[[]knownKey] }

type knownKey struct {
	digest [sha256.Size]byte
	scope  Scope
}

// NewKeys needs at least one Admin key.
func NewKeys(set KeySet) (*Keys, error) {
	keys := new(Keys)
	if err := keys.Set(set); err != nil {
		return nil, err
	}
	return keys, nil
}

// Set replaces the keys. On an error the old ones stay.
func (k *Keys) Set(set KeySet) error {
	if len(set.Admin) == 0 {
		return errors.New("no API key given")
	}
	var known []knownKey
	for _, group := range []struct {
		name    string
		secrets []string
		scope   Scope
	}{
		{"API", set.Admin, ScopeRead | ScopeAllocate | ScopeOperate},
		{"read", set.Read, ScopeRead},
		{"allocate", set.Allocate, ScopeRead | ScopeAllocate},
		{"operate", set.Operate, ScopeRead | ScopeOperate},
	} {
		for i, secret := range group.secrets {
			secret = strings.TrimSpace(secret)
			if len(secret) < keyring.MinLength {
				return fmt.Errorf("%s key %d has %d characters, and needs at least %d", group.name, i+1, len(secret), keyring.MinLength)
			}
			known = append(known, knownKey{sha256.Sum256([]byte(secret)), group.scope})
		}
	}
	k.current.Store(&known)
	return nil
}

// Require guards a handler with the keys that have any of a scope's rights.
func (k *Keys) Require(scope Scope, next http.Handler) http.Handler {
	return k.guard(func(*http.Request) Scope { return scope }, func(connect.Code) {}, next)
}

// guard refuses a request before its body is read.
func (k *Keys) guard(needs func(*http.Request) Scope, refused func(connect.Code), next http.Handler) http.Handler {
	writer := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := k.check(r.Header, needs(r))
		if err == nil {
			next.ServeHTTP(w, r)
			return
		}
		refused(err.Code())
		if err.Code() == connect.CodeUnauthenticated {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		_ = writer.Write(w, r, err) // The caller has gone.
	})
}

func (k *Keys) check(header http.Header, needed Scope) *connect.Error {
	held, err := k.scopeIn(header)
	if err == nil && held&needed == 0 {
		return connect.NewError(connect.CodePermissionDenied, fmt.Errorf("this call needs a key with the scope %s", needed))
	}
	return err
}

// scopeIn gives the rights of a request's key.
func (k *Keys) scopeIn(header http.Header) (held Scope, _ *connect.Error) {
	scheme, secret, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return 0, connect.NewError(connect.CodeUnauthenticated, errors.New("send the API key as the header 'Authorization: Bearer KEY'"))
	}
	digest := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	for _, key := range *k.current.Load() {
		if subtle.ConstantTimeCompare(key.digest[:], digest[:]) == 1 {
			held |= key.scope
		}
	}
	if held == 0 {
		return 0, connect.NewError(connect.CodeUnauthenticated, errors.New("the API key is not one of this node's"))
	}
	return held, nil
}

// GetScopes implements KeyService.
func (k *Keys) GetScopes(_ context.Context, call *connect.Request[rallyv1.GetScopesRequest]) (*connect.Response[rallyv1.GetScopesResponse], error) {
	held, err := k.scopeIn(call.Header())
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.GetScopesResponse{Scopes: held.names()}), nil
}

func (s Scope) names() (names []string) {
	for i, name := range []string{"read", "allocate", "operate"} {
		if s&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (s Scope) String() string { return strings.Join(s.names(), " or ") }
