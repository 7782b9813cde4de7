package bind

import (
	"unsafe"

	"github.com/rally/rally/internal/sim/schema"
)

// AppendPacked appends a value as an entity or input. What is out of range is clamped or cut.
func (t *Type[T]) AppendPacked(out []byte, value *T) []byte {
	return t.root.appendPacked(out, unsafe.Pointer(value))
}

func (n *node) appendPacked(out []byte, p unsafe.Pointer) []byte {
	switch n.Kind {
	case schema.Struct:
		for _, part := range n.parts {
			out = part.appendPacked(out, unsafe.Add(p, part.offset))
		}
		return out
	case schema.List:
		first, length := n.elements(p)
		length = min(length, int(n.Max))
		out = n.AppendLength(out, length)
		for i := range length {
			out = n.parts[0].appendPacked(out, n.at(first, i))
		}
		return out
	case schema.String:
		text := n.Cut(*(*string)(p))
		return append(n.AppendLength(out, len(text)), text...)
	default:
		steps, _ := n.steps(p)
		return n.AppendPacked(out, steps)
	}
}

// ReadPacked is the reverse of AppendPacked. After an error the value is zero.
func (t *Type[T]) ReadPacked(data []byte) (value T, err error) {
	rest, err := t.root.readPacked(data, unsafe.Pointer(&value))
	if err == nil && len(rest) > 0 {
		err = schema.ErrMalformed
	}
	if err != nil {
		return *new(T), err
	}
	return value, nil
}

func (n *node) readPacked(data []byte, p unsafe.Pointer) (rest []byte, err error) {
	switch n.Kind {
	case schema.Struct:
		for i := 0; i < len(n.parts) && err == nil; i++ {
			data, err = n.parts[i].readPacked(data, unsafe.Add(p, n.parts[i].offset))
		}
	case schema.List:
		var length int
		length, data, err = n.ReadLength(data)
		first := n.renew(p, length)
		for i := 0; i < length && err == nil; i++ {
			data, err = n.parts[0].readPacked(data, n.at(first, i))
		}
	case schema.String:
		var text []byte
		text, data, err = n.ReadText(data)
		*(*string)(p) = string(text)
	default:
		var steps int64
		steps, data, err = n.ReadPacked(data)
		n.store(p, steps)
	}
	return data, err
}
