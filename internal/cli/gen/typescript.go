package gen

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rally/rally/internal/sim/schema"
)

// maxSafeInteger is the largest that a JavaScript number holds along with all below it.
const maxSafeInteger = 1<<53 - 1

// noFields refuses any field, which an empty interface would not.
const noFields = "{ [field: string]: never }"

type typeScriptFile struct {
	*Model
	bytes.Buffer
}

// typeScript prints types alone, since the client takes its codecs from the server's schema.
func typeScript(m *Model) []byte {
	file := &typeScriptFile{Model: m}
	file.line("// %s from the game %s. DO NOT EDIT.", Mark, m.Game)
	for _, f := range m.Declared {
		file.line("")
		file.declaration(f)
	}
	file.root()
	return file.Bytes()
}

func (t *typeScriptFile) line(format string, args ...any) {
	fmt.Fprintf(&t.Buffer, format+"\n", args...)
}

func (t *typeScriptFile) declaration(f *schema.Field) {
	switch {
	case f.Kind == schema.Enum:
		t.line(`export type %s = "%s";`, t.Name(f), strings.Join(f.Names, `" | "`))
	case len(f.Fields) == 0:
		t.line("export type %s = %s;", t.Name(f), noFields)
	default:
		t.line("export interface %s {", t.Name(f))
		for _, part := range f.Fields {
			if comment := limits(part); comment != "" {
				t.line("  /** %s */", comment)
			}
			t.line("  %s: %s;", part.Name, t.typeOf(part))
		}
		t.line("}")
	}
}

func (t *typeScriptFile) typeOf(f *schema.Field) string {
	switch {
	case f.Kind == schema.Struct, f.Kind == schema.Enum:
		return t.Name(f)
	case f.Kind == schema.List:
		return t.typeOf(f.Fields[0]) + "[]"
	case f.Kind == schema.Bool:
		return "boolean"
	case f.Kind == schema.String:
		return "string"
	case f.Kind == schema.Uint64, f.Kind == schema.Int && (f.Min < -maxSafeInteger || f.Max > maxSafeInteger):
		return "bigint"
	}
	return "number"
}

func (t *typeScriptFile) root() {
	itself := func(f *schema.Field) *schema.Field { return f }
	t.line("\n/** Use it as in `new TypedClient<%s>(token)`. */\nexport interface %[1]s {", rootName)
	t.table("entities", t.Entities, itself)
	if t.Input == nil {
		t.line("  input: never;")
	} else {
		t.line("  input: %s;", t.Name(t.Input))
	}
	t.table("commands", t.Commands, itself)
	t.table("replies", t.Commands, func(f *schema.Field) *schema.Field { return f.Reply })
	t.table("events", t.Events, itself)
	t.line("}")
}

// table maps the name of each type to what pick gives for it, unless that is nil.
func (t *typeScriptFile) table(name string, types []*schema.Field, pick func(*schema.Field) *schema.Field) {
	var rows string
	for _, f := range types {
		if picked := pick(f); picked != nil {
			rows += fmt.Sprintf("    %s: %s;\n", f.Name, t.Name(picked))
		}
	}
	if rows == "" {
		t.line("  %s: { [name in never]: never };", name)
	} else {
		t.line("  %s: {\n%s  };", name, rows)
	}
}
