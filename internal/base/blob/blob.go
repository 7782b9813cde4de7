// Package blob keeps whole objects by name, in a folder or in S3.
package blob

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"time"
)

// ErrNotFound means that the storage answered, and has no such object.
var ErrNotFound = errors.New("no such object")

// Store is safe for concurrent use, also by several processes. Names have slashes between their parts.
type Store interface {
	// Put returns once the object is durable. A reader sees all of it or none.
	Put(ctx context.Context, name string, data []byte) error
	Get(ctx context.Context, name string) ([]byte, error)
	// List gives the objects beneath a directory, those of each subdirectory together. An error ends it.
	List(ctx context.Context, dir string) iter.Seq2[Object, error]
	// Delete does not mind if the object has gone already.
	Delete(ctx context.Context, name string) error
	// String says where the store is, and holds no secret.
	String() string
}

// Object is what a listing tells.
type Object struct {
	Name    string
	Size    int64
	Written time.Time
}

// Open takes a folder, which it makes if need be, or an s3:// URL. It fails for what only another
// setting would mend, and not for storage that is down or full.
func Open(ctx context.Context, location string) (Store, error) {
	location = strings.TrimSpace(location)
	scheme, _, isURL := strings.Cut(location, ":/")
	switch {
	case !isURL || len(scheme) == 1: // A single letter is a drive.
		return OpenFolder(location)
	case strings.EqualFold(scheme, "s3"):
		return openS3(ctx, location)
	}
	return nil, errors.New("give a folder or s3://BUCKET/PREFIX, with ?endpoint=URL for a service other than Amazon's")
}

var plain = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}$`)

// Escape makes any text one part of a name. It leaves letters, digits, - and _ as they are.
func Escape(text string) string {
	if plain.MatchString(text) {
		return text
	}
	return fmt.Sprintf("~%x", sha256.Sum256([]byte(text)))
}
