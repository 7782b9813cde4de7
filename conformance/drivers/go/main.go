// The conformance driver of the Go client. docs/conformance.md has its line protocol.
package main

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
)

func main() {
	players := map[string]*player{}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		words := strings.Fields(lines.Text())
		name := words[0]
		if players[name] == nil {
			players[name] = &player{name: name}
		}
		players[name].obey(words[1], words[2:])
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}

var output sync.Mutex

func write(name string, words ...any) {
	output.Lock()
	defer output.Unlock()
	fmt.Println(append([]any{name}, words...)...)
}

func toHex[T string | []byte](data T) string { return cmp.Or(hex.EncodeToString([]byte(data)), "-") }

func fromHex(word string) []byte { return must(hex.DecodeString(strings.TrimPrefix(word, "-"))) }

func number(word string) int { return must(strconv.Atoi(word)) }

// must is for what the suite says, which is never malformed.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
