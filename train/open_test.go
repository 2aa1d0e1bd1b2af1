package train_test

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// counting embeds an optimizer, and has a Step of its own.
type counting struct {
	train.SGD
	calls int
}

func (c *counting) Step(model []G.ValueGrad) error {
	c.calls++
	return c.SGD.Step(model)
}

// momentum is SGD's formula, from outside.
func momentum(u train.Update) {
	velocity := u.Moment("velocity")
	for i, g := range u.Grad {
		velocity[i] = 0.9*velocity[i] + g
		u.Values[i] -= u.Rate * velocity[i]
	}
}

// fitWith trains for 4 epochs of 5 steps, with a schedule and clipping. It returns all values.
func fitWith(ctx context.Context, o train.Optimizer, checkpoint string, callbacks ...train.Callback) ([]float32, error) {
	rows, labels := Blobs(1, 80, 10, 3)
	net := Must(models.MLP(models.Config{Inputs: 10, Outputs: 3, Seed: 1, Activation: layers.Tanh}, 12, 1))
	_, err := train.Fit(ctx, net, datasets.Data{Train: Must(datasets.FromLabels(rows, labels, 3))}, train.Config{
		Epochs: 4, BatchSize: 16, Validation: train.Off, Optimizer: o, Schedule: train.Cosine, ClipNorm: 0.3, Callbacks: callbacks,
		Checkpoint: checkpoint, Resume: checkpoint != "",
	})
	return lists.Flat(net.Params(), (*layers.Param).Values), err
}

func TestAnySolverTrains(t *testing.T) {
	ctx := t.Context()
	Near(t, "Gorgonia's Adam", Must(fitWith(ctx, G.NewAdamSolver(G.WithLearnRate(0.01)), "")), Must(fitWith(ctx, &train.Adam{Rate: 0.01}, "")), 1e-4)
	type embedding struct{ *train.Adam }
	Near(t, "the default rate", Must(fitWith(ctx, embedding{&train.Adam{}}, "")), Must(fitWith(ctx, &train.Adam{}, "")), 1e-5)
	for _, strategy := range []pruning.Strategy{pruning.Gradual(), pruning.SET(), pruning.Lottery{Rounds: 2}} {
		pruned := func(o train.Optimizer) []float32 {
			return Must(fitWith(ctx, o, "", &pruning.Pruner{Strategy: strategy, Budget: graph.Density(0.7), AllowDisconnected: true}))
		}
		want, own := pruned(&train.SGD{Rate: 0.1, Momentum: 0.9}), &counting{SGD: train.SGD{Rate: 0.1, Momentum: 0.9}}
		Near(t, "a formula", pruned(&train.Custom{Rate: 0.1, Update: momentum}), want, 1e-5)
		Near(t, "an embedded optimizer", pruned(own), want, 1e-5)
		Near(t, "Gorgonia's SGD", pruned(G.NewVanillaSolver(G.WithLearnRate(0.1))), pruned(&train.SGD{Rate: 0.1}), 1e-5)
		if own.calls != 20 {
			t.Errorf("Step was called %d times, want 20", own.calls)
		}
	}
}

func TestHiddenMomentsAreRefusedWhereTheyWouldBeWrong(t *testing.T) {
	for _, solver := range []func() G.Solver{
		func() G.Solver { return G.NewAdamSolver() }, func() G.Solver { return G.NewMomentum() }, func() G.Solver { return G.NewRMSPropSolver() },
	} {
		Fails(t, Err(fitWith(t.Context(), solver(), "", pruning.To(graph.Density(0.7), pruning.SET()))), "gorgonia.", "cannot follow rewiring")
		used := solver()
		OK(t, Err(fitWith(t.Context(), used, "", pruning.To(graph.Density(0.9), pruning.SNIP())))) // before the first step
		Fails(t, Err(fitWith(t.Context(), used, "", pruning.To(graph.Density(0.9), pruning.SNIP()))), "earlier run")
	}
}

func TestResumingWithOtherOptimizers(t *testing.T) {
	resumed := func(solver func() G.Solver) ([]float32, error) {
		path := filepath.Join(t.TempDir(), "checkpoint")
		ctx, cancel := context.WithCancel(t.Context())
		Fails(t, Err(fitWith(ctx, solver(), path, train.EachEpoch(func(train.Epoch) { cancel() }))), "interrupted")
		return fitWith(t.Context(), solver(), path)
	}
	for _, solver := range []func() G.Solver{
		func() G.Solver { return &train.Custom{Update: momentum} }, func() G.Solver { return G.NewVanillaSolver() },
	} {
		if !slices.Equal(Must(resumed(solver)), Must(fitWith(t.Context(), solver(), ""))) {
			t.Errorf("%T: a resumed run ends differently", solver())
		}
	}
	Fails(t, Err(resumed(func() G.Solver { return G.NewAdamSolver() })), "cannot be resumed", "AdamSolver")
	rate := 0.0
	Fails(t, Err(resumed(func() G.Solver { rate += 0.1; return G.NewVanillaSolver(G.WithLearnRate(rate)) })), "optimizer", "VanillaSolver")
}

func TestPlugInsSeeOnlyTrainingSamples(t *testing.T) {
	rows := lists.Map(lists.Indices(100), func(i int) []float32 { return []float32{float32(i)} })
	net, looked := Must(models.MLP(models.Config{Inputs: 1, Outputs: 2}, 2)), 0
	Must(train.Fit(t.Context(), net, datasets.Data{Train: Must(datasets.FromLabels(rows, make([]int, 100), 2))}, train.Config{
		Epochs: 1, BatchSize: 30, Validation: 0.3, Callbacks: []train.Callback{train.Func(func(_ train.Event, s *train.State) error {
			seen := Must(s.Examine(1000).Inputs(net.Circuit().Layers[0]))[0]
			Near(t, "samples", slices.Sorted(slices.Values(seen)), lists.Flat(lists.Indices(70), s.Train.Sample), 0)
			looked++
			return nil
		})},
	}))
	if looked == 0 {
		t.Error("the callback never ran")
	}
}
