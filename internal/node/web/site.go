package web

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzhttp"
)

const (
	// ClientFile is the browser client, as one ES module. It is served in every folder, so that a page can
	// import "./rally.js" wherever it lies, and whatever prefix a proxy leaves.
	ClientFile = "rally.js"
	// WatchFile is the script that `rally dev --watch` adds to a page. It opens a WebSocket to its own URL.
	WatchFile = "rally-dev.js"
	indexFile = "index.html"

	// A download has sendTime, and a second more for each slowestRate bytes.
	sendTime    = 10 * time.Second
	slowestRate = 16 << 10
)

// Site serves a studio's page, and the browser client beside it. It lists no folder, and serves no
// name that begins with a dot.
type Site struct {
	// Files may be nil, for the client alone.
	Files fs.FS
	// Footer is added to every HTML file.
	Footer string

	// tags has the ETag of each file that has no time, and so is embedded and never changes.
	tags sync.Map
}

// Folder is a folder's files, as they are at each request. No link leads out of it.
type Folder string

// Open implements fs.FS. It finds the folder anew, since a bundler may have replaced it.
func (f Folder) Open(name string) (fs.File, error) {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Opening a pipe would block.
	if info, err := fs.Stat(root.FS(), name); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return root.FS().Open(name)
}

// Check says why the folder cannot be served.
func (f Folder) Check() error {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return fmt.Errorf("--web must name the folder that holds your page: %w", err)
	}
	return root.Close()
}

// ServeWatch serves WatchFile.
func ServeWatch(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, built, "dist/"+WatchFile)
}

// Has tells whether a request is the site's to answer.
func (s *Site) Has(r *http.Request) bool {
	return s.Files != nil || path.Base(r.URL.Path) == ClientFile
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
		return
	}
	name, inFolder := path.Clean("/"+r.URL.Path), strings.HasSuffix(r.URL.Path, "/")
	if inFolder {
		name = path.Join(name, indexFile)
	}
	file, info := open(s.Files, name)
	if file == nil && path.Base(name) == ClientFile {
		// The client is no secret, so a page elsewhere may import it.
		w.Header().Set("Access-Control-Allow-Origin", "*")
		file, info = open(built, "/dist/"+ClientFile)
		name = "/./" + ClientFile // No file of the studio's has this name, or its tag.
	}
	if file == nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	switch {
	case !info.IsDir():
		s.send(w, r, name, file, info)
	case inFolder:
		http.NotFound(w, r)
	default:
		// It is relative, so that it stays within a proxy's prefix.
		target := *r.URL
		target.Scheme, target.Host, target.Path, target.RawPath = "", "", "./"+path.Base(name)+"/", ""
		w.Header().Set("Location", target.String())
		w.WriteHeader(http.StatusFound)
	}
}

// open takes a clean, rooted name. It gives nil for whatever is not to be served.
func open(files fs.FS, name string) (fs.File, fs.FileInfo) {
	if files == nil || strings.Contains(name, "/.") || strings.Contains(name, `\`) {
		return nil, nil
	}
	file, err := files.Open(name[1:])
	if err != nil {
		return nil, nil
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, nil
	}
	return file, info
}

func (s *Site) send(w http.ResponseWriter, r *http.Request, name string, file fs.File, info fs.FileInfo) {
	content, seeks := file.(io.ReadSeeker)
	footed := s.Footer != "" && path.Ext(name) == ".html"
	if footed || !seeks {
		data, err := io.ReadAll(file)
		if err != nil {
			http.Error(w, "the file cannot be read", http.StatusInternalServerError)
			return
		}
		if footed {
			data = append(data, s.Footer...)
		}
		content = bytes.NewReader(data)
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTime + time.Duration(info.Size()/slowestRate)*time.Second))
	// A browser asks each time, so that a deploy shows at once, and is sent only what has changed.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !footed {
		w.Header().Set("ETag", s.tag(name, info, content))
	}
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, name, time.Time{}, content)
	})).ServeHTTP(w, r)
}

// tag is weak, since it stands for the file both plain and compressed.
func (s *Site) tag(name string, info fs.FileInfo, content io.ReadSeeker) string {
	// An image's files often all have the time of 1970, in every release.
	if info.ModTime().Unix() > 24*60*60 {
		return fmt.Sprintf(`W/"%x-%x"`, info.ModTime().UnixNano(), info.Size())
	}
	known, _ := s.tags.Load(name)
	tag, ok := known.(string)
	if !ok {
		hash := sha256.New()
		_, _ = io.Copy(hash, content) // A file that cannot be read fails as it is sent.
		_, _ = content.Seek(0, io.SeekStart)
		tag = fmt.Sprintf(`W/"%.12x"`, hash.Sum(nil))
		s.tags.Store(name, tag)
	}
	return tag
}
