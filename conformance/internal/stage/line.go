package stage

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
)

// Line is what a driver said of one player, as words. The first is its verb.
type Line []string

// wordCounts has each verb of a driver, and the least and most words that follow it.
var wordCounts = map[string][2]int{
	"joined": {5, 5}, "failed": {2, 2}, "ended": {2, 2}, "closed": {0, 0}, "reconnecting": {0, 0}, "connected": {0, 0},
	"event": {1, 1}, "note": {2, 2}, "resync": {0, 0}, "round": {1, 1}, "reply": {2, 4}, "declined": {0, math.MaxInt},
	"view": {0, math.MaxInt}, "stats": {3, 3}, "checkpoint": {2, 2}, "frame": {2, 2}, "spoiled": {0, 0},
}

func (l Line) isValid() bool {
	if len(l) == 0 {
		return false
	}
	count, known := wordCounts[l[0]]
	return known && len(l)-1 >= count[0] && len(l)-1 <= count[1]
}

func (l Line) isEnd() bool { return l[0] == "failed" || l[0] == "ended" || l[0] == "closed" }

// Is reports whether the line is just these words.
func (l Line) Is(words ...any) bool { return strings.Join(l, " ") == sentence(words) }

// String is for people, and so is cut short.
func (l Line) String() string { return Brief(strings.Join(l, " ")) }

func sentence(words []any) string { return strings.TrimSuffix(fmt.Sprintln(words...), "\n") }

// Brief cuts what is too long to read.
func Brief(text string) string {
	const most = 160
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%s... (%d characters)", text[:most], len(text))
}

// Hex is the word for some bytes or text.
func Hex[T string | []byte](data T) string { return cmp.Or(hex.EncodeToString([]byte(data)), "-") }

// Unhex undoes Hex. It gives as much as is hex.
func Unhex(word string) string {
	data, _ := hex.DecodeString(word)
	return string(data)
}
