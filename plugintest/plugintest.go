// Package plugintest checks that a plug-in keeps its contract. Call its functions
// from a test of your own; the built-in plug-ins pass the same checks.
package plugintest

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// An Option relaxes a check for a plug-in that is meant to differ.
type Option int

const (
	// FeedForwardOnly wants an error, not a result, on a recurrent network.
	FeedForwardOnly Option = iota
	// RecurrentOnly wants an error on a feed-forward network.
	RecurrentOnly
	// Inexact lets a strategy end up to a quarter off the budget.
	Inexact
)

const features, classes, neurons, epochs = 24, 4, 60, 6

// A model is a small model that the checks use.
type model struct {
	name    string
	refused Option // by the plug-ins with this option
	build   func(models.Config) (*layers.Network, error)
}

var testModels = []model{
	{"feed-forward", RecurrentOnly, func(c models.Config) (*layers.Network, error) { return models.MLP(c, 40, 30) }},
	{"recurrent", FeedForwardOnly, func(c models.Config) (*layers.Network, error) {
		wiring, err := graph.Full(neurons, neurons)
		if err != nil {
			return nil, err
		}
		c.Steps = 4
		return models.Recurrent(&graph.Graph{Wiring: wiring}, c)
	}},
}

var budget = graph.Density(0.35)

func config(init initializer.Initializer) models.Config {
	return models.Config{Inputs: features, Outputs: classes, Budget: budget, ToBePruned: true, Init: init, Seed: 1}
}

// noError stops the test on an error.
func noError(t testing.TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

func encoded(t testing.TB, net *layers.Network) []byte {
	t.Helper()
	content, err := net.MarshalBinary()
	noError(t, "saving", err)
	return content
}

// data returns samples whose class shows in every fourth feature.
func data(t testing.TB) datasets.Data {
	rng, rows, labels := seed.Stream(1, "samples"), make([][]float32, 256), make([]int, 256)
	for i := range rows {
		rows[i], labels[i] = make([]float32, features), i%classes
		for k := range rows[i] {
			rows[i][k] = float32(0.3 * rng.NormFloat64())
			if k%classes == labels[i] {
				rows[i][k]++
			}
		}
	}
	set, err := datasets.FromLabels(rows, labels, classes)
	noError(t, "making data", err)
	return datasets.Data{Train: set}
}

func training(callbacks ...train.Callback) train.Config {
	return train.Config{Epochs: epochs, BatchSize: 8, Validation: train.Off, Seed: 1, Callbacks: callbacks}
}

// Initializer checks, on a feed-forward and a recurrent network, that an
// initializer gives finite weights, the same ones for the same seed, keeps the
// number of edges, and leaves a network whose loss falls in training.
func Initializer(t testing.TB, init initializer.Initializer, options ...Option) {
	t.Helper()
	for _, s := range testModels {
		net, err := s.build(config(init))
		if slices.Contains(options, s.refused) {
			if err == nil {
				t.Errorf("%s: got a network, want an error", s.name)
			}
			continue
		}
		noError(t, s.name, err)
		again, err := s.build(config(init))
		noError(t, s.name, err)
		result, err := train.Fit(t.Context(), net, data(t), training())
		noError(t, s.name, err)
		_, err = train.Fit(t.Context(), again, data(t), training())
		noError(t, s.name, err)
		if !bytes.Equal(encoded(t, net), encoded(t, again)) {
			t.Errorf("%s: one seed gave two networks; take all randomness from rng, and never range over a map", s.name)
		}
		if size := net.Circuit().Size(); size.Edges != size.Possible {
			t.Errorf("%s: there are %d edges, want the %d that the model had; give the others weight zero", s.name, size.Edges, size.Possible)
		}
		if first, last := result.History[0].Train.Loss, result.History[epochs-1].Train.Loss; !(last < 0.9*first) {
			t.Errorf("%s: the loss went from %.3g to %.3g, want a network that learns", s.name, first, last)
		}
	}
}

// Strategy checks, on a feed-forward and a recurrent network, that a strategy's
// plans are valid, that its scores are not all tied, that it ends at the budget, and that one seed gives one
// result, also in a run that is interrupted and resumed. Each run gets a new strategy, and data to examine.
func Strategy(t testing.TB, newStrategy func() pruning.Strategy, options ...Option) {
	t.Helper()
	for _, s := range testModels {
		var pruner *pruning.Pruner
		run := func(ctx context.Context, checkpoint string, others ...train.Callback) (*layers.Network, error) {
			net, err := s.build(config(nil))
			noError(t, s.name, err)
			pruner = &pruning.Pruner{Strategy: newStrategy(), Budget: budget, RefuseTies: true}
			if _, own := pruner.Strategy.(pruning.Budgeter); own {
				pruner.Budget = graph.Budget{}
			}
			c := training(append(others, pruner)...)
			c.Checkpoint, c.Resume = checkpoint, checkpoint != ""
			_, err = train.Fit(ctx, net, data(t), c)
			return net, err
		}
		whole, err := run(t.Context(), "")
		if slices.Contains(options, s.refused) {
			if err == nil {
				t.Errorf("%s: the run succeeded, want an error", s.name)
			}
			continue
		}
		noError(t, s.name, err)
		checkBudget(t, s.name, whole.Circuit(), pruner.Target(), slices.Contains(options, Inexact))

		checkpoint := filepath.Join(t.TempDir(), "checkpoint")
		for _, step := range []int{45, 96, 150} {
			ctx, cancel := context.WithCancel(t.Context())
			if _, err := run(ctx, checkpoint, cancelAt(step, cancel)); !errors.Is(err, context.Canceled) {
				t.Fatalf("%s: interrupting at step %d gave %v", s.name, step, err)
			}
		}
		resumed, err := run(t.Context(), checkpoint)
		noError(t, s.name+", resumed", err)
		if !bytes.Equal(encoded(t, whole), encoded(t, resumed)) {
			t.Errorf("%s: a resumed run ends differently; take all randomness from the view, and keep state in its slots or implement MarshalBinary",
				s.name)
		}
	}
}

func checkBudget(t testing.TB, name string, c *graph.Circuit, want int, inexact bool) {
	t.Helper()
	if got := c.Size().Edges; got != want && (!inexact || 4*max(got-want, want-got) > want) {
		t.Errorf("%s: the run ended with %d edges, want the budget of %d", name, got, want)
	}
}

func cancelAt(step int, cancel func()) train.Callback {
	return train.Func(func(event train.Event, s *train.State) error {
		if event == train.AfterStep && s.Step == step {
			cancel()
		}
		return nil
	})
}
