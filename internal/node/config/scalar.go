package config

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rally/rally/internal/matchmaker"
)

// decodeScalar reads a value by the type of its setting, so quotes around it make no difference.
func (p place) decodeScalar(into reflect.Value) error {
	if into.Type() == reflect.TypeFor[matchmaker.Params]() {
		return p.decodeParams(into)
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if isNull(p.node) {
		return p.errorf("has no value")
	}
	if p.node.Kind != yaml.ScalarNode {
		return p.errorf("must be a single value")
	}
	if want := set(into, strings.TrimSpace(p.node.Value)); want != "" {
		return p.errorf("%.64q is not %s", p.node.Value, want)
	}
	return nil
}

// set returns what the text should have been, if it could not be used.
func set(into reflect.Value, text string) (want string) {
	switch {
	case into.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if err != nil || duration < 0 {
			return "a length of time with its unit, such as 250ms, 30s or 24h"
		}
		into.SetInt(int64(duration))
	case into.CanInt():
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, into.Type().Bits())
		if err != nil || number < 0 {
			return "a whole number, 0 or more"
		}
		into.SetInt(number)
	case into.CanFloat():
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
			return "a number, 0 or more, such as 12.5"
		}
		into.SetFloat(number)
	case into.Kind() == reflect.Bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			into.SetBool(true)
		case "false", "no", "off":
			into.SetBool(false)
		default:
			return "true or false"
		}
	default:
		into.SetString(text)
	}
	return ""
}
