// Package s3test runs SeaweedFS on loopback, as a real S3 for tests.
package s3test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/lab/freeport"
)

// The one bucket, and the credentials for it.
const (
	Bucket    = "rally"
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key-0123456789"
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "` + AccessKey + `", "secretKey": "` + SecretKey + `"}]}]}`

// Env gives a process the credentials, and keeps it from looking for any others.
var Env = []string{
	"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN=", "AWS_REGION=us-east-1",
	"AWS_EC2_METADATA_DISABLED=true",
}

// Server is a running S3.
type Server struct {
	// Endpoint is a URL.
	Endpoint string
}

// URL names a prefix in the bucket, as --storage takes it.
func (s Server) URL(prefix string) string {
	return fmt.Sprintf("s3://%s/%s?endpoint=%s", Bucket, prefix, s.Endpoint)
}

// Setenv puts Env into this process for the length of a test.
func Setenv(t testing.TB) {
	for _, variable := range Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Start returns once the bucket takes objects. Outside CI, it skips the test if SeaweedFS is missing.
func Start(t testing.TB) Server {
	t.Helper()
	weed, err := exec.LookPath("weed")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("skipped, since SeaweedFS's weed is not on PATH: .ci/install puts it in .tools/bin")
	}
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	command := exec.Command(weed, "server", "-dir=.", "-ip=127.0.0.1", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
		"-master.telemetry=false", "-master.raftHashicorp", "-master.electionTimeout=500ms", "-master.volumeSizeLimitMB=64",
		"-volume.max=32", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock")
	var address string
	for _, listener := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"} {
		address, err = freeport.Address(0)
		must(t, err)
		_, port, _ := net.SplitHostPort(address)
		command.Args = append(command.Args, "-"+listener+"="+port)
		if server, isGRPC := strings.CutSuffix(listener, ".port.grpc"); isGRPC {
			// No flag moves these.
			t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%s.sock", server, port)) })
		}
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	command.Env = []string{"HOME=" + dir, "TMPDIR=" + dir}
	command.Dir, command.Stdout, command.Stderr = dir, log, log
	process, err := child.Start(command)
	must(t, err)
	t.Cleanup(process.Stop)
	if err := awaitBucket(t.Context(), address); err != nil {
		said, _ := os.ReadFile(log.Name())
		t.Fatalf("SeaweedFS did not start: %v\n%s", err, said[max(len(said)-4000, 0):])
	}
	return Server{"http://" + address}
}

func awaitBucket(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return err
	}
	// A new server takes one object, and then holds the next back for some 15 s.
	for stored := 0; stored < 3; {
		_ = client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // The object shows whether it is there.
		if _, err := client.PutObject(ctx, Bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{}); err == nil {
			stored++
		} else if !wait.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
