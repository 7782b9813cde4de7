package lobby

import (
	"crypto/rand"
	"math/big"
	"strings"
	"unicode"

	"connectrpc.com/connect"
	"golang.org/x/text/width"
)

const (
	// codeAlphabet has no two characters that look alike, and no vowels with which to spell a word.
	codeAlphabet = "BCDFGHJKMNPQRTVWXYZ3479"
	maxCode      = 16
	// codeAttempts is how many codes are drawn, if each turns out to be taken.
	codeAttempts = 8
)

func newCode(length int) string {
	code := make([]byte, length)
	for i := range code {
		at, _ := rand.Int(rand.Reader, big.NewInt(int64(len(codeAlphabet)))) // It never fails.
		code[i] = codeAlphabet[at.Int64()]
	}
	return string(code)
}

// readCode takes a code as a person typed or pasted it, also with a keyboard's full-width letters.
func readCode(field, typed string) (string, error) {
	code := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Dash, unicode.Cf) {
			return -1
		}
		return unicode.ToUpper(r)
	}, width.Fold.String(typed))
	if code == "" || len(code) > maxCode {
		return "", failure(connect.CodeInvalidArgument, "%s: must have from 1 to %d letters and digits", field, maxCode)
	}
	return code, nil
}
