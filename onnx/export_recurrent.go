package onnx

import (
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/cell"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// exportRecur writes the steps for one sample or frame. Each place along the leading axes becomes a sample.
func exportRecur(n exportNode) []term {
	r := newRecurrence(n)
	state := r.firstState()
	var y term
	if drive, ok := r.driveOfOperator(); ok {
		y, state.h, state.v = r.asOperator(drive, state.h, state.v)
	} else {
		y, state.h, state.v = r.stepByStep(state.h, state.v)
	}
	if r.err != nil {
		return nil
	}
	if len(n.Out) == 1 {
		return []term{r.shaped(y, 0)} // which is also the mean of one frame
	}
	switch {
	case r.Mean:
		state.total = r.apply("Add", state.total, y.name)
		state.frames = r.apply("Add", state.frames, r.floats([]float32{1}))
		y = r.apply("Div", state.total, state.frames.name)
	case r.Summarizes():
		state.total = y
	}
	return []term{r.shaped(y, 0), r.shaped(r.joinState(state), 1)}
}

// shaped gives an output its leading axes again.
func (r *recurrence) shaped(y term, output int) term {
	if r.Out[output].IsFlat() {
		return y
	}
	return r.reshape(y, r.Out[output].Fixed()...)
}

// allSteps returns the input with the values of all steps side by side.
func (r *recurrence) allSteps() term {
	if r.InputPerStep {
		return r.reshape(r.terms[0], r.Steps*len(r.Inputs))
	}
	return r.input(0)
}

// stepByStep writes the arithmetic of each step. It returns the outputs, and the last h and v.
func (r *recurrence) stepByStep(h, v term) (_, _, _ term) {
	if r.Steps > limit.ExportSteps {
		r.fail(fmt.Errorf("it has %d steps, want at most %d in ONNX", r.Steps, limit.ExportSteps))
		return h, h, v
	}
	x, step, order := r.allSteps(), r.stepper(), lists.Indices(r.Steps)
	if r.Reverse {
		slices.Reverse(order)
	}
	var drive term
	var outputs []term
	for i, place := range order {
		if i == 0 || r.InputPerStep {
			drive = r.spread(r.stretch(x, 1, place*len(r.Inputs), len(r.Inputs)), r.Inputs, r.Cell.Gates()*r.neurons)
		}
		h, v = step(h, v, drive)
		if r.OutputPerStep || i == r.Steps-1 {
			outputs = append(outputs, r.pick(h, 1, r.Outputs))
		}
	}
	if r.Reverse {
		slices.Reverse(outputs)
	}
	return r.concat(1, outputs...), h, v
}

// stepper returns the function that writes one step, from h, v and the drive to the next h and v.
func (r *recurrence) stepper() func(h, v, drive term) (term, term) {
	r.synapses = r.multiplier(r.In[ops.RecurWeights].Tensor(), r.ofEachNeuron(r.In[ops.RecurBias].Tensor()))
	switch {
	case r.Cell == ops.LSTM:
		return r.lstmStep
	case r.Cell.IsGated():
		return r.gruStep
	case isLeaky(r.Node):
		r.addLeaks()
	}
	return r.step
}

// A recurrence writes the steps of a recurrent node.
type recurrence struct {
	exportNode
	ops.Recur // with all lists filled in
	neurons   int
	// synapses gives W h + b, and gaps, unless it is nil, Σ g v_other.
	synapses, gaps func(term) term
	// For leaky cells, a step keeps a part of v, and adds a share of the sums.
	kept, share string
}

func newRecurrence(n exportNode) *recurrence {
	neurons := n.In[ops.RecurWeights].Dims[1].Length
	return &recurrence{exportNode: n, Recur: n.Op.(ops.Recur).Filled(neurons), neurons: neurons}
}

func isLeaky(n *ops.Node) bool { return n.In[ops.RecurLogTau] != nil }

// ofEachNeuron returns an optional vector that has a value for each owner as one for each neuron.
func (r *recurrence) ofEachNeuron(t ops.Tensor) ops.Tensor {
	if t.Floats == nil || slices.Equal(r.Owner, lists.Indices(r.neurons)) {
		return t
	}
	return ops.Vector(lists.Pick(t.Floats, r.Owner))
}

// addLeaks writes the constants of leaky cells. With k = 1 + Σ g, a step keeps exp(-k / τ) of v.
func (r *recurrence) addLeaks() {
	var junctions graph.Builder
	leaks := slices.Repeat([]float64{1}, r.neurons)
	r.In[ops.RecurGaps].Tensor().EachWeight(func(higher, lower int, conductance float32) {
		if lower < higher && !slices.Contains(r.Silent, lower) && !slices.Contains(r.Silent, higher) {
			g := math.Abs(float64(conductance))
			junctions.Add(lower, higher, g)
			junctions.Add(higher, lower, g)
			leaks[lower], leaks[higher] = leaks[lower]+g, leaks[higher]+g
		}
	})
	both, _ := junctions.Graph(r.neurons) // whose neurons they are
	if both.Wiring.Len() > 0 {
		conductances := lists.Map(both.Weights, func(g float64) float32 { return float32(g) })
		r.gaps = r.multiplier(ops.Sparse(both.Wiring, conductances), ops.Tensor{})
	}
	kept, share := make([]float32, r.neurons), make([]float32, r.neurons)
	for i, logTau := range r.ofEachNeuron(r.In[ops.RecurLogTau].Tensor()).Floats {
		rate := leaks[i] / cell.TimeConstant(logTau)
		kept[i], share[i] = float32(math.Exp(-rate)), float32(-math.Expm1(-rate)/leaks[i])
	}
	r.kept, r.share = r.vector(kept), r.vector(share)
}

// step returns the next h and v. The drive has the input at the places of the input neurons.
func (r *recurrence) step(h, v, drive term) (term, term) {
	var sums term
	if r.Clamp {
		sums = r.synapses(r.without(r.apply("Add", r.without(h, r.Inputs), drive.name), r.Silent))
	} else {
		sums = r.apply("Add", r.synapses(r.without(h, r.Silent)), drive.name)
	}
	if r.gaps != nil {
		sums = r.apply("Add", sums, r.gaps(v).name)
	}
	if isLeaky(r.Node) {
		sums = r.apply("Add", r.apply("Mul", sums, r.share), r.apply("Mul", v, r.kept).name)
	}
	return r.without(r.activated(sums, r.Activation), r.Silent), r.without(sums, r.Silent)
}

// without sets some neurons to zero.
func (r *recurrence) without(x term, neurons []int) term {
	places := lists.Indices(r.neurons)
	for _, neuron := range neurons {
		places[neuron] = -1
	}
	return r.pick(x, 1, places)
}

// A recurrentState has the parts that [ops.Recur.StateWidth] lists, with an LSTM's c as v.
// One that a file does not keep is the zero term.
type recurrentState struct{ h, v, total, frames term }

// shortState returns the widths of the parts that a node's next step reads, and 0 for the others.
// They are what the state of a file has, unless another node reads it too.
func shortState(n *ops.Node) (widths [4]int) {
	neurons := n.In[ops.RecurWeights].Dims[1].Length
	op := n.Op.(ops.Recur).Filled(neurons)
	widths[0] = neurons
	if isLeaky(n) || op.Cell == ops.LSTM {
		widths[1] = neurons
	}
	if op.Mean {
		widths[2], widths[3] = len(op.Outputs), 1
	}
	return widths
}

// stateWidths returns those of the parts in the state that the node is given, which is short or whole.
func (r *recurrence) stateWidths() [4]int {
	rest := r.StateWidth(r.neurons)
	if r.In[ops.RecurState] != nil && r.Out[1].IsFlat() && lists.Product(r.terms[ops.RecurState].shape) < rest {
		return shortState(r.Node)
	}
	widths := [4]int{r.neurons}
	if r.Summarizes() {
		widths[2], widths[3] = len(r.Outputs), 1
	}
	widths[1] = rest - total(widths[:])
	return widths
}

// firstState returns the parts of the node's state or, if it has none, those of neurons at rest.
func (r *recurrence) firstState() recurrentState {
	var parts [4]term
	widths, first := r.stateWidths(), 0
	for i, width := range widths {
		switch {
		case width == 0:
		case r.In[ops.RecurState] == nil:
			parts[i] = r.zeros(r.anyOfEachRun(), width)
		default:
			parts[i] = r.stretch(r.reshape(r.terms[ops.RecurState], total(widths[:])), 1, first, width)
		}
		first += width
	}
	return recurrentState{parts[0], parts[1], parts[2], parts[3]}
}

// anyOfEachRun returns a term with a sample for each of the node's, and for each place along its leading axes.
func (r *recurrence) anyOfEachRun() term {
	if drive, ok := r.driveOfOperator(); ok { // whose result must stay unread
		return r.reshape(drive.terms[0], drive.In[0].Width()*r.Steps*len(r.Inputs)/drive.Out[0].Width())
	}
	return r.allSteps()
}

// joinState is the inverse of firstState.
func (r *recurrence) joinState(s recurrentState) term {
	var kept []term
	widths := r.stateWidths()
	for i, part := range []term{s.h, s.v, s.total, s.frames} {
		if widths[i] > 0 {
			kept = append(kept, part)
		}
	}
	return r.concat(1, kept...)
}
