package bind

import (
	"unsafe"

	"github.com/rally/rally/internal/sim/schema"
)

// Tagged encodes a value as a message, or names the field that is out of range.
func (t *Type[T]) Tagged(value *T) ([]byte, error) {
	return t.root.appendBody(t.Field.AppendTag(nil), unsafe.Pointer(value))
}

func (n *node) appendBody(out []byte, p unsafe.Pointer) (_ []byte, err error) {
	switch n.Kind {
	case schema.Struct:
		for i := 0; i < len(n.parts) && err == nil; i++ {
			part, before := n.parts[i], len(out)
			out, err = part.appendWithLength(part.AppendTag(out), unsafe.Add(p, part.offset))
			// A field that is missing reads as an empty one.
			if len(out) == before+3 {
				out = out[:before]
			}
		}
		return out, err
	case schema.List:
		first, length := n.elements(p)
		if int64(length) > n.Max {
			return nil, n.OutOfRange()
		}
		for i := 0; i < length && err == nil; i++ {
			out, err = n.parts[0].appendWithLength(out, n.at(first, i))
		}
		return out, err
	case schema.String:
		if !n.Fits(*(*string)(p)) {
			return nil, n.OutOfRange()
		}
		return append(out, *(*string)(p)...), nil
	default:
		steps, inRange := n.steps(p)
		if !inRange {
			return nil, n.OutOfRange()
		}
		return n.AppendBody(out, steps), nil
	}
}

func (n *node) appendWithLength(out []byte, p unsafe.Pointer) ([]byte, error) {
	offset := len(out)
	out, err := n.appendBody(out, p)
	if err != nil {
		return nil, err
	}
	return schema.PrefixLength(out, offset), nil
}

// ReadTagged reports false unless a message is of this type. It may be from another version of the
// game, so fields that the type lacks are skipped, those that the message lacks are zero, and all are clamped.
func (t *Type[T]) ReadTagged(message []byte) (value T, ok bool) {
	kind, body := schema.MessageType([]*schema.Field{t.Field}, message)
	if kind == nil || t.root.readBody(body, unsafe.Pointer(&value)) != nil {
		return *new(T), false
	}
	return value, true
}

func (n *node) readBody(data []byte, p unsafe.Pointer) error {
	switch n.Kind {
	case schema.Struct:
		return n.readFields(data, p)
	case schema.List:
		return n.readElements(data, p)
	case schema.String:
		*(*string)(p) = n.Cut(string(data))
		return nil
	default:
		steps, _, err := n.ReadBody(data)
		n.store(p, steps)
		return err
	}
}

func (n *node) readFields(data []byte, p unsafe.Pointer) error {
	var few [16][]byte
	bodies := append(few[:0], make([][]byte, len(n.parts))...)
	for len(data) > 0 {
		index, body, rest, err := n.NextField(data)
		if err != nil {
			return err
		}
		if index >= 0 {
			bodies[index] = body
		}
		data = rest
	}
	for i, part := range n.parts {
		if err := part.readBody(bodies[i], unsafe.Add(p, part.offset)); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) readElements(data []byte, p unsafe.Pointer) (err error) {
	length := 0
	for rest := data; len(rest) > 0 && int64(length) < n.Max; length++ {
		if _, rest, err = schema.NextBody(rest); err != nil {
			return err
		}
	}
	first := n.renew(p, length)
	for i := 0; i < max(length, n.fixed) && err == nil; i++ {
		var body []byte
		body, data, _ = schema.NextBody(data)
		err = n.parts[0].readBody(body, n.at(first, i))
	}
	return err
}
