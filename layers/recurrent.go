package layers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/cell"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

func init() {
	registerWith("recurrent", func(c Config, s recurrentSettings) (*Recurrent, error) { return s.build(c) })
}

// Dynamics say how a recurrent layer runs in time.
type Dynamics struct {
	// Cell is [Plain] by default.
	Cell Cell `json:"cell,omitempty"`
	// Steps is 25 by default, and 1 with Series.
	Steps int `json:"steps,omitempty"`
	// InputNeurons receive the input, one value each. OutputNeurons are read. By
	// default, both are all neurons.
	InputNeurons  []int `json:"input_neurons,omitempty"`
	OutputNeurons []int `json:"output_neurons,omitempty"`
	// Sequence says that a sample holds an input for each step, one after
	// another. By default it holds one input, which every step receives.
	Sequence bool `json:"sequence,omitempty"`
	// EveryStep outputs each step's state, one after another, not just the last.
	EveryStep bool `json:"every_step,omitempty"`
	// Clamp sets the input neurons to the input before each step, as sensors, in
	// place of adding it to their sums. They cannot be output neurons too.
	Clamp bool `json:"clamp,omitempty"`

	// Series makes the network take sequences of any length, as samples.Set.Sequences makes them. Each of their frames lasts
	// for the layer's Steps. The layers before this one apply to each frame, and with EveryStep so do those after it.
	Series bool `json:"series,omitempty"`
	// Mean outputs the mean over the frames of a sequence, and not the last.
	Mean bool `json:"mean,omitempty"`

	// TimeConstant is what those of [Leaky] cells start at, in steps. It is [DefaultTimeConstant] by default.
	TimeConstant float64 `json:"-"`
	// Gaps, if not nil, are gap junctions between [Leaky] cells. Their conductances start at the weights, or at 1.
	// A pair that is listed in both directions has the mean of the two.
	Gaps *graph.Graph `json:"-"`
	// Shared ties the parameters by the neurons' groups. A group has one bias and one time constant. The weights keep
	// their proportions and their signs: they are frozen, and training changes one gain for each pair of groups.
	Shared bool `json:"shared,omitempty"`
}

// recurrentSettings are what a file keeps of a recurrent layer.
type recurrentSettings struct {
	Dynamics
	HasGaps bool   `json:"gaps,omitempty"`
	Pairs   []pair `json:"pairs,omitempty"`
}

// Recurrent is a layer of neurons wired among themselves. From h = 0, each step
// computes h = act(W h + x + b), or what another [Cell] does. All steps, and backpropagation through them, are
// one Gorgonia op.
type Recurrent struct {
	*Synapses
	dynamics Dynamics

	// Each of these may be nil.
	gaps              *Synapses // each from the lower neuron to the higher
	logTau, groupBias *Param
	gains             *gains
	// owner has the place of each neuron's bias and time constant.
	owner []int
}

// NewRecurrent returns an initialized layer. The config's wiring, or its Inputs
// and Outputs, must have the same number of neurons on both sides.
func NewRecurrent(c Config, d Dynamics) (*Recurrent, error) {
	return recurrentSettings{Dynamics: d}.build(c)
}

func (settings recurrentSettings) build(c Config) (*Recurrent, error) {
	c.NoBias = c.NoBias || settings.Shared
	s, err := newSynapses(c, Tanh)
	if err != nil {
		return nil, err
	}
	l, err := newRecurrent(s, settings.Dynamics)
	if err != nil {
		return nil, err
	}
	if err := l.addCellParams(c, settings); err != nil {
		return nil, fmt.Errorf("layer %q: %w", s.name, err)
	}
	for _, own := range synapsesOf(l.Params()) {
		own.weights.Frozen, own.scaledBy = own.weights.Frozen || settings.Shared, l.gains
	}
	return l, initializeAlone(l, c, s)
}

func newRecurrent(s *Synapses, d Dynamics) (*Recurrent, error) {
	neurons := s.wiring.Targets()
	act, _ := s.activation.kernel() // which the synapses have checked
	if d.Series {
		d.Steps = cmp.Or(d.Steps, 1)
	}
	if d.Steps = cmp.Or(d.Steps, 25); d.Cell == Plain {
		d.Cell = ""
	}
	var inputErr, outputErr, err error
	d.InputNeurons, inputErr = cell.NeuronList("input", d.InputNeurons, neurons)
	d.OutputNeurons, outputErr = cell.NeuronList("output", d.OutputNeurons, neurons)
	switch {
	case s.wiring.Sources() != neurons:
		err = fmt.Errorf("the wiring has %d sources and %d targets, want the same neurons", s.wiring.Sources(), neurons)
	case d.Clamp && act.NeedsInput():
		err = fmt.Errorf("the activation is %s, whose output does not tell its slope: "+
			"with clamped inputs, want one such as tanh", act)
	case d.Steps < 1 || d.Steps > limit.Steps:
		err = fmt.Errorf("there are %d steps, want 1 to %d", d.Steps, limit.Steps)
	case d.Clamp && cell.CheckNeurons("", slices.Concat(d.InputNeurons, d.OutputNeurons), neurons) != nil:
		err = errors.New("a clamped input neuron is an output neuron too, want two separate lists")
	}
	if err = cmp.Or(inputErr, outputErr, err, d.checkCell()); err != nil {
		return nil, fmt.Errorf("layer %q: %w", s.name, err)
	}
	d.Gaps, d.TimeConstant = nil, 0
	s.recurrent = &Recurrent{Synapses: s, dynamics: d, owner: lists.Indices(neurons)}
	return s.recurrent, nil
}

