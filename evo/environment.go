// Package evo trains small recurrent networks by evolution, as in Gerum et al. 2020.
//
// A population of agents shares one [Body], and differs in its weights and in which
// edges are severed. [Evolve] scores all agents in an [Environment], keeps the better
// half, and mutates. The best agent is an ordinary layers.Network.
//
// One seed gives one result, bit for bit, on a given kernel path: neither the
// number of threads nor stopping and resuming changes it.
package evo

import (
	"fmt"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/internal/kernel"
)

// An Environment is what agents live in. Its methods are called from several
// goroutines at once; each episode stays on one.
type Environment interface {
	Task() Task
	// Episode starts an episode. One number must always give the same one. The
	// training episodes count from 0, and the validation episodes follow them.
	Episode(number int) Episode
}

// A Task describes an environment.
type Task struct {
	Name string
	// Inputs and Outputs name what an agent senses and what it controls.
	Inputs, Outputs []string
	// Steps is the length of an episode that does not end by itself.
	Steps int
	// Training and Validation count episodes. There may be none for validation.
	Training, Validation int
	// Fitness sums up an agent's training episodes, from the score of each and the
	// mean magnitude of its neurons' states in each. By default it is the mean score.
	Fitness func(scores, activities []float64) float64 `json:"-"`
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
	if min(len(t.Inputs), len(t.Outputs), t.Steps, t.Training) < 1 || t.Validation < 0 {
		return fmt.Errorf("task %q has %d inputs, %d outputs, %d steps and %d training episodes, want at least 1 of each",
			t.Name, len(t.Inputs), len(t.Outputs), t.Steps, t.Training)
	}
	return nil
}

func (t Task) fitness(scores, activities []float64) float64 {
	if t.Fitness == nil {
		return stat.Mean(scores, nil)
	}
	return t.Fitness(scores, activities)
}
