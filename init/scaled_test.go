package initializer_test

import (
	"math"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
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
		"pytorch":   {initializer.PyTorch{}, 0, 1.0 / 150, math.Sqrt(1.0 / 50)},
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

func TestOnlyAConvolutionalNetworkWithoutNormalizationStartsAtHesVariance(t *testing.T) {
	for net, want := range map[*layers.Network]float64{Must(models.LeNet5(models.Config{})): 2, Must(models.ResNet20(models.Config{})): 1.0 / 3} {
		c := net.Circuit()
		l := c.Layers[len(c.Layers)-2]
		var squares float64
		for _, w := range l.Weights {
			squares += float64(w * w)
		}
		Near(t, net.Info.Model+"'s squares into a neuron", []float64{squares / float64(l.Wiring.Targets())}, []float64{want}, 0.02)
	}
}
