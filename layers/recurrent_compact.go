package layers

import (
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// kept marks the input neurons that are listed, and the neurons with a path to a listed output.
func (l *Recurrent) kept(in, out []int) []bool {
	d := l.dynamics
	read := lists.Map(out, func(i int) int { return d.OutputNeurons[i%len(d.OutputNeurons)] })
	kept := lists.Map((&graph.Graph{Wiring: l.wiring}).DistancesTo(read...), func(distance int) bool { return distance >= 0 })
	for _, i := range in {
		kept[d.InputNeurons[i%len(d.InputNeurons)]] = true
	}
	return kept
}

func (l *Recurrent) need(in, out []bool) {
	d := l.dynamics
	if l.hasCellParams() {
		keepAll(in, out)
		return
	}
	for i := range out {
		out[i] = out[i] || d.frames(d.EveryStep) > 1
	}
	kept := l.kept(lists.Marked(in), lists.Marked(out))
	for i := range in {
		in[i] = d.Sequence || kept[d.InputNeurons[i]]
	}
}

func (l *Recurrent) shrunk(in, out []int) (Layer, error) {
	if l.hasCellParams() {
		return l, nil
	}
	d, neurons := l.dynamics, lists.Marked(l.kept(in, out))
	if d.frames(d.EveryStep) == 1 {
		d.OutputNeurons = lists.Pick(d.OutputNeurons, out)
	}
	d.InputNeurons = placesIn(neurons, lists.Pick(d.InputNeurons, in[:len(in)/d.frames(d.Sequence)]))
	d.OutputNeurons = placesIn(neurons, d.OutputNeurons)
	s, err := l.between(neurons, neurons)
	if err != nil {
		return nil, err
	}
	return newRecurrent(s, d)
}
