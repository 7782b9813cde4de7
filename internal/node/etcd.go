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

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rally/rally/internal/auth/tlsfiles"
)

func (e Etcd) clientConfig() (clientv3.Config, error) {
	config := clientv3.Config{
		Username: e.User,
		Password: e.Password,
		Logger:   zap.NewNop(),
		// A member that vanishes without closing its connections is found out by these.
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 3 * time.Second,
		// gRPC's own back-off grows to two minutes, and would stretch every outage.
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		})},
	}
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
	if e.PasswordFile != "" {
		password, err := os.ReadFile(e.PasswordFile)
		if err != nil {
			return config, fmt.Errorf("--etcd-password-file: %w", err)
		}
		config.Password = strings.TrimRight(string(password), "\r\n")
	}
	if (config.Username == "") != (config.Password == "") {
		return config, errors.New("--etcd-user and --etcd-password go together: give both")
	}
	return config, nil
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

// reachEtcd returns a client that has answered a read, and reports each failed try.
func reachEtcd(ctx context.Context, config clientv3.Config, prefix string, failed func(error)) (*clientv3.Client, error) {
	config.DialTimeout = tryTimeout
	for {
		next := time.After(tryTimeout / 4)
		client, err := tryEtcd(ctx, config, prefix)
		if err == nil {
			return client, nil
		}
		if errors.Is(err, rpctypes.ErrAuthFailed) || errors.Is(err, rpctypes.ErrUserEmpty) || errors.Is(err, rpctypes.ErrPermissionDenied) {
			return nil, fmt.Errorf("etcd refuses this node (%w): check --etcd-user, its password, and its rights to %s/", err, prefix)
		}
		err = fmt.Errorf("cannot reach etcd at %s (%w): check --etcd, and that etcd runs", strings.Join(config.Endpoints, ","), err)
		if ctx.Err() != nil {
			return nil, err
		}
		failed(err)
		// This bounds only a login, which a busy etcd can take seconds to check.
		config.DialTimeout = min(2*config.DialTimeout, time.Minute)
		select {
		case <-next:
		case <-ctx.Done():
			return nil, err
		}
	}
}

func tryEtcd(ctx context.Context, config clientv3.Config, prefix string) (*clientv3.Client, error) {
	// The client outlives ctx, which must still be able to interrupt its login.
	lifetime, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, interrupt)()
	config.Context = lifetime
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	if _, err = client.Get(ctx, strings.TrimRight(prefix, "/")+"/", clientv3.WithCountOnly()); err == nil {
		return client, nil
	}
	defer client.Close()
	if ctx.Err() != nil {
		return nil, whyUnconnected(client)
	}
	return nil, err
}

// whyUnconnected digs out the cause, such as a bad certificate, that the client hides behind its
// time-out. A plain gRPC call does not wait for a connection, and fails with the last attempt's error.
func whyUnconnected(client *clientv3.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_, err := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
	if status.Code(err) != codes.Unavailable {
		return errors.New("no answer")
	}
	cause := status.Convert(err).Message()
	if _, inner, found := strings.Cut(cause, `"transport: `); found {
		cause = strings.TrimSuffix(strings.TrimPrefix(inner, "Error while dialing: "), `"`)
	}
	return errors.New(cause)
}
