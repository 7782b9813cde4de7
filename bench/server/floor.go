//go:build linux

package main

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// The floor is the least that a Go server can do for this workload: it reads a batch every
// millisecond, and decrypts and encrypts. A datagram is its nonce and then the sealed message. The
// nonce is the player (4), the direction (1) and a counter (7).
const (
	floorBatch = 64
	nonceSize  = 12
)

func floorCipher(player uint32) cipher.AEAD {
	block, _ := aes.NewCipher(binary.BigEndian.AppendUint32(make([]byte, 28), player))
	aead, _ := cipher.NewGCM(block) // Neither call fails with a key of this size.
	return aead
}

type floorEnd struct {
	aead cipher.AEAD
	id   uint32
	next uint64
}

func (e *floorEnd) seal(dst, message []byte) []byte {
	e.next++
	nonce := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst[:0], e.id), e.next)
	return e.aead.Seal(nonce, nonce, message, nil)
}

func (e *floorEnd) open(dst, packet []byte) ([]byte, error) {
	if len(packet) < nonceSize {
		return nil, errors.New("short datagram")
	}
	return e.aead.Open(dst[:0], packet[:nonceSize], packet[nonceSize:], nil)
}

type floorPlayer struct {
	floorEnd
	address net.Addr
	inputs  uint64
}

type floorServer struct {
	conn           *ipv4.PacketConn
	byID           map[uint32]*floorPlayer
	players        []*floorPlayer
	in, out        []ipv4.Message
	queued         int
	state, scratch []byte
}

func serveFloor(address string) error {
	conn, err := net.ListenPacket("udp4", address)
	if err != nil {
		return err
	}
	if err := conn.(*net.UDPConn).SetReadBuffer(4 << 20); err != nil {
		return err
	}
	s := &floorServer{conn: ipv4.NewPacketConn(conn), byID: map[uint32]*floorPlayer{}, state: make([]byte, stateSize), scratch: make([]byte, 1200)}
	for range floorBatch {
		s.in = append(s.in, ipv4.Message{Buffers: [][]byte{make([]byte, 1200)}})
		s.out = append(s.out, ipv4.Message{Buffers: [][]byte{make([]byte, 1200)}})
	}
	announce()
	for turns := new(schedule); ; time.Sleep(cadence) {
		for s.read() == floorBatch {
			continue
		}
		turns.due(len(s.players)/matchSize, s.tick)
		s.flush()
	}
}

func (s *floorServer) read() int {
	n, _ := s.conn.ReadBatch(s.in, unix.MSG_DONTWAIT)
	for _, message := range s.in[:max(n, 0)] {
		id := binary.BigEndian.Uint32(message.Buffers[0])
		player := s.byID[id]
		if player == nil {
			player = &floorPlayer{floorEnd: floorEnd{floorCipher(id), id, 1 << 56}, address: message.Addr}
			s.byID[id], s.players = player, append(s.players, player)
		}
		if _, err := player.open(s.scratch, message.Buffers[0][:message.N]); err == nil {
			player.inputs++
		}
	}
	return n
}

func (s *floorServer) tick(match int) {
	for _, player := range s.players[match*matchSize:][:matchSize] {
		binary.LittleEndian.PutUint64(s.state, player.inputs)
		message := &s.out[s.queued]
		message.Buffers[0], message.Addr = player.seal(message.Buffers[0], s.state), player.address
		if s.queued++; s.queued == floorBatch {
			s.flush()
		}
	}
}

func (s *floorServer) flush() {
	if s.queued > 0 {
		_, _ = s.conn.WriteBatch(s.out[:s.queued], 0) // What fails shows as not having arrived.
		s.queued = 0
	}
}

type floorClient struct {
	net.Conn
	floorEnd
	in, out [256]byte
}

func dialFloor(address string, player int) (messenger, error) {
	conn, err := net.Dial("udp4", address)
	return &floorClient{Conn: conn, floorEnd: floorEnd{aead: floorCipher(uint32(player)), id: uint32(player)}}, err
}

func (c *floorClient) Write(message []byte) (int, error) {
	return c.Conn.Write(c.seal(c.out[:], message))
}

func (c *floorClient) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(c.in[:])
	if err != nil {
		return 0, err
	}
	message, err := c.open(buffer, c.in[:n])
	return len(message), err
}
