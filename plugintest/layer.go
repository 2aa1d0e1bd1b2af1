package plugintest

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// Layer checks a registered kind as the hidden layers of an MLP: that its gradients agree with finite differences,
// that it learns while it is pruned, that it predicts each row by itself, and that it is the same after saving and loading.
func Layer(t testing.TB, kind string) {
	t.Helper()
	c := config(nil)
	c.Layer, c.Activation = kind, layers.Tanh
	checkNetwork(t, c)
}

// Loss checks that a loss for classes has the gradient that finite differences give, that a network learns with it, and that it is saved.
func Loss(t testing.TB, loss layers.Loss) {
	t.Helper()
	c := config(nil)
	c.Loss, c.Activation = loss, layers.Tanh
	checkNetwork(t, c)
}

func checkNetwork(t testing.TB, c models.Config) {
	t.Helper()
	net, err := models.MLP(c, 20, 12)
	noError(t, "building", err)
	set := data(t).Train
	Gradients(t, net, set)
	result, err := train.Fit(t.Context(), net, data(t), training(pruning.To(budget, pruning.Gradual())))
	noError(t, "training", err)
	if first, last := result.History[0].Train.Loss, result.History[epochs-1].Train.Loss; !(last < first) {
		t.Errorf("the loss went from %.3g to %.3g, want a network that learns", first, last)
	}
	loaded, err := layers.Unmarshal(encoded(t, net))
	noError(t, "loading", err)
	want, err := net.Evaluate(t.Context(), set)
	noError(t, "scoring", err)
	got, err := loaded.Evaluate(t.Context(), set)
	noError(t, "scoring after loading", err)
	if got != want {
		t.Errorf("the score is %v after loading, want %v; keep settings in exported fields", got, want)
	}
	alone, err1 := net.Predict([][]float32{set.Sample(0)})
	among, err2 := net.Predict(lists.Map(lists.Indices(20), set.Sample))
	noError(t, "predicting", errors.Join(err1, err2))
	if !slices.EqualFunc(alone[0], among[0], func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
		t.Errorf("a row gives %v alone and %v among others, want a layer that does not mix rows", alone[0], among[0])
	}
}

// Gradients compares the gradient of each parameter that trains with a central difference of the loss, on the
// first samples of a set. It steps along the gradient's signs and along random ones. The network should have no kinks.
func Gradients(t testing.TB, net *layers.Network, set *datasets.Set) {
	t.Helper()
	const step, tolerance, rounding = 1e-3, 0.02, 5e-4
	rows, rng := lists.Indices(min(set.Len(), 37)), seed.Stream(1, "directions")
	program, err := net.Compile(64, 1, 1)
	noError(t, "compiling", err)
	loss := func() float64 {
		score, err := program.Run(set, rows, 0)
		noError(t, "running", err)
		return score.Loss
	}
	for _, p := range lists.Filter(net.Params(), (*layers.Param).Trains) {
		loss()
		grad, values := slices.Clone(p.Grad()), slices.Clone(p.Values())
		for _, flips := range []float64{0, 0.5} {
			direction := lists.Map(grad, func(g float32) float64 { return math.Copysign(1, float64(g)*(rng.Float64()-flips)) })
			lossAt := func(distance float64) float64 {
				for i, v := range values {
					p.Values()[i] = v + float32(distance*direction[i])
				}
				return loss()
			}
			want := (lossAt(step) - lossAt(-step)) / (2 * step)
			got := lists.Sum(lists.Indices(len(grad)), func(i int) float64 { return direction[i] * float64(grad[i]) })
			if !(math.Abs(got-want) <= tolerance*math.Abs(want)+rounding) {
				t.Errorf("%s: the gradient gives a slope of %.5g, and the loss has %.5g", p.Name(), got, want)
			}
		}
		copy(p.Values(), values)
	}
}
