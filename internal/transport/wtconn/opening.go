package wtconn

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/webtransport-go"

	"github.com/rally/rally/internal/auth/token"
)

const (
	// MaxOpening bounds the message that each end writes on the opening stream.
	MaxOpening = token.MaxLength + 64
	// PacketSize is the most that any IPv6 path carries over UDP. It leaves a datagram room for transport.MaxPayload.
	PacketSize = 1232

	// A link needs two bidirectional streams, for its request and its opening, and HTTP/3 three of the other kind.
	// Browsers may open more of those, of reserved types.
	maxStreams, maxUniStreams = 2, 8
	streamWindow              = 16 << 10
	connectionWindow          = 2 * streamWindow
	// idleTimeout outlasts a standby link's keep-alives.
	idleTimeout = 30 * time.Second
)

// ErrLongOpening means that a message on the opening stream is over MaxOpening bytes.
var ErrLongOpening = errors.New("WebTransport opening is too long")

// QUICConfig is that of both ends. It lets a peer hold no more streams and buffers than a link needs.
func QUICConfig() *quic.Config {
	return &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true,
		InitialPacketSize: PacketSize, DisablePathMTUDiscovery: true, MaxIdleTimeout: idleTimeout,
		MaxIncomingStreams: maxStreams, MaxIncomingUniStreams: maxUniStreams,
		InitialStreamReceiveWindow: streamWindow, MaxStreamReceiveWindow: streamWindow,
		InitialConnectionReceiveWindow: connectionWindow, MaxConnectionReceiveWindow: connectionWindow,
	}
}

// SessionConfig has the same limits, for peers that keep them for each session. Safari wants all three stated.
func SessionConfig() *webtransport.Config {
	return &webtransport.Config{MaxIncomingStreams: 1, MaxIncomingUniStreams: 1, MaxIncomingData: streamWindow}
}

// Open is the client's part of the opening. It sends a request, and returns the reply.
func (c *Conn) Open(ctx context.Context, request []byte) ([]byte, error) {
	stream, err := c.session.OpenStreamSync(ctx)
	if err != nil {
		return nil, err
	}
	defer bound(ctx, stream)()
	if err := writeMessage(stream, request); err != nil {
		return nil, err
	}
	return readMessage(stream)
}

// ReceiveOpening waits for the client's request.
func (c *Conn) ReceiveOpening(ctx context.Context) (request []byte, err error) {
	if c.opening, err = c.session.AcceptStream(ctx); err != nil {
		return nil, err
	}
	defer bound(ctx, c.opening)()
	return readMessage(c.opening)
}

// Reply answers the request that ReceiveOpening returned, and says whether that opens the link.
func (c *Conn) Reply(reply []byte, opens bool) error {
	c.mu.Lock()
	c.refused = !opens
	c.mu.Unlock()
	// A client may have left no room for it.
	_ = c.opening.SetWriteDeadline(time.Now().Add(closeGrace))
	return errors.Join(writeMessage(c.opening, reply), c.opening.Close())
}

// bound ends a stream's reads and writes with ctx, until the returned function is called.
func bound(ctx context.Context, stream *webtransport.Stream) func() bool {
	return context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })
}

func writeMessage(to io.Writer, message []byte) error {
	if len(message) > MaxOpening {
		return ErrLongOpening
	}
	_, err := to.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...))
	return err
}

func readMessage(from io.Reader) ([]byte, error) {
	var length uint16
	if err := binary.Read(from, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > MaxOpening {
		return nil, ErrLongOpening
	}
	message := make([]byte, length)
	_, err := io.ReadFull(from, message)
	return message, err
}
