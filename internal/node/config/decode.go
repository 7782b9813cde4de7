package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rally/rally/internal/matchmaker"
)

// maxMerges bounds how deeply merge keys may nest, since an anchor can refer to itself.
const maxMerges = 4

// place is a value in the file. The YAML library parses it, and place fills in the settings,
// because the library's own decoding refuses a quoted number and gives errors in terms of Go types.
type place struct {
	node *yaml.Node
	// path and key are such as "queues.duel.teams" and "teams". line is the key's.
	path, key string
	line      int
}

func (p place) errorf(format string, args ...any) error {
	where := fmt.Sprintf("line %d: ", cmp.Or(p.line, p.node.Line))
	if p.path != "" {
		where += p.path + ": "
	}
	return fmt.Errorf("%s"+format, append([]any{where}, args...)...)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// children lists the entries of a mapping, with those that it merges in and does not override.
func (p place) children(merges int) ([]place, error) {
	if isNull(p.node) {
		return nil, nil
	}
	if p.node.Kind != yaml.MappingNode || merges > maxMerges {
		return nil, p.errorf("must be a mapping, of lines such as `key: value`")
	}
	var own, merged []place
	for pair := range slices.Chunk(p.node.Content, 2) {
		key := resolved(pair[0])
		child := place{resolved(pair[1]), strings.TrimPrefix(p.path+"."+key.Value, "."), key.Value, pair[0].Line}
		if earlier, found := find(own, key.Value); found {
			return nil, child.errorf("is given twice, first on line %d", earlier.line)
		}
		if key.ShortTag() != "!!merge" {
			own = append(own, child)
			continue
		}
		sources := []*yaml.Node{child.node}
		if child.node.Kind == yaml.SequenceNode {
			sources = child.node.Content
		}
		for _, source := range sources {
			entries, err := place{node: resolved(source), path: p.path, line: child.line}.children(merges + 1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, entries...)
		}
	}
	for _, child := range merged {
		if _, found := find(own, child.key); !found {
			own = append(own, child)
		}
	}
	return own, nil
}

func find(places []place, key string) (place, bool) {
	if at := slices.IndexFunc(places, func(p place) bool { return p.key == key }); at >= 0 {
		return places[at], true
	}
	return place{}, false
}

func (p place) decode(into reflect.Value) error {
	if list, isList := into.Addr().Interface().(*[]string); isList {
		return p.decodeList(list)
	}
	if into.Kind() != reflect.Struct && into.Kind() != reflect.Map {
		return p.decodeScalar(into)
	}
	children, err := p.children(0)
	if err != nil {
		return err
	}
	if into.Kind() == reflect.Map {
		return decodeMap(children, into)
	}
	if err := decodeStruct(children, into); err != nil {
		return err
	}
	return p.check(children, into)
}

// decodeList takes one value for a list of one.
func (p place) decodeList(into *[]string) error {
	items := []*yaml.Node{p.node}
	if p.node.Kind == yaml.SequenceNode || isNull(p.node) {
		items = p.node.Content
	}
	*into = make([]string, len(items))
	for i, item := range items {
		if err := (place{node: resolved(item), path: p.path, line: item.Line}).decodeScalar(reflect.ValueOf(&(*into)[i]).Elem()); err != nil {
			return err
		}
	}
	return nil
}

func decodeMap(children []place, into reflect.Value) error {
	into.Set(reflect.MakeMap(into.Type()))
	for _, child := range children {
		if child.key == "" || len(child.key) > 128 {
			return child.errorf("a name must have from 1 to 128 bytes")
		}
		element := reflect.New(into.Type().Elem())
		if queue, ok := element.Interface().(*matchmaker.Queue); ok {
			*queue = matchmaker.DefaultQueue()
		}
		if err := child.decode(element.Elem()); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(child.key), element.Elem())
	}
	return nil
}

// validator is a struct of settings that checks itself. Its errors name the setting.
type validator interface{ Validate() error }

func decodeStruct(children []place, into reflect.Value) error {
	keys, fields := fieldsOf(into.Type())
	_, checksItself := into.Addr().Interface().(validator)
	for _, child := range children {
		field, known := fields[child.key]
		if !known {
			return child.errorf("unknown key; the keys here are %s", strings.Join(keys, ", "))
		}
		value := into.FieldByIndex(field.Index)
		// A count or a time of zero would switch a mechanism off or make it spin, unless it says otherwise.
		needed := !checksItself && value.CanInt() && !value.IsZero() && field.Tag.Get("zero") != "ok"
		if err := child.decode(value); err != nil {
			return err
		}
		if needed && value.IsZero() {
			return child.errorf("must be above 0")
		}
	}
	return nil
}

func fieldsOf(structure reflect.Type) (keys []string, fields map[string]reflect.StructField) {
	fields = map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(structure) {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			keys, fields[key] = append(keys, key), field
		}
	}
	return keys, fields
}

// check gives a struct's complaint about itself the line of the setting that it names.
func (p place) check(children []place, value reflect.Value) error {
	settings, ok := value.Addr().Interface().(validator)
	if !ok {
		return nil
	}
	err := settings.Validate()
	if err == nil {
		return nil
	}
	if len(children) == 1 && !strings.HasPrefix(p.path, "queues.") {
		p.line = children[0].line
	}
	for word := range strings.FieldsSeq(err.Error()) {
		if child, found := find(children, strings.Trim(word, ",:")); found {
			p.line = child.line
			break
		}
	}
	return p.errorf("%w", err)
}
