package initializer_test

import (
	"math"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestScalesFollowTheRealFans(t *testing.T) {
	// 1000 × 1000 with 50 edges into each neuron, and 50 out on average.
	for name, c := range map[string]struct {
		init            initializer.Initializer
		steps           int
		variance, limit float64
	}{
		"glorot":    {initializer.Glorot{}, 0, 2.0 / 100, math.Sqrt(6.0 / 70)},
		"he":        {initializer.He{}, 0, 2.0 / 50, math.Inf(1)},
		"recurrent": {initializer.Standard{}, 25, 0.25 / 50, math.Sqrt(0.75 / 50)},
	} {
		l := &graph.Layer{Wiring: Must(graph.Balanced(1000, 1000, 50000, Rand(1))), Weights: make([]float32, 50000), Steps: c.steps}
		OK(t, c.init.Init(&graph.Circuit{Layers: []*graph.Layer{l}}, 50000, Rand(2)))
		var variance, largest float64
		for _, w := range l.Weights {
			variance, largest = variance+float64(w*w)/50000, max(largest, math.Abs(float64(w)))
		}
		if math.Abs(variance/c.variance-1) > 0.03 || largest > c.limit {
			t.Errorf("%s: variance %g and largest weight %g, want %g and at most %g", name, variance, largest, c.variance, c.limit)
		}
	}
}
