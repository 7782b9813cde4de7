//go:build unix

package e2e

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rally/rally/internal/testcluster"
)

func needCSharp(t *testing.T, runtime string) {
	if missing := testcluster.CSharpMissing(runtime); missing != "" && os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", missing)
	} else if missing != "" {
		t.Skipf("%s is not installed", missing)
	}
}

func onEachCSharpRuntime(t *testing.T, test func(t *testing.T, runtime string)) {
	for _, runtime := range testcluster.CSharpRuntimes {
		t.Run(runtime, func(t *testing.T) {
			needCSharp(t, runtime)
			test(t, runtime)
		})
	}
}

// primitiveCases are lines for the C# program, and Go's answers to them.
func primitiveCases(random *rand.Rand) (questions, answers []string) {
	// Runs of zeros and ones find the carries that uniform bytes seldom do.
	draw := func(size int) []byte {
		drawn, style := make([]byte, size), random.IntN(4)
		for i := range drawn {
			drawn[i] = []byte{byte(random.Uint32()), 0xff, 0, byte(random.Uint32())}[style]
			if random.IntN(16) == 0 {
				drawn[i] = byte(random.Uint32())
			}
		}
		return drawn
	}
	add := func(question string, answer []byte) {
		questions, answers = append(questions, question), append(answers, fmt.Sprintf("%x", answer))
	}
	for i := range 300 {
		scalar, point := draw(32), draw(32)
		if i < 24 { // Those from just under the prime to 2^255 - 1.
			point = append([]byte{0xff - byte(i)}, bytes.Repeat([]byte{0xff}, 31)...)
		}
		private, _ := ecdh.X25519().NewPrivateKey(scalar)
		public, _ := ecdh.X25519().NewPublicKey(point)
		shared, err := private.ECDH(public)
		if err != nil { // Go refuses a point of low order, whose product is zero.
			shared = make([]byte, 32)
		}
		add(fmt.Sprintf("x25519 %x %x", scalar, point), shared)

		secret, salt, info, length := draw(random.IntN(100)), draw(random.IntN(100)), draw(random.IntN(100)), 1+random.IntN(255)
		key, _ := hkdf.Key(sha256.New, secret, salt, string(info), length)
		add(fmt.Sprintf("hkdf %x %x %x %02x", secret, salt, info, length), key)

		key, nonce, associated, plain := draw(32), draw(12), draw(random.IntN(50)), draw(random.IntN(1200))
		block, _ := aes.NewCipher(key)
		gcm, _ := cipher.NewGCM(block)
		add(fmt.Sprintf("gcm %x %x %x %x", key, nonce, associated, plain), gcm.Seal(nil, nonce, plain, associated))
	}
	return questions, answers
}

func TestCSharpPrimitivesAgreeWithGos(t *testing.T) {
	onEachCSharpRuntime(t, func(t *testing.T, runtime string) {
		questions, want := primitiveCases(rand.New(rand.NewPCG(rand.Uint64(), 0)))
		command := testcluster.CSharp(t, runtime, "primitives")
		command.Stdin, command.Stderr = strings.NewReader(strings.Join(questions, "\n")), t.Output()
		output, err := command.Output()
		got := strings.Fields(string(output))
		if err != nil || len(got) != len(want) {
			t.Fatalf("%d answers to %d questions: %v", len(got), len(want), err)
		}
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("%s gave %s, want %s", questions[i], got[i], want[i])
			}
		}
	})
}

func TestCSharpOnRealSockets(t *testing.T) {
	needCSharp(t, "dotnet")
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Config: neverOverloaded + `
queues:
  pairs: {game: probe, teams: 1, teamSize: 2}
lobby: {queues: [pairs], guests: true}
`})
	website := httptest.NewServer(http.NotFoundHandler())
	defer website.Close()
	onEachCSharpRuntime(t, func(t *testing.T, runtime string) {
		command := testcluster.CSharp(t, runtime, "live", "")
		command.Env = append(command.Env, "LOBBY=http://"+cluster.Nodes[0].WS, "NO_LOBBY="+website.URL,
			"TOKEN="+newStudioMatch(t, cluster, "probe", "{}", "ann").tokens[0])
		output, err := command.CombinedOutput()
		if t.Logf("%s", output); err != nil {
			t.Error(err)
		}
	})
}

func TestCSharpTypesOfSwarmAreCurrent(t *testing.T) {
	gen := testcluster.Command(t, "gen", "--game=swarm", "--lang=cs", "--out=../client/csharp/tests/Generated/Swarm.g.cs", "--check")
	if output, err := gen.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

// The sample is copied to a new game's folder, where it knows the library only as a package.
func TestCSharpSamplePlaysANewGameWithThePackedLibrary(t *testing.T) {
	needCSharp(t, "dotnet")
	const sample = "../client/csharp/samples/Gems"
	p := newProject(t)
	p.output("go", "build", "-o", "gems", ".")
	types, err := filepath.Abs(sample + "/Gems.g.cs")
	p.must(err)
	p.output("./gems", "gen", "--lang=cs", "--out", types, "--check")

	root := testcluster.CSharp(t, "dotnet").Dir
	if output, err := exec.Command("make", "-C", root, "pack-csharp").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p.must(os.CopyFS(filepath.Join(p.dir, "app"), os.DirFS(sample)))
	manifest, err := os.ReadFile("../client/csharp/package/package.json")
	p.must(err)
	version := regexp.MustCompile(`"version": "(.*)"`).FindSubmatch(manifest)[1]
	p.edit("app/Gems.csproj", `<ProjectReference Include="../../Rally.Client.csproj" />`, fmt.Sprintf(`<PackageReference Include="Rally.Client" Version="[%s]" />`, version))
	p.output("dotnet", "build", "app", "--output=app/out", "--source", filepath.Join(root, "bin"), "--packages", t.TempDir(), "-p:NuGetAudit=false", "--disable-build-servers")

	p.startDev("./gems", "dev")
	host := p.createRoom("gems")
	played, err := exec.CommandContext(p.patience(), "dotnet", filepath.Join(p.dir, "app/out/Gems.dll"), p.Play, host.Code).CombinedOutput()
	if t.Logf("%s", played); err != nil || !regexp.MustCompile(`3 won, among .+, C#`).Match(played) {
		t.Errorf("it should have won three points beside the Go client: %v", err)
	}
}
