package main

import (
	"math"
	"os"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestThePagesFollowFromTheResults(t *testing.T) {
	all := Must(readResults(os.DirFS("results")))
	for name, path := range pages {
		if string(Must(os.ReadFile("../"+path))) != string(Must(page(name, all))) {
			t.Errorf("%s is out of date: run go run ./reproduction", path)
		}
	}
}

// The intervals are those of SciPy's ttest_1samp, ttest_ind with equal_var=False, and ttest_rel.
func TestIntervals(t *testing.T) {
	a, b := sample{values: []float64{97.1, 97.9, 97.4}}, sample{values: []float64{95, 96.5, 96.1, 94.2}}
	ends := func(e estimate) []float64 { return []float64{e.value, e.low, e.high} }
	Near(t, "level", ends(level(a)), []float64{97.46667, 96.46271, 98.47062}, 1e-4)
	Near(t, "lead", ends(lead(a, b)), []float64{2.01667, 0.43568, 3.59765}, 1e-4)
	a.splits = []string{"1", "2", "3"}
	Near(t, "paired", ends(lead(a, sample{values: []float64{96.9, 97.6, 97.3}, splits: a.splits})), []float64{0.2, -0.04841, 0.44841}, 1e-4)
}

func TestAVerdictNeedsTheWholeInterval(t *testing.T) {
	for e, want := range map[estimate]string{
		{0.2, -0.5, 0.9, 1}: holds, {0.2, -0.8, 1.2, 1}: undecided, {1.5, 0.9, 2.1, 1}: undecided, {2, 1.1, 2.9, 1}: fails, {-3, -4, -2, 1}: fails,
		level(sample{values: []float64{0}}): notRun,
	} {
		if got := e.between(-1, 1).verdict; got != want {
			t.Errorf("%+v between -1 and 1 is %s, want %s", e, got, want)
		}
	}
}

func TestMotifs(t *testing.T) {
	wiring := Must(graph.FromRows(4, []int32{0, 0, 2, 3, 4}, []int32{0, 2, 1, 3})) // 0 → 1, 1 ⇄ 2, and a loop at 3
	left := agent{{Source: freeLeft, Target: turnLeft}: 2, {Source: freeRight, Target: turnRight}: -1, {Source: north, Target: turnRight}: 3}
	right := agent{{Source: freeRight, Target: turnRight}: 2, {Source: freeLeft, Target: turnLeft}: -1, {Source: south, Target: turnLeft}: 3}
	got := []float64{shareOnCycles(wiring), left.lopsidedness(), left.likeness(right)}
	Near(t, "on cycles, lopsidedness and likeness", got, []float64{0.75, 1.0 / 3, 1}, 1e-9)
	if !math.IsNaN(agent{}.lopsidedness()) {
		t.Error("an agent without either edge has a lopsidedness")
	}
}
