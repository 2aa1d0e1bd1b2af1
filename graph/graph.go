package graph

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Graph is a wiring of neurons among themselves, with what is known about them.
type Graph struct {
	Wiring  *Wiring
	Weights []float64 // one per edge, or nil
	Names   []string  // one per neuron, or nil
	Groups  []string  // one per neuron, such as "SENSORY NEURONS", or nil
	// Labels has further columns of a table of the neurons, by their headings.
	Labels map[string][]string
	// Signs, if not nil, says what each neuron's transmitter does: +1, -1, or 0 if that is unknown.
	Signs []int8
	// Unsigned, if not nil, has the edges that a file with signs states none for. It may have others that the wiring lacks.
	Unsigned *Wiring
	// Gaps, if not nil, has the gap junctions between the same neurons, each in both directions.
	Gaps *Graph
}

// Check returns an error if the graph's parts do not fit together.
func (g *Graph) Check() error {
	switch {
	case g == nil || g.Wiring == nil:
		return errors.New("the graph has no wiring")
	case g.Wiring.Sources() != g.Wiring.Targets():
		return fmt.Errorf("the wiring has %d sources and %d targets, want the same neurons", g.Wiring.Sources(), g.Wiring.Targets())
	case g.Weights != nil && len(g.Weights) != g.Wiring.Len():
		return fmt.Errorf("the graph has %d weights, want one for each of its %d edges", len(g.Weights), g.Wiring.Len())
	case g.Names != nil && len(g.Names) != g.Len() || g.Groups != nil && len(g.Groups) != g.Len():
		return fmt.Errorf("the graph has %d names and %d groups, want none or %d of each", len(g.Names), len(g.Groups), g.Len())
	case g.Signs != nil && len(g.Signs) != g.Len():
		return fmt.Errorf("the graph has %d signs, want one for each of its %d neurons", len(g.Signs), g.Len())
	case g.Gaps != nil && (g.Gaps.Check() != nil || g.Gaps.Len() != g.Len()):
		return fmt.Errorf("the gap junctions do not fit, want a graph of the same %d neurons", g.Len())
	}
	for heading, labels := range g.Labels {
		if len(labels) != g.Len() {
			return fmt.Errorf("the graph has %d labels under %q, want one for each of its %d neurons", len(labels), heading, g.Len())
		}
	}
	return nil
}

// Len returns the number of neurons.
func (g *Graph) Len() int { return g.Wiring.Sources() }

// Name returns a neuron's name, or its number if the graph has no names.
func (g *Graph) Name(neuron int) string {
	if g.Names == nil {
		return strconv.Itoa(neuron)
	}
	return g.Names[neuron]
}

// Weight returns the weight of an edge by its number: 1 if the graph has no weights.
func (g *Graph) Weight(edge int) float64 {
	if g.Weights == nil {
		return 1
	}
	return g.Weights[edge]
}

// Signed returns the graph with each weight given the sign of its source, where that is known.
func (g *Graph) Signed() *Graph {
	if g.Signs == nil {
		return g
	}
	signed := *g
	signed.Weights = make([]float64, g.Wiring.Len())
	for i, e := range g.Wiring.All() {
		if signed.Weights[i] = g.Weight(i); g.Signs[e.Source] != 0 {
			signed.Weights[i] = math.Copysign(g.Weight(i), float64(g.Signs[e.Source]))
		}
	}
	return &signed
}

// IsUnsigned reports whether an edge is among the graph's Unsigned.
func (g *Graph) IsUnsigned(e Edge) bool {
	if g.Unsigned == nil {
		return false
	}
	_, found := g.Unsigned.Find(e)
	return found
}

// WeightSigns returns the sign that each neuron's outgoing weights share: +1 if none is negative, else -1 if none is
// positive, and 0 if there are both.
func (g *Graph) WeightSigns() []int8 {
	excites, inhibits := make([]bool, g.Len()), make([]bool, g.Len())
	for i, e := range g.Wiring.All() {
		excites[e.Source] = excites[e.Source] || g.Weight(i) > 0
		inhibits[e.Source] = inhibits[e.Source] || g.Weight(i) < 0
	}
	signs := make([]int8, g.Len())
	for n := range signs {
		switch {
		case !inhibits[n]:
			signs[n] = 1
		case !excites[n]:
			signs[n] = -1
		}
	}
	return signs
}

