package train

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// A Recipe is what [Fit] made of a [Config]. A checkpoint keeps it, so a resumed run goes on as it began.
type Recipe struct {
	// These are the config's, or their defaults.
	Epochs     int     `json:"epochs"`
	BatchSize  int     `json:"batch"`
	ClipNorm   float64 `json:"clip"`
	Validation float64 `json:"validation"`

	// The rest is what Fit added. Each is 0 if the config decides it, or if the run does without.
	Rate        float64 `json:"rate,omitempty"`
	Warmup      int     `json:"warmup,omitempty"`
	WeightDecay float64 `json:"weight_decay,omitempty"`
	Lasso       float64 `json:"lasso,omitempty"`
	Patience    int     `json:"patience,omitempty"`
	HuberDelta  float64 `json:"huber_delta,omitempty"`
}

// has reports whether one of a config's callbacks is a T.
func has[T any](c Config) bool {
	return slices.ContainsFunc(c.Callbacks, func(callback Callback) bool { _, ok := callback.(T); return ok })
}

func (c Config) hasLasso() bool { return slices.ContainsFunc(c.Callbacks, isLasso) }

// describeRun returns what the defaults depend on.
func describeRun(net *layers.Network, data samples.Data, c Config) defaults.Run {
	model, _ := models.Find(net.Info.Model) // any other is no MLP
	isTrained := net.Info.Shape != nil      // which training and importing set
	return defaults.Run{
		Data: defaults.Of(data), Recurrent: net.Circuit().IsRecurrent(), MLP: model.IsMLP(),
		Transformer: defaults.IsTransformer(net), Trained: isTrained, Imported: defaults.IsImported(net.Info.Model),
		GivenEpochs: c.Epochs, GivenBatch: c.BatchSize, Adam: c.Optimizer == nil && !has[*Ridge](c),
		Prunes: has[Pruner](c), Validates: data.Validation != nil,
	}
}

// defaultValidation returns the share to hold out of data that brings no validation set.
func defaultValidation(net *layers.Network, data samples.Data, c Config) float64 {
	run := describeRun(net, data, c)
	isNeeded := has[*EarlyStopping](c) || has[*Ridge](c)
	isSplit := data.Schema != nil // its reader has held out all that was asked for
	if !isNeeded && (isSplit || run.UsesAllRows()) {
		return Off
	}
	if data.Source != nil { // its validation set must fit in memory
		return min(run.Validation(), float64(data.Train.PreviewLen())/float64(data.Len()))
	}
	return run.Validation()
}

// newRecipe returns the defaults of a run, whose validation set has been held out.
func newRecipe(net *layers.Network, run defaults.Run, set *samples.Set, c Config) Recipe {
	r := Recipe{
		Epochs: run.Epochs(), BatchSize: run.Batch(), ClipNorm: cmp.Or(run.Clip(), Off), WeightDecay: run.WeightDecay(),
	}
	rule, _, _ := ruleOf(cmp.Or[Optimizer](c.Optimizer, &Adam{})) // which Check has accepted
	if rule.hasDefaultRate {
		r.Rate = run.Rate(cmp.Or(rule.fitRate, rule.update.Rate))
	}
	if c.Schedule == nil {
		r.Warmup = run.Warmup()
	}
	if !c.hasLasso() && lassoReaches(net) {
		r.Lasso = run.Lasso()
	}
	if has[*Ridge](c) && trainsOnlyLastLayer(net) { // the solution leaves nothing to learn
		r.Epochs = 1
	} else if !has[*EarlyStopping](c) {
		r.Patience = run.Patience()
	}
	if !run.Trained && net.Loss() == (layers.Huber{}) {
		r.HuberDelta = defaults.HuberDelta(set)
	}
	return r
}

func trainsOnlyLastLayer(net *layers.Network) bool {
	last := net.Synapses()[len(net.Synapses())-1].Params()
	others := lists.Filter(net.Params(), func(p *layers.Param) bool { return !slices.Contains(last, p) })
	return !slices.ContainsFunc(others, (*layers.Param).Trains)
}

