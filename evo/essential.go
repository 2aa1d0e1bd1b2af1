package evo

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

const (
	// firstBlocks is about the number of blocks in the first pass.
	firstBlocks = 32
	// blocksAtOnce fills four tiles, with the agent itself. It does not follow the
	// threads, so that they cannot change the result.
	blocksAtOnce = 4*kernel.Width - 1
)

// Essential returns the agent without every edge whose loss does not lower its
// fitness: it is at least as fit, and would be less so without any one more edge.
//
// It tries blocks of edges, the weakest first, and halves the blocks from pass to
// pass, until no single edge can go. If progress is not nil, it hears how far each
// pass has come.
func (s *Subject) Essential(ctx context.Context, progress func(tried, edges int)) (*layers.Network, error) {
	for size := max(s.arena.edges()/firstBlocks, 1); ; size = max(size/2, 1) {
		net, err := s.thin(ctx, size, progress)
		if err != nil || size == 1 && net.Circuit().Size().Edges == s.arena.edges() {
			return net, err
		}
		if s, err = NewSubject(s.arena.env, net, s.arena.threads); err != nil { // in which the lost edges cost no time
			return nil, err
		}
	}
}

// thin makes one pass over the edges, in blocks of a size, and returns what is left.
func (s *Subject) thin(ctx context.Context, size int, progress func(tried, edges int)) (_ *layers.Network, err error) {
	agent, edges, tried := s.agent, s.weakestFirst(), 0
	for some := range slices.Chunk(edges, size*blocksAtOnce) {
		if agent, err = s.arena.severSpare(ctx, agent, slices.Collect(slices.Chunk(some, size))); err != nil {
			return nil, err
		}
		if tried += len(some); progress != nil {
			progress(tried, len(edges))
		}
	}
	return s.arena.network(&agent)
}

// weakestFirst returns the agent's edges by the magnitude of their weights.
func (s *Subject) weakestFirst() []int {
	edges, weights := lists.Indices(s.arena.edges()), s.agent.Weights
	slices.SortStableFunc(edges, func(a, b int) int { return cmp.Compare(math.Abs(float64(weights[a])), math.Abs(float64(weights[b]))) })
	return edges
}

// severSpare finds the blocks of edges that the agent can spare, each on its own. As
// they may stand in for each other, it severs only the longest run that it can spare together.
func (a *arena) severSpare(ctx context.Context, agent Agent, blocks [][]int) (Agent, error) {
	spare, err := a.atLeastAsFit(ctx, agent, lists.Map(blocks, agent.without))
	if len(spare) == 0 {
		return agent, err
	}
	var runs []Agent
	thinner := agent
	for _, b := range spare {
		thinner = thinner.without(blocks[b])
		runs = append(runs, thinner)
	}
	fit, err := a.atLeastAsFit(ctx, agent, runs)
	if len(fit) == 0 {
		return agent, err
	}
	return runs[slices.Max(fit)], nil
}

// atLeastAsFit returns the places of the variants that are at least as fit as an agent.
func (a *arena) atLeastAsFit(ctx context.Context, agent Agent, variants []Agent) (places []int, err error) {
	fitness, err := a.fitnessOf(ctx, append([]Agent{agent}, variants...))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(lists.Indices(len(variants)), func(i int) bool { return fitness[1+i] < fitness[0] }), nil
}
