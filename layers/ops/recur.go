package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/cell"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
)

func init() { Register[Recur]("recur") }

// Recur takes some steps of a group of n neurons. Each step is a sparse product, and then a cell. With f for the
// activation, the cells without gates have h = f(v):
//
//	plain:  v = W h + x + b
//	leaky:  τ v' = -v + W h + x + b + Σ g (v_other - v), solved for one unit of time
//
// A gated [Cell] has n rows of W, of b and of x for each of its gates, in ONNX's order. So x is the drive that a
// [Linear] computes for all steps. With s = W h + b, and σ for the Gate:
//
//	LSTM:   i, o, g = σ(x + s);  c = g c + i f(x₄ + s₄);  h = o f(c)
//	GRU:    z, r = σ(x + s);  h = z h + (1 - z) f(x₃ + r s₃)
//
// The first input is x, and the others are at the places [RecurState] and so on. It has one of these shapes:
//
//	[batch, inputs]                    the same x at each step
//	[batch, steps × inputs]            with InputPerStep
//	[batch, leading…, steps, inputs]   with InputPerStep; each place along the leading axes runs by itself
//	[batch, time, inputs]              a sequence; the op takes its steps for each frame
//
// The first output is the h of the output neurons after the last step. With OutputPerStep or EveryFrame it has them for
// each step or frame, along the axes that x has. If a state is given, or GivesState is set, the second output is the
// next state. So a sequence may come whole, in chunks or a frame at a time.
type Recur struct {
	// Cell is empty for plain and leaky cells, which [RecurLogTau] tells apart.
	Cell       Cell       `json:"cell,omitempty"`
	Steps      int        `json:"steps"`
	Activation Activation `json:"activation,omitempty"`
	// Gate is the function of a gated cell's gates, and the sigmoid by default.
	Gate Activation `json:"gate,omitempty"`
	// Inputs lists the neurons that take x, and Outputs those that are read. Nil stands for all. Gated cells all take x.
	Inputs  []int `json:"inputs,omitempty"`
	Outputs []int `json:"outputs,omitempty"`
	// Clamp sets the h of the input neurons to x before each step, in place of adding x.
	Clamp bool `json:"clamp,omitempty"`
	// InputPerStep says that a sample of x has values for each step, and OutputPerStep that one of the output does.
	InputPerStep  bool `json:"input_per_step,omitempty"`
	OutputPerStep bool `json:"output_per_step,omitempty"`
	// Reverse takes gated cells from the last step's input to the first. The outputs stay in the order of x.
	Reverse bool `json:"reverse,omitempty"`
	// GivesState asks for the last state, even if the neurons start at rest.
	GivesState bool `json:"gives_state,omitempty"`
	// EveryFrame makes the output a sequence, like x. Mean gives the mean of all frames since the state was at rest.
	EveryFrame bool `json:"every_frame,omitempty"`
	Mean       bool `json:"mean,omitempty"`
	// Owner has for each neuron the place of its bias and its time constant, which several may share. With nil,
	// each has its own.
	Owner []int `json:"owner,omitempty"`
	// Silent lists neurons that are held at zero, and whose gap junctions are cut. The op then has no gradient.
	Silent []int `json:"silent,omitempty"`
}

// The places of a [Recur]'s inputs after the first. Only the weights must be there.
const (
	// RecurState has [Recur.StateWidth] values for each sample and each place along the leading axes. They are 0 at
	// rest, which is where the neurons start without it.
	RecurState = iota + 1
	// RecurWeights is the matrix W, of the shape [gates × n, n]. Cells without gates have kernels only if it is sparse.
	RecurWeights
	// RecurGaps is a sparse matrix with each gap junction's g, from the lower neuron to the
	// higher. Its sign does not count.
	RecurGaps
	RecurBias
	// RecurLogTau has the logarithm of each τ. With it, the cells are leaky.
	RecurLogTau
)

// A Cell is a kind of gated cell.
type Cell string

// The gated cells.
const (
	// LSTM has the input, the output and the forget gate, and the candidate.
	LSTM Cell = "lstm"
	// GRU has the update and the reset gate, and the candidate. It is PyTorch's, and ONNX's with linear_before_reset.
	GRU Cell = "gru"
	// GRUResetFirst has W₃ (r h) + b₃ in the place of r s₃, as ONNX does by default.
	GRUResetFirst Cell = "gru-reset-first"
)

// Gates returns the number of rows that each neuron has in the weights. It is 1 for a cell without gates.
func (c Cell) Gates() int {
	switch c {
	case LSTM:
		return 4
	case GRU, GRUResetFirst:
		return 3
	}
	return 1
}

// IsGated reports whether the cell is one of the gated ones.
func (c Cell) IsGated() bool { return c.Gates() > 1 }

