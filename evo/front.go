package evo

import (
	"context"
	"slices"

	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Point of a front is an agent with some of its edges.
type Point struct {
	Edges int `json:"edges"`
	Outcome
	Network *layers.Network `json:"-"`
}

// Front returns what the agent scores with fewer and fewer edges, from all that it has until it does no better than with none.
//
// Each point drops up to half of the edges of the last: those whose loss costs the least fitness on the
// training episodes. The other weights stay as they are. If progress is not nil, it hears of the edges that are gone.
func (s *Subject) Front(ctx context.Context, progress func(gone, edges int)) (front []Point, err error) {
	edges := s.arena.edges()
	floor, err := s.arena.fitnessOf(ctx, []Agent{s.agent.without(lists.Indices(edges))})
	if err != nil {
		return nil, err
	}
	for agent := s.agent; ; {
		net, err := s.arena.network(&agent)
		if err != nil {
			return nil, err
		}
		if s, err = NewSubject(s.arena.env, net, s.arena.threads); err != nil { // in which the lost edges cost no time
			return nil, err
		}
		outcome, err := s.Outcome(ctx)
		if err != nil {
			return nil, err
		}
		front = append(front, Point{s.arena.edges(), outcome, net})
		if s.arena.edges() == 0 || outcome.Fitness <= floor[0] {
			return front, nil
		}
		if progress != nil {
			progress(edges-s.arena.edges(), edges)
		}
		if agent, err = s.thinner(ctx, (outcome.Fitness+floor[0])/2); err != nil {
			return nil, err
		}
	}
}

// thinner ranks blocks of edges by the fitness without each, and drops a run of the best blocks: a tenth
// to a half of them or, if all those runs leave a fitness below the wanted one, fewer.
func (s *Subject) thinner(ctx context.Context, wanted float64) (Agent, error) {
	blocks := slices.Collect(slices.Chunk(s.weakestFirst(), (s.arena.edges()+kernel.Width-1)/kernel.Width))
	alone, err := s.arena.fitnessOf(ctx, lists.Map(blocks, s.agent.without))
	if err != nil {
		return Agent{}, err
	}
	blocks = lists.Pick(blocks, es.Ranked(alone))
	tenth, half := (len(blocks)+9)/10, (len(blocks)+1)/2
	agent, fitness, err := s.bestRun(ctx, blocks, tenth, half)
	if err == nil && fitness < wanted && tenth > 1 {
		agent, _, err = s.bestRun(ctx, blocks, 1, tenth-1)
	}
	return agent, err
}

// bestRun returns the fittest of the agents that lack the first few blocks, and of equal ones the thinnest.
func (s *Subject) bestRun(ctx context.Context, blocks [][]int, shortest, longest int) (Agent, float64, error) {
	var runs []Agent
	for n := longest; n >= shortest; n-- {
		runs = append(runs, s.agent.without(slices.Concat(blocks[:n]...)))
	}
	fitness, err := s.arena.fitnessOf(ctx, runs)
	if err != nil {
		return Agent{}, 0, err
	}
	return runs[es.Ranked(fitness)[0]], slices.Max(fitness), nil
}
