package initializer

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
)

// Lightning draws random paths from an input to an output, through one neuron of
// each layer, and gives each edge on a path the weight ±Strength. All other
// weights are zero. It is for feed-forward networks.
type Lightning struct {
	// Strength is 0.1 by default.
	Strength float64
	// Budget is the number of edges on paths. By default it is the network's
	// budget or, for one that stays dense, a mean degree of 22.
	Budget graph.Budget
	// Paths, unless it is 0, ends the drawing after that many.
	Paths int
}

// Init implements [Initializer].
func (g Lightning) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	edges, err := structureSize(c, g.Budget, budget)
	if err := errors.Join(err, check.NotNegative("the strength", g.Strength), check.NotNegative("the number of paths", g.Paths)); err != nil {
		return err
	}
	layers := open(c)
	for i, l := range layers {
		if l.Steps > 0 || i > 0 && !slices.Equal(l.Sources, layers[i-1].Targets) {
			return fmt.Errorf("lightning's paths pass each layer once, and layer %q is not feed-forward: want an MLP or celegans-lenet", l.Name)
		}
	}
	s, strength := Structure{}, float32(cmp.Or(g.Strength, 0.1))
	// Paths are drawn from their end. In a given wiring they may not reach every
	// edge, so the drawing also ends when it has long found nothing new.
	patience := 20 * min(c.Size().Possible, 50*countEdges(layers))
	for paths, idle, n := 0, 0, 0; n < edges && idle < patience && (paths < g.Paths || g.Paths == 0); paths, idle = paths+1, idle+1 {
		neuron := rng.IntN(layers[len(layers)-1].Wiring.Targets())
		for _, l := range slices.Backward(layers) {
			sources := drawSources(l, neuron, 1, rng)
			if len(sources) == 0 || n == edges {
				break
			}
			if e := (graph.Edge{Source: sources[0], Target: neuron}); s[l.Name][e] == 0 {
				s.set(l, e, strength*randomSign(rng))
				n, idle = n+1, 0
			}
			neuron = sources[0]
		}
	}
	return s.drawn(c, rng)
}

// drawSources returns n different sources for a target, or all that the layer offers.
func drawSources(l *graph.Layer, target, n int, rng *rand.Rand) []int {
	if !l.Given {
		return graph.Sample(l.Wiring.Sources(), n, rng)
	}
	start, source := l.Wiring.Rows()
	offered := source[start[target]:start[target+1]]
	sources := graph.Sample(len(offered), n, rng)
	for i, k := range sources {
		sources[i] = int(offered[k])
	}
	return sources
}

// paperDegree is the mean degree of the structures of Pircher et al.
const paperDegree = 22

// structureSize returns the number of edges in a structure: those of its own
// budget, or else the network's, or for a dense network the paper's.
func structureSize(c *graph.Circuit, own graph.Budget, budget int) (int, error) {
	if size := c.Size(); own.IsZero() && budget == size.Possible {
		return min(budget, paperDegree*size.Neurons), nil
	} else if own.IsZero() {
		return budget, nil
	}
	return c.Count(own)
}
