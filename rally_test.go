package rally_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAStudiosBinaryLinksNoExampleButProbe(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".", "./client", "./game/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	var linked []string
	for path := range strings.FieldsSeq(string(output)) {
		if example, ok := strings.CutPrefix(path, "github.com/rally/rally/examples/"); ok {
			linked = append(linked, example)
		}
	}
	if !slices.Equal(linked, []string{"probe"}) {
		t.Errorf("it links %q", linked)
	}
}
