package graph

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/suggest"
)

// A Graph is a wiring of neurons among themselves, with what is known about them.
type Graph struct {
	Wiring  *Wiring
	Weights []float64 // one per edge, or nil
	Names   []string  // one per neuron, or nil
	Groups  []string  // one per neuron, such as "SENSORY NEURONS", or nil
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

// Select returns the neurons that the terms stand for, in that order and each
// once. A term is a neuron's name, a group's name in any letter case, or the
// start of neurons' names followed by "*".
func (g *Graph) Select(terms ...string) ([]int, error) {
	named := make(map[string]int, g.Len())
	for n := range g.Len() {
		named[g.Name(n)] = n
	}
	var selected []int
	taken := make([]bool, g.Len())
	for _, term := range terms {
		term = strings.TrimSpace(term)
		n, ok := named[term]
		matches := []int{n}
		if !ok {
			matches = g.matching(term)
		}
		if len(matches) == 0 {
			return nil, g.noSuchNeuron(term)
		}
		for _, n := range matches {
			if !taken[n] {
				selected, taken[n] = append(selected, n), true
			}
		}
	}
	return selected, nil
}

func (g *Graph) matching(term string) (neurons []int) {
	prefix, wild := strings.CutSuffix(term, "*")
	for n := range g.Len() {
		if wild && strings.HasPrefix(g.Name(n), prefix) || g.Groups != nil && isGroup(g.Groups[n], term) {
			neurons = append(neurons, n)
		}
	}
	return neurons
}

// isGroup reports whether a term is a group's name, or the last part of one such as "HEAD / MUSCLES".
func isGroup(group, term string) bool {
	return strings.EqualFold(group, term) || strings.HasSuffix(strings.ToLower(group), " / "+strings.ToLower(term))
}

func (g *Graph) noSuchNeuron(term string) error {
	groups := ""
	if g.Groups != nil {
		groups = ", or as a group " + suggest.OneOf(term, slices.Compact(slices.Sorted(slices.Values(g.Groups))))
	}
	return fmt.Errorf("no neuron matches %q: want a name such as %q%s", term, g.Name(0), groups)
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
	kept := &Graph{Wiring: w, Names: g.Names, Groups: g.Groups}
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

// Strongest returns the graph with the n edges of the largest weights. Negative
// weights count as small, as suits a matrix of correlations.
func (g *Graph) Strongest(n int) (*Graph, error) {
	if g.Weights == nil {
		return nil, errors.New("the graph has no weights to choose the strongest edges by")
	}
	if n < 1 || n > g.Wiring.Len() {
		return nil, fmt.Errorf("cannot keep the %d strongest edges, want 1 to the %d that there are", n, g.Wiring.Len())
	}
	chosen := Top(g.Weights, n)
	return g.Keep(func(i int, _ Edge) bool { return chosen[i] }), nil
}
