package evo

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Subject is one agent in an environment, to be studied. Its fitness has no sparsity reward.
type Subject struct {
	arena *arena
	agent Agent
}

// NewSubject puts the recurrent layer of a network into an environment. Its
// methods use at most the given number of threads; 0 means all.
func NewSubject(env Environment, net *layers.Network, threads int) (*Subject, error) {
	task, taskErr := taskOf(env)
	body, err := BodyOf(net)
	if err = errors.Join(taskErr, err); err != nil {
		return nil, err
	}
	a, err := newArena(env, task, body, threads)
	if err != nil {
		return nil, err
	}
	return &Subject{a, a.founder(nil)}, nil
}

// Outcome tries the agent on all episodes.
func (s *Subject) Outcome(ctx context.Context) (Outcome, error) {
	outcomes, err := s.Sweep(ctx, []float64{0})
	if err != nil {
		return Outcome{}, err
	}
	return outcomes[0], nil
}

// Sweep returns, for each threshold, the outcome without the weights of a smaller magnitude.
func (s *Subject) Sweep(ctx context.Context, thresholds []float64) ([]Outcome, error) {
	return s.arena.outcomes(ctx, lists.Map(thresholds, func(t float64) Agent {
		a := s.agent
		a.Threshold = float32(t)
		return a
	}), 0)
}

// Play lets the agent live through one episode, which may be any of its task.
// The episode sees every observation and action, so it can record them.
func (s *Subject) Play(episode Episode) (score float64, err error) {
	a := s.arena
	solo, err := newArena(single{a.task, episode}, a.task, a.body, 1)
	if err != nil {
		return 0, err
	}
	trials, err := solo.try(context.Background(), []Agent{s.agent}, 0, 1, nil)
	if err != nil {
		return 0, err
	}
	return trials[0].scores[0], nil
}

// single is the environment of one episode.
type single struct {
	task    Task
	episode Episode
}

func (s single) Task() Task          { return s.task }
func (s single) Episode(int) Episode { return s.episode }

// Essential returns the agent without every edge whose loss does not lower its
// fitness. It tries them one by one, the weakest first, until none can go. If
// progress is not nil, it hears how far each pass over the edges has come.
func (s *Subject) Essential(ctx context.Context, progress func(tried, edges int)) (*layers.Network, error) {
	var agent Agent
	agent.copyFrom(&s.agent)
	left := lists.Indices(len(agent.Weights))
	slices.SortStableFunc(left, func(a, b int) int {
		return cmp.Compare(math.Abs(float64(agent.Weights[a])), math.Abs(float64(agent.Weights[b])))
	})
	for before := len(left) + 1; len(left) < before; {
		before = len(left)
		for next := 0; next < len(left); {
			gone, needed, err := s.severWhileFit(ctx, &agent, left[next:min(next+kernel.Width-1, len(left))])
			if err != nil {
				return nil, err
			}
			left = slices.Delete(left, next, next+gone)
			if needed {
				next++
			}
			if progress != nil {
				progress(next+before-len(left), before)
			}
		}
	}
	return s.arena.body.network(s.arena.task, &agent)
}

// severWhileFit severs edges in order, up to the first that is needed. It tries
// all of these steps at once, one in each lane.
func (s *Subject) severWhileFit(ctx context.Context, agent *Agent, edges []int) (gone int, needed bool, err error) {
	steps := make([]Agent, len(edges)+1)
	steps[0] = *agent
	for k, e := range edges {
		steps[k+1].copyFrom(&steps[k])
		steps[k+1].Severed[e] = true
	}
	trials, err := s.arena.try(ctx, steps, 0, s.arena.task.Training, nil)
	if err != nil {
		return 0, false, err
	}
	fitness, err := s.arena.fitness(trials, 0)
	if err != nil {
		return 0, false, err
	}
	for gone < len(edges) && fitness[gone+1] >= fitness[gone] {
		gone++
	}
	*agent = steps[gone]
	return gone, gone < len(edges), nil
}
