package node

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/auth/keyring"
)

const keysRereadEvery = 2 * time.Second

// secrets is what the key flags and files hold at one moment.
type secrets struct {
	cluster []string
	api     api.KeySet
	jwt     []string
}

func (k Keys) read() (secrets, error) {
	var s secrets
	for _, source := range []struct {
		flag, text, file string
		into             *[]string
		required         bool
	}{
		{"cluster-key", k.Cluster, k.ClusterFile, &s.cluster, true},
		{"api-key", k.API, k.APIFile, &s.api.Admin, true},
		{"read-key", k.Read, k.ReadFile, &s.api.Read, false},
		{"allocate-key", k.Allocate, k.AllocateFile, &s.api.Allocate, false},
		{"operate-key", k.Operate, k.OperateFile, &s.api.Operate, false},
		{"jwt-secret", k.JWT, k.JWTFile, &s.jwt, false},
	} {
		variable := "RALLY_" + strings.ToUpper(strings.ReplaceAll(source.flag, "-", "_"))
		origin, text := variable, source.text
		if source.file != "" {
			data, err := os.ReadFile(source.file)
			if err != nil {
				return secrets{}, fmt.Errorf("--%s-file: %w", source.flag, err)
			}
			origin, text = source.file, string(data)
		}
		keys := keyring.Lines(text)
		if len(keys) == 0 && source.required {
			return secrets{}, fmt.Errorf("no key in %s: set %s or --%s-file to a secret of %d characters or more, as from `openssl rand -hex 32`",
				origin, variable, source.flag, keyring.MinLength)
		}
		for _, key := range keys {
			if len(key) < keyring.MinLength {
				return secrets{}, fmt.Errorf("a key in %s has %d characters: use %d or more, as from `openssl rand -hex 32`", origin, len(key), keyring.MinLength)
			}
		}
		*source.into = keys
	}
	return s, nil
}

// liveKeys are the keys in use.
type liveKeys struct {
	source  Keys
	current secrets
	ring    *keyring.Ring
	api     *api.Keys
	jwt     atomic.Pointer[[]string]
}

func (k *liveKeys) jwtSecrets() []string { return *k.jwt.Load() }

func loadKeys(source Keys) (*liveKeys, error) {
	current, err := source.read()
	if err != nil {
		return nil, err
	}
	keys := &liveKeys{source: source, current: current}
	keys.jwt.Store(&current.jwt)
	if keys.ring, err = keyring.New(current.cluster...); err != nil {
		return nil, err
	}
	if keys.api, err = api.NewKeys(current.api); err != nil {
		return nil, err
	}
	return keys, nil
}

// follow polls, because a mounted Secret changes by a swap of links that file watchers miss.
func (k *liveKeys) follow(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(keysRereadEvery)
	defer ticker.Stop()
	for reported := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		switch changed, err := k.reload(); {
		case err == nil:
			reported = ""
			if changed {
				log.Info("keys changed", "cluster_keys", len(k.current.cluster), "api_keys", len(k.current.api.Admin))
			}
		case err.Error() != reported:
			reported = err.Error()
			log.Error("keeping the old keys", "error", err)
		}
	}
}

func (k *liveKeys) reload() (changed bool, err error) {
	next, err := k.source.read()
	if err != nil || reflect.DeepEqual(next, k.current) {
		return false, err
	}
	if _, err := keyring.New(next.cluster...); err != nil {
		return false, err
	}
	if err := k.api.Set(next.api); err != nil {
		return false, err
	}
	k.current = next
	k.jwt.Store(&next.jwt)
	return true, k.ring.Set(next.cluster...)
}
