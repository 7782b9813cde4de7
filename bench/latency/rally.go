package main

import (
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// rallyEnd is the link and datagram layers that the server and the Go client are built on, with
// their default settings. A match's wait for its next tick is no part of the transport's delay.
type rallyEnd struct {
	*io.PipeReader
	socket *netsim.Socket
	start  time.Time

	mu     sync.Mutex
	conn   *reliable.Conn
	outbox reliable.Outbox
	sealer datagram.Sealer
	timer  *time.Timer
	closed bool
}

func connectRally(client, server *netsim.Socket) (a, b io.ReadWriteCloser, err error) {
	var up, down [32]byte
	_, _ = rand.Read(up[:])
	_, _ = rand.Read(down[:])
	return newRallyEnd(client, up, down), newRallyEnd(server, down, up), nil
}

func newRallyEnd(socket *netsim.Socket, send, receive [32]byte) *rallyEnd {
	settings := reliable.DefaultSettings()
	reader, writer := io.Pipe()
	e := &rallyEnd{
		PipeReader: reader, socket: socket, start: time.Now(),
		conn: reliable.NewConn(&settings, 0), sealer: datagram.NewSealer(1, send),
	}
	e.conn.Attach(&e.outbox)
	e.timer = time.AfterFunc(time.Hour, func() { e.step(func(time.Duration) {}) })
	go func() { writer.CloseWithError(e.receive(datagram.NewOpener(receive), writer)) }()
	return e
}

// step changes the link, and sends what that has made due.
func (e *rallyEnd) step(change func(now time.Duration)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Since(e.start)
	change(now)
	if e.closed || e.conn.Dead(now) {
		return
	}
	for e.conn.Due(now) {
		envelope := e.conn.Pack(nil, new(wirev1.Envelope), now)
		_, _ = e.socket.Write(e.sealer.Seal(nil, datagram.Envelope, envelope))
	}
	e.timer.Reset(e.conn.Deadline() - now)
}

func (e *rallyEnd) Write(message []byte) (_ int, err error) {
	e.step(func(time.Duration) { _, err = e.outbox.Push(reliable.Message{Payload: message}) })
	return len(message), err
}

func (e *rallyEnd) receive(opener datagram.Opener, app io.Writer) error {
	var decoder reliable.Decoder
	var inbox reliable.Inbox
	buffer := make([]byte, transport.MaxDatagram)
	for {
		n, err := e.socket.Read(buffer)
		if err != nil {
			return err
		}
		plain, _, openErr := opener.Open(buffer[:n])
		envelope, decodeErr := decoder.Decode(plain)
		if err := errors.Join(openErr, decodeErr); err != nil {
			return err
		}
		var payloads []byte
		e.step(func(now time.Duration) {
			if e.conn.Receive(envelope, now) == nil && inbox.Accept(envelope.Messages) == nil {
				e.conn.Keep(envelope.Seq, reliable.WantsAck(envelope), now)
			}
			for message, ok := inbox.Pop(); ok; message, ok = inbox.Pop() {
				payloads = append(payloads, message.Payload...)
				inbox.Commit(message.Number)
			}
			e.conn.SetPosition(inbox.Position(), now)
		})
		if len(payloads) > 0 {
			if _, err := app.Write(payloads); err != nil {
				return err
			}
		}
	}
}

func (e *rallyEnd) Close() error {
	e.step(func(time.Duration) { e.closed = true })
	e.timer.Stop()
	return e.PipeReader.Close()
}
