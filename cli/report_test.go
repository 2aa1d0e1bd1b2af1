package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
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
	page := string(Must(os.ReadFile("out/sweep/report.html")))
	for _, want := range []string{"its 2 degree-preserving null wirings", "its 2 random null wirings", "Trained values"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page does not say %q", want)
		}
	}
}

// amounts writes a table in which y is x with much noise, and z is a thousandth of that.
func amounts(t *testing.T) {
	t.Chdir(t.TempDir())
	text, rng := "x,a,b,c,y,z\n", Rand(1)
	for range 120 {
		v := Normal(rng, 5)
		text += fmt.Sprintf("%v,%v,%v,%v,%v,%v\n", v[0], v[1], v[2], v[3], v[0]+v[4], (v[0]+v[4])/1000)
	}
	OK(t, os.WriteFile("rows.csv", []byte(text), 0o644))
}

// A small delta makes any loss small, and a long run has a good epoch on its way to overfitting.
func TestTuningGoesByTheErrorOfTheWeightsThatAreTested(t *testing.T) {
	amounts(t)
	const line = "bench run --data rows.csv --target y --ignore z --validation 0.4 --schedule constant --rate 0.01 --seeds 2 --out out " +
		"--dropout 0 --weight-decay 0 --lasso 0 "
	result(t, line+"--tune epochs=8,300")
	if chosen := column(sweepTable("out", "runs.csv"), "setting_epochs"); chosen[0] != "8" {
		t.Errorf("tuning chose %s epochs, want the run that has not overfitted", chosen[0])
	}
	result(t, line+"--epochs 8 --loss huber --tune huber-delta=0.001,10")
	means := lists.Map(column(sweepTable("out", "tuning.csv"), "mean"), func(cell string) float64 { return Must(strconv.ParseFloat(cell, 64)) })
	Near(t, "the errors, which are near the noise at any delta", means, []float64{1.1, 1.1}, 0.35)
	refused(t, line+"--tune test-share=0.1,0.2", 2, "cannot be tuned")
}

func TestARankingHasOneTargetAndOneNumberOfEdges(t *testing.T) {
	amounts(t)
	OK(t, os.WriteFile("sweep.toml", []byte(`data = "rows.csv"
target = "y"
ignore = "z"
model = "mlp-20"
epochs = 2
seeds = 2
[[group]]
prune = "snip"
density = 0.5
[[group]]
prune = "gradual"
edges = 50
[[group]]
prune = "neurons"
compact = true
density = 0.2
[[group]]
prune = "snip"
density = 0.5
target = "z"
ignore = "y"
`), 0o644))
	result(t, "bench run sweep.toml --out out")
	ranking, _, _ := strings.Cut(string(Must(os.ReadFile("out/sweep/ranking.md"))), "Alone")
	if !strings.Contains(ranking, "| 2 |") || strings.Contains(ranking, "| 3 |") || strings.Contains(ranking, "target z") {
		t.Errorf("the ranking is %s, want the two variants with 50 edges for y", ranking)
	}
	if densities := column(sweepTable("out", "runs.csv"), "density"); densities[4] != "0.2" {
		t.Errorf("a compacted network has the density %s, want its 20 edges of the 100", densities[4])
	}
}

func TestANullModelHasTheDegreesOfTheWiringAfterItsCut(t *testing.T) {
	workspace(t)
	text, rng := "source,target,weight\n", Rand(1)
	for _, e := range Must(graph.GNM(30, 200, rng)).All() {
		text += fmt.Sprintf("%d,%d,%v\n", e.Source, e.Target, rng.Float64())
	}
	OK(t, os.WriteFile("real.csv", []byte(text), 0o644))
	wirings := lists.Map([]string{"none", "degree-preserving"}, func(null string) *graph.Wiring {
		result(t, "train --data data --graph real.csv --edges 80 --steps 2 --epochs 1 --null "+null+" --out "+null)
		return Must(layers.Load(null + "/model.safetensors")).Circuit().Budgeted()[0].Wiring
	})
	if wirings[0].Equal(wirings[1]) || !slices.Equal(wirings[0].InDegrees(), wirings[1].InDegrees()) {
		t.Errorf("the in-degrees are %v and %v, want the same in two wirings", wirings[0].InDegrees(), wirings[1].InDegrees())
	}
}
