package cli_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

// column returns the cells below a header.
func column(rows [][]string, header string) []string {
	return lists.Map(rows[1:], func(row []string) string { return row[slices.Index(rows[0], header)] })
}

func TestTuningChoosesOnValidation(t *testing.T) {
	workspace(t)
	const line = "bench run --data data --model mlp-20 --init glorot,he --epochs 20 --seeds 2 --out out "
	wantTally(t, result(t, line+"--density 0.8,0.4 --tune rate=1e-9,0.03"), 16, 0)
	if rates := column(sweepTable("out", "runs.csv"), "setting_rate"); !slices.Equal(rates, slices.Repeat([]string{"0.03"}, 8)) {
		t.Errorf("the report has the rates %v, want only the one that learns", rates)
	}
	if tried := column(sweepTable("out", "tuning.csv"), "chosen"); !slices.Equal(tried, slices.Repeat([]string{"false", "true"}, 4)) {
		t.Errorf("the choices are %v, want the second value of each variant", tried)
	}
	ranking := string(Must(os.ReadFile("out/sweep/ranking.md")))
	if strings.Count(ranking, "\n| 1 |") != 2 || strings.Contains(ranking, "\n| 3 |") {
		t.Errorf("the ranking is %s, want one for each budget", ranking)
	}
	if figure := Must(os.ReadFile("out/sweep/against-density.pdf")); !bytes.HasPrefix(figure, []byte("%PDF")) {
		t.Error("the figure is no PDF")
	}
	OK(t, os.WriteFile("out/sweep/noise.pdf", []byte("mine"), 0o644))
	result(t, line+"--density 0.8 --rate 0.03")
	result(t, "bench report out --format png")
	for name, want := range map[string]bool{"against-density.pdf": false, "tuning.csv": false, "learning-curves.svg": true, "noise.pdf": true} {
		if _, err := os.Stat("out/sweep/" + name); (err == nil) != want {
			t.Errorf("after another sweep in the folder, %s is there: %v, want %v", name, err == nil, want)
		}
	}
	refused(t, line+"--tune seed=1,2", 2, "seed cannot be tuned")
	refused(t, line+"--tune rate=0.1,0.2 --rate 0.3", 2, "nowhere else")
	refused(t, line+"--tune rate=0.1,0.2 --validation 0", 2, "validation set")
}

func TestEachSeedDrawsItsOwnNullModel(t *testing.T) {
	workspace(t)
	result(t, "graph generate scale-free real.csv --nodes 40 --mean-degree 4")
	wantTally(t, result(t, "bench run --data data --graph real.csv --steps 3 --null degree-preserving,random --epochs 1 --seeds 2 --out out"), 6, 0)
	wirings := lists.Map(column(sweepTable("out", "runs.csv"), "key"), func(key string) *graph.Wiring {
		return Must(layers.Load("out/store/" + key + "/model.safetensors")).Circuit().Budgeted()[0].Wiring
	})
	for i, w := range wirings {
		first, sameDegrees := wirings[0], slices.Equal(w.InDegrees(), wirings[0].InDegrees()) && slices.Equal(w.OutDegrees(), wirings[0].OutDegrees())
		if w.Len() != first.Len() || sameDegrees != (i < 4) || slices.ContainsFunc(wirings[:i], w.Equal) != (i == 1) {
			t.Errorf("wiring %d is wrong: want two real ones, two others with their degrees, and two others of their size", i)
		}
	}
	if page := string(Must(os.ReadFile("out/sweep/report.html"))); !strings.Contains(page, "its 4 null wirings") {
		t.Error("the page does not compare the real wiring with all null models")
	}
}
