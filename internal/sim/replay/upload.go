package replay

import (
	"context"
	"sync"
	"time"

	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/base/wait"
)

const (
	// fullPart, in bytes, is sent without waiting for the interval.
	fullPart = 1 << 20
	// maxUploads is how many parts a node sends at once.
	maxUploads    = 64
	uploadTimeout = 30 * time.Second
)

// upload sends a segment to a bucket in parts, one at a time. It tries each until that is stored, so
// an outage loses nothing while the recorder's limit on pending bytes lasts.
type upload struct {
	recorder *Recorder
	storage  blob.Store
	name     string
	// hurry cuts short the wait for more bytes.
	hurry chan struct{}

	mu      sync.Mutex
	pending []byte
	// sending is set while a goroutine sees to pending. Only that one uses parts.
	sending bool
	parts   int
}

func newUpload(r *Recorder, storage blob.Store, name string) *upload {
	return &upload{recorder: r, storage: storage, name: name, hurry: make(chan struct{}, 1)}
}

func (u *upload) Write(data []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	r := u.recorder
	u.pending = append(u.pending, data...)
	if total := r.pending.Add(int64(len(data))); len(u.pending) >= fullPart || total > r.config.Settings.MaxPendingBytes/2 {
		signal(u.hurry)
	}
	if !u.sending {
		u.sending = true
		r.uploads.Go(u.send)
	}
	return len(data), nil
}

func (u *upload) Close() error {
	signal(u.hurry)
	return nil
}

func (u *upload) send() {
	r := u.recorder
	for more := true; more; more = u.goOn() {
		select {
		case <-time.After(r.config.Settings.UploadInterval):
		case <-u.hurry:
		case <-r.flushed:
		}
		u.mu.Lock()
		part := u.pending
		u.pending = nil
		u.mu.Unlock()
		// A part never changes between attempts, since an earlier one may yet land.
		for warned := false; ; warned = true {
			err := u.put(part)
			if err == nil {
				break
			}
			r.config.Metrics.StorageErrors.Inc("replay")
			if !warned {
				r.config.Log.Warn("a part of a replay was not stored, and will be tried again", "part", partOf(u.name, u.parts), "error", err)
			}
			if !wait.Sleep(r.life, r.config.Settings.UploadInterval) {
				return
			}
		}
		r.pending.Add(-int64(len(part)))
	}
}

// goOn follows a part, and reports whether there is another.
func (u *upload) goOn() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.parts++
	u.sending = len(u.pending) > 0
	return u.sending
}

func (u *upload) put(part []byte) error {
	r := u.recorder
	r.uploading <- struct{}{}
	defer func() { <-r.uploading }()
	ctx, cancel := context.WithTimeout(r.life, uploadTimeout)
	defer cancel()
	return u.storage.Put(ctx, partOf(u.name, u.parts), part)
}
