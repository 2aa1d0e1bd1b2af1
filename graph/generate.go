package graph

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/internal/check"
)

// The generators make directed wirings without loops, in time that follows the edges.

// GNP returns a random wiring in which each edge is present with probability p.
func GNP(neurons int, p float64, rng *rand.Rand) (*Wiring, error) {
	pairs := neurons * (neurons - 1)
	if err := cmp.Or(check.Probability("the probability of an edge", p), checkSize(neurons, neurons, int(p*float64(pairs)))); err != nil {
		return nil, err
	}
	var cells []int
	for cell := -1; p > 0; { // The gaps between edges are geometric (Batagelj and Brandes).
		gap := math.Floor(math.Log1p(-rng.Float64()) / math.Log1p(-p))
		if gap >= float64(pairs-cell-1) {
			break
		}
		cell += 1 + int(gap)
		cells = append(cells, cell)
	}
	return withoutLoops(neurons, cells), nil
}

// GNM returns a random wiring with exactly the given number of edges.
func GNM(neurons, edges int, rng *rand.Rand) (*Wiring, error) {
	if err := checkPairs(neurons, edges, neurons*(neurons-1)); err != nil {
		return nil, err
	}
	return withoutLoops(neurons, Sample(neurons*(neurons-1), edges, rng)), nil
}

func checkPairs(neurons, edges, pairs int) error {
	if err := checkSize(neurons, neurons, edges); err != nil || edges <= pairs {
		return err
	}
	return fmt.Errorf("%d edges do not fit this kind of graph on %d neurons, want at most %d", edges, neurons, pairs)
}

// withoutLoops makes a wiring of ascending cells of a matrix that has no diagonal.
func withoutLoops(neurons int, cells []int) *Wiring {
	w := &Wiring{neurons, make([]int32, neurons+1), make([]int32, 0, len(cells))}
	for _, cell := range cells {
		e := Edge{cell % (neurons - 1), cell / (neurons - 1)}
		if e.Source >= e.Target {
			e.Source++
		}
		w.add(e)
	}
	w.finish()
	return w
}

// WattsStrogatz returns a small world with exactly the given number of edges. It
// joins the nearest neighbors on a ring, moves one end of each edge with
// probability p, and gives each edge one random direction.
func WattsStrogatz(neurons, edges int, p float64, rng *rand.Rand) (*Wiring, error) {
	if err := cmp.Or(check.Probability("the probability of rewiring", p), checkPairs(neurons, edges, neurons*(neurons-1)/2)); err != nil {
		return nil, err
	}
	pairs, joined, degree := make([]Edge, 0, edges), make(map[Edge]bool, edges), make([]int, neurons)
	join := func(a, b, change int) {
		if key := (Edge{min(a, b), max(a, b)}); change > 0 {
			joined[key] = true
		} else {
			delete(joined, key)
		}
		degree[a], degree[b] = degree[a]+change, degree[b]+change
	}
	for distance := 1; len(pairs) < edges; distance++ {
		round := neurons
		if 2*distance == neurons {
			round /= 2 // opposite neurons are each other's neighbors
		}
		for _, a := range Sample(round, edges-len(pairs), rng) {
			pairs = append(pairs, Edge{a, (a + distance) % neurons})
			join(a, (a+distance)%neurons, 1)
		}
	}
	for i, e := range pairs {
		if a := e.Source; rng.Float64() < p && degree[a] < neurons-1 {
			b := a
			for b == a || joined[Edge{min(a, b), max(a, b)}] {
				b = rng.IntN(neurons)
			}
			join(a, e.Target, -1)
			join(a, b, 1)
			pairs[i].Target = b
		}
	}
	return Orient(neurons, pairs, rng)
}

// BarabasiAlbert returns a scale-free wiring. It starts from a star of m edges;
// each further neuron joins m others, chosen in proportion to their degree. Each
// of the m × (neurons - m) edges gets one random direction.
func BarabasiAlbert(neurons, m int, rng *rand.Rand) (*Wiring, error) {
	if m < 1 || m >= neurons {
		return nil, fmt.Errorf("each new neuron is to have %d edges, want 1 to %d", m, neurons-1)
	}
	if err := checkSize(neurons, neurons, m*(neurons-m)); err != nil {
		return nil, err
	}
	pairs, chosenBy := make([]Edge, 0, m*(neurons-m)), make([]int, neurons)
	for leaf := range m {
		pairs = append(pairs, Edge{m, leaf})
	}
	for n := m + 1; n < neurons; n++ {
		for earlier := len(pairs); len(pairs) < earlier+m; {
			e := pairs[rng.IntN(earlier)] // a random end of a random edge is a draw by degree
			if other := [2]int{e.Source, e.Target}[rng.IntN(2)]; chosenBy[other] != n {
				pairs, chosenBy[other] = append(pairs, Edge{n, other}), n
			}
		}
	}
	return Orient(neurons, pairs, rng)
}

// Orient returns the wiring that has each pair in one random direction.
func Orient(neurons int, pairs []Edge, rng *rand.Rand) (*Wiring, error) {
	edges := make([]Edge, len(pairs))
	for i, e := range pairs {
		edges[i] = e
		if rng.IntN(2) == 1 {
			edges[i] = Edge{e.Target, e.Source}
		}
	}
	return NewWiring(neurons, neurons, edges)
}
