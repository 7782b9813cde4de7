// Command rally is the Rally server and its tools, with the bundled games.
package main

import (
	"github.com/rally/rally"
)

func main() { rally.Main() }
