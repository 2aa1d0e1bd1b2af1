package evo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// An arena scores agents of one anatomy in one environment, a tile of them at a time.
type arena struct {
	anatomy
	env        Environment
	task       Task
	threads    int
	workspaces sync.Pool
}

func newArena(env Environment, task Task, form anatomy, threads int) *arena {
	return &arena{anatomy: form, env: env, task: task, threads: parallel.Threads(threads)}
}

func (a *arena) edges() int { return a.genome().edges }

func (a *arena) workspace() (*workspace, error) {
	if w, ok := a.workspaces.Get().(*workspace); ok {
		return w, nil
	}
	b, err := a.newBrain()
	return &workspace{arena: a, brain: b}, err
}

func taskOf(env Environment) (task Task, err error) {
	if env == nil {
		return task, errors.New("the environment is nil")
	}
	err = check.Safely(func() error {
		task = env.Task()
		return task.check()
	})
	return task, errors.Join(err, kernel.Check())
}

// A trial is what one agent did in some episodes.
type trial struct {
	scores, activities []float64
	sparsity           float64
	observed           []moments // in each episode, or nil
}

func (t trial) mean() float64 { return stat.Mean(t.scores, nil) }

// A test is a range of episodes for some agents.
type test struct {
	first, episodes int
	// breed, if not nil, is called first for each tile's agents, on the thread that runs them.
	breed func(tile int) error
	// watch takes note of what the first tile observes.
	watch bool
}

func (a *arena) newTrials(agents int, t test) []trial {
	n := t.episodes
	trials, results := make([]trial, agents), make([]float64, 2*agents*n)
	for i := range trials {
		trials[i].scores, trials[i].activities, results = results[:n], results[n:2*n], results[2*n:]
		for t.watch && i < kernel.Width && len(trials[i].observed) < n {
			trials[i].observed = append(trials[i].observed, newMoments(len(a.task.Inputs)))
		}
	}
	return trials
}

// try runs agents through a test.
func (a *arena) try(ctx context.Context, agents []Agent, t test) ([]trial, error) {
	trials, tiles, size := a.newTrials(len(agents), t), kernel.Tiles(len(agents)), kernel.Group
	if _, batched := a.env.(Batcher); !batched { // smaller groups, if those keep more threads at work
		size = min(size, (t.episodes*tiles+a.threads-1)/a.threads)
	}
	groups, parts := (t.episodes+size-1)/size, 1
	if tiles < a.threads { // share out the episodes too
		if err := a.eachJob(tiles, t.breed); err != nil {
			return nil, err
		}
		parts, t.breed = groups, nil
	}
	return trials, a.eachJob(tiles*parts, func(job int) error {
		tile, part := job/parts, job%parts
		if t.breed != nil {
			if err := t.breed(tile); err != nil {
				return err
			}
		}
		w, err := a.workspace()
		if err != nil {
			return err
		}
		defer a.workspaces.Put(w)
		err = w.load(tileOf(agents, tile), tileOf(trials, tile), part == 0)
		for i := part * groups / parts; i < (part+1)*groups/parts && err == nil && ctx.Err() == nil; i++ {
			g := (i + tile*groups/tiles) % groups // so that threads do not wait for one another to prepare an episode
			err = w.run(ctx, tileOf(trials, tile), t.first, g*size, min((g+1)*size, t.episodes))
		}
		return cmp.Or(err, ctx.Err())
	})
}

// eachJob calls do, unless it is nil, for some jobs in parallel. It returns the error or panic of the first that has one.
func (a *arena) eachJob(jobs int, do func(job int) error) error {
	if do == nil {
		return nil
	}
	errs := make([]error, jobs)
	safely := func(job int) { errs[job] = check.Safely(func() error { return do(job) }) }
	if _, waits := a.env.(Vectorizer); !waits {
		parallel.For(a.threads, jobs, safely)
		return cmp.Or(errs...)
	}
	// Threads that mostly wait for other processes should neither spin nor count as crowded out.
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(a.threads, jobs) {
		workers.Go(func() {
			for job := int(next.Add(1)) - 1; job < jobs; job = int(next.Add(1)) - 1 {
				if safely(job); errs[job] != nil {
					next.Store(int64(jobs))
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(errs...)
}

func tileOf[T any](all []T, tile int) []T {
	return all[tile*kernel.Width : min((tile+1)*kernel.Width, len(all))]
}

// fitness returns the fitness of each of some trials on the training episodes.
func (a *arena) fitness(trials []trial, sparsityReward float64) (fitness []float64, err error) {
	err = check.Safely(func() error {
		for _, t := range trials {
			f := a.task.fitness(t.scores, t.activities) + sparsityReward*t.sparsity
			fitness = append(fitness, f)
			if math.IsNaN(f) || math.IsInf(f, 0) {
				return fmt.Errorf("the fitness is %v for the scores %v, want a finite number", f, t.scores)
			}
		}
		return nil
	})
	return fitness, err
}

// fitnessOf tries agents on the task's training episodes, without a sparsity reward.
func (a *arena) fitnessOf(ctx context.Context, agents []Agent) ([]float64, error) {
	trials, err := a.try(ctx, agents, test{episodes: a.task.Training})
	if err != nil {
		return nil, err
	}
	return a.fitness(trials, 0)
}

// An Outcome is how well one agent does.
type Outcome struct {
	Fitness float64 `json:"fitness"`
	// Training and Validation are mean scores. Without validation episodes the latter is 0.
	Training   float64 `json:"training"`
	Validation float64 `json:"validation"`
	// Sparsity is the share of missing edges, of all that could end at a neuron that is no input.
	Sparsity float64 `json:"sparsity"`
}

// outcomes tries agents on all episodes.
func (a *arena) outcomes(ctx context.Context, agents []Agent, sparsityReward float64) ([]Outcome, error) {
	n := a.task.Training
	trials, err := a.try(ctx, agents, test{episodes: n + a.task.Validation})
	if err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, len(agents))
	for i, t := range trials {
		trials[i] = trial{scores: t.scores[:n], activities: t.activities[:n], sparsity: t.sparsity}
		if a.task.Validation > 0 {
			outcomes[i].Validation = stat.Mean(t.scores[n:], nil)
		}
		outcomes[i].Training, outcomes[i].Sparsity = trials[i].mean(), t.sparsity
	}
	fitness, err := a.fitness(trials, sparsityReward)
	for i, f := range fitness {
		outcomes[i].Fitness = f
	}
	return outcomes, err
}
