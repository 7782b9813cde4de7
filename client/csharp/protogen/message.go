package main

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// encoding says how a kind of value stands in C#. Its templates take the value.
type encoding struct {
	wireType protowire.Type
	// method is the name that ProtoReader, ProtoWriter and ProtoSize have for it.
	method         string
	csharp, zero   string
	isSet          string
	toWire, toCode string
}

var encodings = map[protoreflect.Kind]encoding{
	protoreflect.BoolKind:    {protowire.VarintType, "Varint", "bool", "false", "%s", "%s ? 1UL : 0UL", "%s != 0"},
	protoreflect.Int32Kind:   {protowire.VarintType, "Varint", "int", "0", "%s != 0", "(ulong)%s", "(int)%s"},
	protoreflect.Int64Kind:   {protowire.VarintType, "Varint", "long", "0", "%s != 0", "(ulong)%s", "(long)%s"},
	protoreflect.Uint32Kind:  {protowire.VarintType, "Varint", "uint", "0", "%s != 0", "%s", "(uint)%s"},
	protoreflect.Uint64Kind:  {protowire.VarintType, "Varint", "ulong", "0", "%s != 0", "%s", "%s"},
	protoreflect.Sint32Kind:  {protowire.VarintType, "ZigZag", "int", "0", "%s != 0", "%s", "(int)%s"},
	protoreflect.Sint64Kind:  {protowire.VarintType, "ZigZag", "long", "0", "%s != 0", "%s", "%s"},
	protoreflect.Fixed32Kind: {protowire.Fixed32Type, "Fixed32", "uint", "0", "%s != 0", "%s", "%s"},
	protoreflect.Fixed64Kind: {protowire.Fixed64Type, "Fixed64", "ulong", "0", "%s != 0", "%s", "%s"},
	protoreflect.DoubleKind: {
		protowire.Fixed64Type, "Fixed64", "double", "0", "%s != 0",
		"(ulong)BitConverter.DoubleToInt64Bits(%s)", "BitConverter.Int64BitsToDouble((long)%s)",
	},
	protoreflect.StringKind: {protowire.BytesType, "String", "string", `""`, "%s.Length != 0", "%s", "%s"},
	protoreflect.BytesKind:  {protowire.BytesType, "Bytes", "ArraySegment<byte>", "default", "%s.Count != 0", "%s", "%s"},
}

type field struct {
	encoding
	name   string
	number protowire.Number
	// An optional field is a scalar that may be null.
	repeated, optional, message bool
}

func describe(f *protogen.Field) (field, error) {
	described := field{
		encoding: encodings[f.Desc.Kind()], name: pascal(string(f.Desc.Name())), number: f.Desc.Number(),
		repeated: f.Desc.Cardinality() == protoreflect.Repeated, message: f.Message != nil,
	}
	described.optional = f.Desc.HasOptionalKeyword() && !described.message
	if described.name == f.Parent.GoIdent.GoName {
		described.name += "Value" // C# refuses a member with the name of its class.
	}
	switch {
	case f.Message != nil:
		described.encoding = encoding{protowire.BytesType, "Message", f.Message.GoIdent.GoName, "null", "%s != null", "%s", "%s"}
	case f.Enum != nil:
		name := f.Enum.GoIdent.GoName
		described.encoding = encoding{protowire.VarintType, "Varint", name, "0", "%s != 0", "(ulong)%s", "(" + name + ")%s"}
	}
	if described.method == "" || f.Oneof != nil && !f.Oneof.Desc.IsSynthetic() {
		return field{}, fmt.Errorf("%s: the C# generator has yet to learn this kind of field", f.Desc.FullName())
	}
	return described, nil
}

func (f field) packed() bool { return f.repeated && f.wireType != protowire.BytesType }

func (f field) tag(wireType protowire.Type) uint64 { return protowire.EncodeTag(f.number, wireType) }

// call gives a call of the field's method on the writer or on ProtoSize.
func (f field) call(on, value string) string {
	return fmt.Sprintf("%s.%s(%s)", on, f.method, fmt.Sprintf(f.toWire, value))
}

func (f field) read(from string) string { return fmt.Sprintf(f.toCode, from+"."+f.method+"()") }

