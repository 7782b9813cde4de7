package lobby

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"
	"unicode"

	"connectrpc.com/connect"
	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"
)

const (
	// clockLeeway allows for a provider whose clock is not ours.
	clockLeeway = 30 * time.Second
	maxPlayerID = 128
	maxSkill    = 1e12

	// The keys are fetched this often, and sooner for a token that names an unknown one.
	refreshEvery        = 10 * time.Minute
	refreshUnknownEvery = 5 * time.Second
	fetchTimeout        = 3 * time.Second
)

var (
	secretMethods = []string{"HS256", "HS384", "HS512"}
	publicMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

// identity is who a player has been shown to be.
type identity struct {
	id    string
	facts map[string]json.RawMessage
	skill float64
}

// provider checks the tokens of the studio's identity provider.
type provider struct {
	settings JWT
	secrets  func() []string
	// keys is nil without a JWKS. It keeps what it has fetched for as long as the provider is down.
	keys keyfunc.Keyfunc
}

func newProvider(ctx context.Context, settings JWT, secrets func() []string, log *slog.Logger) (*provider, error) {
	p := &provider{settings: settings, secrets: secrets}
	if settings.JWKS == "" {
		return p, nil
	}
	var err error
	p.keys, err = keyfunc.NewDefaultOverrideCtx(ctx, []string{settings.JWKS}, keyfunc.Override{
		HTTPTimeout: fetchTimeout, RateLimitWaitMax: fetchTimeout, RefreshInterval: refreshEvery,
		RefreshUnknownKID: rate.NewLimiter(rate.Every(refreshUnknownEvery), 1),
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(_ context.Context, err error) {
				log.Warn("cannot fetch the lobby's JWKS; the keys that are known still count", "error", err)
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("lobby.jwt.jwks: %w", err)
	}
	return p, nil
}

func (p *provider) verify(ctx context.Context, token string) (identity, error) {
	if p.settings.Audience == "" {
		return identity{}, failure(connect.CodeUnauthenticated, "jwt: this lobby takes only guests")
	}
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(token, claims, p.keysFor(ctx), jwt.WithValidMethods(p.methods()), jwt.WithJSONNumber(), jwt.WithLeeway(clockLeeway),
		jwt.WithExpirationRequired(), jwt.WithAudience(p.settings.Audience), jwt.WithIssuer(p.settings.Issuer))
	switch {
	case errors.Is(err, keyfunc.ErrKeyfunc) && p.hasNoKeys(ctx):
		return identity{}, failure(connect.CodeUnavailable, "jwt: the identity provider's keys cannot be fetched; try again")
	case errors.Is(err, keyfunc.ErrKeyfunc), errors.Is(err, jwkset.ErrKeyNotFound):
		return identity{}, failure(connect.CodeUnauthenticated, "jwt: it is not signed with one of the provider's keys")
	case err != nil:
		return identity{}, failure(connect.CodeUnauthenticated, "jwt: %.200s", err.Error())
	}
	return p.identityIn(claims)
}

func (p *provider) hasNoKeys(ctx context.Context) bool {
	known, _ := p.keys.Storage().KeyReadAll(context.WithoutCancel(ctx))
	return len(known) == 0
}

// methods keeps a public key from ever being taken for a secret.
func (p *provider) methods() []string {
	methods := []string{}
	if len(p.secrets()) > 0 {
		methods = append(methods, secretMethods...)
	}
	if p.keys != nil {
		methods = append(methods, publicMethods...)
	}
	return methods
}

func (p *provider) keysFor(ctx context.Context) jwt.Keyfunc {
	return func(token *jwt.Token) (any, error) {
		if _, shared := token.Method.(*jwt.SigningMethodHMAC); !shared && p.keys != nil {
			return p.keys.KeyfuncCtx(ctx)(token)
		}
		var set jwt.VerificationKeySet
		for _, secret := range p.secrets() {
			set.Keys = append(set.Keys, []byte(secret))
		}
		return set, nil
	}
}

func (p *provider) identityIn(claims jwt.MapClaims) (identity, error) {
	id, _ := claims.GetSubject()
	if id == "" || len(id) > maxPlayerID || strings.HasPrefix(id, guestPrefix) || strings.ContainsFunc(id, unicode.IsControl) {
		return identity{}, failure(connect.CodeUnauthenticated, "jwt: its sub must be text of 1 to %d bytes that does not begin with %q", maxPlayerID, guestPrefix)
	}
	who := identity{id: id, facts: map[string]json.RawMessage{}}
	for _, name := range p.settings.Claims {
		if value, present := claims[name]; present {
			who.facts[name], _ = json.Marshal(value) // It came from JSON.
		}
	}
	if value, present := claims[p.settings.Skill]; present && p.settings.Skill != "" {
		number, _ := value.(json.Number)
		var err error
		if who.skill, err = number.Float64(); err != nil || math.Abs(who.skill) > maxSkill {
			return identity{}, failure(connect.CodeInvalidArgument, "jwt: its claim %s must be a number from %g to %g", p.settings.Skill, -maxSkill, maxSkill)
		}
	}
	return who, nil
}
