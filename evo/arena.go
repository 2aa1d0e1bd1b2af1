package evo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers"
)

// An arena scores agents of one body in one environment, a tile of them at a time.
//
// It numbers the neurons anew: the inputs, the outputs, then the rest, so that
// the environment reads and writes the state in place.
type arena struct {
	env     Environment
	task    Task
	body    Body
	threads int

	population *kernel.Population
	act        kernel.Activation
	bias       []float32
	slots      []int32 // the body's edge for each weight of the kernel, or one past the last for none
	workspaces sync.Pool
}

var activations = map[layers.Activation]kernel.Activation{
	layers.CappedReLU: kernel.CappedReLU, layers.Tanh: kernel.Tanh, layers.Sigmoid: kernel.Sigmoid,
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

func newArena(env Environment, task Task, body Body, threads int) (*arena, error) {
	body, err := body.fitted(task)
	if err != nil {
		return nil, err
	}
	a := &arena{env: env, task: task, body: body, threads: parallel.Threads(threads)}
	var ok bool
	if a.act, ok = activations[body.Activation]; !ok {
		return nil, fmt.Errorf("the activation is %q, want one that is bounded: capped-relu, tanh or sigmoid", body.Activation)
	}
	neurons, order := body.Graph.Len(), slices.Concat(body.Inputs, body.Outputs)
	hidden, degrees := slices.DeleteFunc(lists.Indices(neurons), func(n int) bool { return slices.Contains(order, n) }), body.Graph.Wiring.InDegrees()
	slices.SortStableFunc(hidden, func(a, b int) int { return degrees[b] - degrees[a] }) // so that the processor foresees where each ends
	order = append(order, hidden...)
	place := make([]int, neurons)
	for i, n := range order {
		place[n] = i
	}
	start, source := body.Graph.Wiring.Rows()
	computed := order[len(body.Inputs):]
	rows := make([][]int, len(computed))
	for r, n := range computed {
		for e := start[n]; e < start[n+1]; e++ {
			rows[r] = append(rows[r], place[source[e]])
		}
	}
	population, edges := kernel.NewPopulation(rows, order)
	a.slots = lists.Map(edges, func(e [2]int) int32 {
		if e[0] < 0 {
			return int32(len(source))
		}
		return start[computed[e[0]]] + int32(e[1])
	})
	a.population, a.bias = population, make([]float32, population.Rows())
	copy(a.bias, lists.Pick(body.Bias, computed))
	a.workspaces.New = func() any { return a.newWorkspace() }
	return a, nil
}

func (a *arena) edges() int { return a.body.Graph.Wiring.Len() }

// computed returns the number of neurons that are no inputs.
func (a *arena) computed() int { return a.body.Graph.Len() - len(a.body.Inputs) }

// A trial is what one agent did in some episodes.
type trial struct {
	scores, activities []float64
	sparsity           float64
}

func (t trial) mean() float64 { return stat.Mean(t.scores, nil) }

// try runs agents through a range of episodes. If breed is not nil, it is called
// first for each tile's agents, on the thread that runs them.
func (a *arena) try(ctx context.Context, agents []Agent, first, episodes int, breed func(tile int) error) ([]trial, error) {
	trials, results := make([]trial, len(agents)), make([]float64, 2*len(agents)*episodes)
	for i := range trials {
		trials[i].scores, trials[i].activities, results = results[:episodes], results[episodes:2*episodes], results[2*episodes:]
	}
	tiles, groups, parts := kernel.Tiles(len(agents)), (episodes+kernel.Group-1)/kernel.Group, 1
	if tiles < a.threads { // share out the episodes too
		if err := eachJob(a.threads, tiles, breed); err != nil {
			return nil, err
		}
		parts, breed = groups, nil
	}
	return trials, eachJob(a.threads, tiles*parts, func(job int) error {
		tile, part := job/parts, job%parts
		if breed != nil {
			if err := breed(tile); err != nil {
				return err
			}
		}
		w := a.workspaces.Get().(*workspace)
		defer a.workspaces.Put(w)
		w.load(tileOf(agents, tile), tileOf(trials, tile), part == 0)
		for g := part * groups / parts; g < (part+1)*groups/parts && ctx.Err() == nil; g++ {
			if err := w.run(tileOf(trials, tile), first, g*kernel.Group, min((g+1)*kernel.Group, episodes)); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// eachJob calls do, unless it is nil, for some jobs in parallel. It returns the error or panic of the first that has one.
func eachJob(threads, jobs int, do func(job int) error) error {
	errs := make([]error, jobs)
	if do != nil {
		parallel.For(threads, jobs, func(job int) { errs[job] = check.Safely(func() error { return do(job) }) })
	}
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
	trials, err := a.try(ctx, agents, 0, n+a.task.Validation, nil)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, len(agents))
	for i, t := range trials {
		trials[i] = (trial{t.scores[:n], t.activities[:n], t.sparsity})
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
