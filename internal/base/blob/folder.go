package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"syscall"
)

// maxFileCalls bounds the threads that a dead mount can hold.
const maxFileCalls = 64

// Folder is a Store in a file system.
type Folder struct {
	root string
	// busy has an element for each call into the file system.
	busy chan struct{}
}

// OpenFolder makes the folder if need be, and fails if it is read-only.
func OpenFolder(root string) (*Folder, error) {
	if err := os.MkdirAll(root, 0o750); err != nil {
		return nil, fmt.Errorf("cannot make the folder: %w", err)
	}
	if trial, err := os.CreateTemp(root, ".trial"); err == nil {
		_ = trial.Close()
		_ = os.Remove(trial.Name())
	} else if os.IsPermission(err) || errors.Is(err, syscall.EROFS) {
		return nil, fmt.Errorf("cannot write to the folder: %w", err)
	}
	return &Folder{root: filepath.Clean(root), busy: make(chan struct{}, maxFileCalls)}, nil
}

func (f *Folder) String() string { return f.root }

func (f *Folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

// Put leaves a file whose name ends in .partial if the process dies meanwhile.
func (f *Folder) Put(ctx context.Context, name string, data []byte) error {
	_, err := within(ctx, f, func() (struct{}, error) { return struct{}{}, writeDurably(f.path(name), data) })
	return err
}

func writeDurably(target string, data []byte) error {
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, filepath.Base(target)+".*.partial")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	// The other nodes may be other users of one group.
	_ = file.Chmod(0o640)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), target)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	return cmp.Or(syncDir(dir), syncDir(filepath.Dir(dir)))
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}

// Get is part of Store.
func (f *Folder) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := within(ctx, f, func() ([]byte, error) { return os.ReadFile(f.path(name)) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, f.path(name))
	}
	return data, err
}

// List is part of Store.
func (f *Folder) List(ctx context.Context, dir string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) { f.walk(ctx, dir, yield) }
}

func (f *Folder) walk(ctx context.Context, dir string, yield func(Object, error) bool) (more bool) {
	found, err := within(ctx, f, func() (contents, error) { return f.read(dir) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		yield(Object{}, err)
		return false
	}
	for _, object := range found.objects {
		if !yield(object, nil) {
			return false
		}
	}
	for _, name := range found.dirs {
		if !f.walk(ctx, path.Join(dir, name), yield) {
			return false
		}
	}
	return true
}

type contents struct {
	objects []Object
	dirs    []string
}

func (f *Folder) read(dir string) (found contents, err error) {
	entries, err := os.ReadDir(f.path(dir))
	for _, entry := range entries {
		if entry.IsDir() {
			found.dirs = append(found.dirs, entry.Name())
		} else if info, err := entry.Info(); err == nil {
			found.objects = append(found.objects, Object{path.Join(dir, entry.Name()), info.Size(), info.ModTime()})
		}
	}
	return found, err
}

// Delete also removes the object's directory, if that is left empty.
func (f *Folder) Delete(ctx context.Context, name string) error {
	_, err := within(ctx, f, func() (struct{}, error) {
		err := os.Remove(f.path(name))
		if dir := path.Dir(name); dir != "." {
			_ = os.Remove(f.path(dir))
		}
		return struct{}{}, err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// within gives up waiting for a call when ctx ends, since nothing interrupts the file system.
func within[T any](ctx context.Context, f *Folder, call func() (T, error)) (none T, _ error) {
	select {
	case f.busy <- struct{}{}:
	case <-ctx.Done():
		return none, fmt.Errorf("%s does not answer: %w", f.root, ctx.Err())
	}
	var value T
	done := make(chan error, 1)
	go func() {
		defer func() { <-f.busy }()
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, fmt.Errorf("%s does not answer: %w", f.root, ctx.Err())
	}
}
