package train

import (
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// A Result is the outcome of [Fit].
type Result struct {
	History []Epoch
	// Test is the final network's score on the test set, and Baseline that of a
	// trivial predictor. Both are nil without a test set.
	Test     *layers.Score
	Baseline *Baseline
	// Recipe has the settings that the run took.
	Recipe Recipe
	// Notes tell of what was chosen on the way, such as the epoch whose weights were kept.
	Notes []string
	// Warnings say that the outcome is not what was asked for, as when it is at chance, or misses its budget.
	Warnings []string
}

// A Pruner is a callback that takes a network to a budget, as those of package pruning do.
type Pruner interface {
	Callback
	// CheckBudget says how a network misses the budget. [Fit] calls it at the end, and makes a warning of an error.
	CheckBudget(net *layers.Network) error
}

func (s *State) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// test scores the final network, and warns if that shows no learning.
func (s *State) test(r *Result, data samples.Data) error {
	score, err := s.Net.Evaluate(s.ctx, data.Test)
	if err != nil {
		return err
	}
	r.Test, r.Baseline = &score, new(baselineOf(data))
	warning, err := baselineWarning(s.ctx, *r.Baseline, s.Net, data.Test, score)
	if warning != "" {
		r.warn("%s", warning)
	}
	if names := unlearned(data, s.wasTrained); names != nil {
		r.warn("training had no sample of some classes, so the model has not learned them, or may forget them: %s",
			suggest.Some(names))
	}
	if names := unrecorded(data); names != nil {
		r.warn("training had no value of some targets that the model has learned, so it may forget them: %s; "+
			"pool the new rows with the earlier ones", suggest.Some(names))
	}
	return err
}

// unrecorded returns the targets that no training sample has a value of, and that are not held out for that.
func unrecorded(data samples.Data) (names []string) {
	if data.Schema == nil || !data.Train.LacksTargets() {
		return nil
	}
	for k, mean := range data.Train.Means() {
		if c := data.Schema.Targets[k]; math.IsNaN(mean) && !c.HeldOut {
			names = append(names, c.Name)
		}
	}
	return names
}

// unlearned returns the classes that no training sample has: those that the test has or, for a trained network, all.
// The preview of a source cannot tell.
func unlearned(data samples.Data, wasTrained bool) (names []string) {
	if data.Len() > data.Train.Len() || data.Train.Classes() == nil || data.Test.Classes() == nil {
		return nil
	}
	learned, tested := classCounts(data.Train.Scored()), classCounts(data.Test.Scored())
	for class, name := range data.Train.Classes() {
		if (tested[class] > 0 || wasTrained) && learned[class] == 0 {
			names = append(names, name)
		}
	}
	return names
}

// review tells what the callbacks have found, and warns of those that have not done their work.
func (s *State) review(r *Result) {
	for _, c := range s.config.Callbacks {
		switch c := c.(type) {
		case Pruner:
			if err := c.CheckBudget(s.Net); err != nil {
				r.warn("pruning %v", err)
			}
		case *Ridge:
			if c.UsedPenalty() > 0 {
				s.note("solved for the read-out with a penalty of %g", c.UsedPenalty())
			}
		case *EarlyStopping:
			c.explain(s, r)
		}
	}
	if s.config.hasLasso() && !lassoReaches(s.Net) {
		r.warn("the lasso had no effect, since the weights of the first layer are frozen")
	}
	if !has[Pruner](s.config) && !slices.ContainsFunc(s.Net.Params(), (*layers.Param).Trains) {
		r.warn("training had no effect, since all parameters are frozen")
	}
	if err := s.Net.Circuit().CheckConnected(); err != nil {
		r.warn("%v", err)
	}
}

// frozenEdges counts the edges of the budgeted layers that do not train.
func frozenEdges(net *layers.Network) (edges int) {
	for _, l := range net.Circuit().Budgeted() {
		if l.Frozen {
			edges += l.Wiring.Len()
		}
	}
	return edges
}
