package experiment

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

// defaultDensity is that of a feed-forward model when a spec has no budget.
const defaultDensity = 0.1

// network builds the model of a spec for some data.
func (c Catalog) network(ctx context.Context, s Spec, data datasets.Data, options Options) (*layers.Network, error) {
	model, err1 := models.Find(s.Model)
	budget, err2 := s.Budget.Value()
	if err := errors.Join(err1, err2); err != nil {
		return nil, invalid(err)
	}
	if budget.IsZero() && model.FeedForward {
		budget = graph.Density(defaultDensity)
	}
	init, err := c.Initializers.make("init", s.Init, s)
	if err != nil {
		return nil, err
	}
	g, err := s.loadGraph(ctx, model, options)
	if err != nil {
		return nil, err
	}
	recurrence, err := s.recurrence(g)
	if err != nil {
		return nil, invalid(err)
	}
	net, err := model.Build(g, models.Config{
		Inputs: data.Train.Features(), Outputs: data.Train.Outputs(), Budget: budget, Init: init, Seed: s.Seed,
		Activation: layers.Activation(s.Activation), Dropout: s.Dropout, Recurrence: recurrence,
	})
	if err != nil {
		return nil, invalid(err)
	}
	return net, net.Circuit().CheckConnected()
}

// loadGraph returns the spec's wiring file, or else the model's connectome, if it has one.
func (s Spec) loadGraph(ctx context.Context, model models.Model, options Options) (*graph.Graph, error) {
	if s.Graph == "" {
		return model.Graph(ctx, options.Finder)
	}
	g, summary, err := LoadGraph(ctx, s.Graph, s.Options)
	if err == nil && options.OnGraph != nil {
		options.OnGraph(g, summary)
	}
	return g, err
}

func (s Spec) recurrence(g *graph.Graph) (r models.Recurrence, err error) {
	r = models.Recurrence{
		Steps: s.Steps, Sequence: s.Sequence, GraphWeights: s.GraphWeights,
		SpectralRadius: s.SpectralRadius, Reservoir: s.Reservoir, KeepSigns: s.Dale,
	}
	if r.InputNeurons, err = selectNeurons(g, "inputs", s.Inputs); err == nil {
		r.OutputNeurons, err = selectNeurons(g, "outputs", s.Outputs)
	}
	return r, err
}

// selectNeurons returns the neurons that a flag lists, or nil if it is empty.
func selectNeurons(g *graph.Graph, flag, list string) ([]int, error) {
	if list == "" {
		return nil, nil
	}
	if g == nil {
		return nil, fmt.Errorf("--%s names neurons of a wiring file, but there is no --graph", flag)
	}
	neurons, err := g.Select(strings.Split(list, ",")...)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return neurons, nil
}

// training returns the training settings of a spec.
func (c Catalog) training(s Spec) (train.Config, error) {
	optimizer, err1 := c.Optimizers.make("optimizer", s.Optimizer, s)
	schedule, err2 := c.Schedules.make("schedule", s.Schedule, s)
	if err := errors.Join(err1, err2, invalid(check.NotNegative("--warmup", s.Warmup)), invalid(check.NotNegative("--patience", s.Patience))); err != nil {
		return train.Config{}, err
	}
	config := train.Config{
		Epochs: s.Epochs, BatchSize: s.Batch, Optimizer: optimizer, Schedule: train.Warmup(s.Warmup, schedule),
		ClipNorm: s.Clip, Validation: s.Validation, Seed: s.Seed,
	}
	if s.Patience > 0 {
		if s.Validation == train.Off {
			return config, invalid(errors.New("--patience needs a validation set, and --validation is 0"))
		}
		config.Callbacks = append(config.Callbacks, &train.EarlyStopping{Patience: s.Patience})
	}
	return config, invalid(config.Check())
}
