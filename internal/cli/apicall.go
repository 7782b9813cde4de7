package cli

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/sim/inspect"
)

func (f *APIFlags) client() (*apiclient.Client, error) {
	target, err := f.Target()
	if err != nil {
		return nil, err
	}
	return apiclient.Over(target.HTTP, target.URLs[0]), nil
}

// callFlags is embedded by the commands that print a reply of the API.
type callFlags struct {
	APIFlags
	JSON bool `name:"json" help:"Print the API's reply as JSON."`
}

// show prints a reply as JSON if that was asked for, and otherwise the rows that fill writes.
func (f *callFlags) show(env *Env, reply proto.Message, fill func(*table)) error {
	if f.JSON {
		return printJSON(env, reply)
	}
	rows := &table{tabwriter.NewWriter(env.Stdout, 0, 0, 2, ' ', 0)}
	fill(rows)
	return rows.writer.Flush()
}

func printJSON(env *Env, reply proto.Message) error {
	encoded, err := api.MarshalJSON(reply)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(env.Stdout, inspect.Printable(string(encoded)))
	return err
}

// compactJSON is a message on one line, for a cell.
func compactJSON(message proto.Message) string {
	encoded, err := api.MarshalJSON(message)
	if err != nil {
		return ""
	}
	return string(encoded)
}

type table struct{ writer *tabwriter.Writer }

// row quotes a cell that a terminal would act on, since ids are users' text.
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		switch texts[i] = fmt.Sprint(cell); {
		case texts[i] == "":
			texts[i] = "-"
		case strings.ContainsFunc(texts[i], func(r rune) bool { return !unicode.IsGraphic(r) }):
			texts[i] = strconv.Quote(texts[i])
		}
	}
	fmt.Fprintln(t.writer, strings.Join(texts, "\t"))
}

// words turns MATCH_STATE_RUNNING into "running".
func words(value fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "_", " ")
}
