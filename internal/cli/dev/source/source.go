// Package source builds the Go program in the working folder, and notices when its files change.
package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
)

// Program is a main package.
type Program struct {
	// Self tells that the running binary was built from it.
	Self bool
	// root is the folder of its module.
	root, pkg string
	flags     []string
}

// Find gives this binary's own package if the working folder is in its module, and else the one in that folder.
func Find(ctx context.Context) (*Program, error) {
	goMod, err := run(ctx, "env", "GOMOD")
	if err != nil {
		return nil, err
	}
	if goMod == "" || goMod == os.DevNull {
		return nil, errors.New("there is no go.mod here or above: run it in your game's folder")
	}
	p := &Program{root: filepath.Dir(goMod), pkg: "."}
	own, _ := debug.ReadBuildInfo()
	modules, err := run(ctx, "list", "-m")
	if err != nil {
		return nil, err
	}
	if own != nil && own.Main.Path != "" && strings.Contains("\n"+modules+"\n", "\n"+own.Main.Path+"\n") {
		p.Self, p.pkg = true, own.Path
		for _, setting := range own.Settings {
			if setting.Key == "-tags" || setting.Key == "-race" {
				p.flags = append(p.flags, setting.Key+"="+setting.Value)
			}
		}
	} else if name, err := run(ctx, "list", "-e", "-find", "-f", "{{.Name}}", "."); err != nil || name != "main" {
		return nil, errors.New("this folder has no main package: run it in the one whose main calls rally.Main")
	}
	return p, nil
}

// Build writes a binary. An error has the compiler's words.
func (p *Program) Build(ctx context.Context, binary string) error {
	// Leaving out what only a debugger reads halves the time to link, and with no build id a change
	// that alters no code gives the same bytes.
	flags := append([]string{"build", "-o", binary, "-buildvcs=false", "-ldflags=-s -w -buildid="}, p.flags...)
	_, err := run(ctx, append(flags, p.pkg)...)
	return err
}

// localFiles lists those of the packages that are not in the module cache.
const localFiles = `{{if and .Module (or .Module.Main (and .Module.Replace (not .Module.Replace.Version)))}}{{$dir := .Dir}}` +
	`{{range .GoFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}{{range .EmbedFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}{{end}}`

// Inputs lists what the program is built from besides Sources: embedded files, and other modules on this disk.
func (p *Program) Inputs(ctx context.Context) (files []string) {
	flags := append([]string{"list", "-e", "-deps", "-f", localFiles}, p.flags...)
	listed, _ := run(ctx, append(flags, p.pkg)...) // The build reports whatever is wrong.
	for line := range strings.Lines(listed) {
		files = append(files, filepath.Clean(strings.TrimSpace(line)))
	}
	return files
}

// Sources stamps the Go files of the program's module, also those that nothing imports yet.
func (p *Program) Sources() Stamps {
	return Scan(p.root, func(name string) bool {
		return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") || name == "go.mod" || name == "go.sum" || name == "go.work"
	})
}

func run(ctx context.Context, args ...string) (string, error) {
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, "go", args...)
	command.Stderr = &complaint
	output, err := command.Output()
	if said := strings.TrimSpace(complaint.String()); err != nil && said != "" {
		return "", errors.New(said)
	} else if err != nil {
		return "", fmt.Errorf("run go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}
