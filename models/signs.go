package models

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// A SignSource says where the neurons' signs come from under Dale's law.
type SignSource string

// The sources, of which the first that applies is taken.
const (
	// FromEdges are the signs of the edges, under EdgeSigns.
	FromEdges SignSource = "by the sign of each edge, which it keeps"
	// FromTransmitters are the graph's Signs. A neuron whose sign is unknown is free to have both.
	// If any weight is negative, each edge of such a neuron starts with the sign of its weight.
	FromTransmitters SignSource = "by their transmitters or stated signs"
	// FromWeights are the signs of the neurons' weights, if any is negative or the network starts from them. A neuron
	// that has both is free in a network that starts from them, and otherwise takes the sign of their sum.
	FromWeights SignSource = "by their weights in the wiring"
	// AtRandom makes 20% to 30% of the neurons inhibitory.
	AtRandom SignSource = "at random, as the wiring tells of no signs"
)

// SignsOf returns where the signs of a graph's neurons come from.
func (r Recurrence) SignsOf(g *graph.Graph) SignSource {
	switch {
	case g == nil:
	case r.EdgeSigns:
		return FromEdges
	case g.Signs != nil:
		return FromTransmitters
	case r.GraphWeights || r.Shared || hasNegative(g):
		return FromWeights
	}
	return AtRandom
}

// signs returns the neurons' signs under Dale's law.
func (c Config) signs(g *graph.Graph) []int8 {
	signs := slices.Repeat([]int8{1}, g.Len())
	switch c.SignsOf(g) {
	case FromTransmitters, FromEdges: // which signed has made those of the edges
		return g.Signs
	case FromWeights:
		if c.GraphWeights || c.Shared {
			return g.WeightSigns()
		}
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

// signed returns a graph with the signs that the network is to keep, if it keeps any.
func (c Config) signed(g *graph.Graph) (*graph.Graph, error) {
	if c.EdgeSigns {
		return signedByEdges(g)
	}
	if !c.KeepSigns && !c.Shared {
		return g, nil
	}
	signed := *g
	signed.Signs = c.signs(g)
	if !c.Shared && !slices.ContainsFunc(signed.Signs, func(sign int8) bool { return sign != 0 }) {
		return nil, fmt.Errorf("no neuron has one sign %s, so Dale's law would have no effect: "+
			"want a table of the neurons' signs, or no --dale", c.SignsOf(g))
	}
	return &signed, nil
}

// signedByEdges returns a graph in which a neuron has a sign only if all its edges have that one.
func signedByEdges(g *graph.Graph) (*graph.Graph, error) {
	if !hasNegative(g) {
		return nil, errors.New("no edge of the wiring is negative, so --edge-signs would make all excite: " +
			"want a column of signs in the edge list, or --dale for the neurons' signs")
	}
	signed := *g
	signed.Signs = g.WeightSigns()
	for _, e := range g.Wiring.All() {
		if g.IsUnsigned(e) {
			signed.Signs[e.Source] = 0
		}
	}
	return &signed, nil
}

// edgeSigns returns those of the edges whose sources have none, as a layer takes them.
func (r Recurrence) edgeSigns(g *graph.Graph, ofNeurons []int8) (signs [][3]int) {
	for i, e := range g.Wiring.All() {
		if r.EdgeSigns && ofNeurons[e.Source] == 0 && !g.IsUnsigned(e) {
			signs = append(signs, [3]int{e.Source, e.Target, int(math.Copysign(1, g.Weight(i)))})
		}
	}
	return signs
}

// setSigned sets weights to a multiple of a graph's. Each takes its source's sign, if that has one.
func setSigned(weights []float32, g *graph.Graph, factor float64) {
	signed := g.Signed()
	for i := range g.Wiring.Len() {
		weights[i] = float32(factor * signed.Weight(i))
	}
}

// hasNegative reports whether a graph's weights tell of signs.
func hasNegative(g *graph.Graph) bool {
	return g != nil && slices.ContainsFunc(g.Weights, func(w float64) bool { return w < 0 })
}

// signFreeEdges gives each edge whose source has no sign the sign of its weight in a graph.
func signFreeEdges(l *layers.Recurrent, g *graph.Graph) {
	weights, signs := l.Weights().Values(), l.Neurons().Signs
	for i, e := range l.Wiring().All() {
		if own, ok := g.Wiring.Find(e); ok && signs[e.Source] == 0 {
			weights[i] = float32(math.Copysign(float64(weights[i]), g.Weight(own)))
		}
	}
}
