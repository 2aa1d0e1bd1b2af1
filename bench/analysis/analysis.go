// Package analysis compares networks as Pircher et al. 2021 do: by their edges,
// their weights, their biases, and whether they could be the same graph.
package analysis

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A State is the budgeted layers of a network at one moment. Its structure is its
// strongest edges, so a dense network has one too.
type State struct {
	shapes []graph.Shape
	// Edges are numbered through all possible ones, and listed in ascending order.
	edges, structure []int
	weights, biases  []float64
	degrees          [][2]int // in and out, within the structure, sorted
	ranks            func() []float64
}

// NewState takes the state of a circuit, with a structure of up to the given number
// of edges. Edges of weight zero are never part of it.
func NewState(c *graph.Circuit, structureEdges int) *State {
	s, first := new(State), 0
	var ends [][2]int32
	for _, l := range c.Budgeted() {
		for i, e := range l.Wiring.All() {
			s.edges, s.weights = append(s.edges, first+e.Target*l.Wiring.Sources()+e.Source), append(s.weights, float64(l.Weights[i]))
			ends = append(ends, [2]int32{int32(l.Targets[e.Target]), int32(l.Sources[e.Source])})
		}
		s.biases = append(s.biases, lists.Map(l.Bias, func(b float32) float64 { return float64(b) })...)
		s.shapes, first = append(s.shapes, l.Wiring.Shape()), first+l.Wiring.Possible()
	}
	s.degrees = make([][2]int, c.Neurons)
	for i, strong := range graph.Top(lists.Map(s.weights, math.Abs), structureEdges) {
		if strong && s.weights[i] != 0 {
			s.structure = append(s.structure, s.edges[i])
			s.degrees[ends[i][0]][0]++
			s.degrees[ends[i][1]][1]++
		}
	}
	slices.SortFunc(s.degrees, func(a, b [2]int) int { return cmp.Or(a[0]-b[0], a[1]-b[1]) })
	s.ranks = sync.OnceValue(func() []float64 { return stats.Ranks(s.weights) })
	return s
}

// A Comparison says how alike two states are.
type Comparison struct {
	// EdgeChanges counts the edges that are in one structure and not in the other.
	EdgeChanges int
	// Weights and Biases are Spearman's R: over the edges that both networks have,
	// in the structure or not, and over all biases. Where all are equal, it is NaN.
	Weights, Biases float64
	// MaybeIsomorphic says that the structures have the same degree sequence.
	// Without that, they cannot be one graph with its neurons in another order.
	MaybeIsomorphic bool
}

var errShapes = errors.New("the networks' layers differ in shape, want two of one model")

// Compare compares two states of one model.
func Compare(a, b *State) (Comparison, error) {
	if !slices.Equal(a.shapes, b.shapes) {
		return Comparison{}, errShapes
	}
	shared, _ := common(a.structure, b.structure)
	c := Comparison{
		EdgeChanges: len(a.structure) + len(b.structure) - 2*len(shared),
		Biases:      stats.Spearman(a.biases, b.biases), MaybeIsomorphic: slices.Equal(a.degrees, b.degrees),
	}
	if len(a.edges) > 1 && slices.Equal(a.edges, b.edges) {
		c.Weights = stat.Correlation(a.ranks(), b.ranks(), nil)
	} else {
		c.Weights = stats.Spearman(WeightPairs(a, b))
	}
	return c, nil
}

// WeightPairs returns the two weights of each edge that both states have.
func WeightPairs(a, b *State) (inA, inB []float64) {
	placesA, placesB := common(a.edges, b.edges)
	return lists.Pick(a.weights, placesA), lists.Pick(b.weights, placesB)
}

// Change returns the root mean square of the differences between two states of
// one model: of the weights that both have, and of the biases.
func Change(a, b *State) (weights, biases float64) {
	rms := func(x, y []float64) float64 {
		if len(x) != len(y) {
			return math.NaN()
		}
		return floats.Distance(x, y, 2) / math.Sqrt(float64(len(x)))
	}
	return rms(WeightPairs(a, b)), rms(a.biases, b.biases)
}

// common returns the places of the values that two ascending lists share.
func common(a, b []int) (inA, inB []int) {
	for i, k := 0, 0; i < len(a) && k < len(b); {
		switch {
		case a[i] < b[k]:
			i++
		case a[i] > b[k]:
			k++
		default:
			inA, inB, i, k = append(inA, i), append(inB, k), i+1, k+1
		}
	}
	return inA, inB
}

// Counts are equations 5 to 7 of the paper. The large ones are logarithms to base 10.
type Counts struct {
	// Possible is M, equation 5, and Edges is m.
	Possible, Edges int
	// Graphs is equation 6 as printed, M! / m!. Choices is the binomial coefficient,
	// which is the number of ways to place the edges.
	Graphs, Choices float64
	// Isomorphs is equation 7: the orders of each layer's free neurons, which are
	// those that neither take input, directly or from an encoder, nor are an output.
	Isomorphs float64
}

// Count returns the counts for a circuit with its present number of edges.
func Count(c *graph.Circuit) Counts {
	factorial := func(n int) float64 {
		ln, _ := math.Lgamma(float64(n + 1))
		return ln / math.Ln10
	}
	size := c.Size()
	counts := Counts{Possible: size.Possible, Edges: size.Edges, Graphs: factorial(size.Possible) - factorial(size.Edges)}
	counts.Choices = counts.Graphs - factorial(size.Possible-size.Edges)
	bound := make([]bool, c.Neurons)
	for _, n := range slices.Concat(c.Inputs, c.Outputs) {
		bound[n] = true
	}
	for _, l := range c.Layers {
		free := 0
		for _, n := range l.Targets {
			if !bound[n] && !l.Auxiliary {
				free++
			}
			bound[n] = true
		}
		counts.Isomorphs += factorial(free)
	}
	return counts
}
