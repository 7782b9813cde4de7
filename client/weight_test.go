package client_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheClientCarriesNoQUICUnlessAsked(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || strings.Contains(string(imports), "quic-go") {
		t.Errorf("%v, or it imports quic-go", err)
	}
}
