package evo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
)

// Off switches off a setting whose zero value stands for a default.
const Off = -1

// The settings of the paper's runs.
const (
	DefaultGenerations = 5000
	DefaultPopulation  = 1000
	DefaultRate        = 0.01
)

// The defaults under an evolution strategy.
const (
	DefaultSearchGenerations = 1000
	DefaultSearchPopulation  = 128
)

// DefaultNeurons returns the paper's 16 neurons, or more if a task needs them.
func DefaultNeurons(task Task) int { return max(16, len(task.Inputs)+len(task.Outputs)) }

// A Config says how to evolve. The zero value is the paper's control condition.
type Config struct {
	// Method, if not nil, replaces the genetic algorithm. Rate, Threshold, Mutations and Selection then do not apply.
	// It starts anew when it has stalled, unless edges are severed or pruned, or it is an [es.Restarts].
	Method es.Method
	// Generations and Population are 5000 and 1000 by default, and with a method 1000 and 128.
	Generations, Population int
	// Body is by default the [FullBody] of Neurons, which are 16 by default.
	Body    Body
	Neurons int
	// Network, if not nil, evolves in place of a body, as it is: all its values that are not frozen, with their
	// signs and shared parameters. It must pass [CheckFit], and is not changed. See [Controller] and [Transplant].
	Network *layers.Network
	// Refine says that the starting weights are worth keeping, so that a method's first steps are small. That is
	// so anyway for a body with weights, and a network that has been trained or evolved.
	Refine bool
	// Normalize centers the network's inputs by the observations so far, and brings their deviations within 1 to 8.
	// That scaling becomes its first layer, or replaces the one that is.
	Normalize bool
	// Fresh gives each generation new training episodes, as many as Episodes says, or else as the task has.
	Fresh    bool
	Episodes int

	// Rate is the agents' σ_mut at the start, 0.01 by default. It may be [Off].
	Rate float64
	// Sever and Reconnect are each edge's probabilities in each generation.
	Sever, Reconnect float64
	// SparsityReward times an agent's sparsity is added to its fitness.
	SparsityReward float64
	// Pruner, if not nil, prunes between generations, by the weights of the best agent. A generation
	// is one of its steps, and ten are an epoch. Its strategy must need neither data nor a gradient.
	Pruner *pruning.Pruner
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
		check.NotNegative("the sparsity reward", c.SparsityReward), check.NotNegative("the number of episodes", c.Episodes), c.checkPairs(),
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

// checkPairs refuses settings that would have no effect beside others.
func (c Config) checkPairs() error {
	genetic := c.Rate > 0 || c.Threshold || c.Mutations != nil || c.Selection != nil
	_, restarts := c.Method.(es.Restarts)
	switch {
	case c.Network != nil && (c.Body.Graph != nil || c.Neurons != 0):
		return errors.New("both a network and a body or a number of neurons are given, want one of them")
	case c.Normalize && c.Network == nil:
		return errors.New("a bare agent has no layer that could normalize its inputs, want a network")
	case c.Episodes != 0 && !c.Fresh:
		return errors.New("a number of episodes is given, which only fresh ones can have")
	case restarts && (c.Sever > 0 || c.Pruner != nil):
		return errors.New("the tries of a search would share their edges, want them without severance and pruning")
	case c.Method != nil && genetic:
		return fmt.Errorf("method %T takes no mutation rate, threshold, mutations or selection: want the genetic algorithm for those", c.Method)
	}
	return nil
}

// anatomy returns that of the network, or else of the body.
func (c Config) anatomy(task Task) (anatomy, error) {
	if c.Network == nil {
		return newBare(task, c.Body)
	}
	if !c.Normalize {
		return newWhole(task, c.Network)
	}
	if c.Network.Inputs() != len(task.Inputs) {
		return nil, errors.New("the network takes several steps at once, so its inputs cannot be normalized")
	}
	scaling, hasOwn := c.Network.FeatureScaling()
	if !hasOwn {
		scaling = unscaled(len(task.Inputs))
	}
	net, err := rescaled(c.Network, scaling)
	if err != nil {
		return nil, err
	}
	return newWhole(task, net)
}

func (c Config) withDefaults(task Task) (_ Config, err error) {
	if err := c.checkRanges(); err != nil {
		return c, err
	}
	if task.Steps == 0 && c.Network == nil {
		return c, fmt.Errorf("task %q has no limit of steps, which a bare agent needs: want --steps, or a network",
			task.Name)
	}
	if c.Method != nil {
		c.Generations, c.Population = cmp.Or(c.Generations, DefaultSearchGenerations), cmp.Or(c.Population, DefaultSearchPopulation)
	}
	if c.Fresh {
		c.Episodes = cmp.Or(c.Episodes, task.Training)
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
	if c.Network != nil {
		if err := CheckFit(c.Network, task); err != nil {
			return c, err
		}
		c.Network, _, err = Adapt(c.Network, task)
		return c, err
	}
	if task.Low != nil {
		return c, fmt.Errorf("task %q bounds its outputs, which a bare agent cannot: want a network", task.Name)
	}
	if c.Body.Graph != nil {
		return c, c.Body.Graph.Check()
	}
	c.Body, err = FullBody(task, cmp.Or(c.Neurons, DefaultNeurons(task)))
	return c, err
}
