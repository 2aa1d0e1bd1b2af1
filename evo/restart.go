package evo

import (
	"context"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/evo/es"
)

// This file starts a search anew once it has stalled, and keeps the best agent that any try has ended with.

const (
	// judgeEvery is the number of generations between two scores of the center, on the task's own training episodes.
	judgeEvery = 10
	// leastPatience is the number of generations that a try may go without progress. An older one may take as long as it took to get there.
	leastPatience = 40
	// leastGain is the share of a try's gain so far that counts as progress.
	leastGain = 0.02
)

// tries is what a search knows of its restarts.
type tries struct {
	// Restarts has the generation before each.
	Restarts []int `json:"restarts,omitempty"`
	// The present try had the First fitness when it was first judged, and has last made progress, to the Top, at some Age.
	First float64 `json:"first"`
	Top   float64 `json:"top"`
	Age   int     `json:"age"`
	Best  *ending `json:"best,omitempty"`
}

// An ending is the center at the end of a try.
type ending struct {
	Generation int       `json:"generation"`
	Fitness    float64   `json:"fitness"`
	Weights    []float32 `json:"weights"`
	Observed   moments   `json:"observed,omitempty"`
}

// restarts reports whether a search may start anew. Edges that are lost would stay so, and [es.Restarts] has its own plan.
func (c Config) restarts() bool {
	_, hasOwn := c.Method.(es.Restarts)
	return c.Method != nil && !hasOwn && c.Sever == 0 && c.Pruner == nil
}

// judge returns the center as an ending, and whether it has reached the task's goal.
func (r *run) judge(ctx context.Context) (_ *ending, isDone bool, err error) {
	trials, err := r.try(ctx, r.agents[:1], test{episodes: r.task.Training})
	if err != nil {
		return nil, false, err
	}
	fitness, err := r.arena.fitness(trials, r.config.SparsityReward)
	if err != nil {
		return nil, false, err
	}
	e := &ending{len(r.history), fitness[0], slices.Clone(r.agents[0].Weights), slices.Clone(r.observed)}
	return e, r.task.Goal != nil && trials[0].mean() >= *r.task.Goal, nil
}

// restartIfStalled comes before a generation. To call it twice for one does no harm.
func (r *run) restartIfStalled(ctx context.Context) error {
	t := r.tries
	if t == nil || r.search.Generation == 0 || r.search.Generation%judgeEvery != 0 {
		return nil
	}
	now, isDone, err := r.judge(ctx)
	switch age := r.search.Generation; {
	case err != nil:
		return err
	case age == judgeEvery:
		t.First, t.Top, t.Age = now.Fitness, now.Fitness, age
	case isDone || now.Fitness > t.Top+leastGain*math.Abs(t.Top-t.First):
		t.Top, t.Age = max(t.Top, now.Fitness), age
	case age-t.Age >= max(t.Age, leastPatience):
		if t.Best == nil || now.Fitness > t.Best.Fitness {
			t.Best = now
		}
		t.Restarts = append(t.Restarts, len(r.history))
		r.beginSearch()
	}
	return nil
}

// settle returns the agent that a finished run ends with, and its generation: the best of the last one or, if that is
// fitter, the ending of an earlier try. The arena then has that agent's scaling.
func (r *run) settle(ctx context.Context) (best Agent, generation int, err error) {
	best = *r.best()
	if r.tries == nil || r.tries.Best == nil {
		return best, len(r.history), nil
	}
	now, _, err := r.judge(ctx)
	if earlier := r.tries.Best; err == nil && earlier.Fitness > now.Fitness {
		best.Weights, r.observed = earlier.Weights, earlier.Observed
		r.normalize(nil)
		return best, earlier.Generation, nil
	}
	return best, len(r.history), err
}
