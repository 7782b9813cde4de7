// Package examples holds the bundled games, each in a package of its own.
package examples

import "embed"

// Starter has the files of the project that `rally new` writes, under starter.
//
//go:embed starter/main.go starter/types.go starter/game.go starter/move.go starter/bot.go starter/game_test.go
//go:embed starter/*.yaml starter/README.md starter/.gitignore
//go:embed starter/web/*.html starter/web/*.css starter/web/*.js starter/web/game.d.ts
var Starter embed.FS
