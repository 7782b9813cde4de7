package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	amazon = "https://s3.amazonaws.com"
	// checkTimeout is how long a start waits to hear of a wrong bucket or key.
	checkTimeout = 3 * time.Second
	// attempts is few, since the callers try again at their own pace.
	attempts = 2
	// idleConns covers the calls that a node makes at once.
	idleConns = 128
)

type s3 struct {
	client         *minio.Client
	core           minio.Core
	bucket, prefix string
}

func openS3(ctx context.Context, location string) (Store, error) {
	// No error quotes the URL, in case a secret was put in it.
	parsed, err := url.Parse(location)
	switch {
	case strings.Contains(location, "@"):
		return nil, errors.New("the URL must hold no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case err != nil || s3utils.CheckValidBucketName(parsed.Host) != nil || parsed.Port() != "":
		return nil, errors.New("give s3://BUCKET/PREFIX, with ?endpoint=URL for a service other than Amazon's")
	}
	query := parsed.Query()
	for option := range query {
		if option != "endpoint" && option != "region" {
			return nil, errors.New("the URL's only options are endpoint and region")
		}
	}
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), amazon))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the endpoint must be https://HOST[:PORT] or http://HOST[:PORT]")
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = idleConns
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewChainCredentials(providers()), Secure: endpoint.Scheme == "https", Transport: transport, MaxRetries: attempts,
		Region: cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, err
	}
	s := &s3{client: client, core: minio.Core{Client: client}, bucket: parsed.Host, prefix: strings.Trim(path.Clean("/"+parsed.Path), "/")}
	return s, s.check(ctx)
}

// providers are in the order of Amazon's own tools.
func providers() []credentials.Provider {
	chain := []credentials.Provider{new(credentials.EnvAWS), new(credentials.FileAWSCredentials)}
	podRole := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"))
	if podRole != "" || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		chain = append(chain, &credentials.IAM{Client: &http.Client{Timeout: checkTimeout}})
	}
	return chain
}

// check fails only if the service answers, and refuses.
func (s *s3) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, err := range s.List(ctx, "check") {
		switch reply := minio.ToErrorResponse(err); {
		case reply.Code == minio.NoSuchBucket:
			return fmt.Errorf("there is no bucket %q: create it first", s.bucket)
		case reply.StatusCode == http.StatusForbidden:
			return fmt.Errorf("%s refuses these credentials (%s): check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and that they may list the bucket", s, reply.Code)
		}
	}
	return nil
}

func (s *s3) String() string { return "s3://" + path.Join(s.bucket, s.prefix) }

func (s *s3) key(name string) string { return path.Join(s.prefix, name) }

func (s *s3) Put(ctx context.Context, name string, data []byte) error {
	// With its MD5, the body need not be signed in chunks, which some services do not take.
	_, err := s.client.PutObject(ctx, s.bucket, s.key(name), bytes.NewReader(data), int64(len(data)),
		minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true, DisableMultipart: true})
	return err
}

func (s *s3) Get(ctx context.Context, name string) ([]byte, error) {
	body, _, _, err := s.core.GetObject(ctx, s.bucket, s.key(name), minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fmt.Errorf("%w: %s/%s", ErrNotFound, s, name)
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (s *s3) List(ctx context.Context, dir string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		prefix := s.key(dir) + "/"
		for info := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if !yield(Object{path.Join(dir, strings.TrimPrefix(info.Key, prefix)), info.Size, info.LastModified}, info.Err) || info.Err != nil {
				return
			}
		}
		// The client ends a listing without an error when ctx ends, which would pass for a whole one.
		if ctx.Err() != nil {
			yield(Object{}, ctx.Err())
		}
	}
}

func (s *s3) Delete(ctx context.Context, name string) error {
	return s.client.RemoveObject(ctx, s.bucket, s.key(name), minio.RemoveObjectOptions{})
}
