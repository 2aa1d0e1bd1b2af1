package plots

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// ringNeurons have room for their names around a ring.
const ringNeurons = 100

// A layout has the places of a graph's neurons, within the square from -1 to 1.
type layout struct {
	places []point
	// isRing says that they lie on the unit circle. Columns, if not nil, has the neurons of each from left to right.
	isRing  bool
	columns [][]int
}

// arrange chooses columns for many neurons that mostly feed forward, a ring for few, and otherwise forces.
func arrange(ctx context.Context, g *graph.Graph) (l layout, err error) {
	order := newLineup(lists.Map(lists.Indices(g.Len()), g.Name), g.Groups).order
	columns, isAcyclic := byDepth(g, order)
	switch hasManyInputs := 2*len(columns[0]) > g.Len() && len(columns) > 1; {
	case g.Len() > labeledNeurons && (isAcyclic && len(columns) > 1 && len(columns) <= 12 || hasManyInputs):
		return inColumns(columns, g.Len(), isAcyclic), nil
	case g.Len() <= ringNeurons:
		return onRing(order), nil
	}
	l.places, err = settle(ctx, g)
	return l, err
}

func onRing(order []int) layout {
	l := layout{places: make([]point, len(order)), isRing: true}
	for i, n := range order {
		sin, cos := math.Sincos(2 * math.Pi * (float64(i) + 0.5) / float64(len(order)))
		l.places[n] = point{-sin, cos}
	}
	return l
}

// byDepth sorts neurons by their longest path from one that nothing feeds. If there is a cycle, it has
// three columns: those, the others that have an edge out, and the rest.
func byDepth(g *graph.Graph, order []int) (columns [][]int, isAcyclic bool) {
	waiting, out := g.Wiring.InDegrees(), g.Wiring.Reversed()
	starts, targets := out.Rows()
	sources := lists.Filter(order, func(n int) bool { return waiting[n] == 0 })
	placed := 0
	for column := sources; column != nil; {
		var next []int
		for _, n := range column {
			for _, target := range targets[starts[n]:starts[n+1]] {
				if waiting[target]--; waiting[target] == 0 {
					next = append(next, int(target))
				}
			}
		}
		slices.Sort(next)
		columns, placed, column = append(columns, column), placed+len(column), next
	}
	if placed == g.Len() {
		return columns, true
	}
	in, feeds := g.Wiring.InDegrees(), g.Wiring.OutDegrees()
	columns = [][]int{sources, lists.Filter(order, func(n int) bool { return in[n] > 0 && feeds[n] > 0 })}
	if sinks := lists.Filter(order, func(n int) bool { return in[n] > 0 && feeds[n] == 0 }); sinks != nil {
		columns = append(columns, sinks)
	}
	return columns, false
}

// inColumns bends a column with cycles into a ring, so that its own edges show.
func inColumns(columns [][]int, neurons int, isAcyclic bool) layout {
	l := layout{places: make([]point, neurons), columns: columns}
	for k, column := range columns {
		x, height := -1+2*float64(k)/float64(len(columns)-1), min(1, 0.06*float64(len(column)))
		for i, n := range column {
			share := (float64(i) + 0.5) / float64(len(column))
			l.places[n] = point{x, height * (1 - 2*share)}
			if sin, cos := math.Sincos(2 * math.Pi * share); !isAcyclic && k == 1 {
				l.places[n] = point{min(x, 0.6) - 0.35*sin, 0.6 * cos}
			}
		}
	}
	return l
}

// byDegree returns a graph's neurons, those with the most edges first.
func byDegree(g *graph.Graph) []int {
	in, out := g.Wiring.InDegrees(), g.Wiring.OutDegrees()
	return slices.SortedStableFunc(slices.Values(lists.Indices(g.Len())), func(a, b int) int { return cmp.Compare(in[b]+out[b], in[a]+out[a]) })
}
