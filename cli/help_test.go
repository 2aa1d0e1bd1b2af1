package cli_test

import (
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/setting"
)

func TestTheHelpListsEachSettingOnceUnderItsSubject(t *testing.T) {
	catalog := experiment.Builtin()
	for command, settings := range map[string]setting.List{
		"train":  new(experiment.Spec).Settings(catalog),
		"evolve": new(experiment.EvoSpec).Settings(catalog),
	} {
		_, help, _ := run(t, command+" --help")
		for _, s := range settings {
			if n := strings.Count(help, "\n      --"+s.Name+" "); n != 1 {
				t.Errorf("%s --help lists --%s %d times, want once", command, s.Name, n)
			}
		}
	}

	_, help, _ := run(t, "train --help")
	for heading, flag := range map[string]string{"Flags": "--density", "Wiring files": "--undirected", "Training": "--optimizer"} {
		_, section, _ := strings.Cut(help, "\n"+heading+":\n")
		if section, _, _ = strings.Cut(section, "\n\n"); !strings.Contains(section, "      "+flag+" ") {
			t.Errorf("train --help lacks %s under %q:\n%s", flag, heading, section)
		}
	}
}
