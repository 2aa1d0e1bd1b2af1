package initializer

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Structure is the edges that an initializer has chosen, with their weights,
// by the name of their layer.
type Structure map[string]map[graph.Edge]float32

// Len returns the number of its edges.
func (s Structure) Len() (n int) {
	for _, edges := range s {
		n += len(edges)
	}
	return n
}

// Set adds an edge of a layer, or gives it another weight.
func (s Structure) Set(l *graph.Layer, e graph.Edge, weight float32) {
	if s[l.Name] == nil {
		s[l.Name] = map[graph.Edge]float32{}
	}
	s[l.Name][e] = weight
}

// Place puts the structure into the circuit's budgeted layers that are not
// frozen, and keeps their total number of edges. So a dense network stays dense,
// with zero weights outside the structure, and in a sparse one the structure's
// edges take the place of others. If they are too many, a random choice does.
// With FixedCounts, each layer keeps its own number.
func (s Structure) Place(c *graph.Circuit, rng *rand.Rand) error {
	for _, layers := range rivals(c) {
		if err := s.place(layers, rng); err != nil {
			return err
		}
	}
	return nil
}

// rivals returns the sets of open layers that share their edges: all together, or each alone.
func rivals(c *graph.Circuit) [][]*graph.Layer {
	if c.FixedCounts {
		return slices.Collect(slices.Chunk(open(c), 1))
	}
	return [][]*graph.Layer{open(c)}
}

func (s Structure) place(layers []*graph.Layer, rng *rand.Rand) error {
	type candidate struct {
		layer int
		graph.Edge
	}
	var chosen, others []candidate
	for i, l := range layers {
		for e := range s[l.Name] {
			chosen = append(chosen, candidate{i, e})
		}
		for _, e := range l.Wiring.All() {
			if _, ok := s[l.Name][e]; !ok {
				others = append(others, candidate{i, e})
			}
		}
	}
	slices.SortFunc(chosen, func(a, b candidate) int { return cmp.Or(a.layer-b.layer, a.Compare(b.Edge)) })
	total, edges := countEdges(layers), make([][]graph.Edge, len(layers))
	for _, pool := range [][]candidate{chosen, others} {
		for _, k := range graph.Sample(len(pool), total, rng) {
			edges[pool[k].layer], total = append(edges[pool[k].layer], pool[k].Edge), total-1
		}
	}
	for i, l := range layers {
		wiring, err := graph.NewWiring(l.Wiring.Sources(), l.Wiring.Targets(), edges[i])
		if err != nil {
			return err
		}
		l.Wiring, l.Weights = wiring, make([]float32, wiring.Len())
		for k, e := range wiring.All() {
			l.Weights[k] = s[l.Name][e]
		}
	}
	return nil
}

// open returns the layers that a structure goes into.
func open(c *graph.Circuit) []*graph.Layer {
	return slices.DeleteFunc(c.Budgeted(), func(l *graph.Layer) bool { return l.Frozen })
}

func countEdges(layers []*graph.Layer) int {
	return lists.Sum(layers, func(l *graph.Layer) int { return l.Wiring.Len() })
}

// drawn gives the layers outside the budget standard weights, places a structure,
// and applies the signs that the model prescribes.
func (s Structure) drawn(c *graph.Circuit, rng *rand.Rand) error {
	if err := s.Place(c, rng); err != nil {
		return err
	}
	return PerLayer(func(l *graph.Layer, rng *rand.Rand) {
		if l.Auxiliary {
			standard(l, rng)
		}
	}).Init(c, 0, rng)
}

func randomSign(rng *rand.Rand) float32 { return float32(2*rng.IntN(2) - 1) }
