package train

import (
	"cmp"
	"context"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// A State is a run in progress, as callbacks see it. Apart from the network and
// SettlesAt, they only read its fields.
type State struct {
	ctx context.Context

	Net               *layers.Network
	Train, Validation *samples.Set // Validation may be nil; of a source, Train is a preview
	Epochs            int          // that the run is to have
	StepsPerEpoch     int
	Progress

	chanceLoss float64      // of a network that ignores its input
	tested     *samples.Set // which may be nil
	wasTrained bool         // before this run

	recipe          Recipe
	splits          []samples.Split // by which Validation was held out
	notes, warnings []string
	trimmed         bool // as in a record

	loop      loopState
	config    Config
	program   *layers.Program
	updater   *Updater
	throttle  *parallel.Throttle
	examiners map[int]*layers.Program // of the last size that Examine was asked for

	meter      meter
	supply     supply
	order      []int // of its samples
	orderEpoch int
}

// Progress is the part of a [State] that a checkpoint keeps.
type Progress struct {
	// Epoch and Step count the finished epochs and steps.
	Epoch int `json:"epoch"`
	Step  int `json:"step"`
	// Batch is the score of the last batch, and Rate the rate of its update. For a solver
	// from another package, that is the schedule's factor.
	Batch layers.Score `json:"batch"`
	Rate  float64      `json:"rate"`
	// History has the finished epochs.
	History []Epoch `json:"history"`
	// SettlesAt is the step from which the network has its final size. A callback
	// that prunes sets it, and puts it off again if the network grows.
	SettlesAt int `json:"settles_at"`
	// Stopped says that a callback has ended the run.
	Stopped bool `json:"stopped"`
}

// A loopState is what a checkpoint keeps of the loop besides its Progress.
type loopState struct {
	// BaseRate and Cooldown are the defaults that the run began with.
	BaseRate float64 `json:"base_rate"`
	Cooldown bool    `json:"cooldown,omitempty"`
	// FirstLoss is that of the first batch.
	FirstLoss float64 `json:"first_loss,omitempty"`
	// These are the validation and test losses of a trained network before the run, or 0 if they are not compared.
	StartLoss     float64 `json:"start_loss,omitempty"`
	StartTestLoss float64 `json:"start_test_loss,omitempty"`
	// Asked says that the run ended by State.Stop, and not for lack of progress.
	Asked bool `json:"asked_to_stop,omitempty"`
	// The optimizer last restarted at step From, for Steps steps; 0 is to the end.
	From  int `json:"from"`
	Steps int `json:"steps"`
	// The sums over the running epoch.
	Sum     layers.Score `json:"sum"`
	Seconds float64      `json:"seconds"`
	Work    float64      `json:"multiply_adds,omitempty"`
}

// An Epoch is the record of one pass over the data.
type Epoch struct {
	Number int `json:"epoch"` // from 1
	// Train is the mean over the epoch's samples, each as it was trained on.
	Train layers.Score `json:"train"`
	// Validation is measured at the epoch's end. It is nil without a validation set.
	Validation *layers.Score `json:"validation,omitempty"`
	Edges      int           `json:"edges"` // in the budgeted layers, at the end
	Rate       float64       `json:"rate"`  // of the last step
	Seconds    float64       `json:"seconds"`
	// MultiplyAdds counts three predictions for each sample, with the edges of its step. It leaves out what a
	// strategy examines and a teacher computes.
	MultiplyAdds float64 `json:"multiply_adds,omitempty"`
}

// Steps returns the number of steps that the whole run is to have.
func (s *State) Steps() int { return s.Epochs * s.StepsPerEpoch }

// Samples returns the number that the run trains on.
func (s *State) Samples() int { return s.supply.Len() }

// Stop ends training, without an error, before the next step.
func (s *State) Stop() { s.Stopped, s.loop.Asked = true, true }

// Rand returns a random stream that depends on the run's seed, the purpose and
// the step, and so is the same in a resumed run.
func (s *State) Rand(purpose string) *rand.Rand {
	return seed.Stream(s.config.Seed, "callback/"+purpose, s.Step)
}

// RestartOptimizer forgets all moments, and runs the rate schedule from its
// start over the given number of steps.
func (s *State) RestartOptimizer(steps int) {
	s.updater.Restart()
	s.loop.From, s.loop.Steps = s.Step, steps
}

// Examine returns the next n training samples, or all if they are fewer, for a callback to
// compute with. For n = 0 they are the coming batch. It is good until the network changes.
func (s *State) Examine(n int) graph.Batch {
	n = min(n, s.supply.Len())
	program, err := s.examiner(n)
	if err != nil {
		return graph.NoBatch{Err: err}
	}
	b, err := s.batch(n)
	if err != nil {
		return graph.NoBatch{Err: err}
	}
	return program.Batch(b.set, b.rows, s.Step)
}

// examiner returns the program for so many samples or, for 0, the run's own.
func (s *State) examiner(n int) (*layers.Program, error) {
	if n == 0 {
		return s.program, nil
	}
	if s.examiners[n] == nil {
		program, err := s.Net.Compile(n, s.config.Threads, s.config.Seed)
		if err != nil {
			return nil, err
		}
		if t := s.config.Teacher; t != nil {
			if err := program.Teach(*t); err != nil {
				return nil, err
			}
		}
		s.examiners = map[int]*layers.Program{n: program}
	}
	return s.examiners[n], nil
}

// baseRate returns the rate that the schedule varies.
func (s *State) baseRate() float64 {
	if !s.updater.hasDefaultRate {
		return s.updater.update.Rate
	}
	return cmp.Or(s.recipe.Rate, s.updater.fitRate, s.updater.update.Rate)
}

// Pace returns the schedule's factor on the rate, for the coming step.
func (s *State) Pace() float64 {
	steps := s.loop.Steps
	if steps <= 0 {
		steps = s.Steps() - s.loop.From
	}
	schedule := s.config.Schedule
	if schedule == nil {
		schedule = Constant
		if s.loop.Cooldown {
			schedule = Cooldown
		}
		schedule = Warmup(s.recipe.Warmup, schedule)
	}
	return schedule(min(s.Step-s.loop.From, steps-1), steps)
}
