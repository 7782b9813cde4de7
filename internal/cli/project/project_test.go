package project

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func put(t *testing.T, path, content string) {
	t.Helper()
	if err := create(path, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

// goIn fails unless go is content with a folder's go.mod and go.sum as they are.
func goIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.Command("go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("go %v in %s: %v\n%s", args, dir, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestAnyFolderNameGivesAModule(t *testing.T) {
	rally := must(Find(t.Context(), ""))
	for folder, name := range map[string]string{
		"gems": "gems", "My Game (2)!": "my-game-2", "游戏": "game", "-x": "x", "v2": "game", "web": "game", "it's.go": "it-s-go", "fmt": "fmt", "CON": "game",
	} {
		dir := filepath.Join(t.TempDir(), "new", folder)
		must(Write(dir, rally))
		if got := goIn(t, dir, "list", "."); got != "example.com/"+name {
			t.Errorf("%q is the module %q", folder, got)
		}
		if ignored := string(must(os.ReadFile(filepath.Join(dir, ".gitignore")))); !strings.Contains(ignored, "\n/"+name+"\n") {
			t.Errorf("%q ignores %q", folder, ignored)
		}
	}
}

func TestAFreshRepositoryCountsAsEmptyAndKeepsItsFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{".git/HEAD", ".DS_Store", "LICENSE", "README.md"} {
		put(t, filepath.Join(dir, name), "mine")
	}
	if err := Check(dir); err != nil {
		t.Fatal(err)
	}
	left := must(Write(dir, must(Find(t.Context(), ""))))
	if readme := must(os.ReadFile(filepath.Join(dir, "README.md"))); string(readme) != "mine" || !slices.Equal(left, []string{"README.md"}) {
		t.Errorf("the README is %.20q, and %q were kept", readme, left)
	}
	for path, says := range map[string]string{dir: "is not empty", filepath.Join(dir, "LICENSE"): "cannot hold a project"} {
		if err := Check(path); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

// publish puts a small stand-in for Rally in a module proxy on disk, as the only one that Go may use.
func publish(t *testing.T, version string, files ...string) {
	proxy, goMod := t.TempDir(), "module "+module+"\n\ngo 1.26.0\n"
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	contents := map[string]string{"go.mod": goMod, "go.sum": "", "rally.go": "package rally\n"}
	for _, name := range files {
		contents[name] = ""
	}
	for name, content := range contents {
		must(must(zipped.Create(module + "@" + version + "/" + name)).Write([]byte(content)))
	}
	must(0, zipped.Close())
	for suffix, content := range map[string]string{".zip": archive.String(), ".mod": goMod, ".info": `{"Version":"` + version + `"}`} {
		put(t, filepath.Join(proxy, module, "@v", version+suffix), content)
	}
	t.Setenv("GOPROXY", "file://"+filepath.ToSlash(proxy))
	t.Setenv("GONOPROXY", "none")
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOFLAGS", "-modcacherw")
	t.Setenv("GOMODCACHE", t.TempDir())
}

func TestAVersionIsRequiredWithItsSums(t *testing.T) {
	publish(t, "v1.2.3", "examples/starter/README.md")
	dir := t.TempDir()
	must(Write(dir, must(Find(t.Context(), "v1.2.3"))))
	if got := goIn(t, dir, "list", "-f", "{{.Module}}", module); got != module+" v1.2.3" {
		t.Errorf("the project builds on %q", got)
	}
}

func TestSourceThatWillNotDoIsExplained(t *testing.T) {
	publish(t, "v0.1.0")
	for wanted, says := range map[string]string{"v0.1.0": "too old", "v9.9.9": "cannot fetch Rally v9.9.9", t.TempDir(): "does not hold Rally's go.mod"} {
		if _, err := Find(t.Context(), wanted); err == nil || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), "--rally") {
			t.Errorf("%s: %v", wanted, err)
		}
	}
}
