package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rally/rally/internal/auth/tlsfiles"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/etcdconn"
)

func (e Etcd) clientConfig() (etcdconn.Config, error) {
	config := etcdconn.Config{User: e.User, Password: e.password}
	var err error
	if config.TLS, err = e.tlsConfig(); err != nil {
		return config, err
	}
	for _, endpoint := range e.Endpoints {
		endpoint = strings.TrimSpace(endpoint)
		if endpoint == "" {
			continue
		}
		if err := checkEndpoint(endpoint, config.TLS != nil); err != nil {
			return config, err
		}
		config.Endpoints = append(config.Endpoints, endpoint)
	}
	if len(config.Endpoints) == 0 {
		return config, errors.New("no etcd: give --etcd http://HOST:2379, or run `rally dev`, which brings its own")
	}
	password, err := e.password()
	if err == nil && (e.User == "") != (password == "") {
		err = errors.New("--etcd-user and --etcd-password go together: give both")
	}
	return config, err
}

// password reads the file each time, so that it can be changed under a running node.
func (e Etcd) password() (string, error) {
	if e.PasswordFile == "" {
		return e.Password, nil
	}
	password, err := os.ReadFile(e.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("--etcd-password-file: %w", err)
	}
	return strings.TrimRight(strings.TrimPrefix(string(password), "\uFEFF"), "\r\n"), nil
}

func checkEndpoint(endpoint string, secure bool) error {
	if strings.Contains(endpoint, "@") {
		return errors.New("--etcd has a user in a URL: use --etcd-user and RALLY_ETCD_PASSWORD")
	}
	if !strings.Contains(endpoint, "://") && dialable(endpoint) {
		return nil
	}
	parsed, err := url.Parse(endpoint)
	switch {
	case err != nil || !dialable(parsed.Host) || (parsed.Scheme != "http" && parsed.Scheme != "https"):
		return fmt.Errorf("--etcd has %q: give URLs such as http://HOST:2379", endpoint)
	case secure && parsed.Scheme == "http":
		return fmt.Errorf("--etcd has %q, which would ignore the TLS files: use https", endpoint)
	}
	return nil
}

func (e Etcd) tlsConfig() (*tls.Config, error) {
	config, err := certificate("--etcd-cert", e.Cert, "--etcd-key", e.Key)
	if err != nil || e.CA == "" {
		return config, err
	}
	if config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if config.RootCAs, err = tlsfiles.Roots(e.CA); err != nil {
		return nil, fmt.Errorf("--etcd-ca: %w", err)
	}
	return config, nil
}

// tryTimeout bounds one try at reaching etcd, and so how long a node waits before it says that it waits.
const tryTimeout = 2 * time.Second

// reachEtcd returns a store that has answered a read, and reports each failed try.
func reachEtcd(ctx context.Context, config etcdconn.Config, prefix string, failed func(error)) (*store.Store, error) {
	records, err := store.Open(config, prefix)
	if err != nil {
		return nil, err
	}
	if err := awaitAnswer(ctx, records, prefix, failed); err != nil {
		_ = records.Close()
		return nil, err
	}
	return records, nil
}

func awaitAnswer(ctx context.Context, records *store.Store, prefix string, failed func(error)) error {
	for {
		next := time.Now().Add(tryTimeout / 4)
		try, cancel := context.WithTimeout(ctx, tryTimeout)
		_, err := records.Check(try)
		timedOut := try.Err() != nil
		cancel()
		switch {
		case err == nil:
			return nil
		case store.Denied(err):
			return fmt.Errorf("etcd refuses this node (%w): check --etcd-user, its password, and its rights to %s/", errors.Unwrap(err), prefix)
		case timedOut:
			err = records.Client().Cause()
		}
		err = fmt.Errorf("cannot reach etcd at %s (%w): check --etcd, and that etcd runs", strings.Join(records.Client().Endpoints(), ","), err)
		if ctx.Err() == nil {
			failed(err)
		}
		if !wait.Sleep(ctx, time.Until(next)) {
			return err
		}
	}
}
