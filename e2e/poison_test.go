//go:build unix

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/testcluster"
)

// poison echoes commands, but for those that kill its process, each in its own way.
type poison struct{ mode string }

var poisonGame = game.Definition{Name: "poison", Version: 1, MaxSeats: 4, New: func(setup game.Setup) (game.State, error) {
	if bytes.Contains(setup.Params, []byte("overflow")) {
		bottomless(0)
	}
	return new(poison), nil
}}

var withPoison = testcluster.Games("with poison", probe.Game, poisonGame)

var deepest int

func bottomless(depth int) {
	deepest = max(deepest, depth)
	if depth >= 0 {
		bottomless(depth + 1)
	}
}

func (p *poison) Step(tick game.Tick) {
	for _, command := range tick.Commands() {
		switch word := string(command.Payload); word {
		case "overflow":
			bottomless(0)
		case "starve, then overflow":
			starve()
			bottomless(0)
		case "panic in a goroutine":
			go func() { panic("astray") }()
		case "exit":
			os.Exit(2)
		case "leak", "overflow in Load":
			p.mode = word
		}
		_ = tick.Emit(game.Everyone(), command.Payload)
	}
	if p.mode == "leak" {
		leak()
	}
}

// starve stands in for a machine with no CPU to spare. The step drags on, and then the whole node is silent for a second.
func starve() {
	time.Sleep(time.Second)
	_ = exec.Command("sh", "-c", "kill -STOP $PPID; sleep 1; kill -CONT $PPID").Run()
}

var leaked [][]byte

// leak keeps 18 MB a second, and stands in for the kernel under a limit of 256 MB.
func leak() {
	const perTick = 300_000
	leaked = append(leaked, make([]byte, perTick))
	if len(leaked)*perTick > 256<<20 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
}

func (p *poison) View(view game.View)   { view.Add(game.Entity{ID: 1, Data: []byte{1}}) }
func (p *poison) Save() ([]byte, error) { return []byte(p.mode), nil }

func (p *poison) Load(save []byte, _ int) error {
	p.mode = string(save)
	if p.mode == "overflow in Load" {
		bottomless(0)
	}
	return nil
}
