package graph

import (
	"cmp"
	"fmt"
	"slices"
)

// A Builder collects edges in any order, and sums the weights of repeated ones.
// The zero value is ready.
type Builder struct {
	edges   []weightedEdge
	repeats int
}

type weightedEdge struct {
	source, target int32
	weight         float64
}

func compareWeighted(x, y weightedEdge) int {
	if x.target != y.target {
		return int(x.target - y.target)
	}
	return cmp.Or(int(x.source-y.source), cmp.Compare(x.weight, y.weight))
}

// Add adds an edge between neurons numbered below [MaxNeurons].
func (b *Builder) Add(source, target int, weight float64) {
	b.edges = append(b.edges, weightedEdge{int32(source), int32(target), weight})
}

// Repeats returns how many edges the last call of Graph summed into earlier ones.
func (b *Builder) Repeats() int { return b.repeats }

// Graph returns the weighted graph of the edges so far.
func (b *Builder) Graph(neurons int) (*Graph, error) {
	if err := checkSize(neurons, neurons, len(b.edges)); err != nil {
		return nil, err
	}
	slices.SortFunc(b.edges, compareWeighted)
	g := &Graph{Wiring: newEmpty(neurons, neurons), Weights: make([]float64, 0, len(b.edges))}
	last := Edge{-1, -1}
	for _, we := range b.edges {
		switch e := (Edge{int(we.source), int(we.target)}); {
		case min(e.Source, e.Target) < 0 || max(e.Source, e.Target) >= neurons:
			return nil, fmt.Errorf("edge %v is out of range, want neurons 0 to %d", e, neurons-1)
		case e == last:
			g.Weights[len(g.Weights)-1] += we.weight
		default:
			g.Wiring.add(e)
			g.Weights, last = append(g.Weights, we.weight), e
		}
	}
	g.Wiring.finish()
	b.repeats = len(b.edges) - g.Wiring.Len()
	return g, nil
}
