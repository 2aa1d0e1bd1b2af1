package graph

import "github.com/coppice-ml/coppice/internal/lists"

// A Step is an edge of one of a circuit's [Circuit.Stages], as a walk along it or against it finds it.
type Step struct {
	Layer *Layer
	Edge
	Weight float32
	// Next is the circuit's number of the neuron that the step leads to.
	Next int
}

// Steps returns, for each neuron, those along the edges that leave it, and those against the edges that reach it.
func (c *Circuit) Steps() (forward, backward [][]Step) {
	forward, backward = make([][]Step, c.Neurons), make([][]Step, c.Neurons)
	for _, l := range lists.Filter(c.Stages(), func(l *Layer) bool { return !l.IsCoupling() }) {
		for i, e := range l.Wiring.All() {
			source, target := l.Sources[l.SourceOf(e)], l.Targets[e.Target]
			forward[source] = append(forward[source], Step{l, e, l.Weights[i], target})
			backward[target] = append(backward[target], Step{l, e, l.Weights[i], source})
		}
	}
	return forward, backward
}
