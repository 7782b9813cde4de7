package blob_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/lab/freeport"
	"github.com/rally/rally/internal/lab/s3test"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keepsObjects(t *testing.T, location string) {
	ctx := t.Context()
	store, err := blob.Open(ctx, location)
	must(t, err)
	list := func(dir string) (names []string) {
		for object, err := range store.List(ctx, dir) {
			must(t, err)
			if object.Size != int64(len(object.Name)) || object.Written.IsZero() {
				t.Errorf("listed %+v", object)
			}
			names = append(names, object.Name)
		}
		return names
	}
	for _, name := range []string{"a/m/1", "a/m/2", "a/m2/1", "b/1"} {
		must(t, store.Put(ctx, name, []byte("replaced")))
		must(t, store.Put(ctx, name, []byte(name)))
	}
	if data, err := store.Get(ctx, "a/m/2"); err != nil || string(data) != "a/m/2" {
		t.Errorf("got %q, %v", data, err)
	}
	must(t, store.Delete(ctx, "a/m/2"))
	must(t, store.Delete(ctx, "a/m/2"))
	if _, err := store.Get(ctx, "a/m/2"); !errors.Is(err, blob.ErrNotFound) {
		t.Errorf("a deleted object gave %v", err)
	}
	for dir, want := range map[string][]string{"a": {"a/m/1", "a/m2/1"}, "a/m": {"a/m/1"}, "c": nil} {
		if got := list(dir); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", dir, got, want)
		}
	}
}

func TestAFolderKeepsObjects(t *testing.T) { keepsObjects(t, filepath.Join(t.TempDir(), "new")) }

func TestS3(t *testing.T) {
	server := s3test.Start(t)
	s3test.Setenv(t)
	t.Run("keeps objects", func(t *testing.T) { keepsObjects(t, server.URL("one/two/")) })
	t.Run("takes its endpoint from the environment", func(t *testing.T) {
		t.Setenv("AWS_ENDPOINT_URL_S3", server.Endpoint+"/")
		keepsObjects(t, " S3://"+s3test.Bucket+"\n")
	})
	t.Run("a listing that is cut short says so", func(t *testing.T) {
		store, err := blob.Open(t.Context(), server.URL(""))
		must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for _, err = range store.List(ctx, "a") {
			break
		}
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a wrong secret is named and not shown", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
		if _, err := blob.Open(t.Context(), server.URL("")); err == nil || !strings.Contains(err.Error(), "AWS_SECRET_ACCESS_KEY") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a missing bucket is named", func(t *testing.T) {
		if _, err := blob.Open(t.Context(), "s3://other?endpoint="+server.Endpoint); err == nil || !strings.Contains(err.Error(), `no bucket "other"`) {
			t.Errorf("got %v", err)
		}
	})
}

func TestBadLocationsAreRefusedAndStorageThatIsDownIsNot(t *testing.T) {
	s3test.Setenv(t)
	down, err := freeport.Address(0)
	must(t, err)
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://"+down)
	for location, want := range map[string]string{
		"gs://bucket":                      "give a folder or s3://",
		"s3:/bucket":                       "s3://BUCKET",
		"s3://":                            "s3://BUCKET",
		"s3://" + down + "/bucket":         "?endpoint=",
		"s3://key:hunter2/+@bucket":        "no credentials",
		"s3://bucket?secret=hunter2":       "endpoint and region",
		"s3://bucket?endpoint=" + down:     "http://HOST",
		"s3://bucket?endpoint=ftp://host/": "http://HOST",
	} {
		if _, err := blob.Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", location, err)
		}
	}
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	if _, err := blob.Open(t.Context(), file); !errors.Is(err, syscall.ENOTDIR) {
		t.Errorf("a file gave %v", err)
	}
	store, err := blob.Open(t.Context(), "s3://bucket")
	must(t, err)
	if _, err := store.Get(t.Context(), "a"); err == nil || errors.Is(err, blob.ErrNotFound) {
		t.Errorf("storage that is down gave %v", err)
	}
}
