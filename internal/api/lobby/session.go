package lobby

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"connectrpc.com/connect"
	"github.com/golang-jwt/jwt/v5"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/keyring"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const (
	// sessionPurpose derives a key that signs nothing else, so a session opens nothing else.
	sessionPurpose = "lobby session"
	guestPrefix    = "guest-"
	// maxName is in characters.
	maxName = 64

	// The keys of a seat's data that the lobby sets.
	guestKey     = "guest"
	untrustedKey = "untrusted"
)

// player is whom a session stands for.
type player struct {
	id string
	// data is the JSON object for the player's seats.
	data  string
	skill float64
}

func (p player) isGuest() bool { return strings.HasPrefix(p.id, guestPrefix) }

type sessionClaims struct {
	jwt.RegisteredClaims
	Data  json.RawMessage `json:"data"`
	Skill float64         `json:"skill,omitempty"`
}

// SignIn implements LobbyService.
func (l *Lobby) SignIn(ctx context.Context, call *connect.Request[rallyv1.SignInRequest]) (*connect.Response[rallyv1.SignInResponse], error) {
	quota := cluster.Quota{Name: "sign-ins of address " + callerOf(ctx).address, PerMinute: l.Settings.Limits.SignIns}
	if err := l.spendQuotas(ctx, "sign-ins", quota); err != nil {
		return nil, err
	}
	name := strings.TrimSpace(call.Msg.GetName())
	if utf8.RuneCountInString(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, failure(connect.CodeInvalidArgument, "name: must be one line of at most %d characters", maxName)
	}
	who, life, err := l.identify(ctx, call)
	if err != nil {
		return nil, err
	}
	if name != "" {
		who.facts[untrustedKey], _ = json.Marshal(map[string]string{"name": name})
	}
	data, err := json.Marshal(who.facts)
	if err != nil || len(data) > game.MaxSeatData {
		return nil, failure(connect.CodeInvalidArgument, "jwt: the claims for the seat's data have %d bytes, and the limit is %d", len(data), game.MaxSeatData)
	}
	key := l.Keyring.Signing(sessionPurpose)
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, sessionClaims{
		RegisteredClaims: jwt.RegisteredClaims{Subject: who.id, ExpiresAt: jwt.NewNumericDate(time.Now().Add(life))}, Data: data, Skill: who.skill,
	})
	token.Header["kid"] = hex.EncodeToString(key.ID[:])
	session, err := token.SignedString(key.Secret[:])
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.SignInResponse{Session: session, PlayerId: who.id}), nil
}

func (l *Lobby) identify(ctx context.Context, call *connect.Request[rallyv1.SignInRequest]) (who identity, life time.Duration, err error) {
	if token := strings.TrimSpace(call.Msg.GetJwt()); token != "" {
		who, err = l.provider.verify(ctx, token)
		return who, l.Settings.SessionLife, err
	}
	if !l.Settings.Guests {
		return who, 0, failure(connect.CodePermissionDenied, "this lobby takes no guests: sign in with a jwt")
	}
	who = identity{id: guestPrefix + strings.ToLower(rand.Text()[:16]), facts: map[string]json.RawMessage{guestKey: []byte("true")}}
	if former, err := l.readSession(call.Header()); err == nil && former.isGuest() {
		who.id = former.id
	}
	return who, l.Settings.GuestLife, nil
}

// admit comes first in every other call.
func (l *Lobby) admit(ctx context.Context, header http.Header) (player, error) {
	who, err := l.readSession(header)
	if err != nil || who.isGuest() && !l.Settings.Guests {
		return player{}, failure(connect.CodeUnauthenticated, "the session is missing, has expired or is not this lobby's: call SignIn, and send Authorization: Bearer SESSION")
	}
	return who, l.spend(ctx, who, calls)
}

func (l *Lobby) readSession(header http.Header) (player, error) {
	scheme, session, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return player{}, errors.New("no session")
	}
	var claims sessionClaims
	_, err := jwt.ParseWithClaims(strings.TrimSpace(session), &claims, l.sessionKey, jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired())
	return player{claims.Subject, string(claims.Data), claims.Skill}, err
}

func (l *Lobby) sessionKey(token *jwt.Token) (any, error) {
	named, _ := token.Header["kid"].(string)
	if id, _ := hex.DecodeString(named); len(id) == len(keyring.ID{}) {
		if key, found := l.Keyring.Find(sessionPurpose, keyring.ID(id)); found {
			return key.Secret[:], nil
		}
	}
	return nil, errors.New("no such key")
}
