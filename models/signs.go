package models

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/seed"
)

// A SignSource says where the neurons' signs come from under Dale's law.
type SignSource string

// The sources, of which the first that applies is taken.
const (
	// FromTransmitters are the graph's Signs. A neuron whose sign is unknown is free to have both.
	FromTransmitters SignSource = "by their transmitters"
	// FromWeights is the sign of the sum of a neuron's weights, if any weight is negative or the network starts from them.
	FromWeights SignSource = "by the sums of their weights in the wiring"
	// AtRandom makes 20% to 30% of the neurons inhibitory.
	AtRandom SignSource = "at random, as the wiring tells of no signs"
)

// SignsOf returns where the signs of a graph's neurons come from.
func (r Recurrence) SignsOf(g *graph.Graph) SignSource {
	switch {
	case g == nil:
	case g.Signs != nil:
		return FromTransmitters
	case r.GraphWeights || r.Shared || slices.ContainsFunc(g.Weights, func(w float64) bool { return w < 0 }):
		return FromWeights
	}
	return AtRandom
}

// signs returns the neurons' signs, or nil if they are not wanted.
func (c *chain) signs(g *graph.Graph, wanted bool) []int8 {
	if !wanted {
		return nil
	}
	signs := slices.Repeat([]int8{1}, g.Len())
	switch c.SignsOf(g) {
	case FromTransmitters:
		return g.Signs
	case FromWeights:
		sums := make([]float64, g.Len())
		for i, e := range g.Wiring.All() {
			sums[e.Source] += g.Weight(i)
		}
		for n, sum := range sums {
			signs[n] = int8(math.Copysign(1, sum))
		}
	case AtRandom:
		rng := seed.Stream(c.Seed, "signs")
		for _, n := range graph.Sample(g.Len(), int(math.Round((0.2+0.1*rng.Float64())*float64(g.Len()))), rng) {
			signs[n] = -1
		}
	}
	return signs
}

// setSigned sets weights to a multiple of a graph's, with its signs where it has those.
func setSigned(weights []float32, g *graph.Graph, factor float64) {
	for i, e := range g.Wiring.All() {
		w := g.Weight(i)
		if g.Signs != nil && g.Signs[e.Source] != 0 {
			w = math.Copysign(w, float64(g.Signs[e.Source]))
		}
		weights[i] = float32(factor * w)
	}
}
