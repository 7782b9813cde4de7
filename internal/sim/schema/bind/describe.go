package bind

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// enum is an integer type whose values have names, from 0.
type enum interface{ Enum() []string }

// describe makes the description of a type that is synced, and the plan that goes with it.
func describe(t reflect.Type, options tag, path string, depth int) (*wirev1.Field, *node, error) {
	f, n := &wirev1.Field{Lerp: options.lerp}, &node{kind: t.Kind(), pos: options.pos}
	var err error
	switch kind := t.Kind(); {
	case depth > schema.MaxDepth:
		err = fmt.Errorf("is nested more than %d deep, or within itself", schema.MaxDepth)
	case kind == reflect.Slice || kind == reflect.Array:
		return f, n, describeList(t, options, path, depth, f, n)
	case options.count != 0:
		err = errors.New("has max in its tag, which is for a slice; a string takes len")
	case options.length != 0 && kind != reflect.String:
		err = errors.New("has len in its tag, which is for a string")
	case isFloat(kind):
		err = describeFloat(t, options, f)
	case options.step != 0 || options.angleBits != 0:
		err = errors.New("has step or angle in its tag, which are for a float")
	case isSigned(kind) || isUnsigned(kind):
		err = describeInteger(t, options, f)
	case options.least != "":
		err = errors.New("has a range in its tag, which is for a number")
	case kind == reflect.Struct:
		return f, n, describeStruct(t, path, depth, f, n)
	case kind == reflect.Bool:
		f.Kind, f.Size = schema.Bool, 1
	case kind == reflect.String:
		f.Kind, f.Max = schema.String, int64(cmp.Or(options.length, defaultLength))
	default:
		err = fmt.Errorf("is a %v, which cannot be synced: use a bool, number, string, struct, array or slice, or tag it `rally:\"private\"`", t)
	}
	if err == nil && (options.lerp || options.pos) && !slices.Contains([]schema.Kind{schema.Int, schema.Fixed, schema.Angle, schema.Float}, f.Kind) {
		err = errors.New("has lerp or pos in its tag, which are for numbers")
	}
	if err != nil {
		err = fmt.Errorf("%s %w", path, err)
	}
	return f, n, err
}

func describeList(t reflect.Type, options tag, path string, depth int, f *wirev1.Field, n *node) error {
	n.sequence = sequenceOf(t)
	f.Kind, f.Max = schema.List, int64(cmp.Or(options.count, defaultLength))
	if n.fixed >= 0 {
		f.Min, f.Max = int64(n.fixed), int64(n.fixed)
	} else {
		options.count = 0
	}
	options.pos = false
	element, plan, err := describe(t.Elem(), options, path+"[]", depth+1)
	f.Fields, n.parts = []*wirev1.Field{element}, []*node{plan}
	return err
}

func describeStruct(t reflect.Type, path string, depth int, f *wirev1.Field, n *node) error {
	f.Kind, f.TypeName = schema.Struct, plainName(t)
	var unexported string
	for field := range t.Fields() {
		options, err := parseTag(field)
		switch {
		case err != nil:
			return fmt.Errorf("%s.%s %w", path, field.Name, err)
		case options.skip || options.private:
			continue
		case !field.IsExported() && field.Tag.Get("rally") != "":
			return fmt.Errorf("%s.%s has a tag, but is not exported, so it would not be sent", path, field.Name)
		case !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct):
			unexported = cmp.Or(unexported, field.Name)
			continue
		}
		part, plan, err := describe(field.Type, options, path+"."+field.Name, depth+1)
		if err != nil {
			return err
		}
		part.Name, plan.offset = options.name, field.Offset
		// Fields whose size varies go last, so that the others stay in their places.
		at := len(f.Fields)
		if first := slices.IndexFunc(f.Fields, varies); first >= 0 && !varies(part) {
			at = first
		}
		f.Fields, n.parts = slices.Insert(f.Fields, at, part), slices.Insert(n.parts, at, plan)
	}
	// A declared type may be empty, as a bare signal is. The schema's own check refuses an empty struct within one.
	if depth == 0 && len(f.Fields) == 0 && unexported != "" {
		return fmt.Errorf("%s.%s is not exported, nor is any other field, so nothing would be sent: give it a capital letter", path, unexported)
	}
	return nil
}

