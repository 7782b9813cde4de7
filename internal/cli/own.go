package cli

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

// Own is what a studio's program adds to the command line. Its zero value adds nothing.
type Own struct {
	// Flags are taken by every command.
	Flags *flag.FlagSet
	// Setup runs once they are set, with the command's first word.
	Setup func(ctx context.Context, command string) error
	// Web is the game's page, for the players' port.
	Web fs.FS

	// parsed is a struct with a pointer for each of declared, which kong sets if the flag is given.
	declared []*flag.Flag
	parsed   reflect.Value
}

// option declares the flags to kong, which knows only structs.
func (o *Own) option() kong.Option {
	var fields []reflect.StructField
	if o.Flags != nil {
		o.Flags.VisitAll(func(f *flag.Flag) { o.declared = append(o.declared, f) })
	}
	for i, f := range o.declared {
		kind := reflect.TypeFor[*string]()
		if boolean, ok := f.Value.(interface{ IsBoolFlag() bool }); ok && boolean.IsBoolFlag() {
			kind = reflect.TypeFor[*bool]()
		}
		tag := fmt.Sprintf("name:%q help:%q placeholder:%q", f.Name, strings.ReplaceAll(f.Usage, "$", "$$"), f.DefValue)
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("Flag", i), Type: kind, Tag: reflect.StructTag(tag)})
	}
	o.parsed = reflect.New(reflect.StructOf(fields))
	return kong.Embed(o.parsed.Interface())
}

// clash finds a command that has a flag of the same name, which kong does not look for.
func (o *Own) clash(parser *kong.Kong) error {
	return kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error {
		if command, ok := node.(*kong.Node); ok && command.Parent != nil && o.Flags != nil {
			for _, f := range command.Flags {
				if o.Flags.Lookup(f.Name) != nil {
					return fmt.Errorf("--%s of `%s`", f.Name, command.FullPath())
				}
			}
		}
		return next(nil)
	})
}

// given yields the flags that were, with their values.
func (o *Own) given(yield func(name, value string) bool) {
	for i, f := range o.declared {
		if value := o.parsed.Elem().Field(i); !value.IsNil() && !yield(f.Name, fmt.Sprint(value.Elem())) {
			return
		}
	}
}

func (o *Own) set() error {
	for name, value := range o.given {
		if err := o.Flags.Set(name, value); err != nil {
			// The value may be a secret.
			return fmt.Errorf("--%s: %w", name, err)
		}
	}
	return nil
}

// environment hands the flags on to another run of the program.
func (o *Own) environment() (variables []string) {
	for name, value := range o.given {
		variables = append(variables, "RALLY_"+strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(name))+"="+value)
	}
	return variables
}
