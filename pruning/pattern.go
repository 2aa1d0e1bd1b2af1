package pruning

import (
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
)

// Pattern is the [Strategy] of N:M sparsity, such as 2:4. Each neuron keeps the N edges with the highest scores
// from each M sources in a row, counted from the first. That decides the budget, and how the layers share it.
type Pattern struct {
	N, M  int
	Score Score    // Magnitude by default
	When  Schedule // by default all at once, after half of the run
}

// Budget implements [Budgeter].
func (p Pattern) Budget(c *graph.Circuit) (edges int, err error) {
	if p.N < 1 || p.M <= p.N {
		return 0, fmt.Errorf("the pattern is %d:%d, want 1 or more edges from a larger number of sources, as in 2:4", p.N, p.M)
	}
	for _, l := range c.Budgeted() {
		p.eachGroup(l.Wiring, func(from, to int) { edges += min(to-from, p.N) })
	}
	return edges, nil
}

// eachGroup calls do with the range of the edges that compete.
func (p Pattern) eachGroup(w *graph.Wiring, do func(from, to int)) {
	from, group := 0, graph.Edge{}
	for i, e := range w.All() {
		if e.Source /= p.M; e != group {
			do(from, i)
			from, group = i, e
		}
	}
	do(from, w.Len())
}

func (p Pattern) prune() Prune {
	if p.When == nil {
		p.When = At(0.5)
	}
	return Prune{When: p.When, Score: func(v *View) ([][]float32, error) {
		all, err := v.score(p.Score)
		for i := 0; i < len(all) && err == nil; i++ {
			all[i] = slices.Clone(all[i])
			p.eachGroup(v.Layers[i].Wiring, func(from, to int) {
				for _, k := range ascending(all[i][from:to])[max(to-from-p.N, 0):] {
					all[i][from+k] = float32(math.Inf(1))
				}
			})
		}
		return all, err
	}}
}

// Due implements [Strategy].
func (p Pattern) Due(c Clock) bool { return p.prune().Due(c) }

// Propose implements [Strategy].
func (p Pattern) Propose(v *View) (Plan, error) {
	if v.Spread != nil {
		return Plan{}, fmt.Errorf("the pattern %d:%d decides each layer's edges, want no spread", p.N, p.M)
	}
	return p.prune().Propose(v)
}
