package evo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// validateEvery is the number of generations between two validations.
const validateEvery = 25

// A Generation is the record of one.
type Generation struct {
	Number int `json:"generation"` // from 1
	// Best is the fittest agent. Mean is the population's; its validation score is
	// that of 32 agents at even steps through the ranking.
	Best Outcome `json:"best"`
	Mean Outcome `json:"mean"`
	// Validated marks the first and every 25th generation. The others have no validation scores.
	Validated bool `json:"validated,omitempty"`
}

// A Result is the outcome of [Evolve].
type Result struct {
	History []Generation
	// Best is the fittest agent of the last generation, and Outcome its scores.
	// It is one recurrent layer, whose input is the observations of a whole
	// episode, one after another, and whose output is all that it does.
	Best    *layers.Network
	Outcome Outcome
	// PerGeneration is the mean time of those that this call ran, with selection,
	// mutation and validation. It is 0 if the checkpoint left none to run.
	PerGeneration time.Duration
}

// A run is a population that has been scored, and how it came to be.
type run struct {
	*arena
	config        Config
	agents, spare []Agent
	fitness       []float64
	history       []Generation
}

// Evolve breeds agents in an environment.
//
// If the context is canceled, it writes the checkpoint and returns the context's
// error. After any other error, such as the environment's, the last checkpoint
// stays as it was. The result then has only the history.
func Evolve(ctx context.Context, env Environment, config Config) (Result, error) {
	r, err := newRun(env, config)
	if err != nil {
		return Result{}, err
	}
	if err := r.resume(); err != nil {
		return Result{}, err
	}
	start, before := time.Now(), len(r.history)
	err = r.loop(ctx)
	result := Result{History: r.history}
	if ran := len(r.history) - before; ran > 0 {
		result.PerGeneration = time.Since(start) / time.Duration(ran)
	}
	if err != nil {
		return result, err
	}
	best := r.agents[ranked(r.fitness)[0]]
	outcomes, err := r.outcomes(ctx, []Agent{best}, config.SparsityReward)
	if err != nil {
		return result, err
	}
	if err := (&Subject{arena: r.arena, agent: best}).checkSaturation(); err != nil {
		return result, err
	}
	result.Outcome = outcomes[0]
	result.Best, err = r.body.network(r.task, &best)
	return result, err
}

func newRun(env Environment, config Config) (*run, error) {
	task, err := taskOf(env)
	if err == nil {
		config, err = config.withDefaults(task)
	}
	if err != nil {
		return nil, err
	}
	edges := config.Body.Graph.Wiring.Len() // each in two generations and a checkpoint
	err = memory.Check(fmt.Sprintf("evolving %d agents of %d edges", config.Population, edges), float64(config.Population)*float64(25*edges+500))
	if err != nil {
		return nil, err
	}
	a, err := newArena(env, task, config.Body, config.Threads)
	return &run{arena: a, config: config}, err
}

