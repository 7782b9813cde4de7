package lobby

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/realclientip/realclientip-go"
)

// Settings are the lobby's section of the config file. It is off unless it opens some queue.
type Settings struct {
	// Queues are those that players may search in, and make rooms of.
	Queues []string `yaml:"queues"`
	Guests bool     `yaml:"guests"`
	JWT    JWT      `yaml:"jwt"`
	// Proxies are the addresses and ranges whose X-Forwarded-For is believed.
	Proxies []string `yaml:"proxies"`
	// SessionLife is for a player with a JWT. A guest has no other way to stay the same player, so its is long.
	SessionLife time.Duration `yaml:"sessionLife"`
	GuestLife   time.Duration `yaml:"guestLife"`
	CodeLength  int           `yaml:"codeLength"`
	Limits      Limits        `yaml:"limits"`
}

// JWT says whose tokens are believed. It is off without an Audience.
type JWT struct {
	// JWKS is the URL of the provider's public keys. A shared secret is a flag, as other secrets are.
	JWKS     string `yaml:"jwks"`
	Issuer   string `yaml:"issuer"`
	Audience string `yaml:"audience"`
	// Claims become the seat's data.
	Claims []string `yaml:"claims"`
	// Skill names the claim that the matchmaker goes by.
	Skill string `yaml:"skill"`
}

// Limits hold for the whole cluster. Those of an address are wide, since a school or a carrier has one.
type Limits struct {
	Player  Rates `yaml:"player"`
	Address Rates `yaml:"address"`
	// SignIns is for an address, in a minute.
	SignIns int `yaml:"signIns"`
	// Matches bounds the running matches that a player sits in or has made.
	Matches int `yaml:"matches"`
	// Searches bounds the FindMatch streams of one node.
	Searches int `yaml:"searches"`
}

// Rates are for a minute.
type Rates struct {
	Calls    int `yaml:"calls"`
	Searches int `yaml:"searches"`
	// Rooms counts parties too.
	Rooms      int `yaml:"rooms"`
	WrongCodes int `yaml:"wrongCodes"`
}

// DefaultSettings is a lobby that is off.
func DefaultSettings() Settings {
	return Settings{
		SessionLife: 24 * time.Hour, GuestLife: 30 * 24 * time.Hour, CodeLength: 6,
		Limits: Limits{
			Player:  Rates{Calls: 120, Searches: 30, Rooms: 10, WrongCodes: 10},
			Address: Rates{Calls: 6000, Searches: 600, Rooms: 120, WrongCodes: 100},
			SignIns: 600, Matches: 5, Searches: 20_000,
		},
	}
}

// On tells whether there is a lobby.
func (s Settings) On() bool { return len(s.Queues) > 0 }

// Validate names the first setting that is out of range.
func (s Settings) Validate() error {
	if _, err := realclientip.AddressesAndRangesToIPNets(s.Proxies...); err != nil {
		return fmt.Errorf("proxies must be addresses, or ranges such as 10.0.0.0/8: %w", err)
	}
	switch {
	case s.SessionLife < time.Minute:
		return errors.New("sessionLife must be a minute or more")
	case s.GuestLife < time.Minute:
		return errors.New("guestLife must be a minute or more")
	case s.CodeLength < 4 || s.CodeLength > maxCode:
		return fmt.Errorf("codeLength must be from 4 to %d", maxCode)
	}
	return nil
}

// Validate names the first setting that is missing or wrong.
func (j JWT) Validate() error {
	keys, err := url.Parse(j.JWKS)
	switch {
	case j.Audience == "":
		return errors.New("audience is required: without it, a token for any other app would do")
	case j.JWKS != "" && (err != nil || keys.Host == "" || keys.Scheme != "https" && keys.Scheme != "http"):
		return errors.New("jwks must be a URL, such as https://id.example.com/.well-known/jwks.json")
	case slices.Contains(j.Claims, guestKey) || slices.Contains(j.Claims, untrustedKey):
		return fmt.Errorf("claims must not have %s or %s, which the lobby sets itself", guestKey, untrustedKey)
	}
	return nil
}

// Check is Validate for what depends on the rest of the node.
func (s Settings) Check(isQueue func(string) bool, hasSecret bool) error {
	for _, name := range s.Queues {
		if !isQueue(name) {
			return fmt.Errorf("lobby.queues: %q is not among the config's queues", name)
		}
	}
	takesJWTs := s.JWT.Audience != ""
	switch {
	case !s.On() && (s.Guests || takesJWTs):
		return errors.New("lobby.queues: name the queues that players may use")
	case s.On() && !s.Guests && !takesJWTs:
		return errors.New("lobby: nobody could sign in: set guests to true, or add jwt")
	case takesJWTs && s.JWT.JWKS == "" && !hasSecret:
		return errors.New("lobby.jwt: give jwks, or a shared secret in RALLY_JWT_SECRET or --jwt-secret-file")
	case hasSecret && !takesJWTs:
		return errors.New("there is a JWT secret, but the config has no lobby.jwt with an audience")
	}
	return nil
}
