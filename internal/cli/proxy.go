package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/lab/netsim/proxy"
)

func init() {
	register[proxyCommand]("proxy", "Put a bad network in front of a node. Give the node the proxy's address as --public-udp and --public-ws.")
}

type proxyCommand struct {
	Listen     string        `default:"127.0.0.1:7500" placeholder:"HOST:PORT" help:"Where clients connect, over UDP and TCP (default ${default})."`
	ToUDP      string        `name:"to-udp" placeholder:"HOST:PORT" help:"A node's UDP or WebTransport listener. With several, separated by commas, clients go to each in turn."`
	ToTCP      string        `name:"to-tcp" placeholder:"HOST:PORT" help:"A node's WebSocket listener, or several."`
	Delay      time.Duration `help:"Delay in each direction, such as 50ms."`
	Jitter     time.Duration `help:"Up to this much more delay, at random."`
	Loss       share         `help:"Packets lost in each direction, such as 0.1 or 10%. TCP stalls instead."`
	Burst      float64       `help:"Mean number of packets lost in a row."`
	Duplicate  share         `help:"Datagrams that arrive twice."`
	Reorder    share         `help:"Packets held back by up to 50ms."`
	Rate       int           `placeholder:"BYTES" help:"Bytes a second for each client, in each direction."`
	MaxPayload int           `placeholder:"BYTES" help:"Drop UDP payloads that are longer, as a tunnel may."`
	Seed       uint64        `default:"1" help:"Seed of the faults."`
}

// share is a fraction, or a percentage if it ends in %.
type share float64

func (s *share) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(number, 64)
	if percent {
		value /= 100
	}
	if err != nil || !(value >= 0 && value <= 1) {
		return fmt.Errorf("%q is not from 0 to 1, or from 0%% to 100%%", text)
	}
	*s = share(value)
	return nil
}

func (c *proxyCommand) Run(env *Env) error {
	if c.ToUDP == "" && c.ToTCP == "" {
		return errors.New("nothing to forward to: give --to-udp, --to-tcp or both")
	}
	running, err := proxy.Listen(proxy.Config{
		Listen: c.Listen, UDP: c.ToUDP, TCP: c.ToTCP, Seed: c.Seed,
		Profile: netsim.Profile{
			Delay: c.Delay, Jitter: c.Jitter, Loss: float64(c.Loss), Burst: c.Burst,
			Duplicate: float64(c.Duplicate), Reorder: float64(c.Reorder), Rate: c.Rate, MaxPayload: c.MaxPayload,
		},
	})
	if err != nil {
		return fmt.Errorf("start the proxy: %w", err)
	}
	defer running.Close()
	if c.ToUDP != "" {
		fmt.Fprintf(env.Stdout, "udp %s -> %s\n", running.UDPAddr(), c.ToUDP)
	}
	if c.ToTCP != "" {
		fmt.Fprintf(env.Stdout, "tcp %s -> %s\n", running.TCPAddr(), c.ToTCP)
	}
	<-env.Context.Done()
	return nil
}