func (r *run) loop(ctx context.Context) error {
	var savedAt time.Time
	for len(r.history) < r.config.Generations {
		number := len(r.history) + 1
		err := r.advance(ctx, number)
		if ctx.Err() != nil {
			interrupted := fmt.Errorf("evolution was interrupted after generation %d of %d: %w", len(r.history), r.config.Generations, ctx.Err())
			return errors.Join(r.save(), interrupted)
		} else if err != nil {
			return fmt.Errorf("generation %d: %w", number, err)
		}
		if r.config.OnGeneration != nil {
			r.config.OnGeneration(r.history[number-1])
		}
		if time.Since(savedAt) > checkpointEvery || number == r.config.Generations {
			if savedAt, err = time.Now(), r.save(); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance breeds and scores the next generation. On an error the last one stays.
func (r *run) advance(ctx context.Context, number int) error {
	parents, err := r.parents(number)
	if err != nil {
		return err
	}
	next := r.spare
	if next == nil {
		next = make([]Agent, r.config.Population)
	}
	trials, err := r.try(ctx, next, 0, r.task.Training, func(tile int) error { return r.breed(next, parents, number, tile) })
	if err != nil {
		return err
	}
	fitness, err := r.arena.fitness(trials, r.config.SparsityReward)
	if err != nil {
		return err
	}
	record := summarize(number, trials, fitness)
	if (number == 1 || number%validateEvery == 0) && r.task.Validation > 0 {
		if err := r.validate(ctx, &record, lists.Pick(next, ranked(fitness))); err != nil {
			return err
		}
	}
	r.spare, r.agents, r.fitness, r.history = r.agents, next, fitness, append(r.history, record)
	return nil
}

// parents returns the selection's choice, or nil before the first generation.
func (r *run) parents(number int) (parents []int, err error) {
	if r.agents == nil {
		return nil, nil
	}
	err = check.Safely(func() error {
		parents = r.config.Selection.Select(slices.Clone(r.fitness), seed.Stream(r.config.Seed, "selection", number))
		if n := len(r.agents); len(parents) != n || slices.Min(parents) < 0 || slices.Max(parents) >= n {
			return fmt.Errorf("it chose %d parents, want %d, each from 0 to %d", len(parents), n, n-1)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("selection %T: %w", r.config.Selection, err)
	}
	return parents, nil
}

// breed makes one tile of a generation.
func (r *run) breed(next []Agent, parents []int, number, tile int) error {
	rng, edges := seed.Stream(r.config.Seed, "breeding", number, tile), r.edges()
	for k := range tileOf(next, tile) {
		i := tile*kernel.Width + k
		child := &next[i]
		if parents == nil {
			*child = r.founder(rng)
			child.Rate = float32(r.config.Rate)
			continue
		}
		child.copyFrom(&r.agents[parents[i]])
		for _, m := range r.config.Mutations {
			m.Mutate(child, rng)
			if len(child.Weights) != edges || len(child.Severed) != edges {
				return fmt.Errorf("mutation %T left %d weights, want one for each of the %d edges", m, len(child.Weights), edges)
			}
		}
		if check.NonFinite([]float32{kernel.Largest(child.Weights), child.Rate, child.Threshold}) >= 0 {
			return errors.New("a mutation made a weight, the rate or the threshold NaN or infinite, want finite numbers")
		}
	}
	return nil
}

// founder returns an agent with the body's weights or else with ones from
// U(-σ, σ). σ is the paper's, with the mean in-degree for its number of neurons.
func (a *arena) founder(rng *rand.Rand) Agent {
	edges := a.edges()
	agent := Agent{Weights: make([]float32, edges), Severed: make([]bool, edges)}
	sigma := 0.4 * math.Sqrt(3/max(1, float64(edges)/float64(a.computed())))
	for i := range agent.Weights {
		if a.body.Graph.Weights != nil {
			agent.Weights[i] = float32(a.body.Graph.Weights[i])
		} else {
			agent.Weights[i] = float32(sigma * (2*rng.Float64() - 1))
		}
	}
	return agent
}

func summarize(number int, trials []trial, fitness []float64) Generation {
	best, n := slices.Index(fitness, slices.Max(fitness)), float64(len(trials))
	g := Generation{Number: number, Best: Outcome{Fitness: fitness[best], Training: trials[best].mean(), Sparsity: trials[best].sparsity}}
	for i, t := range trials {
		g.Mean.Fitness += fitness[i] / n
		g.Mean.Training += t.mean() / n
		g.Mean.Sparsity += t.sparsity / n
	}
	return g
}

// validate tries one tile of the ranked agents, the best among them.
func (r *run) validate(ctx context.Context, g *Generation, ranked []Agent) error {
	n := min(len(ranked), kernel.Width)
	sample := lists.Map(lists.Indices(n), func(k int) Agent { return ranked[k*(len(ranked)-1)/(n-1)] })
	trials, err := r.try(ctx, sample, r.task.Training, r.task.Validation, nil)
	if err != nil {
		return err
	}
	g.Validated, g.Best.Validation, g.Mean.Validation = true, trials[0].mean(), lists.Sum(trials, trial.mean)/float64(n)
	return nil
}
