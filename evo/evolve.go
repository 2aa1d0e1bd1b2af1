package evo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coppice-ml/coppice/evo/es"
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
	// that of 32 agents at even steps through the ranking. Under an evolution
	// strategy, both validation scores are that of the center of the search.
	Best Outcome `json:"best"`
	Mean Outcome `json:"mean"`
	// Validated marks the first and every 25th generation. The others have no validation scores.
	Validated bool `json:"validated,omitempty"`
}

// MarshalJSON writes null for the validation scores of a generation that has none.
func (g Generation) MarshalJSON() ([]byte, error) {
	type fields Generation
	if g.Validated {
		return json.Marshal(fields(g))
	}
	type unvalidated struct {
		Outcome
		Validation *float64 `json:"validation"`
	}
	return json.Marshal(struct {
		fields
		Best unvalidated `json:"best"`
		Mean unvalidated `json:"mean"`
	}{fields(g), unvalidated{Outcome: g.Best}, unvalidated{Outcome: g.Mean}})
}

// A Result is the outcome of [Evolve].
type Result struct {
	History []Generation
	// Best is the fittest agent of the last generation or, under an evolution strategy, the center that the best try
	// ended with. Unless the run prunes, it is the agent that the run began with if that scores higher.
	// Outcome has its scores. That of a [Body] is one recurrent layer, whose input is the observations
	// of a whole episode, one after another, and whose output is all that it does.
	Best    *layers.Network
	Outcome Outcome
	// Generation is the one that Best is from, or 0 for the start. Restarts has those after which a search had stalled, and began anew.
	Generation int
	Restarts   []int
	// Start has the scores of the weights that evolution began with. It is nil if each agent had random ones.
	Start *Outcome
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

	evolving []int     // the genes that are not frozen
	search   *es.State // of the method, or nil
	tries    *tries    // or nil, if the search does not restart
	observed moments   // or nil, if the inputs are not normalized
	widest   float64   // of their deviations
	// thin is the pruner's network, or nil, and pruned lists the genes that it lacks.
	thin   *layers.Network
	pruned []int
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
	if r.history == nil {
		if err := r.begin(); err != nil {
			return Result{}, err
		}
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
	err = r.conclude(ctx, &result)
	return result, err
}

// conclude gives a result its best agent.
func (r *run) conclude(ctx context.Context, result *Result) error {
	best, generation, err := r.settle(ctx)
	if err != nil {
		return err
	}
	final := &Subject{arena: r.arena, agent: best}
	if result.Outcome, err = final.rewarded(ctx, r.config.SparsityReward); err != nil {
		return err
	}
	form, err := r.config.anatomy(r.task) // with the scaling that it began with
	if err != nil {
		return err
	}
	if form.genome().start != nil {
		start := &Subject{arena: newArena(r.env, r.task, form, r.threads), agent: form.founder(nil)}
		outcome, err := start.rewarded(ctx, r.config.SparsityReward)
		if err != nil {
			return err
		}
		if result.Start = &outcome; r.config.Pruner == nil && r.merit(outcome) > r.merit(result.Outcome) {
			final, result.Outcome, generation = start, outcome, 0
		}
	}
	if err := final.checkSaturation(ctx); err != nil {
		return err
	}
	if result.Generation = generation; r.tries != nil {
		result.Restarts = r.tries.Restarts
	}
	result.Best, err = final.arena.network(&final.agent)
	return err
}

// merit is what an agent must not fall below its start in: its score on validation, if the task has that, and any reward.
func (r *run) merit(o Outcome) float64 {
	if r.task.Validation == 0 {
		o.Validation = o.Training
	}
	return o.Validation + r.config.SparsityReward*o.Sparsity
}

func newRun(env Environment, config Config) (*run, error) {
	task, err := taskOf(env)
	if err == nil {
		config, err = config.withDefaults(task)
	}
	if err != nil {
		return nil, err
	}
	form, err := config.anatomy(task)
	if err != nil {
		return nil, err
	}
	genes := form.genome().genes // each in two generations and a checkpoint
	err = memory.Check(fmt.Sprintf("evolving %d agents of %d weights", config.Population, genes), float64(config.Population)*float64(25*genes+500))
	if err != nil {
		return nil, err
	}
	r := &run{arena: newArena(env, task, form, config.Threads), config: config, evolving: form.genome().evolving()}
	if len(r.evolving) == 0 && config.Method != nil {
		return nil, errors.New("all values of the network are frozen, want some for the method to evolve")
	}
	if config.Pruner != nil {
		err = r.checkPruner()
	}
	return r, err
}

// begin prepares the first generation of a run that has no checkpoint.
func (r *run) begin() (err error) {
	if r.config.Method != nil {
		r.beginSearch()
	}
	if r.config.restarts() {
		r.tries = new(tries)
	}
	if r.config.Normalize {
		r.observed, r.widest = newMoments(len(r.task.Inputs)), widestDeviation
	}
	if r.config.Pruner != nil {
		r.thin, err = r.unpruned()
	}
	if err != nil {
		return err
	}
	return r.prune(0)
}

// best returns the fittest agent, or the center of a search.
func (r *run) best() *Agent { return &r.agents[slices.Index(r.fitness, slices.Max(r.fitness))] }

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

// A brood is a generation that has been scored.
type brood struct {
	trials  []trial
	fitness []float64
	// survivors are what the next generation comes from: all agents, or the center of a search.
	survivors    []Agent
	theirFitness []float64
	search       *es.State
}

// advance breeds and scores the next generation. If that fails, the last one stays.
func (r *run) advance(ctx context.Context, number int) error {
	if err := r.restartIfStalled(ctx); err != nil {
		return err
	}
	breed := r.selectAndMutate
	if r.config.Method != nil {
		breed = r.askAndTell
	}
	b, err := breed(ctx, number)
	if err != nil {
		return err
	}
	record, observed := summarize(number, b.trials, b.fitness), slices.Clone(r.observed)
	r.normalize(b.trials) // first, so that what is validated is what would be saved
	if (number == 1 || number%validateEvery == 0) && r.task.Validation > 0 {
		if err := r.validate(ctx, &record, lists.Pick(b.survivors, es.Ranked(b.theirFitness))); err != nil {
			r.observed = observed
			return err
		}
	}
	if r.config.Method == nil {
		r.spare = r.agents
	}
	r.agents, r.fitness, r.search, r.history = b.survivors, b.theirFitness, b.search, append(r.history, record)
	return r.prune(number)
}

// Fresh episodes have numbers from firstFresh on, far beyond those of a task.
const firstFresh = 1 << 24

// train breeds agents tile by tile, and scores them on the training episodes of a generation.
func (r *run) train(ctx context.Context, agents []Agent, number int, breed func(tile int) error) ([]trial, []float64, error) {
	t := test{episodes: r.task.Training, breed: breed, watch: r.config.Normalize}
	if r.config.Fresh {
		const choices = 1 << 30
		t.first, t.episodes = firstFresh+seed.Stream(r.config.Seed, "episodes", number).IntN(choices), r.config.Episodes
	}
	trials, err := r.try(ctx, agents, t)
	if err != nil {
		return nil, nil, err
	}
	fitness, err := r.arena.fitness(trials, r.config.SparsityReward)
	return trials, fitness, err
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
	sample := lists.Map(lists.Indices(n), func(k int) Agent { return ranked[k*(len(ranked)-1)/max(n-1, 1)] })
	trials, err := r.try(ctx, sample, test{first: r.task.Training, episodes: r.task.Validation})
	if err != nil {
		return err
	}
	g.Validated, g.Best.Validation, g.Mean.Validation = true, trials[0].mean(), lists.Sum(trials, trial.mean)/float64(n)
	return nil
}