// earlierRecipe returns that of a checkpoint which has none. Its defaults went by the network alone.
func earlierRecipe(net *layers.Network) *Recipe {
	run := defaults.Run{Recurrent: net.Circuit().IsRecurrent()}
	r := &Recipe{Epochs: run.Epochs(), ClipNorm: cmp.Or(run.Clip(), Off), Validation: run.Validation()}
	run.Sequences = net.TakesSequences()
	r.BatchSize = run.Batch()
	return r
}

// obey takes into the recipe the numbers that a config states.
func (r *Recipe) obey(c Config) {
	r.Epochs, r.BatchSize = cmp.Or(c.Epochs, r.Epochs), cmp.Or(c.BatchSize, r.BatchSize)
	r.ClipNorm, r.Validation = cmp.Or(c.ClipNorm, r.ClipNorm), cmp.Or(c.Validation, r.Validation)
}

// complete fills in what a config leaves open, but for the rate and the warm-up, which the loop applies.
func (r Recipe) complete(c Config) Config {
	c.Epochs, c.BatchSize, c.ClipNorm, c.Validation = r.Epochs, r.BatchSize, r.ClipNorm, r.Validation
	if c.Optimizer == nil {
		c.Optimizer = &Adam{WeightDecay: r.WeightDecay}
	}
	if r.Lasso > 0 && !c.hasLasso() {
		c.Callbacks = slices.Concat([]Callback{Lasso{Strength: r.Lasso}}, c.Callbacks)
	}
	if r.Patience > 0 && !has[*EarlyStopping](c) {
		c.Callbacks = slices.Concat(c.Callbacks, []Callback{&EarlyStopping{Patience: r.Patience}})
	}
	return c
}

// beginRecipe splits the data of a new run, and decides what its config leaves open.
func (s *State) beginRecipe(data samples.Data, c Config) error {
	c.Validation = cmp.Or(c.Validation, defaultValidation(s.Net, data, c))
	if err := s.holdOut(data, c.Validation, c); err != nil {
		return err
	}
	data.Train, data.Validation = s.Train, s.Validation
	run := describeRun(s.Net, data, c)
	run.Rows = s.supply.Len()
	s.recipe = newRecipe(s.Net, run, s.Train, c)
	s.recipe.obey(c)
	if err := s.setHuberDelta(); err != nil || !run.TunesDecay() || s.Train.Len() < run.Rows {
		return err
	}
	return s.tuneDecay(c)
}

// resumeRecipe is beginRecipe for a run that has a checkpoint.
func (s *State) resumeRecipe(data samples.Data, c Config, checkpoint []byte) error {
	saved, err := readRecord(checkpoint)
	if err == nil && (saved.Recipe == nil || saved.Trimmed) {
		err = s.trimTo(checkpoint)
	}
	if err != nil {
		return fmt.Errorf("checkpoint %s: %w", c.Checkpoint, err)
	}
	s.trimmed = s.trimmed || saved.Trimmed
	s.recipe = *cmp.Or(saved.Recipe, earlierRecipe(s.Net))
	s.recipe.obey(c)
	return errors.Join(s.holdOut(data, s.recipe.Validation, c), s.setHuberDelta())
}

// trimTo fits the network to a run from before models.For gave dropout, and scaling to data in memory.
func (s *State) trimTo(checkpoint []byte) error {
	removed, err := s.Net.TrimTo(checkpoint)
	if removed != nil {
		s.trimmed = true
		s.note("took the layers %s out of the network, since the run began without them", strings.Join(removed, ", "))
	}
	return err
}

func (s *State) setHuberDelta() error {
	if s.recipe.HuberDelta == 0 || s.Net.Loss() != (layers.Huber{}) {
		return nil
	}
	return s.Net.SetLoss(layers.Huber{Delta: s.recipe.HuberDelta})
}
