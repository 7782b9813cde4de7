package handshake

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/flynn/noise"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Client is one attempt to open a connection.
type Client struct {
	id      datagram.ID
	config  noise.Config
	init    []byte
	payload []byte
}

// Answer is what a datagram from the server means. The zero value means nothing.
type Answer struct {
	// Reply is set when the server has answered, authentically. It ends the attempt.
	Reply *wirev1.OpenReply
	Keys  datagram.Keys
	// Resend asks for Init to be sent at once: it now holds a cookie.
	Resend bool
	// Refused is set by a refusal that could not be authenticated.
	Refused error
}

// NewClient starts an attempt, with its id and ephemeral key from random. A standbyID other than 0
// asks for a standby link.
func NewClient(seat token.Token, standbyID uint64, random io.Reader) (*Client, error) {
	if len(seat.Sealed) > token.MaxSealed {
		return nil, token.ErrMalformed
	}
	var drawn [8]byte
	if _, err := io.ReadFull(random, drawn[:]); err != nil {
		return nil, fmt.Errorf("draw a handshake id: %w", err)
	}
	c := &Client{id: datagram.ID(binary.BigEndian.Uint64(drawn[:]))}
	c.config = noiseConfig(c.id, seat.Sealed, seat.Secret, random)
	c.config.Initiator = true

	c.init = datagram.Header{Type: datagram.Init, ID: c.id}.Append(make([]byte, 0, InitSize))
	c.init = append(c.init, make([]byte, cookieSize)...)
	c.init = append(binary.BigEndian.AppendUint16(c.init, uint16(len(seat.Sealed))), seat.Sealed...)
	c.payload = make([]byte, InitSize-len(c.init)-noiseOverhead)
	binary.BigEndian.PutUint64(c.payload, standbyID)
	_, message, err := c.begin()
	c.init = append(c.init, message...)
	return c, err
}

// begin runs Noise up to the first message. Each call gives the same state and bytes.
func (c *Client) begin() (*noise.HandshakeState, []byte, error) {
	state, err := noise.NewHandshakeState(c.config)
	if err != nil {
		return nil, nil, err
	}
	message, _, _, err := state.WriteMessage(nil, c.payload)
	return state, message, err
}

// Init is the datagram to send, and to repeat until there is a Reply.
func (c *Client) Init() []byte { return c.init }

// Receive takes a datagram from the server. One that is not a genuine answer changes nothing.
func (c *Client) Receive(packet []byte) Answer {
	header, err := datagram.ParseHeader(packet)
	if header.ID != c.id || (err != nil && !errors.Is(err, datagram.ErrVersion)) {
		return Answer{}
	}
	body := packet[datagram.HeaderSize:]
	switch {
	case header.Type == datagram.Refusal && len(packet) == refusalSize:
		if status := wirev1.OpenStatus(body[0]); status == wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN ||
			status == wirev1.OpenStatus_OPEN_STATUS_WRONG_VERSION {
			return Answer{Refused: refusal.OfStatus(status)}
		}
	case err != nil:
	case header.Type == datagram.Cookie && len(body) == cookieSize:
		held := c.init[datagram.HeaderSize:][:cookieSize]
		fresh := string(held) != string(body)
		copy(held, body)
		return Answer{Resend: fresh}
	case header.Type == datagram.Reply && len(body) >= noiseOverhead:
		return c.readReply(body)
	}
	return Answer{}
}

func (c *Client) readReply(message []byte) Answer {
	// A failed read can spoil a Noise state, so each reply is tried on a new one.
	state, _, err := c.begin()
	if err != nil {
		return Answer{}
	}
	payload, up, down, err := state.ReadMessage(nil, message)
	reply := &wirev1.OpenReply{}
	if err != nil || reply.UnmarshalVT(payload) != nil {
		return Answer{}
	}
	return Answer{Reply: reply, Keys: datagram.Keys{Send: up.UnsafeKey(), Receive: down.UnsafeKey()}}
}
