package experiment

import (
	"context"
	"errors"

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
func (c Catalog) network(ctx context.Context, s Spec, data datasets.Data) (*layers.Network, error) {
	budget, err := s.budget()
	if err != nil {
		return nil, invalid(err)
	}
	if budget.IsZero() {
		budget = graph.Density(defaultDensity)
	}
	init, err := c.Initializers.make("init", s.Init, s)
	if err != nil {
		return nil, err
	}
	net, err := models.ByName(ctx, s.Model, models.Config{
		Inputs: data.Train.Features(), Outputs: data.Train.Outputs(), Budget: budget, Init: init, Seed: s.Seed,
		Activation: layers.Activation(s.Activation), Dropout: s.Dropout,
	})
	if err != nil {
		return nil, invalid(err)
	}
	return net, net.Circuit().CheckConnected()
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
