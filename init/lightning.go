package initializer

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Lightning draws random paths from an input to an output, and gives each edge on a path a weight
// of one size and a random sign. All other weights are zero. A path takes one edge of a feed-forward
// layer, and in a recurrent one as many as fit its time steps, or fewer.
type Lightning struct {
	// Strength is that size. By default it follows from the number of such edges that a
	// neuron has on average, in each layer: √(2 / fan-in), and in a recurrent layer 0.5 / √fan-in.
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
	layers, w := open(c), newWalker(c, edges, rng)
	// In a given wiring paths may not reach every edge, so the drawing also ends when it has long found nothing new.
	patience := 20 * min(c.Size().Possible, 50*countEdges(layers))
	for paths, idle := 0, 0; w.left > 0 && idle < patience && (paths < g.Paths || g.Paths == 0); paths, idle = paths+1, idle+1 {
		before := w.left
		if w.walk(); w.left < before {
			idle = 0
		}
	}
	if w.left == edges && len(layers) > 0 {
		return errors.New("lightning found no path from an input to an output")
	}
	for _, l := range layers {
		strength := float32(cmp.Or(g.Strength, fanInStrength(l, w.signs[l.Name])))
		for e := range w.signs[l.Name] {
			w.signs[l.Name][e] *= strength
		}
	}
	return w.signs.drawn(c, rng)
}

func fanInStrength(l *graph.Layer, edges map[graph.Edge]float32) float64 {
	targets := map[int]bool{}
	for e := range edges {
		targets[e.Target] = true
	}
	if l.Steps > 0 {
		return recurrentScale(len(edges), len(targets))
	}
	return math.Sqrt(2 * float64(len(targets)) / float64(len(edges)))
}

// A walker draws paths, from their end.
type walker struct {
	*graph.Circuit
	stages  []*graph.Layer
	targets []map[int]int // for each stage, the place of a neuron among its targets
	fed     [][]bool      // for each recurrent stage, the neurons that have a signal before it
	signs   Structure
	left    int // edges to find
	// taken has the sources of each layer's targets so far.
	taken map[*graph.Layer]map[int][]int
	rng   *rand.Rand
}

func newWalker(c *graph.Circuit, edges int, rng *rand.Rand) *walker {
	w, fed := &walker{Circuit: c, signs: Structure{}, left: edges, rng: rng}, make([]bool, c.Neurons)
	w.taken = map[*graph.Layer]map[int][]int{}
	for _, n := range c.Inputs {
		fed[n] = true
	}
	for _, l := range c.Stages() {
		if l.IsCoupling() {
			continue
		}
		w.taken[l] = map[int][]int{}
		w.stages, w.fed, w.targets = append(w.stages, l), append(w.fed, lists.Pick(fed, l.Targets)), append(w.targets, map[int]int{})
		for place, n := range l.Cells() {
			w.targets[len(w.targets)-1][n], fed[n] = place, true
		}
	}
	return w
}

// walk adds the edges of a path, unless it meets a dead end.
func (w *walker) walk() {
	neuron, paths := w.Outputs[w.rng.IntN(len(w.Outputs))], make([][]graph.Edge, len(w.stages))
	for i, l := range slices.Backward(w.stages) {
		target, ok := w.targets[i][neuron]
		if !ok {
			continue
		}
		if paths[i] = w.cross(i, target); paths[i] == nil {
			return
		}
		neuron = l.Sources[l.SourceOf(paths[i][len(paths[i])-1])]
	}
	for i, l := range slices.Backward(w.stages) {
		for _, e := range paths[i] {
			if !l.Auxiliary && !l.Frozen && w.left > 0 && !w.isFull(l) && w.signs[l.Name][e] == 0 {
				w.signs.Set(l, e, randomSign(w.rng))
				w.taken[l][e.Target], w.left = append(w.taken[l][e.Target], e.Source), w.left-1
			}
		}
	}
}

// isFull reports whether a layer has all the edges that FixedCounts allows it.
func (w *walker) isFull(l *graph.Layer) bool {
	return w.FixedCounts && len(w.signs[l.Name]) >= l.Wiring.Len()
}

// drawSource returns one for a target, or none. In a full layer, that is among the edges so far.
func (w *walker) drawSource(l *graph.Layer, target int) []int {
	if taken := w.taken[l][target]; w.isFull(l) {
		return lists.Pick(taken, graph.Sample(len(taken), 1, w.rng))
	}
	return drawSources(l, target, 1, w.rng)
}

// cross returns a random way back through a stage, or nil at a dead end.
func (w *walker) cross(stage, target int) (path []graph.Edge) {
	l, least := w.stages[stage], 1
	if l.Steps > 0 {
		least += w.rng.IntN(max(l.Hops(), 1))
	}
	for len(path) < l.Hops() {
		if l.Gates > 0 {
			target += w.rng.IntN(l.Gates) * len(l.Cells())
		}
		sources := w.drawSource(l, target)
		if len(sources) == 0 {
			break
		}
		path, target = append(path, graph.Edge{Source: sources[0], Target: target}), sources[0]
		if l.Steps == 0 || len(path) >= least && w.fed[stage][target] {
			return path
		}
	}
	return nil
}

// drawSources returns n different sources for a target, or all that the layer offers.
func drawSources(l *graph.Layer, target, n int, rng *rand.Rand) []int {
	if !l.Given && !l.Auxiliary && !l.Frozen {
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
