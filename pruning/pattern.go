package pruning

import (
	"fmt"

	"github.com/coppice-ml/coppice/graph"
)

// Pattern is the [Strategy] of N:M sparsity, such as 2:4. Each neuron keeps the N edges with the highest scores from
// each M sources in a row. It is a [Prune] with a [Block] of its own, which decides the budget and each layer's share.
type Pattern struct {
	N, M  int
	Score Score    // Magnitude by default
	When  Schedule // by default all at once, after half of the run
}

func (p Pattern) block() Block { return Block{Targets: 1, Sources: p.M, Keep: p.N} }

// Budget implements [Budgeter].
func (p Pattern) Budget(c *graph.Circuit) (edges int, err error) {
	if p.N < 1 || p.M <= p.N {
		return 0, fmt.Errorf("the pattern is %d:%d, want 1 or more edges from a larger number of sources, as in 2:4", p.N, p.M)
	}
	return p.block().budget(c.Budgeted()), nil
}

func (p Pattern) prune() Prune {
	if p.When == nil {
		p.When = At(0.5)
	}
	return Prune{When: p.When, Score: p.Score}
}

// Due implements [Strategy].
func (p Pattern) Due(c Clock) bool { return p.prune().Due(c) }

// Propose implements [Strategy].
func (p Pattern) Propose(v *View) (Plan, error) {
	if v.Spread != nil || v.Block != (Block{}) {
		return Plan{}, fmt.Errorf("the pattern %d:%d decides each layer's edges, want no spread and no block", p.N, p.M)
	}
	own := *v
	own.Block = p.block()
	return p.prune().Propose(&own)
}
