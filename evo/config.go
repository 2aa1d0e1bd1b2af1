package evo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
)

// Off switches off a setting whose zero value stands for a default.
const Off = -1

// The settings of the paper's runs.
const (
	DefaultGenerations = 5000
	DefaultPopulation  = 1000
	DefaultRate        = 0.01
)

// DefaultNeurons returns the paper's 16 neurons, or more if a task needs them.
func DefaultNeurons(task Task) int { return max(16, len(task.Inputs)+len(task.Outputs)) }

// A Config says how to evolve. The zero value is the paper's control condition.
type Config struct {
	// Generations is [DefaultGenerations] by default, and Population 1000.
	Generations, Population int
	// Body is by default the [FullBody] of Neurons, which are 16 by default.
	Body    Body
	Neurons int

	// Rate is the agents' σ_mut at the start, 0.01 by default. It may be [Off].
	Rate float64
	// Sever and Reconnect are each edge's probabilities in each generation.
	Sever, Reconnect float64
	// SparsityReward times an agent's sparsity is added to its fitness.
	SparsityReward float64
	// Threshold adds the gene that switches small weights off.
	Threshold bool
	// Mutations, if not nil, replace those that the settings above stand for:
	// [Severance], [WeightMutation], [RateMutation] and [ThresholdMutation].
	Mutations []Mutation
	// Selection is [BetterHalf] by default.
	Selection Selection

	// Seed decides the starting weights, selection and mutations.
	Seed uint64
	// Threads limits the cores in use. 0 means all.
	Threads int
	// OnGeneration, if not nil, hears of each one.
	OnGeneration func(Generation)
	// Checkpoint names a file that is replaced atomically after the first generation,
	// every ten seconds, at the end, and when the context is canceled.
	Checkpoint string
	// Resume continues from the checkpoint if it exists. Without Resume, an
	// existing one is an error. Only Generations may differ from the first run's.
	Resume bool
}

// Check returns the error that [Evolve] would give for settings that are out of
// range, or do not fit the environment.
func (c Config) Check(env Environment) error {
	_, err := newRun(env, c)
	return err
}

func (c Config) checkRanges() error {
	errs := []error{
		check.NotNegative("the number of generations", c.Generations), check.NotNegative("the number of threads", c.Threads),
		check.Probability("the probability of severing", c.Sever), check.Probability("the probability of reconnecting", c.Reconnect),
		check.NotNegative("the sparsity reward", c.SparsityReward),
	}
	if c.Rate != Off {
		errs = append(errs, check.Probability("the mutation rate", c.Rate))
	}
	if c.Population < 0 || c.Population == 1 {
		errs = append(errs, fmt.Errorf("the population is %d, want at least 2", c.Population))
	}
	if c.Body.Graph != nil && c.Neurons != 0 {
		errs = append(errs, errors.New("both a body and a number of neurons are given, want one of them"))
	}
	if slices.Contains(c.Mutations, nil) {
		errs = append(errs, errors.New("a mutation is nil"))
	}
	if c.Resume && c.Checkpoint == "" {
		errs = append(errs, errors.New("there is no checkpoint to resume from: Checkpoint is empty, want a path"))
	}
	return errors.Join(errs...)
}

func (c Config) withDefaults(task Task) (_ Config, err error) {
	if err := c.checkRanges(); err != nil {
		return c, err
	}
	c.Generations, c.Population = cmp.Or(c.Generations, DefaultGenerations), cmp.Or(c.Population, DefaultPopulation)
	c.Rate = max(cmp.Or(c.Rate, DefaultRate), 0)
	if c.Selection == nil {
		c.Selection = BetterHalf{}
	}
	if c.Mutations == nil {
		c.Mutations = []Mutation{Severance{c.Sever, c.Reconnect}, WeightMutation{}, RateMutation{}}
		if c.Threshold {
			c.Mutations = append(c.Mutations, ThresholdMutation{})
		}
	}
	if c.Body.Graph != nil {
		return c, c.Body.Graph.Check()
	}
	c.Body, err = FullBody(task, cmp.Or(c.Neurons, DefaultNeurons(task)))
	return c, err
}
