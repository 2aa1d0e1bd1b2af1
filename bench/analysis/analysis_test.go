package analysis_test

import (
	"math"
	"testing"

	"github.com/coppice-ml/coppice/bench/analysis"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/models"
)

// state has 3 → 2 edges, of which the strongest three are its structure.
func state(weights ...float32) *analysis.State {
	net := Must(models.MLP(models.Config{Inputs: 3, Outputs: 2}))
	copy(net.Params()[0].Values(), weights)
	copy(net.Params()[1].Values(), weights)
	return analysis.NewState(net.Circuit(), 3)
}

func TestComparisonsByHand(t *testing.T) {
	a, mirrored, star := state(6, 5, 1, 2, 3, 4), state(2, 3, 4, 6, 5, 1), state(4, 5, 6, 1, 2, 3)
	for _, c := range []struct {
		other *analysis.State
		want  analysis.Comparison
	}{
		{a, analysis.Comparison{Weights: 1, Biases: 1, MaybeIsomorphic: true}},
		{mirrored, analysis.Comparison{EdgeChanges: 6, Weights: 1 - 6*58.0/210, Biases: -1, MaybeIsomorphic: true}},
		{star, analysis.Comparison{EdgeChanges: 2, Weights: 1 - 6*32.0/210, Biases: -1}},
	} {
		got := Must(analysis.Compare(a, c.other))
		Near(t, "R", []float64{got.Weights, got.Biases}, []float64{c.want.Weights, c.want.Biases}, 1e-12)
		if got.EdgeChanges != c.want.EdgeChanges || got.MaybeIsomorphic != c.want.MaybeIsomorphic {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
	weights, biases := analysis.Change(a, star)
	Near(t, "change", []float64{weights, biases}, []float64{math.Sqrt(32.0 / 6), math.Sqrt(2)}, 1e-12)

	var toaster analysis.Toaster
	OK(t, toaster.Add([]*analysis.State{a, mirrored, nil}))
	OK(t, toaster.Add([]*analysis.State{a, star, a}))
	toast := toaster.Toasts().EdgeChanges // 6 and 2 have the deviation √8, and t is 2.92 at 2 degrees of freedom
	Near(t, "toast", []float64{toast.Means.At(0, 1), toast.Means.At(2, 1), toast.Distance}, []float64{4, 2, 2.919986 * math.Sqrt(8)}, 1e-6)
}

func TestCounts(t *testing.T) {
	c := analysis.Count(Must(models.MLP(models.Config{Inputs: 1, Outputs: 1, Budget: graph.Edges(4)}, 3)).Circuit())
	Near(
		t,
		"counts",
		[]float64{float64(c.Possible), c.Graphs, c.Choices, c.Isomorphs},
		[]float64{6, math.Log10(30), math.Log10(15), math.Log10(6)},
		1e-12,
	)
	large, small := analysis.Count(Must(models.GNP1194(models.Config{})).Circuit()), analysis.Count(Must(models.GNP177(models.Config{})).Circuit())
	ln410, _ := math.Lgamma(411)
	Near(t, "free neurons", []float64{large.Isomorphs, small.Isomorphs}, []float64{ln410 / math.Ln10, 0}, 1e-12)
}
