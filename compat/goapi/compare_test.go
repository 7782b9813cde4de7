package main

import (
	"maps"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// tree holds the declarations of each package, by folder. An empty one is left out.
type tree map[string]string

const counter = `type Counter struct{ Sent int; Link *Link }; func (*Counter) Reset() {}; type Link struct{ Loss float64 }; `

var released = tree{
	"client":         `import "m/internal/stats"; type Counter = stats.Counter; type Info struct{ Seat int }; func Join(string) {}`,
	"game":           `type State interface{ Step() }; type Tick interface{ End() }`,
	"internal/stats": counter + `func Helper() {}`,
	"actors":         `func Spawn() {}`,
}

func (files tree) write(t *testing.T) string {
	folder, content := t.TempDir(), fstest.MapFS{"go.mod": {Data: []byte("module m\ngo 1.26\n")}}
	for path, code := range files {
		if code != "" {
			content[path+"/code.go"] = &fstest.MapFile{Data: []byte("package " + path[strings.LastIndex(path, "/")+1:] + "; " + code)}
		}
	}
	if err := os.CopyFS(folder, content); err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestOnlyIncompatibleChangesFail(t *testing.T) {
	moved := func(counter, info string) tree {
		return tree{
			"internal/stats":       "",
			"client/internal/core": counter + info,
			"client":               `import "m/client/internal/core"; type Counter = core.Counter; type Info = core.Info; func Join(string) {}`,
		}
	}
	const info = `type Info struct{ Seat int }`
	was := released.write(t)
	for name, test := range map[string]struct {
		change tree
		want   string
	}{
		"additions":               {tree{"game": released["game"] + `; func New() {}`, "extra": `func More() {}`}, ""},
		"private changes":         {tree{"actors": "", "internal/stats": counter}, ""},
		"types move":              {moved(counter, info), ""},
		"a package goes":          {tree{"game": ""}, "m/game: removed"},
		"an interface grows":      {tree{"game": `type State interface{ Step(); Save() }`}, "State.Save: added"},
		"Tick grows":              {tree{"game": strings.Replace(released["game"], "End()", "End(); Sleep()", 1)}, ""},
		"Tick shrinks":            {tree{"game": strings.Replace(released["game"], "End()", "", 1)}, "Tick.End: removed"},
		"an aliased type shrinks": {tree{"internal/stats": strings.Replace(counter, "Reset", "Clear", 1)}, "(*Counter).Reset: removed"},
		"a moved type shrinks":    {moved(counter, `type Info struct{}`), "Info.Seat: removed"},
		"a type behind a field":   {moved(strings.Replace(counter, "float64", "int", 1), info), "Link.Loss: changed from float64 to int"},
	} {
		t.Run(name, func(t *testing.T) {
			current := maps.Clone(released)
			maps.Copy(current, test.change)
			err := run([]string{was, current.write(t)})
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