func varies(f *wirev1.Field) bool {
	return f.Kind == schema.String || f.Kind == schema.List && f.Min != f.Max || slices.ContainsFunc(f.Fields, varies)
}

// plainName is empty for a type that has no name, or a generic one.
func plainName(t reflect.Type) string {
	if !schema.ValidName(t.Name()) {
		return ""
	}
	return t.Name()
}

func describeInteger(t reflect.Type, options tag, f *wirev1.Field) error {
	least, most := rangeOf(t)
	named, isEnum := reflect.New(t).Interface().(enum)
	switch {
	case isEnum && options.least != "":
		return errors.New("is an enum, which takes no range")
	case isEnum:
		f.Kind, f.Size, f.Names, f.TypeName = schema.Enum, 1, named.Enum(), plainName(t)
		if int64(len(f.Names))-1 > most {
			return fmt.Errorf("has more values than a %v holds", t.Kind())
		}
		return nil
	case options.least != "":
		var errs [2]error
		f.Min, errs[0] = strconv.ParseInt(options.least, 10, 64)
		f.Max, errs[1] = strconv.ParseInt(options.most, 10, 64)
		if errors.Join(errs[:]...) != nil || f.Min > f.Max || f.Min < least || f.Max > most {
			return fmt.Errorf("needs a range of whole numbers, in rising order, within %d:%d", least, most)
		}
	case t.Kind() == reflect.Uint64:
		f.Kind, f.Size = schema.Uint64, 8
		return nil
	case t.Kind() == reflect.Int:
		// A JavaScript number holds these, and so does an int on any machine.
		f.Min, f.Max = math.MinInt32, math.MaxInt32
	case t.Kind() == reflect.Uint:
		f.Max = math.MaxUint32
	default:
		f.Min, f.Max = least, most
	}
	f.Kind, f.Size = schema.Int, uint32(schema.SizeOfRange(f.Min, f.Max))
	return nil
}

func describeFloat(t reflect.Type, options tag, f *wirev1.Field) error {
	ranged, stepped := options.least != "", options.step != 0
	switch {
	case options.angleBits != 0 && (ranged || stepped):
		return errors.New("is an angle, which takes no range or step")
	case options.angleBits != 0:
		f.Kind, f.Size = schema.Angle, uint32(options.angleBits/8)
		return nil
	case ranged != stepped:
		return errors.New("needs both a range and a step, such as `rally:\"range=0:100,step=0.01\"`, or neither")
	case !ranged:
		f.Kind, f.Size = schema.Float, uint32(t.Size())
		return nil
	}
	least, err := strconv.ParseFloat(options.least, 64)
	most, other := strconv.ParseFloat(options.most, 64)
	f.Kind, f.Scale = schema.Fixed, 1/options.step
	// A step of 0.1 is not quite a tenth, and the ends of a range are meant to be within it.
	const slack = 1e-6
	if whole := math.Round(f.Scale); whole >= 1 && math.Abs(f.Scale-whole) < slack {
		f.Scale = whole
	}
	least, most = math.Ceil(float64(least*f.Scale)-slack), math.Floor(float64(most*f.Scale)+slack)
	if err != nil || other != nil || !(-schema.MaxSteps <= least && least < most && most <= schema.MaxSteps) {
		return errors.New("needs a range of two numbers, in rising order, that are from 1 to 2^48 steps apart")
	}
	f.Min, f.Max = int64(least), int64(most)
	f.Size = uint32(schema.SizeOfRange(f.Min, f.Max))
	return nil
}