// Recurrent returns the first recurrent layer that a signal meets in the network, or nil.
func (n *Network) Recurrent() *Recurrent {
	for _, s := range n.synapses {
		if s.recurrent != nil {
			return s.recurrent
		}
	}
	return nil
}

// Dynamics returns the layer's dynamics, with the defaults filled in.
func (l *Recurrent) Dynamics() Dynamics {
	d := l.dynamics
	d.Cell = cmp.Or(d.Cell, Plain)
	d.InputNeurons, d.OutputNeurons = slices.Clone(d.InputNeurons), slices.Clone(d.OutputNeurons)
	return d
}

// frames returns how many inputs or outputs a sample has, or one frame of a series.
func (d Dynamics) frames(perStep bool) int {
	if perStep && !d.Series {
		return d.Steps
	}
	return 1
}

// Inputs implements [Layer].
func (l *Recurrent) Inputs() int {
	return len(l.dynamics.InputNeurons) * l.dynamics.frames(l.dynamics.Sequence)
}

// Outputs implements [Layer].
func (l *Recurrent) Outputs() int {
	return len(l.dynamics.OutputNeurons) * l.dynamics.frames(l.dynamics.EveryStep)
}

// Apply implements [Layer].
func (l *Recurrent) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

// Graph returns the layer's neurons and edges, with a copy of their weights and of all that is known of them.
func (l *Recurrent) Graph() *graph.Graph {
	weights, n := lists.Map(l.weights.values, func(w float32) float64 { return float64(w) }), l.Neurons()
	return &graph.Graph{Wiring: l.wiring, Weights: weights, Names: n.Names, Groups: n.Groups, Labels: n.Labels, Signs: n.Signs, Gaps: l.gapGraph()}
}

// SpectralRadius returns the largest magnitude among the eigenvalues of the weights.
func (l *Recurrent) SpectralRadius() float64 { return l.Graph().SpectralRadius() }

// ScaleToRadius multiplies the weights by the factor that gives them a spectral radius.
func (l *Recurrent) ScaleToRadius(radius float64) error {
	if err := check.NotNegative("the spectral radius", radius); err != nil {
		return fmt.Errorf("layer %q: %w", l.name, err)
	}
	present := l.SpectralRadius()
	if present == 0 {
		return fmt.Errorf(
			"layer %q has no cycle, so its spectral radius is 0 at any scale: want --spectral-radius 0, which leaves the weights as they are",
			l.name,
		)
	}
	for i := range l.weights.values {
		l.weights.values[i] *= float32(radius / present)
	}
	return nil
}

// TakesSequences implements [Sequential].
func (l *Recurrent) TakesSequences() bool { return l.dynamics.Series }

func (l *Recurrent) op() ops.Recur {
	d := l.dynamics
	op := ops.Recur{
		Steps: d.Steps, Activation: ops.Activation(l.activation), Clamp: d.Clamp, Mean: d.Mean,
		Inputs: l.unlessAll(d.InputNeurons), Outputs: l.unlessAll(d.OutputNeurons),
		InputPerStep: d.Sequence, OutputPerStep: d.EveryStep && !d.Series, EveryFrame: d.EveryStep && d.Series,
	}
	if d.Shared {
		op.Owner = l.owner
	}
	return op
}

// unlessAll returns nil for a list of all neurons in order, and any other list as it is.
func (l *Recurrent) unlessAll(neurons []int) []int {
	if len(neurons) == l.wiring.Targets() && slices.IsSorted(neurons) {
		return nil
	}
	return neurons
}

// Build implements [Builder].
func (l *Recurrent) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	if !b.OK(checkSeries(l.name, l.dynamics.Series, x)) {
		return nil
	}
	op, in := l.op(), make([]*ops.Value, ops.RecurLogTau+1)
	in[0], in[ops.RecurWeights] = b.Flatten(x), l.weights.Value()
	in[ops.RecurBias], in[ops.RecurLogTau] = cmp.Or(l.groupBias, l.bias).Value(), l.logTau.Value()
	if l.gaps != nil {
		in[ops.RecurGaps] = l.gaps.weights.Value()
	}
	return addRecur(b, op, in)
}

func checkSeries(name string, isSeries bool, x *ops.Value) error {
	if x.HasTime() != isSeries {
		return fmt.Errorf("layer %q has Series set to %v, and its input is %v: want it set where the input is sequences",
			name, isSeries, x.Type)
	}
	return nil
}

// addRecur adds a recurrent node, with a state if it takes sequences.
func addRecur(b *ops.Builder, op ops.Recur, in []*ops.Value) *ops.Value {
	if in[0] != nil && in[0].HasTime() {
		in[ops.RecurState] = b.State(op.StateWidth(in[ops.RecurWeights].Dims[1].Length))
	}
	return b.Add(op, in...)
}

// Shrink implements [Shrinker]. Leaky cells keep their size.
func (l *Recurrent) Shrink(in, out []int) (Layer, error) {
	if l.hasCellParams() {
		return l, nil
	}
	d, neurons := l.dynamics, lists.Marked(l.op().Kept(l.wiring, in, out))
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

func (l *Recurrent) settings() any {
	d := l.dynamics
	d.InputNeurons, d.OutputNeurons = l.unlessAll(d.InputNeurons), l.unlessAll(d.OutputNeurons)
	s := recurrentSettings{Dynamics: d, HasGaps: l.gaps != nil}
	if l.gains != nil {
		s.Pairs = l.gains.pairs
	}
	return s
}
