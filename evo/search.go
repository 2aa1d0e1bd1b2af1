package evo

import (
	"context"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// This file lets an evolution strategy breed. Between generations the run then keeps one
// agent, the center: it has the mean of the search, and the edges of the fittest candidate.

// evolving returns the genes that a method sees.
func (g *genome) evolving() []int {
	return lists.Filter(lists.Indices(g.genes), func(i int) bool { _, frozen := slices.BinarySearch(g.frozen, i); return !frozen })
}

// beginSearch starts at a founder.
func (r *run) beginSearch() {
	center := r.founder(seed.Stream(r.config.Seed, "center"))
	r.agents, r.fitness = []Agent{center}, []float64{0}
	mean := lists.Map(r.evolving, func(gene int) float64 { return float64(center.Weights[gene]) })
	r.search = &es.State{Mean: mean, Sigma: r.config.sigma()}
}

// Sigma returns the deviation that suits the first candidates of an evolution strategy in an environment.
// It is that of He's initializer for the mean number of edges into a neuron, or a tenth of it if the agent has learned before.
// Around a given wiring it is about a third, as its starting weights are: more would drown the signal on its way through many neurons.
func (c Config) Sigma(env Environment) (float64, error) {
	r, err := newRun(env, c)
	if err != nil {
		return 0, err
	}
	return r.config.sigma(), nil
}

// sigma takes a config with its defaults.
func (c Config) sigma() float64 {
	const ofLearned, ofWiring = 0.1, 0.35
	var wirings []*graph.Wiring
	var hasLearned bool
	if net := c.Network; net != nil {
		wirings, hasLearned = lists.Map(net.Synapses(), (*layers.Synapses).Wiring), net.Info.Stepwise || net.Info.Shape != nil
	} else {
		wirings, hasLearned = []*graph.Wiring{c.Body.Graph.Wiring}, c.Body.Graph.Weights != nil
	}
	edges, neurons := lists.Sum(wirings, (*graph.Wiring).Len), lists.Sum(wirings, (*graph.Wiring).Targets)
	sigma := math.Sqrt(2 / max(float64(edges)/float64(neurons), 2))
	switch {
	case hasLearned || c.Refine:
		return ofLearned * sigma
	case c.Network != nil && slices.ContainsFunc(c.Network.Synapses(), (*layers.Synapses).Auxiliary):
		return ofWiring * sigma
	}
	return sigma
}

// adopt makes an agent a copy of another, with the values of one of a method's vectors.
func (r *run) adopt(a, other *Agent, vector []float64) {
	a.copyFrom(other)
	for i, gene := range r.evolving {
		a.Weights[gene] = float32(vector[i])
	}
}

// askAndTell takes the search through a generation.
func (r *run) askAndTell(ctx context.Context, number int) (b brood, err error) {
	if r.spare == nil {
		r.spare = make([]Agent, r.config.Population)
	}
	b.search, err = r.search.Next(r.config.Method, len(r.spare), seed.Stream(r.config.Seed, "asking", number),
		func(vectors [][]float64) (_ []float64, err error) {
			b.trials, b.fitness, err = r.train(ctx, r.spare, number, func(tile int) error {
				for k := range tileOf(r.spare, tile) {
					r.candidate(tile*kernel.Width+k, number, vectors)
				}
				return nil
			})
			return slices.Clone(b.fitness), err
		})
	if err != nil {
		return b, err
	}
	best := es.Ranked(b.fitness)[0]
	b.survivors, b.theirFitness = make([]Agent, 1), b.fitness[best:][:1]
	center := &b.survivors[0]
	r.adopt(center, &r.spare[best], b.search.Mean)
	r.constrain(center)
	for i, gene := range r.evolving { // or the mean could wander far into the wrong sign
		if center.Weights[gene] == 0 {
			b.search.Mean[i] = 0
		}
	}
	return b, nil
}

// candidate makes one agent of a generation. The two of a pair lose and gain the same edges, so that only their weights differ.
func (r *run) candidate(i, number int, vectors [][]float64) {
	a := &r.spare[i]
	r.adopt(a, &r.agents[0], vectors[i])
	Severance{r.config.Sever, r.config.Reconnect}.Mutate(a, seed.Stream(r.config.Seed, "severance", number, i/2))
	r.constrain(a)
}
