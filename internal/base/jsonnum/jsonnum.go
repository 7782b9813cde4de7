// Package jsonnum finds the numbers in JSON that would change on their way through a double.
package jsonnum

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A double holds every whole number of up to 15 digits.
var longNumber = regexp.MustCompile(`\d{16}`)

// Check names the first whole number that would be rounded, by its path under root. Fractions are
// expected to be. It has nothing to say of text that is not JSON.
func Check(root string, text []byte) error {
	if !longNumber.Match(text) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value)
	return check(root, value)
}

func check(path string, value any) error {
	switch value := value.(type) {
	case json.Number:
		if Rounds(string(value)) {
			return fmt.Errorf("%.200s: %.40s would be rounded, since numbers travel as doubles; write it as a string", path, value)
		}
	case []any:
		for i, element := range value {
			if err := check(fmt.Sprintf("%.200s[%d]", path, i), element); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if err := check(strings.TrimPrefix(fmt.Sprintf("%.200s.%s", path, name), "."), value[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Rounds tells whether a whole number, written out in decimal, reads otherwise once it has been a double.
func Rounds(number string) bool {
	whole, fraction, _ := strings.Cut(number, ".")
	if strings.Trim(fraction, "0") != "" || strings.ContainsAny(whole, "eE") {
		return false
	}
	parsed, _ := strconv.ParseFloat(whole, 64)
	return strconv.FormatFloat(parsed, 'f', -1, 64) != whole
}
