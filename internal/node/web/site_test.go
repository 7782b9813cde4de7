package web

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func fetchFrom(site *Site, target string, header ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	site.ServeHTTP(response, request)
	return response
}

func TestASiteServesItsFolderAndNothingElse(t *testing.T) {
	top := t.TempDir()
	files := fstest.MapFS{
		"web/index.html": {Data: []byte("home")}, "web/a b/index.html": {Data: []byte("inner")}, "web/art/é.css": {Data: []byte("style")},
		"web/.env": {Data: []byte("secret")}, "web/.git/config": {Data: []byte("secret")}, "outside": {Data: []byte("secret")},
	}
	if err := os.CopyFS(top, files); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"out": "../outside", "up": top, "in.css": "art/é.css"} {
		if err := os.Symlink(target, filepath.Join(top, "web", link)); err != nil {
			t.Skip(err)
		}
	}
	site := &Site{Files: Folder(filepath.Join(top, "web")), Footer: "+"}
	for target, want := range map[string]string{"/": "home+", "/?x=1": "home+", "/index.html": "home+", "/a%20b/": "inner+", "/art/%C3%A9.css": "style", "/in.css": "style"} {
		if got := fetchFrom(site, target); got.Code != http.StatusOK || got.Body.String() != want {
			t.Errorf("%s: %d %q", target, got.Code, got.Body)
		}
	}
	for _, target := range []string{
		"/.env", "/%2eenv", "/.git/config", "/art/../.env", "/../outside", "/%2e%2e/outside", "/..%2foutside", "/..%5coutside",
		"/out", "/up/outside", "/art/", "/missing", "/index.html/", "/%00",
	} {
		if got := fetchFrom(site, target); got.Code != http.StatusNotFound {
			t.Errorf("%s: %d %q", target, got.Code, got.Body)
		}
	}
	if got := fetchFrom(site, "/a%20b?x=1").Header().Get("Location"); got != "./a%20b/?x=1" {
		t.Errorf("a folder without its slash leads to %q", got)
	}
}

func TestTheClientIsServedInEveryFolderUnlessThePageHasItsOwn(t *testing.T) {
	site := &Site{Files: fstest.MapFS{"own/rally.js": {Data: []byte("own")}}}
	for _, target := range []string{"/rally.js", "/any/prefix/rally.js"} {
		got := fetchFrom(site, target)
		if !strings.Contains(got.Body.String(), " as Lobby") || !strings.HasPrefix(got.Header().Get("Content-Type"), "text/javascript") {
			t.Errorf("%s: %d %v", target, got.Code, got.Header())
		}
		if small := fetchFrom(site, target, "Accept-Encoding", "gzip"); small.Body.Len() > got.Body.Len()/2 {
			t.Errorf("%s has %d bytes compressed, of %d", target, small.Body.Len(), got.Body.Len())
		}
		if again := fetchFrom(site, target, "If-None-Match", got.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s was sent again: %d", target, again.Code)
		}
	}
	if got := fetchFrom(site, "/own/rally.js").Body.String(); got != "own" {
		t.Errorf("the page's own is %.20q", got)
	}
}

func TestAnotherReleasesEmbeddedFileIsFetchedAgain(t *testing.T) {
	siteOf := func(text string) *Site { return &Site{Files: fstest.MapFS{"a.js": {Data: []byte(text)}}} }
	tag := fetchFrom(siteOf("one"), "/a.js").Header().Get("ETag")
	if got := fetchFrom(siteOf("two"), "/a.js", "If-None-Match", tag); got.Body.String() != "two" {
		t.Errorf("%d %q", got.Code, got.Body)
	}
}
