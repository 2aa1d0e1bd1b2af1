package layers_test

import (
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/serve"
)

var missing = float32(math.NaN())

func TestCalciumByHand(t *testing.T) {
	l := Must(layers.NewCalcium("calcium", 2, 3))
	copy(l.Params()[1].Values(), []float32{-0.5, -4}) // the second would be far below 0, if a gain could
	copy(l.Params()[2].Values(), []float32{10, 20})
	Near(t, "gains", l.Gains(), []float32{1, 36}, 1e-6)
	rates := [][]float32{{1, 0}, {1, 0.5}, {0, 0}}
	set := Must(Must(samples.FromTargets(rates, rates)).Sequences([]int{3}, samples.Cut{EveryStep: true}))
	identity := Must(layers.NewSparse(layers.Config{Name: "rates", Inputs: 2, Outputs: 2}))
	copy(identity.Weights().Values(), []float32{1, 0, 0, 1})
	d := math.Exp(-1.0 / 3)
	want := []float64{10 + (1 - d), 20, 10 + (1 - d*d), 20 + 18*(1-d), 10 + d*(1-d*d), 20 + 18*d*(1-d)}
	OnEachKernel(t, func(t *testing.T) {
		net := Must(layers.NewNetwork(layers.SquaredError, identity, l))
		Near(t, "traces", slices.Concat(Must(net.PredictSet(t.Context(), set))...), want, 1e-6)
	})
}

// imaged returns a network of which two neurons are stimulated and three recorded, and trials that lack a third of their values.
func imaged() (*layers.Network, *samples.Set) {
	rng, g := Rand(1), &graph.Graph{Wiring: Must(graph.Random(6, 6, 20, Rand(2))), Names: []string{"a", "b", "c", "d", "e", "f"}}
	r := models.Recurrence{Series: true, EveryStep: true, Stimulated: []string{"e", "a"}, Recorded: []string{"f", "b", "a"}}
	lengths := lists.Map(lists.Indices(37), func(i int) int { return 2 + i%7 })
	var rows, targets [][]float32
	for i := range lists.Sum(lengths, func(n int) int { return n }) {
		rows, targets = append(rows, Normal(rng, 2)), append(targets, Normal(rng, 3))
		targets[i][i/5%3] = missing
	}
	set := Must(Must(samples.FromPartialTargets(rows, targets)).Sequences(lengths, samples.Cut{EveryStep: true}))
	return Must(models.Recurrent(g, models.Config{Inputs: 2, Outputs: 3, Loss: layers.SquaredError, Recurrence: r})), set
}

func TestARecordingHasTheSlopesOfItsLoss(t *testing.T) {
	OnEachKernel(t, func(t *testing.T) {
		net, set := imaged()
		checkSlopes(t, net, set)
	})
}

func TestAMissingTargetAddsNoLoss(t *testing.T) {
	net := Must(models.MLP(models.Config{Inputs: 2, Outputs: 2, Loss: layers.SquaredError}))
	copy(net.Params()[0].Values(), []float32{1, 0, 0, 1})
	rows := [][]float32{{1, 2}, {3, 4}, {5, 6}}
	set := Must(samples.FromPartialTargets(rows, [][]float32{{2, missing}, {missing, missing}, {5, 9}}))
	score, shares, err := net.EvaluateEach(t.Context(), set)
	OK(t, err)
	Near(t, "the loss", []float64{score.Loss}, []float64{(1 + 0 + 9) / 3.0}, 1e-9)
	if want := []layers.Share{{Loss: 0.5, Weight: 0.5}, {}, {Loss: 4.5, Weight: 1}}; !slices.Equal(shares, want) {
		t.Errorf("the shares are %v, want %v", shares, want)
	}
	program := Must(net.Compile(3, 1, 0))
	Must(program.Run(set, []int{0, 1, 2}, 0))
	Near(t, "the bias's gradient", net.Params()[1].Grad(), []float64{-2.0 / 3, -2}, 1e-6)
	if alone := Must(program.Run(set, []int{1}, 0)); alone.Loss != 0 || slices.Max(net.Params()[1].Grad()) != 0 {
		t.Errorf("a batch without targets has the loss %v and the gradient %v, want 0", alone.Loss, net.Params()[1].Grad())
	}
	classifier := Must(models.MLP(models.Config{Inputs: 2, Outputs: 2}))
	Fails(t, Err(classifier.Evaluate(t.Context(), set)), "some targets are missing")
	Fails(t, Err(samples.FromTargets(rows[:1], [][]float32{{missing}})), "NaN")
}

func TestARecordingIsServedAndSimulatedAsItIsScored(t *testing.T) {
	net, set := imaged()
	set = Must(set.Subset([]int{5}))
	want := slices.Concat(Must(net.PredictSet(t.Context(), set))...)
	file := Must(net.MarshalBinary())
	s := Must(layers.NewSimulation(Must(layers.Unmarshal(file))))
	for range 2 {
		steps := slices.Collect(slices.Chunk(set.Sample(0), 2))
		Near(t, "the simulation", lists.Flat(steps, func(x []float32) []float32 { return Must(s.Step(x)) }), want, 1e-5)
		s.Reset()
	}
	Near(t, "the served model", Must(Must(serve.Unmarshal(file)).Predict([][]float32{set.Sample(0)}))[0], want, 1e-5)
}
