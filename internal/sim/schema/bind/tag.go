package bind

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"
)

// defaultLength bounds a string or list whose tag does not.
const defaultLength = 256

// tag is a field's `rally:"..."`. All but name, max and the three flags apply to the elements of a list.
type tag struct {
	name string
	// skip leaves the field out of everything, and private out of all but the save.
	skip, private bool
	lerp, pos     bool

	// least and most are the range as it was typed, or empty.
	least, most string
	step        float64
	angleBits   int
	// length bounds a string, and count a list. They are 0 unless given.
	length, count int
}

func parseTag(field reflect.StructField) (t tag, err error) {
	t.name = lowerCamel(field.Name)
	text, tagged := field.Tag.Lookup("rally")
	if !tagged && strings.Contains(string(field.Tag), "rally:") {
		return t, errors.New("has a tag that Go cannot read; write it as `rally:\"range=0:100\"`")
	}
	for option := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(option, "=")
		if !t.set(strings.TrimSpace(key), strings.TrimSpace(value)) {
			return t, fmt.Errorf("has %q in its tag, which takes range=MIN:MAX, step=N, angle, angle=8, len=N, max=N, lerp, pos, name=NAME, private and -", option)
		}
	}
	return t, nil
}

func (t *tag) set(key, value string) (valid bool) {
	if flag := map[string]*bool{"-": &t.skip, "private": &t.private, "lerp": &t.lerp, "pos": &t.pos}[key]; flag != nil {
		*flag = true
		return value == ""
	}
	whole, _ := strconv.Atoi(value)
	switch key {
	case "name":
		t.name = value
		return value != ""
	case "range":
		t.least, t.most, _ = strings.Cut(strings.ReplaceAll(value, " ", ""), ":")
		return t.least != "" && t.most != ""
	case "step":
		t.step, _ = strconv.ParseFloat(value, 64)
		return t.step > 0
	case "angle":
		t.angleBits = map[string]int{"": 16, "8": 8, "16": 16}[value]
		return t.angleBits != 0
	case "len":
		t.length = whole
	case "max":
		t.count = whole
	default:
		return false
	}
	return whole > 0
}

// lowerCamel turns X, HP and HPMax into x, hp and hpMax.
func lowerCamel(name string) string {
	letters := []rune(name)
	for i, letter := range letters {
		beginsWord := i > 0 && i+1 < len(letters) && unicode.IsLower(letters[i+1]) && string(letters[i+1:]) != "s"
		if !unicode.IsUpper(letter) || beginsWord {
			break
		}
		letters[i] = unicode.ToLower(letter)
	}
	return string(letters)
}
