package layers

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

func init() {
	registerWith(string(ops.LSTM), NewLSTM)
	registerWith(string(ops.GRU), NewGRU)
}

// Timing says how gated cells go through time. It needs either Steps or Series.
type Timing struct {
	// Steps is the number in a sample, which holds their inputs one after another.
	Steps int `json:"steps,omitempty"`
	// Series makes the network take sequences of any length, with a step for each frame. The layers before this one
	// apply to each frame, and with EveryStep so do those after it.
	Series bool `json:"series,omitempty"`
	// EveryStep outputs the cells after each step, not just the last.
	EveryStep bool `json:"every_step,omitempty"`
	// Mean outputs their mean over the frames of a sequence.
	Mean bool `json:"mean,omitempty"`
	// Reverse goes through a fixed number of steps from the last to the first. Each step's output stays in its place.
	Reverse bool `json:"reverse,omitempty"`
}

func (t Timing) check() error {
	switch {
	case t.Series && (t.Steps != 0 || t.Reverse):
		return errors.New("the layer is for sequences of any length, want no Steps and no Reverse with Series")
	case !t.Series && (t.Steps < 1 || t.Steps > limit.Steps):
		return fmt.Errorf("there are %d steps, want 1 to %d, or Series for any length", t.Steps, limit.Steps)
	case t.Mean && (!t.Series || t.EveryStep):
		return errors.New("the mean over time needs Series, without EveryStep")
	}
	return nil
}

// Gated is a layer of LSTM or GRU cells, which start at rest. It computes what PyTorch's layer does.
//
// It has two sets of edges: NAME.input from a step's inputs, and NAME.recurrent from the cells. Each has a row for
// each gate of each cell, one gate after another in the order of [ops.Recur]. In a circuit, a cell is one neuron.
type Gated struct {
	Base
	cell             ops.Cell
	timing           Timing
	input, recurrent *Synapses
}

// NewLSTM returns an initialized layer of c.Outputs cells, which take c.Inputs values at each step.
//
// A Budget covers both sets of edges, at one density. A Wiring is that among the cells: each gate gets it, and the
// input's edges are full. The Activation is that of the candidate and the output, and Tanh by default.
func NewLSTM(c Config, t Timing) (*Gated, error) { return newGated(ops.LSTM, c, t) }

// NewGRU is [NewLSTM] for GRU cells.
func NewGRU(c Config, t Timing) (*Gated, error) { return newGated(ops.GRU, c, t) }

func newGated(kind ops.Cell, c Config, t Timing) (*Gated, error) {
	if err := checkName(c.Name); err != nil {
		return nil, err
	}
	c.Activation = cmp.Or(c.Activation, Tanh)
	if c.Wiring != nil {
		c.Outputs = cmp.Or(c.Outputs, c.Wiring.Targets())
	}
	input, recurrent, err := gatedParts(kind, c, t)
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", c.Name, err)
	}
	l := &Gated{cell: kind, timing: t}
	if l.input, err = newSynapses(input, Linear); err != nil {
		return nil, err
	}
	if l.recurrent, err = newSynapses(recurrent, Tanh); err != nil {
		return nil, err
	}
	c.Wiring = nil
	l.Base = NewBase(c, slices.Concat(l.input.Params(), l.recurrent.Params())...)
	return l, initializeAlone(l, c, l.input, l.recurrent)
}

// gatedParts returns the configs of the two sets of edges.
func gatedParts(kind ops.Cell, c Config, t Timing) (input, recurrent Config, err error) {
	if err := cmp.Or(t.check(), checkGated(kind, c, t)); err != nil {
		return c, c, err
	}
	cells, rows := c.Outputs, kind.Gates()*c.Outputs
	input, recurrent = c.Part("input"), c.Part("recurrent")
	input.Outputs, input.Activation, input.Wiring = rows, Linear, nil
	recurrent.Inputs, recurrent.Outputs = cells, rows
	recurrent.NoBias = c.NoBias || kind == ops.LSTM // whose second bias would only add to the first
	switch {
	case c.Wiring != nil:
		input.Budget = graph.Budget{}
		recurrent.Wiring, err = forEachGate(c.Wiring, kind.Gates())
	case !c.Budget.IsZero():
		var edges int
		edges, err = c.Budget.Count(rows*(c.Inputs+cells), c.Inputs+cells)
		fromInputs := max(1, int(float64(edges)*float64(c.Inputs)/float64(c.Inputs+cells)+0.5))
		input.Budget, recurrent.Budget = graph.Edges(fromInputs), graph.Edges(edges-fromInputs)
	}
	return input, recurrent, err
}

