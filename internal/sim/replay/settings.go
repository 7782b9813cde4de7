package replay

import (
	"errors"
	"time"
)

// Settings tunes recording and retention.
type Settings struct {
	// MaxAge is how long a replay is kept after its last write.
	MaxAge time.Duration `yaml:"maxAge"`
	// MaxBytes bounds the folder. The oldest matches go first, and running ones never.
	MaxBytes int64 `yaml:"maxBytes"`
	// MaxSegmentBytes stops the recording of a match that never ends.
	MaxSegmentBytes int64 `yaml:"maxSegmentBytes"`
	// MaxPendingBytes bounds what a node holds for a slow disk. A recording that would pass it stops.
	MaxPendingBytes int64 `yaml:"maxPendingBytes"`
	// FlushInterval is how long a tick may wait to be written, and so what a crash can lose.
	FlushInterval time.Duration `yaml:"flushInterval"`
	// UploadInterval is the same for S3, which takes a request for each part of a segment.
	UploadInterval time.Duration `yaml:"uploadInterval"`
	// SweepInterval is how often MaxAge and MaxBytes are enforced.
	SweepInterval time.Duration `yaml:"sweepInterval"`
}

// DefaultSettings keeps a week of replays, within 10 GiB.
func DefaultSettings() Settings {
	return Settings{
		MaxAge:          7 * 24 * time.Hour,
		MaxBytes:        10 << 30,
		MaxSegmentBytes: 1 << 30,
		MaxPendingBytes: 64 << 20,
		FlushInterval:   100 * time.Millisecond,
		UploadInterval:  5 * time.Second,
		SweepInterval:   5 * time.Minute,
	}
}

// Validate refuses settings with which nothing could be recorded.
func (s Settings) Validate() error {
	if min(s.MaxAge, s.FlushInterval, s.UploadInterval, s.SweepInterval) <= 0 || min(s.MaxBytes, s.MaxSegmentBytes, s.MaxPendingBytes) <= 0 {
		return errors.New("every replay setting must be above zero")
	}
	return nil
}
