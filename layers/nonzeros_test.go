package layers_test

import (
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

// words returns a sparse set with up to six values in a row.
func words(rows, features int) *samples.Set {
	rng, x := Rand(1), samples.Sparse{Features: features, Starts: []int{0}}
	for i := range rows {
		for _, feature := range slices.Sorted(slices.Values(graph.Sample(features, i%7, rng))) {
			x.Indices, x.Values = append(x.Indices, int32(feature)), append(x.Values, float32(rng.NormFloat64()))
		}
		x.Starts = append(x.Starts, len(x.Values))
	}
	return Must(samples.FromSparse(x, lists.Map(lists.Indices(rows), func(i int) int { return i % 3 }), 3))
}

func wordNet(features int, density float64) *layers.Network {
	scaling := samples.Scaling{Mean: make([]float32, features), Deviation: slices.Repeat([]float32{0.5, 2, 0, 1}, features/4)}
	scaling.Mean[1], scaling.Mean[2], scaling.Mean[40] = 0.7, 3, -1
	wiring := Must(graph.Random(features, 9, int(density*float64(features)*9), Rand(2)))
	first := Must(layers.NewSparse(layers.Config{Name: "first", Wiring: wiring, Activation: layers.ReLU}))
	copy(first.Bias().Values(), Normal(Rand(3), 9))
	return Must(layers.NewNetwork(layers.CrossEntropy, Must(layers.NewScale("scale", scaling, false)), first, sparse("last", 9, 3, layers.Linear)))
}

func TestASparseSetGivesWhatItsDenseCopyDoes(t *testing.T) {
	set, all := words(75, 300), lists.Indices(75)
	dense := Must(samples.FromLabels(lists.Map(all, set.Sample), lists.Map(all, set.Label), 3))
	OnEachKernel(t, func(t *testing.T) {
		for _, density := range []float64{1, 0.6, 0.1} {
			net := wordNet(300, density)
			results := func(set *samples.Set) []float32 {
				program, first := Must(net.Compile(96, 2, 0)), net.Circuit().Layers[0]
				batch, score := program.Batch(set, all[5:], 0), Must(net.Evaluate(t.Context(), set))
				return slices.Concat(
					gradientsOf(net, program, set, 40), outputsOf(net, set), []float32{float32(score.Loss), float32(score.Accuracy)},
					Must(batch.Gradient(first, Must(graph.Full(300, 9)))),
					slices.Concat(Must(batch.Inputs(first))...), slices.Concat(Must(batch.Outputs(first))...),
				)
			}
			Near(t, "the results", results(set), results(dense), 1e-5)
		}
	})
}

func TestASparseSetFillsNoTileOfAllFeatures(t *testing.T) {
	const features, batch = 40_000, 512
	set, net := words(batch, features), wordNet(features, 0.01)
	used := Allocated(func() {
		Must(Must(net.Compile(batch, 1, 0)).Run(set, lists.Indices(batch), 0))
		Must(net.PredictSet(t.Context(), set))
	})
	if oneTile := uint64(features * 32 * 4); used > oneTile {
		t.Errorf("a step and a prediction take %d bytes, want less than the %d of one tile", used, oneTile)
	}
}
