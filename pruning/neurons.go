package pruning

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Neurons is the [Strategy] that removes whole hidden neurons, with all their
// edges, until at most the budget is left. Network.Compact can then drop them. In a convolution they are filters.
//
// A neuron's worth is the norm of its incoming weights times that of its outgoing
// ones, relative to the mean in its layer. Each layer keeps its best neuron.
type Neurons struct {
	When Schedule // as in Prune
}

// Traits implements [Describer].
func (Neurons) Traits() Traits { return Traits{NeedsBudget: true, OwnSpread: true} }

// Due implements [Strategy].
func (n Neurons) Due(c Clock) bool { return Prune{When: n.When}.Due(c) }

// Propose implements [Strategy].
func (n Neurons) Propose(v *View) (Plan, error) {
	target := v.target(n.When)
	if v.Edges() <= target {
		return Plan{}, v.checkBudget()
	}
	// The edges of the first k neurons to go are those whose earlier end is among them.
	order := expendable(v)
	rank, lost := slices.Repeat([]int{len(order)}, v.Circuit.Neurons), make([]int, len(order)+1)
	for k, neuron := range order {
		rank[neuron] = k
	}
	for _, l := range v.Layers {
		for _, e := range l.Wiring.All() {
			lost[min(rank[l.Sources[l.SourceOf(e)]], rank[l.Targets[e.Target]])] += v.Cost(l)
		}
	}
	left := v.Edges()
	for k := range order {
		left -= lost[k]
		if left <= target {
			return Plan{Edits: v.Circuit.Without(lists.Map(rank, func(r int) bool { return r <= k }))}, nil
		}
	}
	return Plan{}, fmt.Errorf("without all the hidden neurons that can go, %d %s are left: want a budget of at least that, not %d",
		left, v.unit.Unit(), v.Budget)
}

// expendable returns the hidden neurons that may go, the least worth first.
func expendable(v *View) []int {
	c := v.Circuit
	in, out, fixed := make([]float64, c.Neurons), make([]float64, c.Neurons), ones(c.Neurons, slices.Concat(c.Inputs, c.Outputs))
	for _, l := range c.Stages() {
		for i, e := range l.Wiring.All() {
			square := float64(l.Weights[i]) * float64(l.Weights[i])
			in[l.Targets[e.Target]] += square
			out[l.Sources[l.SourceOf(e)]] += square
		}
	}
	wired := make([]bool, c.Neurons) // a link alone does not keep a neuron
	for _, l := range c.Layers {
		for i, e := range l.Wiring.All() {
			if l.Weights[i] != 0 {
				wired[l.Targets[e.Target]], wired[l.Sources[l.SourceOf(e)]] = true, true
			}
		}
	}
	worth := make([]float64, c.Neurons)
	ascending := func(a, b int) int { return cmp.Or(cmp.Compare(worth[a], worth[b]), a-b) }
	var order []int
	for _, l := range v.Layers {
		hidden := slices.DeleteFunc(slices.Clone(l.Cells()), func(n int) bool { return fixed[n] > 0 || !wired[n] })
		norms := func(n int) float64 { return math.Sqrt(in[n] * out[n]) }
		mean := cmp.Or(lists.Sum(hidden, norms), 1) / float64(len(hidden))
		for _, n := range hidden {
			worth[n], fixed[n] = norms(n)/mean, 1
		}
		slices.SortFunc(hidden, ascending)
		order = append(order, hidden[:max(len(hidden)-1, 0)]...)
	}
	slices.SortFunc(order, ascending)
	return order
}
