// Command gems is a small multiplayer game, with its server, its bot and its web page in one binary.
package main

import (
	"embed"
	"io/fs"

	"github.com/rally/rally"
	"github.com/rally/rally/game"
)

//go:embed web
var files embed.FS

func main() {
	page, _ := fs.Sub(files, "web") // It fails only for a malformed name.
	rally.Program{Games: []game.Definition{Gems}, Web: page}.Main()
}
