//go:build unix

package crash

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const label = "a \"match\" of 对局"

type finding struct {
	Report
	Held bool
}

var deepest int

func recurse(depth int) {
	deepest = max(deepest, depth)
	if depth >= 0 {
		recurse(depth + 1)
	}
}

var faults = map[string]func(){
	"overflow": func() { recurse(0) },
	"panic": func() {
		go panic("boom" + strings.Repeat("!", 5000) + "\n\ngoroutine 1 [running labels:{\"match\": \"another\"}]:\nmain.main()")
	},
	"unlock": func() { new(sync.Mutex).Unlock() },
	"quit": func() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGQUIT)
		for {
			runtime.Gosched()
		}
	},
	"kill": func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) },
	"exit": func() { os.Exit(3) },
}

func TestMain(m *testing.M) {
	parent := os.Getppid()
	Serve(func(_ context.Context, path []byte, report Report) {
		// Long enough for a process that is not held to have gone.
		time.Sleep(100 * time.Millisecond)
		encoded, _ := json.Marshal(finding{report, os.Getppid() == parent})
		_ = os.WriteFile(string(path), encoded, 0o600)
	})
	if fault := faults[os.Getenv("FAULT")]; fault != nil {
		if _, err := Start([]byte(os.Getenv("REPORT"))); err != nil {
			panic(err)
		}
		debug.SetMaxStack(1 << 20)
		// As many as an idle node has.
		for range 60 {
			go time.Sleep(time.Hour)
		}
		go pprof.Do(context.Background(), pprof.Labels("match", label), func(context.Context) { fault() })
		time.Sleep(time.Minute)
	}
	os.Exit(m.Run())
}

func die(t *testing.T, fault string) (found finding, reported bool) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report")
	command := exec.Command(os.Args[0])
	command.Env = append(os.Environ(), "FAULT="+fault, "REPORT="+path, "GORACE=atexit_sleep_ms=0")
	// The output ends when the monitor has exited too.
	if output, err := command.CombinedOutput(); err == nil {
		t.Fatalf("the process lived:\n%s", output)
	}
	encoded, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return finding{}, false
	}
	if err := json.Unmarshal(encoded, &found); err != nil {
		t.Fatal(err)
	}
	return found, true
}

func TestFatalErrorNamesItsGoroutineBeforeTheProcessExits(t *testing.T) {
	for fault, want := range map[string]struct{ cause, frame string }{
		"overflow": {"stack overflow", "crash.recurse"},
		"panic":    {"panic: boom!!", "crash_test.go"},
		"unlock":   {"fatal error in internal/sync.fatal", "Mutex).Unlock"},
	} {
		got, _ := die(t, fault)
		if !got.Culpable || got.Labels["match"] != label || !strings.HasPrefix(got.Cause, want.cause) || len(got.Cause) > 300 || !strings.Contains(got.Stack, want.frame) {
			t.Errorf("%s: got %+v", fault, got)
		}
		if runtime.GOOS == "linux" && !got.Held {
			t.Errorf("%s: the process did not wait for its monitor", fault)
		}
	}
}

func TestDeathFromOutsideBlamesNobody(t *testing.T) {
	for _, fault := range []string{"quit", "kill", "exit"} {
		if got, reported := die(t, fault); got.Culpable || reported && fault != "quit" {
			t.Errorf("%s: got %+v", fault, got)
		}
	}
}

func TestRunningOutOfMemoryBlamesOnlyAHugeRequest(t *testing.T) {
	for size, want := range map[string]bool{"0x4b000": false, "0x40000000": true} {
		got, _ := read(strings.NewReader("\ngoroutine 7 gp=0x1 m=3 mp=0x2 [running labels:{\"match\": \"m\"}]:\n" +
			"runtime.throw({0x4df5fb?, 0x26?})\n\tpanic.go:1\nruntime.mallocgc(" + size + ", 0x4c0400, 0x1)\n\tmalloc.go:1\n\n"))
		if got.Cause != "out of memory" || got.Culpable != want {
			t.Errorf("a request of %s bytes: got %+v", size, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("panic: x\n\ngoroutine 1 [running labels:{\"a\": \"\\xff\"}]:\nmain.main()\n")
	f.Add("goroutine 1 [running]:\n")
	f.Fuzz(func(t *testing.T, output string) {
		if got, ok := read(strings.NewReader(output)); ok && (got.Cause == "" || len(got.Stack) > 16<<10) {
			t.Errorf("got %+v", got)
		}
	})
}
