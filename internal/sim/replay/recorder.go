package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rally/rally/internal/telemetry"
)

// closeTimeout keeps a dead mount from holding up a shutdown.
const closeTimeout = 2 * time.Second

// Config is what a Recorder needs. Metrics and Log may be nil.
type Config struct {
	Dir      string
	Settings Settings
	Metrics  *telemetry.Metrics
	Log      *slog.Logger
}

// Recorder writes the segments of one node, and enforces the folder's retention. Matches only
// append to memory; one goroutine does all the writing.
type Recorder struct {
	config  Config
	create  func(matchID string, epoch uint64) (io.WriteCloser, error)
	pending atomic.Int64

	mu    sync.Mutex
	dirty []*Segment

	// work wakes the writer, and hurry cuts its wait short.
	work, hurry   chan struct{}
	stop, stopped chan struct{}
	stopOnce      sync.Once
}

// NewRecorder makes the folder if need be, and fails if it is read-only.
func NewRecorder(config Config) (*Recorder, error) {
	if err := config.Settings.Validate(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.Dir, 0o750); err != nil {
		return nil, fmt.Errorf("cannot make the replay folder: %w", err)
	}
	if trial, err := os.CreateTemp(config.Dir, ".trial"); err == nil {
		_ = trial.Close()
		_ = os.Remove(trial.Name())
	} else if os.IsPermission(err) || errors.Is(err, syscall.EROFS) {
		// Any other failure, such as a full disk, must not keep a node from hosting matches.
		return nil, fmt.Errorf("cannot write to the replay folder: %w", err)
	}
	config.Metrics = cmp.Or(config.Metrics, new(telemetry.Metrics))
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	r := &Recorder{
		config: config,
		create: func(matchID string, epoch uint64) (io.WriteCloser, error) {
			return createSegment(config.Dir, matchID, epoch)
		},
		work: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go r.writeLoop()
	go r.sweepLoop()
	return r, nil
}

// Record starts the segment of one owner of a match. It touches no file.
func (r *Recorder) Record(matchID string, epoch uint64) *Segment {
	return &Segment{recorder: r, matchID: matchID, epoch: epoch}
}

// Close writes what is pending. Close the segments first.
func (r *Recorder) Close() {
	r.stopOnce.Do(func() { close(r.stop) })
	select {
	case <-r.stopped:
	case <-time.After(closeTimeout):
		r.config.Log.Warn("the replay folder is not answering; the last ticks were not written")
	}
}

func (r *Recorder) enqueue(segment *Segment) {
	r.mu.Lock()
	r.dirty = append(r.dirty, segment)
	r.mu.Unlock()
	signal(r.work)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (r *Recorder) writeLoop() {
	defer close(r.stopped)
	defer r.flush()
	for {
		select {
		case <-r.work:
		case <-r.stop:
			return
		}
		select {
		case <-time.After(r.config.Settings.FlushInterval):
		case <-r.hurry:
		case <-r.stop:
			return
		}
		r.flush()
	}
}

func (r *Recorder) flush() {
	r.mu.Lock()
	dirty := r.dirty
	r.dirty = nil
	r.mu.Unlock()
	for _, segment := range dirty {
		if err := segment.flush(); err != nil {
			r.config.Metrics.ReplayErrors.Add(1)
			r.config.Log.Error("recording stopped; the match goes on", "match", segment.matchID, "error", err)
		}
	}
}

func (r *Recorder) sweepLoop() {
	for {
		if err := sweep(r.config.Dir, r.config.Settings, time.Now()); err != nil {
			r.config.Log.Warn("cannot delete old replays", "error", err)
		}
		select {
		case <-time.After(r.config.Settings.SweepInterval):
		case <-r.stop:
			return
		}
	}
}