// WithoutZeros returns the graph without the edges of weight 0.
func (g *Graph) WithoutZeros() *Graph {
	if !slices.Contains(g.Weights, 0) {
		return g
	}
	return g.Keep(func(i int, _ Edge) bool { return g.Weights[i] != 0 })
}

// Between returns the edges from some neurons to some others, with the neurons
// numbered by their places in the two lists.
func (g *Graph) Between(sources, targets []int) (*Wiring, error) {
	places := func(neurons []int) map[int]int {
		place := make(map[int]int, len(neurons))
		for i, n := range neurons {
			place[n] = i
		}
		return place
	}
	from, to := places(sources), places(targets)
	var edges []Edge
	for _, e := range g.Wiring.All() {
		s, isSource := from[e.Source]
		if t, isTarget := to[e.Target]; isSource && isTarget {
			edges = append(edges, Edge{s, t})
		}
	}
	return NewWiring(len(sources), len(targets), edges)
}

// Keep returns the graph with the same neurons and those edges that keep accepts.
func (g *Graph) Keep(keep func(number int, e Edge) bool) *Graph {
	w := newEmpty(g.Len(), g.Len())
	kept := g.withEdges(w, nil)
	for i, e := range g.Wiring.All() {
		if keep(i, e) {
			w.add(e)
			if g.Weights != nil {
				kept.Weights = append(kept.Weights, g.Weights[i])
			}
		}
	}
	w.finish()
	return kept
}

// withEdges returns the graph's neurons and gap junctions with other edges.
func (g *Graph) withEdges(w *Wiring, weights []float64) *Graph {
	other := *g
	other.Wiring, other.Weights = w, weights
	return &other
}

// Subgraph returns some neurons, in the given order, with all that is known of them and the edges among them.
func (g *Graph) Subgraph(neurons []int) (_ *Graph, err error) {
	part := &Graph{Names: lists.Pick(g.Names, neurons), Groups: lists.Pick(g.Groups, neurons), Signs: lists.Pick(g.Signs, neurons)}
	if part.Wiring, err = g.Between(neurons, neurons); err != nil {
		return nil, err
	}
	for _, e := range part.Wiring.All() {
		if i, _ := g.Wiring.Find(Edge{neurons[e.Source], neurons[e.Target]}); g.Weights != nil {
			part.Weights = append(part.Weights, g.Weights[i])
		}
	}
	if g.Unsigned != nil {
		part.Unsigned, _ = (&Graph{Wiring: g.Unsigned}).Between(neurons, neurons) // as for the wiring
	}
	if part.Labels = maps.Clone(g.Labels); g.Gaps != nil {
		part.Gaps, err = g.Gaps.Subgraph(neurons)
	}
	for heading, labels := range part.Labels {
		part.Labels[heading] = lists.Pick(labels, neurons)
	}
	return part, err
}

// Strongest returns the graph with the n edges of the largest absolute weights.
func (g *Graph) Strongest(n int) (*Graph, error) { return g.top(lists.Map(g.Weights, math.Abs), n) }

// Largest is like [Graph.Strongest], but negative weights count as small, as suits a matrix of correlations.
func (g *Graph) Largest(n int) (*Graph, error) { return g.top(g.Weights, n) }

func (g *Graph) top(scores []float64, n int) (*Graph, error) {
	if g.Weights == nil {
		return nil, errors.New("the graph has no weights to choose the strongest edges by")
	}
	if n < 1 || n > g.Wiring.Len() {
		return nil, fmt.Errorf("cannot keep the %d strongest edges, want 1 to the %d that there are", n, g.Wiring.Len())
	}
	chosen := Top(scores, n)
	return g.Keep(func(i int, _ Edge) bool { return chosen[i] }), nil
}
