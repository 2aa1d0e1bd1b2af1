package graph

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Reached reports for each neuron whether a signal from the inputs arrives at
// it, within the steps that the recurrent layers take.
func (c *Circuit) Reached() []bool {
	reached := mark(c.Neurons, c.Inputs)
	for _, stage := range c.together() {
		spread(stage, reached, false)
	}
	return reached
}

// Observable reports for each neuron whether it can affect an output.
func (c *Circuit) Observable() []bool {
	observable := mark(c.Neurons, c.Outputs)
	for _, stage := range slices.Backward(c.together()) {
		spread(stage, observable, true)
	}
	return observable
}

// Live counts the budgeted layers' neurons that are both reached and observable.
func (c *Circuit) Live() (n int) {
	reached, observable := c.Reached(), c.Observable()
	for _, i := range c.budgetedNeurons() {
		if reached[i] && observable[i] {
			n++
		}
	}
	return n
}

func mark(n int, neurons []int) []bool {
	marked := make([]bool, n)
	for _, i := range neurons {
		marked[i] = true
	}
	return marked
}

// together returns the stages, each recurrent one with its gap junctions.
func (c *Circuit) together() (stages [][]*Layer) {
	for _, l := range c.Stages() {
		if !l.Electrical || stages == nil {
			stages = append(stages, nil)
		}
		stages[len(stages)-1] = append(stages[len(stages)-1], l)
	}
	return stages
}

// spread moves marks along the edges of some layers, or against them, one edge a round.
func spread(layers []*Layer, marked []bool, backward bool) {
	before := make([]bool, len(marked))
	for rounds := layers[0].Hops(); rounds > 0 && !slices.Equal(before, marked); rounds-- {
		copy(before, marked)
		for _, l := range layers {
			if l.hop(marked, before, backward); l.Electrical {
				l.hop(marked, before, !backward)
			}
		}
	}
}

func (l *Layer) hop(marked, before []bool, backward bool) {
	for t, target := range l.Targets {
		sources, neurons := l.Wiring.into(t), l.Sources[l.SourceOf(Edge{0, t}):]
		if !backward {
			marked[target] = marked[target] || slices.ContainsFunc(sources, func(s int32) bool { return before[neurons[s]] })
		} else if before[target] {
			for _, s := range sources {
				marked[neurons[s]] = true
			}
		}
	}
}

// A DisconnectedError says that no path leads from an input to an output, so
// that the network's result cannot depend on its input.
type DisconnectedError struct {
	Layer string // where the signal ends
	Edges int    // in that layer
}

func (e *DisconnectedError) Error() string {
	return fmt.Sprintf("no path leads from an input to an output: the signal ends at layer %q, which has %d edges",
		e.Layer, e.Edges)
}

// CheckConnected returns a [*DisconnectedError] if no input reaches an output.
func (c *Circuit) CheckConnected() error {
	reached := c.Reached()
	some := func(neurons []int) bool { return slices.ContainsFunc(neurons, func(n int) bool { return reached[n] }) }
	if some(c.Outputs) {
		return nil
	}
	// Blame the first layer that passes nothing on, of those that pruning changes.
	culprit := c.Layers[0]
	for _, l := range c.Budgeted() {
		culprit = l
		if !some(l.Targets) {
			break
		}
	}
	return &DisconnectedError{culprit.Name, culprit.Wiring.Len()}
}

// LargestWeakShare returns the share of the budgeted layers' neurons that lie in
// their largest weakly connected component.
func (c *Circuit) LargestWeakShare() float64 {
	parent := lists.Indices(c.Neurons)
	root := func(n int) int {
		for parent[n] != n {
			parent[n], n = parent[parent[n]], parent[n]
		}
		return n
	}
	for _, l := range append(c.skeleton(), lists.Filter(c.Layers, func(l *Layer) bool { return l.Electrical })...) {
		for _, e := range l.Wiring.All() {
			parent[root(l.Sources[l.SourceOf(e)])] = root(l.Targets[e.Target])
		}
	}
	neurons, sizes := c.budgetedNeurons(), make([]int, c.Neurons)
	for _, n := range neurons {
		sizes[root(n)]++
	}
	return float64(slices.Max(sizes)) / float64(max(len(neurons), 1))
}
