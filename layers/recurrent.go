package layers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

func init() { registerWith("recurrent", NewRecurrent) }

// Dynamics say how a recurrent layer runs in time.
type Dynamics struct {
	// Steps is 25 by default.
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
}

const maxSteps = 1 << 20

// Recurrent is a layer of neurons wired among themselves. From h = 0, each step
// computes h = act(W h + x + b). All steps, and backpropagation through them, are
// one Gorgonia op.
type Recurrent struct {
	*Synapses
	dynamics Dynamics
}

// NewRecurrent returns an initialized layer. The config's wiring, or its Inputs
// and Outputs, must have the same number of neurons on both sides.
func NewRecurrent(c Config, d Dynamics) (*Recurrent, error) {
	s, err := newSynapses(c, Tanh)
	if err != nil {
		return nil, err
	}
	l, err := newRecurrent(s, d)
	if err != nil {
		return nil, err
	}
	return l, s.initializeAlone(l, c)
}

func newRecurrent(s *Synapses, d Dynamics) (*Recurrent, error) {
	neurons := s.wiring.Targets()
	d.Steps = cmp.Or(d.Steps, 25)
	var inputErr, outputErr, err error
	d.InputNeurons, inputErr = neuronList("input", d.InputNeurons, neurons)
	d.OutputNeurons, outputErr = neuronList("output", d.OutputNeurons, neurons)
	switch {
	case s.wiring.Sources() != neurons:
		err = fmt.Errorf("the wiring has %d sources and %d targets, want the same neurons", s.wiring.Sources(), neurons)
	case s.activation == GELU:
		err = errors.New("the activation is gelu, whose slope a state does not tell: want another in a recurrent layer")
	case d.Steps < 1 || d.Steps > maxSteps:
		err = fmt.Errorf("there are %d steps, want 1 to %d", d.Steps, maxSteps)
	case d.Clamp && checkNeurons("", slices.Concat(d.InputNeurons, d.OutputNeurons), neurons) != nil:
		err = errors.New("a clamped input neuron is an output neuron too, want two separate lists")
	}
	if err = cmp.Or(inputErr, outputErr, err); err != nil {
		return nil, fmt.Errorf("layer %q: %w", s.name, err)
	}
	return &Recurrent{s, d}, nil
}

// neuronList returns a checked copy of a list of neurons, or all for nil.
func neuronList(kind string, list []int, neurons int) ([]int, error) {
	if list == nil {
		return lists.Indices(neurons), nil
	}
	if len(list) == 0 {
		return nil, fmt.Errorf("the list of %s neurons is empty, want at least one, or nil for all", kind)
	}
	return slices.Clone(list), checkNeurons(kind, list, neurons)
}

func checkNeurons(kind string, list []int, neurons int) error {
	listed := make([]bool, neurons)
	for _, n := range list {
		if n < 0 || n >= neurons || listed[n] {
			return fmt.Errorf("%s neuron %d is repeated or out of range, want different ones from 0 to %d", kind, n, neurons-1)
		}
		listed[n] = true
	}
	return nil
}

// Dynamics returns the layer's dynamics, with the defaults filled in.
func (l *Recurrent) Dynamics() Dynamics {
	d := l.dynamics
	d.InputNeurons, d.OutputNeurons = slices.Clone(d.InputNeurons), slices.Clone(d.OutputNeurons)
	return d
}

// frames returns how many inputs or outputs a sample has.
func (d Dynamics) frames(perStep bool) int {
	if perStep {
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
func (l *Recurrent) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, l) }

// Graph returns the layer's neurons and edges, with a copy of their names and weights.
func (l *Recurrent) Graph() *graph.Graph {
	weights := lists.Map(l.weights.values, func(w float32) float64 { return float64(w) })
	return &graph.Graph{Wiring: l.wiring, Weights: weights, Names: slices.Clone(l.neurons.Names)}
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
		return fmt.Errorf("layer %q has no cycle, so its spectral radius is 0 at any scale", l.name)
	}
	for i := range l.weights.values {
		l.weights.values[i] *= float32(radius / present)
	}
	return nil
}

// place makes an input neuron one with the neuron that feeds it.
func (l *Recurrent) place(c *graph.Circuit, in []int) []int {
	d := l.dynamics
	neurons := merged(c, l.wiring.Targets(), d.InputNeurons, in)
	joined := l.join(c, neurons, neurons)
	joined.Steps, joined.Clamped = d.Steps, d.Clamp
	var out []int
	for _, n := range d.OutputNeurons {
		out = append(out, neurons[n])
	}
	return slices.Repeat(out, d.frames(d.EveryStep))
}

// merged returns the circuit's numbers for n neurons, of which fed[i] is in[i] and the others are new.
func merged(c *graph.Circuit, n int, fed, in []int) []int {
	neurons := slices.Repeat([]int{-1}, n)
	for i, k := range fed {
		neurons[k] = in[i]
	}
	for k := range neurons {
		if neurons[k] < 0 {
			neurons[k] = c.AddNeurons(1)[0]
		}
	}
	return neurons
}

func (l *Recurrent) settings() any {
	d := l.dynamics
	for _, list := range []*[]int{&d.InputNeurons, &d.OutputNeurons} {
		if len(*list) == l.wiring.Targets() && slices.IsSorted(*list) {
			*list = nil
		}
	}
	return d
}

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
	for i := range out {
		out[i] = out[i] || d.EveryStep
	}
	kept := l.kept(lists.Marked(in), lists.Marked(out))
	for i := range in {
		in[i] = d.Sequence || kept[d.InputNeurons[i]]
	}
}

func (l *Recurrent) shrunk(in, out []int) (Layer, error) {
	d, neurons := l.dynamics, lists.Marked(l.kept(in, out))
	if !d.EveryStep {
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
