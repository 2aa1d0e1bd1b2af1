// Package evo trains networks by evolution: with the genetic algorithm of Gerum et al. 2020, or with a strategy of package es.
//
// A population of agents shares one [Body] or any network, and differs in its weights and in which edges
// are severed. [Evolve] scores the agents in an [Environment], and breeds. The best agent is an ordinary layers.Network.
//
// One seed gives one result, bit for bit, on a given kernel path: neither the
// number of threads nor stopping and resuming changes it.
//
// A method's vector is all values of a network that are not frozen. A thread writes a candidate into its own copy of
// the network, and reads that copy's parameters into a lane of the kernels. So signs, shared gains and leaky cells are
// those of training.
//
// Agents run 32 at a time if they are made of a recurrent layer, sparse layers, scalings, activations, dropout,
// selections, and sums, joins and residual groups of those. With any other layer they run one at a time, which is far
// slower. So does a recurrent layer that takes or gives all its steps as one row, unless it is a bare agent. A layer
// of your own runs side by side if its Build uses only operations that have a kernel for the layout ops.Agents.
package evo

import (
	"fmt"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/limit"
)

// An Environment is what agents live in. Its methods are called from several
// goroutines at once; each episode stays on one.
type Environment interface {
	Task() Task
	// Episode starts an episode. One number must always give the same one. The
	// training episodes count from 0, and the validation episodes follow them.
	// Fresh episodes have far larger numbers.
	Episode(number int) Episode
}

// MaxSteps is where an episode of a task without a length is taken never to end, which is an error.
// It leaves room for the 27,000 steps of an Atari game.
const MaxSteps = limit.EpisodeSteps

// A Task describes an environment.
type Task struct {
	Name string
	// Inputs and Outputs name what an agent senses and what it controls.
	Inputs, Outputs []string
	// Steps is the length of an episode that does not end by itself. If it is 0, each must, within [MaxSteps].
	// A [Batcher] and a bare agent need a length.
	Steps int
	// Training and Validation count episodes. There may be none for validation.
	Training, Validation int
	// Fitness sums up an agent's training episodes, from the score of each and the
	// mean magnitude of its neurons' states in each. By default it is the mean score.
	Fitness func(scores, activities []float64) float64 `json:"-"`
	// Low and High, if not nil, bound each output. See [Adapt].
	Low, High []float32 `json:",omitempty"`
	// Endless says that any number gives an episode of the same kind, so that each generation can have fresh ones.
	Endless bool `json:"-"`
	// Goal, if not nil, is the mean score at which the task counts as solved.
	Goal *float64 `json:"-"`
}

// An Episode is one agent's life in an environment.
type Episode interface {
	// Observe writes what the agent senses, a value for each of the task's inputs.
	Observe(inputs []float32)
	// Act takes the states of the agent's output neurons. An error ends evolution.
	Act(outputs []float32) (done bool, err error)
	// Score is asked at the end. Higher is better.
	Score() float64
}

// The size of a [Batch].
const (
	BatchEpisodes = kernel.Group
	BatchAgents   = kernel.Width
)

// Values holds a number for each episode of a batch, and each agent.
type Values = [BatchEpisodes][BatchAgents]float32

// A Batcher is an [Environment] that can run many episodes at once, which is
// many times faster if each step is cheap.
type Batcher interface {
	Batch(numbers [BatchEpisodes]int) Batch
}

// A Batch is like an [Episode], for several episodes with several agents in each.
// All last for the task's steps.
type Batch interface {
	Observe(inputs []Values)
	Act(outputs []Values) error
	Scores(scores *[BatchEpisodes][BatchAgents]float64)
}

func (t Task) check() error {
	if min(len(t.Inputs), len(t.Outputs), t.Training) < 1 || min(t.Steps, t.Validation) < 0 {
		return fmt.Errorf("task %q has %d inputs, %d outputs, %d steps and %d training episodes, want at least 1 of each",
			t.Name, len(t.Inputs), len(t.Outputs), t.Steps, t.Training)
	}
	if t.Low == nil && t.High == nil {
		return nil
	}
	if len(t.Low) != len(t.Outputs) || len(t.High) != len(t.Outputs) {
		return fmt.Errorf("task %q has %d lower and %d upper bounds, want %d of each", t.Name, len(t.Low), len(t.High), len(t.Outputs))
	}
	for i, low := range t.Low {
		if high := t.High[i]; check.NonFinite([]float32{low, high}) >= 0 || low > high {
			return fmt.Errorf("task %q bounds its output %q by %v and %v, want finite numbers that do not descend",
				t.Name, t.Outputs[i], low, high)
		}
	}
	return nil
}

func (t Task) fitness(scores, activities []float64) float64 {
	if t.Fitness == nil {
		return stat.Mean(scores, nil)
	}
	return t.Fitness(scores, activities)
}