func (p *printer) message(message *protogen.Message) error {
	var fields []field
	for _, one := range message.Fields {
		described, err := describe(one)
		if err != nil {
			return err
		}
		fields = append(fields, described)
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Compare(a.number, b.number) })

	each := func(write func(field)) {
		for _, f := range fields {
			write(f)
		}
	}
	p.block("internal sealed class "+message.GoIdent.GoName+" : ProtoMessage", func() {
		each(p.declare)
		p.line("")
		p.block("public override void ClearFields()", func() { each(p.clear) })
		p.line("")
		p.block("public override int EncodedSize()", func() {
			p.line("int size = 0;")
			each(p.size)
			p.line("return size;")
		})
		p.line("")
		p.block("public override void WriteFields(ref ProtoWriter writer)", func() { each(p.write) })
		p.line("")
		p.block("public override void ReadField(ref ProtoReader reader, uint tag)", func() {
			p.block("switch (tag)", func() {
				each(p.read)
				p.line("default: reader.Skip(tag); break;")
			})
		})
	})
	p.line("")
	return nil
}

func (p *printer) declare(f field) {
	switch {
	case f.repeated && f.message:
		p.line("public readonly Repeated<%[1]s> %[2]s = new Repeated<%[1]s>(() => new %[1]s());", f.csharp, f.name)
	case f.repeated:
		p.line("public readonly List<%[1]s> %[2]s = new List<%[1]s>();", f.csharp, f.name)
	case f.message:
		p.line("public %s? %s;", f.csharp, f.name)
		p.line("private %s? _spare%s;", f.csharp, f.name)
	case f.optional:
		p.line("public %s? %s;", f.csharp, f.name)
	default:
		p.line("public %s %s = %s;", f.csharp, f.name, f.zero)
	}
}

func (p *printer) clear(f field) {
	switch {
	case f.repeated:
		p.line("%s.Clear();", f.name)
	case f.optional:
		p.line("%s = null;", f.name)
	default:
		p.line("%s = %s;", f.name, f.zero)
	}
}

// occurrences gives the head of a statement that runs for each value that is to be sent, and that value.
func (f field) occurrences() (head, value string) {
	switch {
	case f.repeated:
		return fmt.Sprintf("for (int i = 0; i < %s.Count; i++)", f.name), f.name + "[i]"
	case f.optional:
		return fmt.Sprintf("if (%s is { } given%[1]s)", f.name), "given" + f.name
	}
	return "if (" + fmt.Sprintf(f.isSet, f.name) + ")", f.name
}

// ifPacked prints a block in which `packed` is the length of a packed field.
func (p *printer) ifPacked(f field, body func()) {
	head, value := f.occurrences()
	p.block(fmt.Sprintf("if (%s.Count != 0)", f.name), func() {
		p.line("int packed = 0;")
		p.line("%s packed += %s;", head, f.call("ProtoSize", value))
		body()
	})
}

func (p *printer) size(f field) {
	head, value := f.occurrences()
	if f.packed() {
		p.ifPacked(f, func() { p.line("size += %d + ProtoSize.Delimited(packed);", protowire.SizeTag(f.number)) })
	} else {
		p.line("%s size += %d + %s;", head, protowire.SizeTag(f.number), f.call("ProtoSize", value))
	}
}

func (p *printer) write(f field) {
	head, value := f.occurrences()
	if !f.packed() {
		p.line("%s { writer.Varint(%d); %s; }", head, f.tag(f.wireType), f.call("writer", value))
		return
	}
	p.ifPacked(f, func() {
		p.line("writer.Varint(%d);", f.tag(protowire.BytesType))
		p.line("writer.Varint((ulong)packed);")
		p.line("%s %s;", head, f.call("writer", value))
	})
}

func (p *printer) read(f field) {
	tag := f.tag(f.wireType)
	switch {
	case f.repeated && f.message:
		p.line("case %d: reader.Message(%s.Add()); break;", tag, f.name)
	case f.repeated:
		p.line("case %d: %s.Add(%s); break;", tag, f.name, f.read("reader"))
	case f.message:
		p.line("case %d: reader.Message(%s ??= Cleared(_spare%[2]s ??= new %s())); break;", tag, f.name, f.csharp)
	default:
		p.line("case %d: %s = %s; break;", tag, f.name, f.read("reader"))
	}
	if f.packed() {
		p.line("case %d: for (int end = reader.Enter(); reader.Within(end);) %s.Add(%s); break;", f.tag(protowire.BytesType), f.name, f.read("reader"))
	}
}
