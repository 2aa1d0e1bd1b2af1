package layers

import (
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Compact returns a copy of the network without the neurons that no longer
// matter. Its inputs, outputs and, up to rounding, predictions are the same.
//
// A neuron goes if it has no path to an output. A feed-forward neuron without
// inputs goes too, and its constant output into the next layer's bias.
func (n *Network) Compact() (*Network, error) {
	content, err := n.MarshalBinary()
	if err != nil {
		return nil, err
	}
	work, err := Unmarshal(content)
	if err == nil {
		err = work.foldConstants()
	}
	if err != nil {
		return nil, err
	}
	chain, needed := work.layers, lists.Indices(work.Outputs())
	for i, l := range slices.Backward(chain) {
		if chain[i], needed, err = shrink(l, needed, hasFixedOutputs(chain[:i])); err != nil {
			return nil, err
		}
	}
	compact, err := NewNetwork(n.loss, chain...)
	if err != nil {
		return nil, err
	}
	compact.Info, compact.Threads = work.Info, n.Threads
	return compact, nil
}

// foldConstants moves the output of sparse layers' neurons that have no edges in
// into the bias of the next sparse layer.
func (n *Network) foldConstants() error {
	var previous *Sparse
	for _, l := range n.layers {
		if _, ok := l.(*Dropout); ok {
			continue
		}
		next, _ := l.(*Sparse)
		if previous != nil && next != nil && next.bias != nil {
			edit, degrees := graph.Edit{Layer: next.name}, previous.wiring.InDegrees()
			outputs := make([]lanes, len(degrees))
			for i, b := range previous.biasValues() {
				outputs[i][0] = b
			}
			previous.act.Apply(outputs)
			for i, e := range next.wiring.All() {
				if degrees[e.Source] == 0 {
					next.bias.values[e.Target] += next.weights.values[i] * outputs[e.Source][0]
					edit.Remove = append(edit.Remove, e)
				}
			}
			if err := n.Rewire([]graph.Edit{edit}, true); err != nil {
				return err
			}
		}
		previous = next
	}
	return nil
}

// hasFixedOutputs reports whether the layers must keep all of their outputs.
func hasFixedOutputs(chain []Layer) bool {
	for i, l := range slices.Backward(chain) {
		if d := l.describe(); d.Kind == "relay" { // it drops an input with each driven neuron
			return hasFixedOutputs(chain[:i])
		} else if l.Params() != nil {
			return d.EveryStep
		}
	}
	return true // these are the network's inputs
}

// shrink returns a layer that gives only the listed outputs, and the inputs that it takes.
func shrink(l Layer, outputs []int, allInputs bool) (_ Layer, inputs []int, err error) {
	d := l.describe()
	var sources, targets []int
	switch l := l.(type) {
	case *Dropout:
		l, err = NewDropout(d.Name, len(outputs), d.Rate, d.Seed)
		return l, outputs, err
	case *Scale:
		l, err = NewScale(d.Name, datasets.Scaling{Mean: lists.Pick(d.Mean, outputs), Deviation: lists.Pick(d.Deviation, outputs)}, d.Inverse)
		return l, outputs, err
	case *Sparse:
		targets, sources = outputs, l.sourcesOf(outputs, allInputs)
		inputs = sources
	case *Relay:
		sources, targets, inputs, d.Bypass = l.shrunk(outputs, allInputs)
	case *Recurrent:
		sources, inputs, d.Dynamics = l.shrunk(outputs, allInputs)
		targets = sources
	}
	smaller, err := l.(weighted).synapses().between(d, sources, targets)
	return smaller, inputs, err
}

// sourcesOf returns the sources with an edge to one of the targets, and at least one.
func (s *Synapses) sourcesOf(targets []int, all bool) []int {
	start, source := s.wiring.Rows()
	used := make([]bool, s.wiring.Sources())
	for _, t := range targets {
		for _, from := range source[start[t]:start[t+1]] {
			used[from] = true
		}
	}
	used[0] = used[0] || !slices.Contains(used, true)
	return slices.DeleteFunc(lists.Indices(len(used)), func(i int) bool { return !used[i] && !all })
}

// shrunk keeps the neurons and carried values that are among the outputs.
func (l *Relay) shrunk(outputs []int, allInputs bool) (sources, targets, inputs []int, b Bypass) {
	own, _ := slices.BinarySearch(outputs, l.wiring.Targets())
	targets = outputs[:own]
	sources = l.sourcesOf(targets, allInputs)
	inputs = slices.Clone(sources)
	for i, n := range l.bypass.Driven {
		if place, kept := slices.BinarySearch(targets, n); kept {
			b.Driven, inputs = append(b.Driven, place), append(inputs, l.wiring.Sources()+i)
		}
	}
	for _, carried := range outputs[own:] {
		b.Carried, inputs = b.Carried+1, append(inputs, l.Inputs()-l.Outputs()+carried)
	}
	return sources, targets, inputs, b
}

// shrunk keeps the neurons with a path to one of the outputs.
func (l *Recurrent) shrunk(outputs []int, allInputs bool) (neurons, inputs []int, d Dynamics) {
	d = l.Dynamics()
	if !d.EveryStep {
		d.OutputNeurons = lists.Pick(d.OutputNeurons, outputs)
	}
	distances := (&graph.Graph{Wiring: l.wiring}).DistancesTo(d.OutputNeurons...)
	for i, n := range d.InputNeurons {
		if allInputs || d.Sequence || i == 0 {
			distances[n] = 0
		}
		if distances[n] >= 0 {
			inputs = append(inputs, i)
		}
	}
	d.InputNeurons = lists.Pick(d.InputNeurons, inputs)
	if d.Sequence {
		inputs = lists.Indices(l.Inputs())
	}
	neurons = slices.DeleteFunc(lists.Indices(len(distances)), func(n int) bool { return distances[n] < 0 })
	for _, list := range [][]int{d.InputNeurons, d.OutputNeurons} {
		for i, n := range list {
			list[i], _ = slices.BinarySearch(neurons, n)
		}
	}
	return neurons, inputs, d
}

// between returns the described layer with the edges between two ascending lists of neurons.
func (s *Synapses) between(d description, sources, targets []int) (Layer, error) {
	wiring, err := (&graph.Graph{Wiring: s.wiring}).Between(sources, targets)
	if err != nil {
		return nil, err
	}
	d.Names, d.Signs = lists.Pick(d.Names, targets), lists.Pick(d.Signs, sources)
	l, err := d.build(wiring)
	if err != nil {
		return nil, err
	}
	for i, e := range wiring.All() {
		from, _ := s.wiring.Find(graph.Edge{Source: sources[e.Source], Target: targets[e.Target]})
		l.synapses().weights.values[i] = s.weights.values[from]
	}
	copy(l.synapses().biasValues(), lists.Pick(s.biasValues(), targets))
	for i, p := range l.Params() {
		p.Frozen = s.Params()[i].Frozen
	}
	return l, nil
}
