// Package wiring evolves where a network's edges are, and leaves its weights to training. This is
// the closing proposal of Gerum et al. 2020: the fitness of a wiring is how well it learns.
package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// The defaults of a [Config].
const (
	DefaultGenerations = 50
	DefaultPopulation  = 8
	DefaultMove        = 0.03
)

// A Config says how to evolve a wiring.
type Config struct {
	// Draw returns an untrained network with a random wiring, for the first generation.
	Draw func(seed uint64) (*layers.Network, error)
	// Fitness may train the network, which is a copy. It is called from several goroutines at once.
	Fitness func(ctx context.Context, net *layers.Network) (float64, error)

	// Each of the generations scores a population of new networks. With one generation, that is a random search.
	Generations, Population int
	// Move is the share of each layer's edges that a child has in other places than its parent.
	Move    float64
	Seed    uint64
	Threads int
	// OnScored, if not nil, hears how many networks have been scored, and of the highest fitness among them.
	OnScored func(networks int, fitness float64)
}

// A Result is the outcome of [Evolve].
type Result struct {
	// Best is the fittest network, untrained.
	Best *layers.Network
	// History has the highest fitness after each generation.
	History []float64
}

// Evolve breeds wirings of one size. The parents of each generation are the fittest networks so
// far, a quarter as many as the population. A child starts training from its parent's starting weights.
func Evolve(ctx context.Context, c Config) (result Result, err error) {
	c.Generations, c.Population = cmp.Or(c.Generations, DefaultGenerations), cmp.Or(c.Population, DefaultPopulation)
	c.Move = cmp.Or(c.Move, DefaultMove)
	if err := c.check(); err != nil {
		return result, err
	}
	var parents []candidate
	for generation := range c.Generations {
		children, err := c.children(ctx, parents, generation)
		if err != nil {
			return result, fmt.Errorf("generation %d: %w", generation+1, err)
		}
		all := append(children, parents...) // so a child replaces a parent that it equals
		parents = lists.Pick(all, es.Ranked(lists.Map(all, func(c candidate) float64 { return c.fitness }))[:(c.Population+3)/4])
		result.History = append(result.History, parents[0].fitness)
	}
	result.Best, err = layers.Unmarshal(parents[0].file)
	return result, err
}

func (c Config) check() error {
	if c.Draw == nil || c.Fitness == nil {
		return errors.New("the config lacks Draw or Fitness, want both")
	}
	return errors.Join(check.NotNegative("the number of generations", c.Generations), check.NotNegative("the population", c.Population),
		check.Probability("the share of edges to move", c.Move))
}

// A candidate is an untrained network.
type candidate struct {
	file    []byte
	fitness float64
}

// children makes and scores a generation.
func (c Config) children(ctx context.Context, parents []candidate, generation int) ([]candidate, error) {
	children, threads, best := make([]candidate, c.Population), parallel.Threads(c.Threads), math.Inf(-1)
	if parents != nil {
		best = parents[0].fitness
	}
	for some := range slices.Chunk(lists.Indices(c.Population), threads*DefaultPopulation) {
		nets, errs := make([]*layers.Network, len(some)), make([]error, len(some))
		for k, i := range some {
			if nets[k], errs[k] = c.child(parents, i, seed.Stream(c.Seed, "child", generation, i)); errs[k] != nil {
				return nil, errs[k]
			}
		}
		parallel.For(threads, len(some), func(k int) {
			errs[k] = check.Safely(func() error { return c.score(ctx, nets[k], &children[some[k]]) })
		})
		if err := cmp.Or(errs...); err != nil {
			return nil, err
		}
		for _, i := range some {
			best = max(best, children[i].fitness)
		}
		if c.OnScored != nil {
			c.OnScored(generation*c.Population+some[len(some)-1]+1, best)
		}
	}
	return children, nil
}

func (c Config) score(ctx context.Context, net *layers.Network, into *candidate) (err error) {
	if into.file, err = net.MarshalBinary(); err != nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	if into.fitness, err = c.Fitness(ctx, net); err == nil && math.IsNaN(into.fitness) {
		return errors.New("a fitness is NaN, want a number")
	}
	return err
}

func (c Config) child(parents []candidate, i int, rng *rand.Rand) (*layers.Network, error) {
	if parents == nil {
		return c.Draw(rng.Uint64())
	}
	net, err := layers.Unmarshal(parents[i%len(parents)].file)
	if err != nil {
		return nil, err
	}
	return net, net.Rewire(lists.Map(net.Circuit().Budgeted(), func(l *graph.Layer) graph.Edit { return moved(l, c.Move, rng) }), true)
}

// moved returns the edit that takes about a share of a layer's edges to free places, with their weights.
func moved(l *graph.Layer, share float64, rng *rand.Rand) graph.Edit {
	wanted := int(share*float64(l.Wiring.Len()) + rng.Float64())
	edit := graph.Edit{Layer: l.Name, Add: l.Wiring.Absent(min(wanted, l.Wiring.Len()), rng).Edges()}
	old := graph.Sample(l.Wiring.Len(), len(edit.Add), rng)
	edit.Remove, edit.Weights = lists.Pick(l.Wiring.Edges(), old), lists.Pick(l.Weights, old)
	return edit
}
