// Package config reads a node's YAML file of queues and tuning.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/api/lobby"
	"github.com/rally/rally/internal/matchmaker"
	"github.com/rally/rally/internal/sim/replay"
	"github.com/rally/rally/internal/store/results"
	"github.com/rally/rally/internal/transport/gateway"
)

// maxFile is far more than any config needs.
const maxFile = 1 << 20

// Config is the whole file.
type Config struct {
	Queues map[string]matchmaker.Queue `yaml:"queues"`
	Lobby  lobby.Settings              `yaml:"lobby"`
	Tuning Tuning                      `yaml:"tuning"`
}

// Tuning gathers the settings of each part of a node.
type Tuning struct {
	Match   actors.Settings  `yaml:"match"`
	Gateway gateway.Settings `yaml:"gateway"`
	Cluster cluster.Settings `yaml:"cluster"`
	API     API              `yaml:"api"`
	Replay  replay.Settings  `yaml:"replay"`
}

// API gathers the limits of the control API, and of what it reads and writes.
type API struct {
	api.Settings
	Results results.Settings    `yaml:"results"`
	Tickets matchmaker.Settings `yaml:"tickets"`
}

// Default is the config of a node without a file.
func Default() Config {
	return Config{Lobby: lobby.DefaultSettings(), Tuning: Tuning{
		Match: actors.DefaultSettings(), Gateway: gateway.DefaultSettings(), Cluster: cluster.DefaultSettings(),
		API:    API{api.DefaultSettings(), results.DefaultSettings(), matchmaker.DefaultSettings()},
		Replay: replay.DefaultSettings(),
	}}
}

// Load reads a file over the defaults. An empty path gives the defaults.
func Load(path string) (Config, error) {
	if path == "" {
		return Default(), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return Config{}, fmt.Errorf("read the config: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return Config{}, fmt.Errorf("read the config: %w", err)
	}
	if len(text) > maxFile {
		return Config{}, fmt.Errorf("%s: a config may be at most 1 MiB", path)
	}
	config, err := Parse(text)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Parse reads the text of a file over the defaults. An error names its line.
func Parse(text []byte) (Config, error) {
	config, err := parse(text)
	if err != nil {
		return Config{}, fmt.Errorf("%w%s", err, pastingHint(text))
	}
	return config, nil
}

// pastingHint points at what copying from a web page leaves, which is hard to see in a file that fails.
func pastingHint(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; line %d is a Markdown fence, so remove it", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", i+1)
		}
	}
	return ""
}

func parse(text []byte) (Config, error) {
	config, found := Default(), false
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return config, nil
		} else if err != nil {
			return Config{}, syntaxError(err, text)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		root := place{node: document.Content[0]}
		if found {
			return Config{}, root.errorf("a second document begins here, and a config has one")
		}
		if err := root.decode(reflect.ValueOf(&config).Elem()); err != nil {
			return Config{}, err
		}
		found = true
	}
}

func syntaxError(err error, text []byte) error {
	reason := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.Contains(reason, "cannot start any token") && bytes.ContainsRune(text, '\t') {
		reason += " (indent with spaces, not tabs)"
	}
	return fmt.Errorf("not valid YAML: %s", reason)
}