func checkGated(kind ops.Cell, c Config, t Timing) error {
	act, err := c.Activation.kernel()
	values := float64(max(t.Steps, 1)) * max(float64(c.Inputs), float64(kind.Gates())*float64(c.Outputs))
	switch w := c.Wiring; {
	case err != nil:
		return err
	case act.NeedsInput():
		return fmt.Errorf("the activation is %s, whose output does not tell its slope: want one such as tanh", act)
	case min(c.Inputs, c.Outputs) < 1 || values > limit.Width:
		return fmt.Errorf("there are %d inputs and %d cells, want 1 or more, and at most %d values in all steps",
			c.Inputs, c.Outputs, limit.Width)
	case w != nil && (w.Sources() != c.Outputs || w.Targets() != c.Outputs):
		return fmt.Errorf("the wiring joins %d to %d neurons, want the %d cells on both sides",
			w.Sources(), w.Targets(), c.Outputs)
	case !reflect.ValueOf(c.Neurons).IsZero():
		return errors.New("the neurons have names, groups or signs, want none for gated cells")
	}
	return nil
}

// forEachGate returns the rows of a wiring so many times over.
func forEachGate(w *graph.Wiring, gates int) (*graph.Wiring, error) {
	var edges []graph.Edge
	for gate := range gates {
		for _, e := range w.All() {
			edges = append(edges, graph.Edge{Source: e.Source, Target: gate*w.Targets() + e.Target})
		}
	}
	return graph.NewWiring(w.Sources(), gates*w.Targets(), edges)
}

func (l *Gated) kind() string  { return string(l.cell) }
func (l *Gated) settings() any { return l.timing }

// Timing returns how the layer goes through time.
func (l *Gated) Timing() Timing { return l.timing }

// Synapses returns the edges from a step's inputs, and those from the cells. The latter have a bias only in a GRU.
func (l *Gated) Synapses() (input, recurrent *Synapses) { return l.input, l.recurrent }

// Inputs implements [Layer].
func (l *Gated) Inputs() int { return l.Base.Inputs() * max(l.timing.Steps, 1) }

// Outputs implements [Layer].
func (l *Gated) Outputs() int {
	if l.timing.EveryStep {
		return l.Base.Outputs() * max(l.timing.Steps, 1)
	}
	return l.Base.Outputs()
}

// TakesSequences implements [Sequential].
func (l *Gated) TakesSequences() bool { return l.timing.Series }

// Apply implements [Layer].
func (l *Gated) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

// Build implements [Builder].
func (l *Gated) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	t := l.timing
	op := ops.Recur{Cell: l.cell, Steps: max(t.Steps, 1), Activation: ops.Activation(l.recurrent.activation)}
	shape := []int{l.Base.Inputs()}
	if t.Series {
		op.EveryFrame, op.Mean = t.EveryStep, t.Mean
	} else {
		op.InputPerStep, op.OutputPerStep, op.Reverse = true, t.EveryStep, t.Reverse
		shape = []int{t.Steps, l.Base.Inputs()}
	}
	if !b.OK(checkSeries(l.Name(), t.Series, x)) {
		return nil
	}
	in := make([]*ops.Value, ops.RecurLogTau+1)
	in[0] = b.Add(ops.Linear{}, b.Reshape(x, shape...), l.input.weights.Value(), l.input.bias.Value())
	in[ops.RecurWeights], in[ops.RecurBias] = l.recurrent.weights.Value(), l.recurrent.bias.Value()
	return addRecur(b, op, in)
}

// Shrink implements [Shrinker].
func (l *Gated) Shrink(in, out []int) (Layer, error) {
	c, gates := l.config(), l.cell.Gates()
	inputs := lists.Filter(in, func(i int) bool { return i < c.Inputs }) // of the first step, which all are like
	cells := lists.Filter(out, func(i int) bool { return i < c.Outputs })
	rows := lists.Flat(lists.Indices(gates), func(gate int) []int {
		return lists.Map(cells, func(i int) int { return gate*c.Outputs + i })
	})
	input, inputErr := l.input.between(inputs, rows)
	recurrent, err := l.recurrent.between(cells, rows)
	if err = cmp.Or(inputErr, err); err != nil {
		return nil, err
	}
	c.Inputs, c.Outputs = len(inputs), len(cells)
	base := NewBase(c, slices.Concat(input.Params(), recurrent.Params())...)
	return &Gated{base, l.cell, l.timing, input, recurrent}, nil
}
