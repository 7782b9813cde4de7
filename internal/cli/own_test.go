package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
)

func TestAProgramsOwnFlags(t *testing.T) {
	t.Setenv("RALLY_SHOP_URL", "from the environment")
	for args, want := range map[string]string{
		"version":                       "0 version [from the environment 3 false] [RALLY_SHOP_URL=from the environment]",
		"version --shop-url=x --cheats": "0 version [x 3 true] [RALLY_CHEATS=true RALLY_SHOP_URL=x]",
		"--lives 5 version":             "0 version [from the environment 5 false]",
		"version --lives many":          "2 rally: --lives: parse error",
		"version --shop-url down":       "rally: the shop is down",
		"version --help":                "--lives=3",
	} {
		var output strings.Builder
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		shop, lives, cheats := flags.String("shop-url", "", "Costs ${price}."), flags.Int("lives", 3, `How many "lives".`), flags.Bool("cheats", false, "")
		env, setUp := &Env{Context: t.Context(), Stdout: &output, Stderr: &output}, ""
		env.Own = Own{Flags: flags, Setup: func(_ context.Context, command string) error {
			setUp = fmt.Sprint(command, " ", []any{*shop, *lives, *cheats}, env.Own.environment())
			if *shop == "down" {
				return errors.New("the shop is down")
			}
			return nil
		}}
		status := Run(env, strings.Fields(args))
		if got := fmt.Sprint(status, " ", setUp, output.String()); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", args, got, want)
		}
	}
}

func TestAnOwnFlagThatClashesSaysSo(t *testing.T) {
	var output strings.Builder
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.String("etcd", "", "")
	status := Run(&Env{Context: t.Context(), Own: Own{Flags: flags}, Stdout: &output, Stderr: &output}, []string{"version"})
	if status != 2 || !strings.Contains(output.String(), "clashes") || !strings.Contains(output.String(), "etcd") {
		t.Errorf("status %d: %s", status, output.String())
	}
}
