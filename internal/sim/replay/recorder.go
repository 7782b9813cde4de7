package replay

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/telemetry"
)

// closeTimeout keeps a dead mount from holding up a shutdown.
const closeTimeout = 2 * time.Second

// Config is what a Recorder needs. Metrics and Log may be nil.
type Config struct {
	// Node names the owner in each segment.
	Node     string
	Archive  Archive
	Settings Settings
	Metrics  *telemetry.Metrics
	Log      *slog.Logger
}

// Recorder writes the segments of one node. Matches only append to memory, and one goroutine does all the writing.
type Recorder struct {
	config  Config
	create  func(matchID string, epoch uint64) (io.WriteCloser, error)
	pending atomic.Int64

	mu    sync.Mutex
	dirty []*Segment

	// work wakes the writer, and hurry cuts its wait short.
	work, hurry chan struct{}
	// These close in this order. After flushed, only uploads are left.
	stop, flushed, stopped chan struct{}
	stopOnce               sync.Once

	uploads sync.WaitGroup
	// uploading has an element for each request under way.
	uploading chan struct{}
	// life ends when Close has waited long enough.
	life    context.Context
	endLife context.CancelFunc
}

// NewRecorder starts the writer.
func NewRecorder(config Config) (*Recorder, error) {
	if err := config.Settings.Validate(); err != nil {
		return nil, err
	}
	config.Metrics = cmp.Or(config.Metrics, new(telemetry.Metrics))
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	r := &Recorder{
		config: config,
		work:   make(chan struct{}, 1), hurry: make(chan struct{}, 1), uploading: make(chan struct{}, maxUploads),
		stop: make(chan struct{}), flushed: make(chan struct{}), stopped: make(chan struct{}),
	}
	r.create = func(matchID string, epoch uint64) (io.WriteCloser, error) {
		return config.Archive.create(r, matchID, epoch)
	}
	r.life, r.endLife = context.WithCancel(context.Background())
	go r.writeLoop()
	return r, nil
}

// Record starts the segment of one owner of a match. It touches no file.
func (r *Recorder) Record(matchID string, epoch uint64) *Segment {
	return &Segment{recorder: r, matchID: matchID, epoch: epoch}
}

// Close writes what is pending. Close the segments first.
func (r *Recorder) Close() {
	r.stopOnce.Do(func() { close(r.stop) })
	defer r.endLife()
	select {
	case <-r.stopped:
	case <-time.After(closeTimeout):
		r.config.Log.Warn("the storage of replays is not answering; the last ticks were not written")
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
	defer r.uploads.Wait()
	defer close(r.flushed)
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