// stateParts returns the number of values that each neuron has in the state.
func (c Cell) stateParts() int {
	if c == GRU || c == GRUResetFirst {
		return 1
	}
	return 2
}

// blockBounds cuts the rows of the weights for so many neurons into those that read the same sources.
func (c Cell) blockBounds(neurons int) []int {
	if c == GRUResetFirst {
		return []int{0, 2 * neurons, 3 * neurons}
	}
	return []int{0, c.Gates() * neurons}
}

func (op Recur) gate() Activation { return cmp.Or(op.Gate, "sigmoid") }

// Filled returns the op for so many neurons, with lists in the place of those that are nil for all.
func (op Recur) Filled(neurons int) Recur {
	if op.Inputs == nil {
		op.Inputs = lists.Indices(op.Cell.Gates() * neurons)
	}
	for _, list := range []*[]int{&op.Outputs, &op.Owner} {
		if *list == nil {
			*list = lists.Indices(neurons)
		}
	}
	return op
}

func (op Recur) filledFor(n *Node) Recur { return op.Filled(n.In[RecurWeights].Dims[1].Length) }

// StateWidth returns the number of values in the state of so many neurons. It begins with h. Then comes v or, in an
// LSTM, c; a GRU has neither. An op that [Recur.Summarizes] has two more parts: the outputs so far and the number of
// frames so far. Those outputs are the last ones or, for a mean, their sums.
func (op Recur) StateWidth(neurons int) int {
	width := op.Cell.stateParts() * neurons
	if op.Summarizes() {
		width += len(op.Filled(neurons).Outputs) + 1
	}
	return width
}

// Summarizes reports whether the op has no values for each step or frame in its output, nor for each step in its input.
func (op Recur) Summarizes() bool { return !op.InputPerStep && !op.OutputPerStep && !op.EveryFrame }

// splitState returns the parts of a state in which each value takes so many floats. The op must be filled.
func (op Recur) splitState(state []float32, lanes int) (cells, total, frames []float32) {
	n := op.Cell.stateParts() * len(op.Owner) * lanes
	end := max(n, len(state)-lanes)
	return state[:n], state[n:end], state[end:]
}

// leadingAxes returns the lengths of those that come before the steps in an input.
func leadingAxes(x Type) []int {
	shape := x.Fixed()
	return shape[:max(len(shape)-2, 0)]
}

// times returns the number of steps that an input or output has values for.
func (op Recur) times(isPerStep bool) int {
	if isPerStep {
		return op.Steps
	}
	return 1
}

// Infer implements [Op].
func (op Recur) Infer(in []Type) ([]Type, error) {
	if err := wantInputs(in, 6); err != nil {
		return nil, err
	}
	_, n, err := wantMatrix(in[RecurWeights])
	if err = cmp.Or(err, wantFloats(in[0])); err != nil {
		return nil, err
	}
	op = op.Filled(n)
	if err := cmp.Or(op.checkGates(in), op.check(n, in), op.checkInput(in[0])); err != nil {
		return nil, err
	}
	out, state := op.outputFor(in[0]), op.stateFor(in[0], n)
	switch {
	case in[RecurState].IsAbsent() && !op.GivesState:
		return []Type{out}, nil
	case !in[RecurState].IsAbsent() && !in[RecurState].Equal(state):
		return nil, fmt.Errorf("the state is %v, want %v", in[RecurState], state)
	}
	return []Type{out, state}, nil
}

func (op Recur) checkInput(x Type) error {
	if !x.IsFlat() && op.InputPerStep {
		if want := x.WithFixed(append(leadingAxes(x), op.Steps, len(op.Inputs))...); !x.Equal(want) {
			return fmt.Errorf("the input is %v, want %v", x, want)
		}
		return nil
	}
	if want := len(op.Inputs) * op.times(op.InputPerStep); !x.IsFlat() || x.Width() != want {
		return fmt.Errorf("it takes %d inputs, want the %d values before it", want, x.Width())
	}
	return nil
}

func (op Recur) outputFor(x Type) Type {
	switch {
	case op.EveryFrame:
		return Sequences(len(op.Outputs))
	case x.IsFlat():
		return Samples(len(op.Outputs) * op.times(op.OutputPerStep))
	case op.OutputPerStep:
		return Samples(append(leadingAxes(x), op.Steps, len(op.Outputs))...)
	}
	return Samples(append(leadingAxes(x), len(op.Outputs))...)
}

func (op Recur) stateFor(x Type, neurons int) Type {
	return Samples(append(leadingAxes(x), op.StateWidth(neurons))...)
}

