package api

import (
	"context"
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// terms is what goes into a token besides its seat: the nodes of the moment, and an expiry.
func (s *Server) terms(match *storev1.Match, from time.Time) *storev1.TokenTerms {
	// A player may arrive at the last moment, drop, and come back in a new session at the last moment.
	seatLife := time.Duration(match.GetLifetime().GetSeatClaimMs()+match.GetLifetime().GetSeatHoldMs()) * time.Millisecond
	// The match may also be parked, for as long as it is kept.
	life := max(s.options.Settings.TokenLife, seatLife) + parkFor(match)
	terms := &storev1.TokenTerms{Format: store.Format, ExpiresUnix: from.Add(life).Unix() + 1}
	for _, member := range s.options.Cluster.Endpoints(match) {
		terms.Endpoints = append(terms.Endpoints, &storev1.TokenEndpoint{Udp: member.GetPublicUdp(), Ws: member.GetPublicWs(), Addresses: member.GetPublicAddresses()})
	}
	if slices.ContainsFunc(terms.Endpoints, func(endpoint *storev1.TokenEndpoint) bool { return token.EndpointOf(endpoint).Pinned }) {
		terms.CertificateHashes = s.options.Certificates.Hashes(time.Now())
	}
	return terms
}

func parkFor(match *storev1.Match) time.Duration {
	return time.Duration(match.GetLifetime().GetParkForMs()) * time.Millisecond
}

// keyedTerms gives each repeat of a keyed call the terms of its first answer, and so the same
// tokens, for TokenLife.
func (s *Server) keyedTerms(ctx context.Context, match *storev1.Match, call, key string) (*storev1.TokenTerms, error) {
	offer := s.terms(match, time.Now())
	if key == "" {
		return offer, nil
	}
	return s.options.Store.SettleTerms(ctx, match.GetId(), call+" "+key, offer, s.options.Settings.TokenLife)
}

func (s *Server) mint(claims token.Claims, terms *storev1.TokenTerms) string {
	claims.Expires = time.Unix(terms.GetExpiresUnix(), 0)
	endpoints := make([]token.Endpoint, len(terms.GetEndpoints()))
	for i, endpoint := range terms.GetEndpoints() {
		endpoints[i] = token.EndpointOf(endpoint)
	}
	return token.Mint(s.options.Keyring, claims, endpoints, terms.GetCertificateHashes()...)
}

func (s *Server) seatTokens(matchID string, terms *storev1.TokenTerms, seats ...*storev1.Seat) []*rallyv1.SeatToken {
	tokens := make([]*rallyv1.SeatToken, len(seats))
	for i, seat := range seats {
		tokens[i] = &rallyv1.SeatToken{
			PlayerId: seat.GetPlayerId(), Team: seat.GetTeam(), Index: int32(seat.GetIndex()),
			Token: s.mint(token.Claims{MatchID: matchID, Seat: int(seat.GetIndex()), Grant: seat.GetGrant()}, terms),
		}
	}
	return tokens
}
