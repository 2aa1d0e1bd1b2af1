package evo

import (
	"context"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Subject is one agent in an environment, to be studied. Its fitness has no sparsity reward.
type Subject struct {
	arena *arena
	agent Agent
}

// NewSubject puts a network into an environment. Its methods use at most the given number of threads; 0 means all.
//
// One that is no bare agent runs with all its layers, as in a layers.Simulation. If it is not recurrent, it predicts for each observation.
func NewSubject(env Environment, net *layers.Network, threads int) (*Subject, error) {
	task, err := taskOf(env)
	if err != nil {
		return nil, err
	}
	c := Config{Network: net}
	if IsBare(net) {
		if c.Body, err = BodyOf(net); err != nil {
			return nil, err
		}
		c.Network = nil
	}
	form, err := c.anatomy(task)
	if err != nil {
		return nil, err
	}
	return &Subject{arena: newArena(env, task, form, threads), agent: form.founder(nil)}, nil
}

// Outcome tries the agent on all episodes.
func (s *Subject) Outcome(ctx context.Context) (Outcome, error) { return s.rewarded(ctx, 0) }

func (s *Subject) rewarded(ctx context.Context, sparsityReward float64) (Outcome, error) {
	outcomes, err := s.arena.outcomes(ctx, []Agent{s.agent}, sparsityReward)
	if err != nil {
		return Outcome{}, err
	}
	return outcomes[0], nil
}

// Scores returns the agent's in each validation episode or, if the task has none, in each of training.
func (s *Subject) Scores(ctx context.Context) ([]float64, error) {
	episodes := test{first: s.arena.task.Training, episodes: s.arena.task.Validation}
	if episodes.episodes == 0 {
		episodes = test{episodes: s.arena.task.Training}
	}
	trials, err := s.arena.try(ctx, []Agent{s.agent}, episodes)
	if err != nil {
		return nil, err
	}
	return trials[0].scores, nil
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
	solo := newArena(single{s.arena.task, episode}, s.arena.task, s.arena.anatomy, 1)
	trials, err := solo.try(context.Background(), []Agent{s.agent}, test{episodes: 1})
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
