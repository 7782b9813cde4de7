package cli

import (
	"github.com/rally/rally/examples/arena/arenabot"
	"github.com/rally/rally/examples/skirmish/skirmishbot"
)

func init() {
	bots["arena"] = arenabot.Play
	bots["skirmish"] = skirmishbot.Play
}
