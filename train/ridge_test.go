package train_test

import (
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// At the solution, the gradient of the squared error balances the penalty, and the bias has none.
func TestARidgeReadOutIsAtItsMinimum(t *testing.T) {
	const width, penalty = 12, 0.05
	for _, n := range []int{8, 50} { // the dual and the primal system
		rng := Rand(1)
		rows := func(width int) [][]float32 {
			return lists.Map(lists.Indices(n), func(int) []float32 { return Normal(rng, width) })
		}
		x := rows(3)
		set := Must(samples.FromTargets(x, rows(1)))
		hidden := Must(layers.NewSparse(layers.Config{Name: "hidden", Inputs: 3, Outputs: width, Activation: layers.Tanh}))
		readOut := Must(layers.NewSparse(layers.Config{Name: "output", Inputs: width, Outputs: 1}))
		net := Must(layers.NewNetwork(layers.SquaredError, hidden, readOut))
		OK(t, net.Freeze("hidden"))
		config := train.Config{Epochs: 1, Validation: train.Off, Callbacks: []train.Callback{&train.Ridge{Penalty: penalty}}}
		Must(train.Fit(t.Context(), net, samples.Data{Train: set}, config))

		states, variance := Must(Must(layers.NewNetwork(layers.SquaredError, hidden)).Predict(x)), 0.0
		for k := range width {
			variance += stat.PopVariance(lists.Map(states, func(s []float32) float64 { return float64(s[k]) }), nil) / width
		}
		Must(Must(net.Compile(n, 1, 0)).Run(set, lists.Indices(n), 0))
		balance := lists.Map(readOut.Weights().Values(), func(w float32) float64 { return -2 * penalty * variance * float64(w) })
		Near(t, "the weights' gradient", readOut.Weights().Grad(), balance, 1e-5)
		Near(t, "the bias's gradient", readOut.Bias().Grad(), []float64{0}, 1e-5)
	}
}
