package experiment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// defaultDensity is that of a feed-forward model when a spec has no budget.
const defaultDensity = 0.1

// paperDegree is the mean degree that a full recurrent model is pruned to when a spec has no budget.
const paperDegree = 22

// network builds the model of a spec for some data, and its pruner if it has one.
func (c Catalog) network(ctx context.Context, s Spec, data datasets.Data, options Options) (*layers.Network, *pruning.Pruner, error) {
	if s.Start != "" {
		return c.started(s, data)
	}
	model, err := models.Find(s.Model)
	if err != nil {
		return nil, nil, invalid(err)
	}
	config := models.For(data)
	config.Seed, config.Activation, config.Dropout = s.Seed, layers.Activation(s.Activation), s.Dropout
	pruner, err := c.sizing(s, model, &config)
	if err != nil {
		return nil, nil, invalid(err)
	}
	if config.Init, err = c.Initializers.make("init", s.Init, s); err != nil {
		return nil, nil, err
	}
	g, err := s.loadGraph(ctx, model, options)
	if err != nil {
		return nil, nil, err
	}
	if config.Recurrence, err = s.recurrence(g); err != nil {
		return nil, nil, invalid(err)
	}
	net, err := model.Build(g, config)
	if err == nil {
		err = net.Freeze(splitNames(s.Freeze)...)
	}
	if err != nil {
		return nil, nil, invalid(err)
	}
	if !s.AllowDisconnected {
		err = net.Circuit().CheckConnected()
	}
	return net, pruner, err
}

// sizing sets a model's budget and its spread, and returns the pruner, if any.
func (c Catalog) sizing(s Spec, model models.Model, config *models.Config) (_ *pruning.Pruner, err error) {
	if config.Budget, err = s.budget(model, *config); err != nil {
		return nil, err
	}
	if config.Spread, err = ParseSpread(s.Spread); err != nil {
		return nil, err
	}
	if s.Prune == "" {
		if s.Spread != "" && (!model.FeedForward || config.Spread == nil) {
			return nil, fmt.Errorf("--spread is %q, which needs --prune on %s", s.Spread, model.Name)
		}
		if config.Spread == nil && s.isTable() { // its first and last layers may be tiny
			config.Spread = graph.ErdosRenyi
		}
		return nil, nil
	}
	pruner, err := c.pruner(s, config.Budget, config.Spread)
	_, regrows := pruner.Strategy.(pruning.Regrow)
	config.ToBePruned = !regrows || !model.FeedForward
	if !config.ToBePruned && config.Spread == nil {
		config.Spread = graph.ErdosRenyi
	}
	return pruner, err
}

// pruner returns the spec's pruner. It is not nil even with an error.
func (c Catalog) pruner(s Spec, budget graph.Budget, spread graph.Spread) (*pruning.Pruner, error) {
	strategy, err := c.Strategies.make("prune", s.Prune, s)
	return &pruning.Pruner{Strategy: strategy, Budget: budget, Spread: spread, AllowDisconnected: s.AllowDisconnected}, err
}

// budget returns the spec's budget, or the one that its other settings imply.
func (s Spec) budget(model models.Model, config models.Config) (graph.Budget, error) {
	budget, err := s.Value()
	switch densities := parseDensities(s.Spread); {
	case err != nil || !budget.IsZero():
		return budget, err
	case densities != nil:
		return sumOfDensities(densities, model, config)
	case !model.FeedForward && s.Prune != "" && model.Name == "full-1194":
		return graph.MeanDegree(paperDegree), nil
	case !model.FeedForward:
		return budget, nil
	case s.isTable() && s.Prune == "" && s.From == "" && !s.NeedsParent():
		return budget, nil
	}
	if earlier := s.earlier(); earlier != nil && s.Prune == "" && earlier.Circuit().Size().Density() < 1 { // it is a ticket already
		return graph.Edges(earlier.Circuit().Size().Edges), nil
	}
	return graph.Density(defaultDensity), nil
}

// loadGraph returns the spec's wiring file, or else the model's connectome, if it has one.
func (s Spec) loadGraph(ctx context.Context, model models.Model, options Options) (*graph.Graph, error) {
	if s.Graph == "" {
		return model.Graph(ctx, options.Finder)
	}
	return options.readGraph(ctx, s.Graph, s.Options)
}

func (o Options) readGraph(ctx context.Context, path string, how graphfile.Options) (*graph.Graph, error) {
	g, summary, err := LoadGraph(ctx, path, how)
	if err == nil && o.OnGraph != nil {
		o.OnGraph(g, summary)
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
	neurons, err := g.Select(splitNames(list)...)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return neurons, nil
}

// training returns the training settings of a spec.
func (c Catalog) training(s Spec) (train.Config, error) {
	if s.Patience == train.Off {
		s.Patience = 0
	}
	optimizer, err1 := c.Optimizers.make("optimizer", s.Optimizer, s)
	schedule, err2 := c.Schedules.make("schedule", s.Schedule, s)
	err := errors.Join(err1, err2, invalid(check.NotNegative("--warmup", s.Warmup)), invalid(check.NotNegative("--patience", s.Patience)))
	if err != nil {
		return train.Config{}, err
	}
	config := train.Config{
		Epochs: s.Epochs, BatchSize: s.Batch, Optimizer: optimizer, Schedule: train.Warmup(s.Warmup, schedule),
		ClipNorm: s.Clip, Validation: s.Validation, Seed: s.Seed,
	}
	disturbance, err := s.disturbance()
	if err != nil {
		return config, invalid(err)
	} else if disturbance != nil {
		config.Callbacks = append(config.Callbacks, disturbance)
	}
	if s.Patience > 0 {
		if s.Validation == train.Off {
			return config, invalid(errors.New("--patience needs a validation set, and --validation is 0"))
		}
		config.Callbacks = append(config.Callbacks, &train.EarlyStopping{Patience: s.Patience})
	}
	return config, invalid(config.Check())
}

// Disturbances returns the values of --disturb.
func Disturbances() []string {
	return []string{"weights", "biases", "blocked-weights", "blocked-biases"}
}

func (s Spec) disturbance() (*train.Disturbance, error) {
	switch {
	case s.Disturb == "" && s.Noise == 0:
		return nil, nil
	case !slices.Contains(Disturbances(), s.Disturb) || !(s.Noise > 0):
		return nil, fmt.Errorf(
			"--disturb is %q and --noise is %v, want one of %s and more than 0",
			s.Disturb,
			s.Noise,
			strings.Join(Disturbances(), ", "),
		)
	}
	return &train.Disturbance{Sigma: s.Noise, Biases: strings.HasSuffix(s.Disturb, "biases"), Blocked: strings.HasPrefix(s.Disturb, "blocked")}, nil
}
