package stage

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Line is what a driver said of one player, as words. The first is its verb.
type Line []string

// forms has each verb of a driver, and the words that follow it. "..." stands for any number more.
var forms = map[string]string{
	"joined": "MATCH TEXT SEAT TEAM CODE", "failed": "ERROR REASON", "ended": "REASON BYTES", "closed": "", "reconnecting": "", "connected": "",
	"event": "BYTES", "note": "COUNT TEXT", "resync": "", "round": "NUMBER", "reply": "ID OUTCOME ...", "declined": "...", "view": "...",
	"stats": "EPOCH INPUTS_SENT HASH_MISMATCHES", "checkpoint": "TICK SUM", "frame": "TICK SUM", "spoiled": "",
}

// check says how a line breaks the line protocol, if it does.
func (l Line) check() error {
	if len(l) == 0 {
		return errors.New("it has no verb")
	}
	form, known := forms[l[0]]
	if !known {
		return fmt.Errorf("no driver says %q", Brief(l[0]))
	}
	fixed, open := strings.CutSuffix(form, "...")
	names := strings.Fields(fixed)
	if given := len(l) - 1; given < len(names) || given > len(names) && !open {
		return fmt.Errorf("its form is %q, with - for an empty word", strings.TrimSpace(l[0]+" "+form))
	}
	for i, name := range names {
		if word := l[i+1]; (name == "TEXT" || name == "BYTES") && Hex(Unhex(word)) != word {
			return fmt.Errorf("its %s is not lower-case hex", name)
		}
	}
	return nil
}

func (l Line) isEnd() bool { return l[0] == "failed" || l[0] == "ended" || l[0] == "closed" }

// Is reports whether the line is just these words.
func (l Line) Is(words ...any) bool { return strings.Join(l, " ") == sentence(words) }

// String is for people, and so is cut short.
func (l Line) String() string { return Brief(strings.Join(l, " ")) }

func sentence(words []any) string { return strings.TrimSuffix(fmt.Sprintln(words...), "\n") }

// longestShown is how many characters of a line people can take in.
const longestShown = 160

// Brief cuts what is too long to read.
func Brief(text string) string {
	if len(text) <= longestShown {
		return text
	}
	return fmt.Sprintf("%s... (%d characters)", text[:longestShown], len(text))
}

// HiddenDifference says where two texts first differ, if Brief would cut that off.
func HiddenDifference(got, want string) string {
	at := 0
	for at < len(got) && at < len(want) && got[at] == want[at] {
		at++
	}
	if at < longestShown {
		return ""
	}
	return fmt.Sprintf("; after %d characters it has %.16q in place of %.16q", at, got[at:], want[at:])
}

// Hex is the word for some bytes or text.
func Hex[T string | []byte](data T) string { return cmp.Or(hex.EncodeToString([]byte(data)), "-") }

// Unhex undoes Hex. It gives as much as is hex.
func Unhex(word string) string {
	data, _ := hex.DecodeString(word)
	return string(data)
}
