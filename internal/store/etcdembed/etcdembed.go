// Package etcdembed runs a real one-member etcd inside this process, on loopback, for development
// and tests. It does not sync to disk, so its data survives a restart but not a power cut.
package etcdembed

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

const startTimeout = time.Minute

// Server is an embedded etcd. Its methods must not be called at once.
type Server struct {
	dir     string
	address string
	etcd    *embed.Etcd
}

// Start runs etcd on a free port, with its data in dir, and returns once it serves.
func Start(dir string) (*Server, error) {
	server := &Server{dir: dir, address: "127.0.0.1:0"}
	if err := server.Restart(); err != nil {
		return nil, err
	}
	return server, nil
}

// Address is the HOST:PORT for clients. It stays the same across restarts.
func (s *Server) Address() string { return s.address }

// Endpoint is the URL for clients.
func (s *Server) Endpoint() string { return "http://" + s.address }

// Stop shuts etcd down and keeps its data. Stopping twice is harmless.
func (s *Server) Stop() {
	if s.etcd != nil {
		s.etcd.Close()
		s.etcd = nil
	}
}

// Restart stops etcd if it runs, and starts it with the same address and data.
func (s *Server) Restart() error {
	s.Stop()
	etcd, err := embed.StartEtcd(s.config())
	if err != nil {
		return fmt.Errorf("start embedded etcd: %w", err)
	}
	select {
	case <-etcd.Server.ReadyNotify():
	case <-time.After(startTimeout):
		etcd.Close()
		return errors.New("start embedded etcd: not ready within a minute")
	}
	s.etcd, s.address = etcd, etcd.Clients[0].Addr().String()
	return nil
}

func (s *Server) config() *embed.Config {
	clients := []url.URL{{Scheme: "http", Host: s.address}}
	config := embed.NewConfig()
	config.Dir = s.dir
	config.ListenClientUrls, config.AdvertiseClientUrls = clients, clients
	config.ListenPeerUrls = nil // One member has no peers.
	config.UnsafeNoFsync = true
	config.EnableGRPCGateway = false
	config.BcryptCost = 4 // The least: only tests set passwords.
	// A restarted member waits out an election, and the shortest lease is 1.5 elections.
	config.TickMs, config.ElectionMs = 50, 250
	config.AutoCompactionMode, config.AutoCompactionRetention = "periodic", "5m"
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	return config
}

// Serve runs etcd as `etcd --config-file` would, until it fails.
func Serve(configFile string) error {
	config, err := embed.ConfigFromFile(configFile)
	if err != nil {
		return err
	}
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	return <-etcd.Err()
}
