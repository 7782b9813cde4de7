//go:build unix

package stage

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/internal/testcluster"
)

// scenesAtOnce bounds the scenarios that one driver is in.
const scenesAtOnce = 6

// Scenario is one script.
type Scenario struct {
	Name string
	Play func(*Scene)
	// Nodes, unless it is zero, asks for a cluster of its own, which it may break.
	Nodes int
	// Lobby asks for a Scene.Queue.
	Lobby bool
}

// Client is a driver's command, and the scenarios to run with it.
type Client struct {
	Name, Command string
	Scenarios     []Scenario
}

// Result is the outcome of one scenario with one client.
type Result struct {
	Client, Scenario string
	Took             time.Duration
	// Err is nil if it passed. Otherwise Transcript has its lines.
	Err        error
	Transcript []string
}

// Suite is a run of scenarios.
type Suite struct {
	Clients  []Client
	Patience time.Duration
	// Report is given each result, one at a time.
	Report func(Result)
	// Log gets the nodes' logs of a cluster that failed.
	Log io.Writer
}

// Run plays all the clients side by side. An error means that the suite itself could not run. The program
// must have called testcluster.Main with the games.
func (suite Suite) Run(ctx context.Context) error {
	var queues []string
	for i, client := range suite.Clients {
		for j, scenario := range client.Scenarios {
			if scenario.Lobby {
				queues = append(queues, queueName(i, j))
			}
		}
	}
	return testcluster.Run(func(t testcluster.T) {
		shared := startCluster(t, 1, queues)
		var clients sync.WaitGroup
		var reporting sync.Mutex
		for i, client := range suite.Clients {
			d, err := startDriver(ctx, client.Command)
			if err != nil {
				t.Errorf("start the driver of %s: %v", client.Name, err)
				continue
			}
			clients.Go(func() {
				defer d.stop()
				var scenes errgroup.Group
				scenes.SetLimit(scenesAtOnce)
				for j, scenario := range client.Scenarios {
					scenes.Go(func() error {
						result := suite.play(scenario, &Scene{Cluster: shared, Queue: queueName(i, j), Patience: suite.Patience, driver: d})
						result.Client = client.Name
						reporting.Lock()
						defer reporting.Unlock()
						suite.Report(result)
						return nil
					})
				}
				_ = scenes.Wait()
			})
		}
		clients.Wait()
	})
}

func queueName(client, scenario int) string { return fmt.Sprintf("duel-%d-%d", client, scenario) }

func (suite Suite) play(scenario Scenario, scene *Scene) Result {
	result := Result{Scenario: scenario.Name}
	scene.transcript = &transcript{began: time.Now()}
	result.Err = testcluster.Run(func(t testcluster.T) {
		scene.T = logged{t, suite.Log}
		// Before the cleanups add their lines.
		defer func() { result.Transcript = scene.transcript.last() }()
		scene.Must(context.Cause(scene.driver.alive))
		if scenario.Nodes > 0 {
			scene.Cluster = startCluster(scene, scenario.Nodes, nil)
		}
		scenario.Play(scene)
		// Of players that the scenario was done with, too.
		for _, p := range scene.players {
			scene.Must(p.inbox.now().breach)
		}
	})
	result.Took = time.Since(scene.transcript.began)
	return result
}
