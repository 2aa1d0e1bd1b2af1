package evo

import (
	"context"
	"errors"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Subject is one agent in an environment, to be studied. Its fitness has no sparsity reward.
type Subject struct {
	arena *arena
	agent Agent
	// whole, if not nil, stands for both: the network is more than an agent.
	whole *whole
}

// NewSubject puts a recurrent network into an environment. Its methods use at most the given number of threads; 0 means all.
//
// A network that was trained, and not evolved, runs as in a layers.Simulation, with its scaling, encoder and read-out.
// It has an outcome and can play, but has no sweep and no essential edges.
func NewSubject(env Environment, net *layers.Network, threads int) (*Subject, error) {
	if !isAgent(net) {
		w, err := newWhole(env, net)
		if err != nil {
			return nil, err
		}
		return &Subject{whole: w}, nil
	}
	task, taskErr := taskOf(env)
	body, err := BodyOf(net)
	if err = errors.Join(taskErr, err); err != nil {
		return nil, err
	}
	a, err := newArena(env, task, body, threads)
	if err != nil {
		return nil, err
	}
	return &Subject{arena: a, agent: a.founder(nil)}, nil
}

// Outcome tries the agent on all episodes.
func (s *Subject) Outcome(ctx context.Context) (Outcome, error) {
	if s.whole != nil {
		return s.whole.outcome(ctx)
	}
	outcomes, err := s.Sweep(ctx, []float64{0})
	if err != nil {
		return Outcome{}, err
	}
	return outcomes[0], nil
}

// Sweep returns, for each threshold, the outcome without the weights of a smaller magnitude.
func (s *Subject) Sweep(ctx context.Context, thresholds []float64) ([]Outcome, error) {
	if s.whole != nil {
		return nil, errNoAgent
	}
	return s.arena.outcomes(ctx, lists.Map(thresholds, func(t float64) Agent {
		a := s.agent
		a.Threshold = float32(t)
		return a
	}), 0)
}

// Play lets the agent live through one episode, which may be any of its task.
// The episode sees every observation and action, so it can record them.
func (s *Subject) Play(episode Episode) (score float64, err error) {
	if s.whole != nil {
		score, _, err = s.whole.play(episode)
		return score, err
	}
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
