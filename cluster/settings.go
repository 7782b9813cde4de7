package cluster

import (
	"time"

	"github.com/rally/rally/cluster/internal/balance"
	"github.com/rally/rally/cluster/internal/peer"
	"github.com/rally/rally/cluster/internal/replica"
)

// Settings are the cluster's timings and limits.
type Settings struct {
	Failover  replica.Settings `yaml:"failover"`
	Peers     peer.Settings    `yaml:"peers"`
	Rebalance balance.Settings `yaml:"rebalance"`
	Parking   ParkingSettings  `yaml:"parking"`
	// Lease is how long a node stays a member after its last word to etcd.
	Lease time.Duration `yaml:"lease"`
	// LostAfter is how long a match's owner and standby may both be gone before it ends as lost.
	// With the lease, it should be under the time for which clients try to resume, so that they learn of it.
	LostAfter time.Duration `yaml:"lostAfter"`
	// DrainTimeout is how long a match that cannot move plays on in a drain.
	DrainTimeout time.Duration `yaml:"drainTimeout"`
	// CallTimeout bounds a call to etcd or to a match's owner, retries included.
	CallTimeout time.Duration `yaml:"callTimeout"`
	// MaxCPU is the share of its cores that a node may use after taking over from a dead one.
	MaxCPU float64 `yaml:"maxCPU"`
	// MaxLateness is how late the ticks of a 60 Hz match may begin. Other matches get the same share
	// of their tick period.
	MaxLateness time.Duration `yaml:"maxLateness"`
}

// ParkingSettings are for the matches that may park.
type ParkingSettings struct {
	// After is how long a match rests on its node before it parks.
	After time.Duration `yaml:"after"`
	// CheckpointEvery is how much play is lost at most if a match's owner and standby both die.
	CheckpointEvery time.Duration `yaml:"checkpointEvery"`
	// SweepEvery is the pause between searches for checkpoints that were left behind.
	SweepEvery time.Duration `yaml:"sweepEvery"`
	// MaxEtcdCheckpoint and MaxEtcdBytes bound the checkpoints in etcd: each, and all together. etcd
	// keeps up to 20 versions of each until it is compacted, which the defaults fit into its usual quota.
	MaxEtcdCheckpoint int `yaml:"maxEtcdCheckpoint"`
	MaxEtcdBytes      int `yaml:"maxEtcdBytes"`
}

// DefaultSettings returns the usual timings and limits.
func DefaultSettings() Settings {
	return Settings{
		Failover:  replica.DefaultSettings(),
		Peers:     peer.DefaultSettings(),
		Rebalance: balance.DefaultSettings(),
		Parking: ParkingSettings{
			After: 5 * time.Second, CheckpointEvery: 30 * time.Second, SweepEvery: 6 * time.Hour, MaxEtcdCheckpoint: 256 << 10, MaxEtcdBytes: 64 << 20,
		},
		Lease:        5 * time.Second,
		LostAfter:    20 * time.Second,
		DrainTimeout: 25 * time.Second,
		CallTimeout:  4 * time.Second,
		MaxCPU:       0.9,
		MaxLateness:  10 * time.Millisecond,
	}
}

// MaxLatePeriods is MaxLateness in tick periods.
func (s Settings) MaxLatePeriods() float64 { return s.MaxLateness.Seconds() * 60 }
