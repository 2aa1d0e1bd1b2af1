package graph

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Shuffled returns the null model of a graph: its edges exchange targets at random, ten tries for each, so that
// every neuron keeps its in-degree and out-degree. Loops stay, no new ones arise, and weights stay with their sources.
// If every edge runs both ways, as in an undirected graph, the two directions move together.
// Gap junctions are shuffled among themselves. In every null model, a neuron whose weights have one sign keeps it.
func (g *Graph) Shuffled(rng *rand.Rand) (*Graph, error) {
	return g.shuffled(make([]int, g.Len()), rng)
}

// ShuffledInGroups is [Graph.Shuffled] with exchanges only among the edges that join the same two groups.
// So each neuron keeps its number of edges from and to each group.
func (g *Graph) ShuffledInGroups(rng *rand.Rand) (*Graph, error) {
	if g.Groups == nil {
		return nil, errors.New("the neurons have no groups to preserve, want a wiring with groups, or --neurons")
	}
	groups, _ := Numbered(g.Groups)
	return g.shuffled(groups, rng)
}

// An exchange is a try to swap the targets of two edges, of which the second may turn round first.
type exchange struct {
	a, b *Edge
	turn bool
}

func (g *Graph) shuffled(groups []int, rng *rand.Rand) (*Graph, error) {
	old, bothWays := g.movable()
	block, blocks := func(e Edge) Edge { return Edge{groups[e.Source], groups[e.Target]} }, map[Edge][]int32{}
	for i, e := range old {
		if bothWays && groups[e.Source] > groups[e.Target] {
			old[i] = e.reversed()
		}
		blocks[block(old[i])] = append(blocks[block(old[i])], int32(i))
	}
	edges, present := slices.Clone(old), newEdgeSet(old, bothWays)
	draw := func() exchange {
		a := &edges[rng.IntN(len(edges))]
		peers := blocks[block(*a)]
		return exchange{a, &edges[peers[rng.IntN(len(peers))]], bothWays && block(*a).isLoop() && rng.IntN(2) == 0}
	}
	// A large graph waits for memory, so that of many tries is fetched together. No exchange changes an edge's block.
	var batch [64]exchange
	for left := 10 * len(edges); left > 0; left -= len(batch) {
		tries := batch[:min(left, len(batch))]
		for i := range tries {
			tries[i] = draw()
		}
		for _, x := range tries {
			x.fetch(present)
		}
		for _, x := range tries {
			x.try(present)
		}
	}
	return g.moved(old, edges, bothWays, func(gaps *Graph) (*Graph, error) { return gaps.shuffled(groups, rng) })
}

// result returns the edges that the exchange would make.
func (x exchange) result() (a, b Edge) {
	if a, b = *x.a, *x.b; x.turn {
		b = b.reversed()
	}
	return Edge{a.Source, b.Target}, Edge{b.Source, a.Target}
}

func (x exchange) fetch(present *edgeSet) {
	a, b := x.result()
	for _, e := range [...]Edge{*x.a, *x.b, a, b} {
		present.fetch(e)
	}
}

func (x exchange) try(present *edgeSet) {
	a, b := x.result()
	if x.a.isLoop() || x.b.isLoop() || a.isLoop() || b.isLoop() || present.has(a) || present.has(b) {
		if x.turn {
			*x.b = x.b.reversed()
		}
		return
	}
	present.remove(*x.a)
	present.remove(*x.b)
	present.add(a)
	present.add(b)
	*x.a, *x.b = a, b
}

// Randomized returns the looser null model of a graph: as many edges between the same neurons, all at random places. Loops stay,
// no new ones arise, and the other edges take the old weights in a random order, each with its new source's sign.
// Edges that all run both ways still do.
func (g *Graph) Randomized(rng *rand.Rand) (*Graph, error) {
	all, bothWays := g.movable()
	loops, old := lists.Filter(all, Edge.isLoop), lists.Filter(all, func(e Edge) bool { return !e.isLoop() })
	places, err := randomPlaces(g.Len(), len(old), bothWays, rng)
	if err != nil {
		return nil, err
	}
	from := append(lists.Pick(old, rng.Perm(len(old))), loops...)
	return g.moved(from, append(places, loops...), bothWays, func(gaps *Graph) (*Graph, error) { return gaps.Randomized(rng) })
}

// randomPlaces draws edges without loops or, if they run both ways, one direction of each.
func randomPlaces(neurons, edges int, bothWays bool, rng *rand.Rand) ([]Edge, error) {
	if bothWays {
		return lists.Map(Sample(neurons*(neurons-1)/2, edges, rng), func(rank int) Edge {
			high := int((1 + math.Sqrt(1+8*float64(rank))) / 2)
			return Edge{rank - high*(high-1)/2, high}
		}), nil
	}
	w, err := GNM(neurons, edges, rng)
	if err != nil {
		return nil, err
	}
	return w.Edges(), nil
}

func (e Edge) reversed() Edge { return Edge{e.Target, e.Source} }
func (e Edge) isLoop() bool   { return e.Source == e.Target }

// movable returns the edges or, if all run both ways, one direction of each.
func (g *Graph) movable() (edges []Edge, bothWays bool) {
	for _, e := range g.Wiring.All() {
		if _, ok := g.Wiring.Find(e.reversed()); !ok {
			return g.Wiring.Edges(), false
		}
	}
	return lists.Filter(g.Wiring.Edges(), func(e Edge) bool { return e.Source <= e.Target }), true
}

// isSymmetric reports whether each edge runs both ways with one weight.
func (g *Graph) isSymmetric() bool {
	for i, e := range g.Wiring.All() {
		if back, ok := g.Wiring.Find(e.reversed()); !ok || g.Weight(back) != g.Weight(i) {
			return false
		}
	}
	return true
}

// moved returns the graph's neurons with some of its edges, and their weights, at other places, and a null model of its gap junctions.
func (g *Graph) moved(from, to []Edge, bothWays bool, null func(gaps *Graph) (*Graph, error)) (*Graph, error) {
	signs := g.WeightSigns()
	if g.isSymmetric() { // a sign then belongs to a pair, as a correlation's does
		clear(signs)
	}
	var b Builder
	var unsigned []Edge
	move := func(from, to Edge) {
		if g.IsUnsigned(from) {
			unsigned = append(unsigned, to)
		}
		i, _ := g.Wiring.Find(from)
		weight := g.Weight(i)
		if weight*float64(signs[to.Source]) < 0 {
			weight = -weight
		}
		b.Add(to.Source, to.Target, weight)
	}
	for i, e := range from {
		if move(e, to[i]); bothWays && !e.isLoop() {
			move(e.reversed(), to[i].reversed())
		}
	}
	other, err := b.Graph(g.Len())
	if err != nil {
		return nil, err
	}
	if other = g.withEdges(other.Wiring, other.Weights); g.Weights == nil {
		other.Weights = nil
	}
	if g.Unsigned != nil {
		other.Unsigned, _ = NewWiring(g.Len(), g.Len(), unsigned) // which are some of the others
	}
	if g.Gaps != nil {
		other.Gaps, err = null(g.Gaps)
	}
	return other, err
}
