package schema

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"regexp"
	"slices"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Kind is what a Field holds.
type Kind = wirev1.FieldKind

// The kinds, as the wire describes them.
const (
	Bool     = wirev1.FieldKind_FIELD_KIND_BOOL
	Int      = wirev1.FieldKind_FIELD_KIND_INT
	Uint64   = wirev1.FieldKind_FIELD_KIND_UINT64
	Fixed    = wirev1.FieldKind_FIELD_KIND_FIXED
	Angle    = wirev1.FieldKind_FIELD_KIND_ANGLE
	Float    = wirev1.FieldKind_FIELD_KIND_FLOAT
	Enum     = wirev1.FieldKind_FIELD_KIND_ENUM
	String   = wirev1.FieldKind_FIELD_KIND_STRING
	Struct   = wirev1.FieldKind_FIELD_KIND_STRUCT
	List     = wirev1.FieldKind_FIELD_KIND_LIST
	Map      = wirev1.FieldKind_FIELD_KIND_MAP
	Optional = wirev1.FieldKind_FIELD_KIND_OPTIONAL
	Bytes    = wirev1.FieldKind_FIELD_KIND_BYTES
)

const (
	// MaxDepth bounds how deep fields nest.
	MaxDepth = 8
	// MaxLength bounds a string and a list, and the values in a type's zero value.
	MaxLength = 64 << 10
	// MaxSteps bounds the range of a Fixed, which must be exact in a float64.
	MaxSteps = 1 << 48
)

// Field is a wirev1.Field that has been checked.
type Field struct {
	Name, TypeName string
	// Path names the field in errors, such as "Ship.guns[].heat".
	Path string
	Kind Kind
	Size int
	// Min and Max are as on the wire, and are filled in for a Bool and an Enum too.
	Min, Max int64
	Scale    float64
	Names    []string
	Fields   []*Field
	Lerp     bool
	Reply    *Field

	// Tag stands for the name in a tagged encoding, and NameTags for each of Names.
	Tag      uint16
	NameTags []uint16
	// values counts those in the zero value, which a reader builds from no bytes at all.
	values int
}

// A name is safe as it stands in generated code, a page and a terminal.
var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)

// ValidName tells whether a type, field or value may be called so.
func ValidName(name string) bool { return validName.MatchString(name) }

// TagOf is the low half of a name's CRC-32C.
func TagOf(name string) uint16 { return uint16(crc32.Checksum([]byte(name), castagnoli)) }

// SizeOfRange is the bytes that hold any number of a range, less its minimum.
func SizeOfRange(least, most int64) int {
	if size := (bits.Len64(uint64(most-least)) + 7) / 8; size <= 4 {
		return max(size, 1)
	}
	return 8
}

// CompileType checks one type that is sent to or by clients.
func CompileType(described *wirev1.Field) (*Field, error) {
	if !validName.MatchString(described.GetName()) || described.GetKind() != Struct {
		return nil, fmt.Errorf("the type %q must be a struct, named with ASCII letters, digits and underscores", described.GetName())
	}
	f, err := compile(described, described.Name, 0)
	if err == nil && described.Reply != nil {
		if described.Reply.Reply != nil {
			return nil, f.errorf("has a reply that has a reply")
		}
		f.Reply, err = CompileType(described.Reply)
	}
	return f, err
}

func compile(described *wirev1.Field, path string, depth int) (*Field, error) {
	f := &Field{
		Name: described.Name, TypeName: described.TypeName, Path: path, Kind: described.Kind, Size: int(described.Size),
		Min: described.Min, Max: described.Max, Scale: described.Scale, Names: described.Names, Lerp: described.Lerp,
		Tag: TagOf(described.Name), values: 1,
	}
	switch {
	case depth > MaxDepth:
		return nil, f.errorf("is nested more than %d deep", MaxDepth)
	case f.TypeName != "" && !validName.MatchString(f.TypeName):
		return nil, f.errorf("has a type whose name is not of ASCII letters, digits and underscores")
	case f.Kind == Struct:
		return f, f.compileStruct(described, depth)
	case f.Kind == List:
		return f, f.compileList(described, depth)
	}
	return f, f.checkScalar()
}

