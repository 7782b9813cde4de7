// Package replay records matches, joins the segments that a match's owners wrote into one file,
// and runs such a file again.
//
// A segment and a joined replay have the same format: the magic, a little-endian uint16 format
// version, then records. A record is a kind byte, the length of its body as a uint32, the CRC-32C
// of those five bytes, the body, and the body's CRC-32C. The body is a uvarint number, then data.
// Checking the length apart is what tells a corrupt file from one that was cut off.
package replay

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
)

const (
	magic         = "RALLYREPLAY\n"
	formatVersion = 1
	headerSize    = 9
	// maxBody is far above any checkpoint or entry. It bounds what a crafted length can cost.
	maxBody = 256 << 20
)

type kind byte

// The kinds of record, with what their number and data hold. A reader skips other kinds.
const (
	kindOwner      kind = 1 // the epoch of the owner whose records follow, and its name
	kindCheckpoint kind = 2 // a tick, and the logv1.Checkpoint after it
	kindEntry      kind = 3 // a tick, and its logv1.Entry
	kindNote       kind = 4 // an epoch, and text on why its segment could not be read to the end
	kindClose      kind = 5 // nothing: the writer finished
	kindSchema     kind = 6 // the wirev1.Schema of the entries that follow, up to the next owner
)

// Why a file cannot be read, or read further.
var (
	ErrNotReplay = errors.New("not a Rally replay")
	ErrCorrupt   = errors.New("the replay is corrupt")
	ErrTruncated = errors.New("the replay is truncated")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type record struct {
	kind   kind
	number uint64
	data   []byte
}

func appendPreamble(out []byte) []byte {
	return binary.LittleEndian.AppendUint16(append(out, magic...), formatVersion)
}

func appendRecord(out []byte, r record) []byte {
	start := len(out)
	out = append(out, make([]byte, headerSize)...)
	out = append(binary.AppendUvarint(out, r.number), r.data...)
	header, body := out[start:start+headerSize], out[start+headerSize:]
	header[0] = byte(r.kind)
	binary.LittleEndian.PutUint32(header[1:], uint32(len(body)))
	binary.LittleEndian.PutUint32(header[5:], crc32.Checksum(header[:5], castagnoli))
	return binary.LittleEndian.AppendUint32(out, crc32.Checksum(body, castagnoli))
}

type reader struct {
	in     *bufio.Reader
	offset int64
	closed bool
	body   bytes.Buffer
}

func newReader(file io.Reader) (*reader, error) {
	r := &reader{in: bufio.NewReader(file)}
	var preamble [len(magic) + 2]byte
	n, err := io.ReadFull(r.in, preamble[:])
	if !strings.HasPrefix(magic, string(preamble[:min(n, len(magic))])) {
		return nil, ErrNotReplay
	}
	if err != nil {
		return nil, r.endedEarly(err)
	}
	if version := binary.LittleEndian.Uint16(preamble[len(magic):]); version != formatVersion {
		return nil, fmt.Errorf("the replay has format version %d, and this release of Rally reads version %d", version, formatVersion)
	}
	r.offset = int64(n)
	return r, nil
}

// next returns io.EOF only at the end of a file that its writer finished. The record's data lasts
// until the next call.
func (r *reader) next() (record, error) {
	var header [headerSize]byte
	if n, err := io.ReadFull(r.in, header[:]); n == 0 && r.closed {
		return record{}, err
	} else if err != nil {
		return record{}, r.endedEarly(err)
	}
	length := binary.LittleEndian.Uint32(header[1:])
	if binary.LittleEndian.Uint32(header[5:]) != crc32.Checksum(header[:5], castagnoli) || length > maxBody {
		return record{}, r.damaged(header[:])
	}
	// The buffer grows only as bytes arrive, whatever the length claims.
	r.body.Reset()
	if _, err := io.CopyN(&r.body, r.in, int64(length)+4); err != nil {
		return record{}, r.endedEarly(err)
	}
	body, sum := r.body.Bytes()[:length], r.body.Bytes()[length:]
	number, n := binary.Uvarint(body)
	if binary.LittleEndian.Uint32(sum) != crc32.Checksum(body, castagnoli) || n <= 0 {
		return record{}, r.corrupt()
	}
	r.offset += headerSize + int64(length) + 4
	r.closed = kind(header[0]) == kindClose
	return record{kind(header[0]), number, body[n:]}, nil
}

func (r *reader) endedEarly(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w after byte %d", ErrTruncated, r.offset)
	}
	return err
}

// damaged tells corruption from the tail of zeros that a power cut can leave in a file.
func (r *reader) damaged(header []byte) error {
	if [headerSize]byte(header) != [headerSize]byte{} {
		return r.corrupt()
	}
	for {
		if b, err := r.in.ReadByte(); err != nil {
			return r.endedEarly(err)
		} else if b != 0 {
			return r.corrupt()
		}
	}
}

func (r *reader) corrupt() error {
	return fmt.Errorf("%w: the record at byte %d fails its checksum", ErrCorrupt, r.offset)
}
