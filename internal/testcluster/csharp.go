//go:build unix

package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// CSharpRuntimes are the programs that run the C# client: .NET, and Mono, which stands in for Unity.
var CSharpRuntimes = []string{"dotnet", "mono"}

// CSharpMissing names a program that a runtime needs and that is not installed, or is empty.
func CSharpMissing(runtime string) string {
	for _, program := range []string{"dotnet", runtime} {
		if _, err := exec.LookPath(program); err != nil {
			return program
		}
	}
	return ""
}

var buildCSharp = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	if output, err := exec.Command("make", "-C", root, "build-csharp").CombinedOutput(); err != nil {
		return "", fmt.Errorf("make build-csharp: %w\n%s", err, output)
	}
	return root, nil
})

// CSharp prepares a run of the C# client's test program, which is built if it is out of date.
func CSharp(t T, runtime string, args ...string) *exec.Cmd {
	t.Helper()
	root, err := buildCSharp()
	if err != nil {
		t.Fatalf("%v", err)
	}
	program := filepath.Join(root, "bin/csharp/bin/Rally.Tests/release/Rally.Tests.dll")
	prepared := exec.Command(runtime, append([]string{program}, args...)...)
	prepared.Dir, prepared.Env = root, append(os.Environ(), "MONO_PATH="+filepath.Join(root, ".tools/mono"))
	return prepared
}