func (f *Field) compileStruct(described *wirev1.Field, depth int) error {
	for _, one := range described.Fields {
		if !validName.MatchString(one.GetName()) {
			return f.errorf("has a field, %q, whose name is not of ASCII letters, digits and underscores", one.GetName())
		}
		field, err := compile(one, f.Path+"."+one.Name, depth+1)
		if err != nil {
			return err
		}
		f.Fields, f.values = append(f.Fields, field), f.values+field.values
	}
	if depth > 0 && len(f.Fields) == 0 {
		// It would take no bytes, so a list of them could be as long as it liked.
		return f.errorf("has no exported fields, and only those are sent: for a time or the like, use a number")
	}
	return cmp.Or(f.checkValues(), checkTags(f.Fields))
}

func (f *Field) compileList(described *wirev1.Field, depth int) error {
	if len(described.Fields) != 1 || f.Max < 1 || f.Max > MaxLength || f.Min != 0 && f.Min != f.Max {
		return f.errorf("must hold from 1 to %d elements at most", MaxLength)
	}
	element, err := compile(described.Fields[0], f.Path+"[]", depth+1)
	if err != nil {
		return err
	}
	f.Fields, f.values = []*Field{element}, 1+int(f.Min)*element.values
	return f.checkValues()
}

func (f *Field) checkValues() error {
	if f.values > MaxLength {
		return f.errorf("holds over %d values in its arrays", MaxLength)
	}
	return nil
}

func (f *Field) checkScalar() error {
	var valid bool
	switch f.Kind {
	case Bool:
		f.Min, f.Max, valid = 0, 1, f.Size == 1
	case Int:
		valid = f.Min <= f.Max && f.Size == SizeOfRange(f.Min, f.Max)
	case Uint64:
		valid = f.Size == 8
	case Fixed:
		valid = -MaxSteps <= f.Min && f.Min <= f.Max && f.Max <= MaxSteps && f.Size == SizeOfRange(f.Min, f.Max) && f.Scale > 1e-12 && f.Scale < 1e12
	case Angle:
		valid = f.Size == 1 || f.Size == 2
		f.Scale = math.Ldexp(1, 8*min(f.Size, 2)) / (2 * math.Pi)
	case Float:
		valid = f.Size == 4 || f.Size == 8
	case Enum:
		return f.checkEnum()
	case String:
		valid = f.Max >= 1 && f.Max <= MaxLength
	default:
		return f.errorf("is of a kind that this release does not know")
	}
	if !valid {
		return f.errorf("has a range, step or length that makes no sense")
	}
	return nil
}

func (f *Field) checkEnum() error {
	f.Min, f.Max = 0, int64(len(f.Names))-1
	if len(f.Names) == 0 || len(f.Names) > 256 || f.Size != 1 {
		return f.errorf("must have 1 to 256 values")
	}
	for _, name := range f.Names {
		if !validName.MatchString(name) {
			return f.errorf("has a value, %q, whose name is not of ASCII letters, digits and underscores", name)
		}
		if other := slices.Index(f.NameTags, TagOf(name)); other >= 0 {
			return f.errorf("has the values %s and %s, which cannot be told apart: rename one", f.Names[other], name)
		}
		f.NameTags = append(f.NameTags, TagOf(name))
	}
	return nil
}

func checkTags(fields []*Field) error {
	byTag := map[uint16]*Field{}
	for _, f := range fields {
		if other := byTag[f.Tag]; other != nil {
			return f.errorf("cannot be told from %s: rename one", other.Path)
		}
		byTag[f.Tag] = f
	}
	return nil
}

// FixedSize is the bytes that every packed value of the field takes, or -1 if that varies.
func (f *Field) FixedSize() int {
	switch f.Kind {
	case String:
		return -1
	case List:
		if size := f.Fields[0].FixedSize(); f.Min == f.Max && size >= 0 {
			return size * int(f.Max)
		}
		return -1
	case Struct:
		total := 0
		for _, field := range f.Fields {
			size := field.FixedSize()
			if size < 0 {
				return -1
			}
			total += size
		}
		return total
	default:
		return f.Size
	}
}

func (f *Field) errorf(format string, args ...any) error {
	return fmt.Errorf("%s %s", f.Path, fmt.Sprintf(format, args...))
}
