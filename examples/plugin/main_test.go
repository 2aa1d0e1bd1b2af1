package main

import (
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/cli"
)

func TestTheCommandTakesEachPlugIn(t *testing.T) {
	t.Setenv("COPPICE_OFFLINE", "1")
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"train --layer gated --loss focal --optimizer lion --init unit-sums --prune curvature --edges 9000 --epochs 1 --limit 500": `"edges":9000`,
		"train --prune gates --edges 8000 --epochs 1 --limit 500":                                                                  `"edges":8000`,
		"train --model wide-and-deep --edges 7000 --epochs 1 --limit 500":                                                          `"edges":7000`,
		"evolve --task echo --condition flips --generations 20 --population 100":                                                   `"condition":"flips"`,
		"evolve --task echo --method climber --generations 20":                                                                     `"method":"climber"`,
	} {
		var stdout, stderr strings.Builder
		status := cli.Run(t.Context(), withPlugIns(), strings.Fields(line+" --json"), &stdout, &stderr)
		if status != 0 || !strings.Contains(stdout.String(), want) {
			t.Errorf("%s gives the status %d, want 0 and %s:\n%s%s", line, status, want, &stdout, &stderr)
		}
	}
}
