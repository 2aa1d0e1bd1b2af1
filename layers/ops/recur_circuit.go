package ops

import (
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Place implements [Placer]. Without gates, an input neuron is one with the neuron that feeds it, at the first step.
// A gated cell is one neuron, which is the target of each of its rows, and of those that compute its drive.
func (op Recur) Place(p *Placing) [][]int {
	n := p.Node
	if op = op.filledFor(n); op.isFilter(n) {
		return [][]int{p.In[0], op.stateNeurons(p.In[0])}[:len(n.Out)]
	}
	if !p.Shows(n.In[RecurWeights]) {
		return p.MixAll()
	}
	neurons, places := op.placeNeurons(p), size(leadingAxes(n.In[0].Type))
	if state := p.In[RecurState]; state != nil {
		p.Feed(n.Name+"-state", state, slices.Repeat(op.stateNeurons(neurons), places))
	}
	l := p.Join(n.In[RecurWeights], neurons, slices.Repeat(neurons, op.Cell.Gates()), op.Activation)
	l.Steps, l.Repeats, l.Clamped = op.Steps, places, op.Clamp
	if op.Cell.IsGated() {
		l.Gates, l.Twice = op.Cell.Gates(), op.Cell == GRUResetFirst
	}
	l.Series = n.In[0].HasTime() || n.In[RecurState] != nil
	if p.Shows(n.In[RecurGaps]) {
		gaps := p.Join(n.In[RecurGaps], neurons, neurons, "")
		gaps.Steps, gaps.Repeats, gaps.Series, gaps.Electrical = l.Steps, l.Repeats, l.Series, true
	}
	outputs := slices.Repeat(lists.Pick(neurons, op.Outputs), places*op.times(op.OutputPerStep))
	return [][]int{outputs, slices.Repeat(op.stateNeurons(neurons), places)}[:len(n.Out)]
}

// isFilter reports whether each neuron only follows its own input, frame by frame, since there can be no edges.
func (op Recur) isFilter(n *Node) bool {
	w, all := n.In[RecurWeights], lists.Indices(len(op.Owner))
	hasNoEdges := !isParam(w) && w.Tensor().Wiring != nil && w.Tensor().Wiring.Len() == 0 && n.In[RecurGaps] == nil
	return hasNoEdges && op.EveryFrame && slices.Equal(op.Inputs, all) && slices.Equal(op.Outputs, all)
}

// placeNeurons returns the op's neurons, with the input leading to them.
func (op Recur) placeNeurons(p *Placing) []int {
	first, laterSteps := p.In[0][:len(op.Inputs)], p.In[0][len(op.Inputs):]
	if slices.Equal(p.In[0], slices.Repeat(first, len(p.In[0])/len(first))) { // as after a product for each step
		laterSteps = nil
	}
	if op.Cell.IsGated() {
		if laterSteps == nil && !p.isShared[0] {
			if cells := p.AsGates(first, len(op.Owner)); cells != nil {
				return cells
			}
		}
		neurons := p.AddNeurons(len(op.Owner))
		p.Feed(p.Node.Name+"-gates", slices.Concat(first, laterSteps), neurons)
		return neurons
	}
	neurons := p.Driven(len(op.Owner), op.Inputs, 0)
	if len(laterSteps) > 0 {
		p.Feed(p.Node.Name+"-steps", laterSteps, lists.Pick(neurons, op.Inputs))
	}
	return neurons
}

// stateNeurons returns the neuron of each value in a state. The number of frames goes with the first.
func (op Recur) stateNeurons(neurons []int) []int {
	state := slices.Repeat(neurons, op.Cell.stateParts())
	if op.Summarizes() {
		state = slices.Concat(state, lists.Pick(neurons, op.Outputs), neurons[:1])
	}
	return state
}

// Need implements [Narrower]. Leaky cells keep their size.
func (op Recur) Need(n *Node, in, out []Marks) {
	state := n.In[RecurState]
	sharesState := op.GivesState || state != nil && (state.From != nil || !n.In[0].HasTime())
	switch {
	case n.In[RecurLogTau] != nil || n.In[RecurWeights].Tensor().Wiring == nil || sharesState:
		keepAll(in, out)
	case op.Cell.IsGated():
		in[RecurState].KeepAll()
		op.filledFor(n).needGated(n.In[RecurWeights].Tensor(), in[0], out[0])
	case !n.In[0].IsFlat():
		keepAll(in, out)
	default:
		op.needPlain(n, in, out)
	}
}

// needGated keeps a cell in each gate and at each step, if it is read at one or has a path to one that is. A mark
// on its drive does not keep it, since a product for each step marks all its results.
func (op Recur) needGated(weights Tensor, x, y Marks) {
	kept := make(Marks, len(op.Owner))
	for _, i := range lists.Marked(y) {
		kept[op.Outputs[i%len(op.Outputs)]] = true
	}
	for before := Marks(nil); !slices.Equal(before, kept); {
		before = slices.Clone(kept)
		kept.keepSources(weights, slices.Repeat(before, op.Cell.Gates()))
	}
	for i := range x {
		x[i] = x[i] || kept[i%len(kept)]
	}
	copy(y, slices.Repeat(lists.Pick(kept, op.Outputs), len(y)/len(op.Outputs)))
}

func (op Recur) needPlain(n *Node, in, out []Marks) {
	if op.times(op.OutputPerStep) > 1 {
		out[0].KeepAll()
	}
	op = op.filledFor(n)
	kept := op.Kept(n.In[RecurWeights].Tensor().Wiring, lists.Marked(in[0]), lists.Marked(out[0]))
	for i := range in[0] {
		in[0][i] = op.InputPerStep || kept[op.Inputs[i]]
	}
}

// Kept marks the neurons that take some elements of the input, or have a path to some elements of the output.
func (op Recur) Kept(w *graph.Wiring, in, out []int) Marks {
	op = op.Filled(w.Targets())
	read := lists.Map(out, func(i int) int { return op.Outputs[i%len(op.Outputs)] })
	kept := lists.Map((&graph.Graph{Wiring: w}).DistancesTo(read...), func(distance int) bool { return distance >= 0 })
	for _, i := range in {
		kept[op.Inputs[i%len(op.Inputs)]] = true
	}
	return kept
}