// checkGates refuses the settings that are only for gated cells, or only for the others.
func (op Recur) checkGates(in []Type) error {
	n := len(op.Owner)
	hasLists := !slices.Equal(op.Owner, lists.Indices(n)) || !slices.Equal(op.Inputs, lists.Indices(op.Cell.Gates()*n))
	switch {
	case op.Cell == "" && (op.Gate != "" || op.Reverse):
		return errors.New("the cells have no gates, and a function for gates or a reverse order is set: want gated ones")
	case op.Cell == "":
		return nil
	case !op.Cell.IsGated():
		return fmt.Errorf("the cell is %q, want %s, %s, %s or none", op.Cell, LSTM, GRU, GRUResetFirst)
	case op.Clamp, !in[RecurLogTau].IsAbsent(), hasLists:
		return fmt.Errorf("the cell is %s, want one without gates for input neurons, owners, a clamp or a leak", op.Cell)
	case op.Reverse && !op.InputPerStep:
		return errors.New("the steps are in reverse, want an input for each of a fixed number")
	}
	for _, a := range []Activation{op.Activation, op.gate()} {
		if err := a.check(); err != nil {
			return err
		}
		if a.find().NeedsInput() {
			return fmt.Errorf("the activation is %s, whose output does not tell its slope: "+
				"in a gated cell, want one such as tanh", a)
		}
	}
	return nil
}

func (op Recur) check(n int, in []Type) error {
	isPerStep := op.InputPerStep || op.OutputPerStep
	switch {
	case op.Steps < 1 || op.Steps > limit.Steps:
		return fmt.Errorf("there are %d steps, want 1 to %d", op.Steps, limit.Steps)
	case len(op.Owner) != n || slices.Min(op.Owner) < 0:
		return fmt.Errorf("the neurons have the owners %.40v, want one from 0 for each of %d", op.Owner, n)
	case op.Mean && (isPerStep || op.EveryFrame):
		return errors.New("the output is a mean, and there are values for each step or frame: want one of them")
	case in[0].HasTime() && isPerStep, !in[0].HasTime() && op.EveryFrame:
		return fmt.Errorf("the input is %v, want sequences for each frame's output, or samples for each step's", in[0])
	case op.Clamp && slices.ContainsFunc(op.Outputs, func(neuron int) bool { return slices.Contains(op.Inputs, neuron) }):
		return errors.New("a clamped input neuron is an output neuron too, want two separate lists")
	case !in[RecurGaps].IsAbsent() && in[RecurLogTau].IsAbsent(), op.Clamp && !in[RecurLogTau].IsAbsent():
		return errors.New("the cells do not fit: want leaky ones for gap junctions, and plain ones for clamped inputs")
	}
	owners, gates := slices.Max(op.Owner)+1, op.Cell.Gates()
	return cmp.Or(
		cell.CheckNeurons("input", op.Inputs, gates*n),
		cell.CheckNeurons("output", op.Outputs, n),
		cell.CheckNeurons("silent", op.Silent, n),
		op.Activation.check(),
		wantOptional("matrix of weights", in[RecurWeights], gates*n, n),
		wantOptional("matrix of gaps", in[RecurGaps], n, n),
		wantOptional("bias", in[RecurBias], gates*owners),
		wantOptional("list of time constants", in[RecurLogTau], owners),
	)
}

// ForRows implements [Rowwise].
func (op Recur) ForRows(n *Node, leading int) Op {
	return orNil(0 < leading && leading <= len(leadingAxes(n.In[0].Type)), op)
}

// Kernel implements [Fast]. It leaves the leading axes to a plan, which folds them.
func (op Recur) Kernel(n *Node, t Target) *Kernel {
	isDense := func(v *Value) bool { return v != nil && v.Tensor().Wiring == nil }
	isBare, filled := op.isBare(n), op.filledFor(n)
	switch {
	case size(leadingAxes(n.In[0].Type)) > 1:
		return nil
	case !op.Cell.IsGated() && (isDense(n.In[RecurWeights]) || isDense(n.In[RecurGaps])):
		return nil
	case t.Layout == Agents:
		return t.products.kernel(n)
	case !t.isAnyOf(Rows, Tiles) || t.Backward && op.Silent != nil:
		return nil
	case op.Cell == LSTM:
		return filled.loopKernel(n, t, newLSTMCells(filled, n, t))
	case op.Cell.IsGated():
		return filled.loopKernel(n, t, newGRUCells(filled, n, t))
	case isBare && !t.Serving:
		return filled.bareKernel(n, t)
	}
	return filled.loopKernel(n, t, newLeakyCells(filled, n, t))
}

// checkKinks refuses a Hessian-vector product, for which no pass of the op holds kinks.
func (op Recur) checkKinks(name string, r *Run) {
	for _, a := range [...]Activation{op.Activation, op.gate()} {
		if r.NoteKinks && a.find().Kinks() != nil {
			r.Fail(fmt.Errorf("a Hessian-vector product needs a smooth slope, and the recurrent layer %q has %s: "+
				"want a smooth one, such as tanh", name, a))
		}
	}
}
