package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/base/jsonnum"
)

// YAML takes the first for octal, and JSON has no such number.
var (
	leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
	decimal     = regexp.MustCompile(`^-?[0-9]+(\.0*)?$`)
)

func (p place) decodeParams(into reflect.Value) error {
	if _, err := p.children(0); err != nil || isNull(p.node) {
		return err
	}
	if err := p.keepAsTyped(map[*yaml.Node]bool{}); err != nil {
		return err
	}
	var object map[string]any
	decodeErr := p.node.Decode(&object)
	encoded, err := json.Marshal(object)
	if err := errors.Join(decodeErr, err); err != nil {
		return p.errorf("cannot be written as JSON: %w", err)
	}
	if len(encoded) > api.MaxParams {
		return p.errorf("is %d bytes as JSON, and the limit is %d", len(encoded), api.MaxParams)
	}
	into.SetString(string(encoded))
	return nil
}

// keepAsTyped marks as text whatever YAML would turn into something else: 0123, a date, or a key
// such as 1. It refuses a number that would be rounded. An anchor may refer to itself.
func (p place) keepAsTyped(seen map[*yaml.Node]bool) error {
	node := p.node
	if seen[node] {
		return nil
	}
	seen[node] = true
	switch tag := node.ShortTag(); {
	case tag == "!!timestamp", (tag == "!!int" || tag == "!!float") && leadingZero.MatchString(node.Value):
		node.Tag = "!!str"
	case tag == "!!float":
		if digits := strings.NewReplacer("_", "", "+", "").Replace(node.Value); decimal.MatchString(digits) && jsonnum.Rounds(digits) {
			return p.errorf("%.40s would be rounded; put it in quotes", node.Value)
		}
	}
	for i, inner := range node.Content {
		child := place{node: resolved(inner), path: fmt.Sprintf("%s[%d]", p.path, i), line: inner.Line}
		if node.Kind == yaml.MappingNode {
			if i%2 == 0 {
				if inner.Style == 0 && (strings.Contains(inner.Value, ":\u00a0") || strings.HasPrefix(inner.Value, "\u00a0")) {
					return p.errorf("%.64q is read as one name", inner.Value)
				}
				if inner.Kind == yaml.ScalarNode && inner.ShortTag() != "!!merge" {
					inner.Tag = "!!str"
				}
				continue
			}
			child.path = p.path + "." + resolved(node.Content[i-1]).Value
		}
		if err := child.keepAsTyped(seen); err != nil {
			return err
		}
	}
	return nil
}
