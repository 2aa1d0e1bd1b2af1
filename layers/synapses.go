package layers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/seed"
)

// A Config describes a layer with edges. Only Name and the size are required.
type Config struct {
	// Name must be unique in a network. With Seed it decides the layer's randomness.
	Name string
	// Inputs and Outputs count the neurons that the edges start and end at.
	Inputs, Outputs int
	// Budget sizes a random wiring of even in-degree. By default it is full.
	Budget graph.Budget
	// Wiring gives the edges, and with them the size, in place of a Budget.
	Wiring *graph.Wiring

	// Activation is Linear by default, and Tanh for a recurrent layer.
	Activation Activation
	NoBias     bool
	// Init is initializer.Standard by default.
	Init initializer.Initializer
	Seed uint64

	// Frozen keeps the weights as they start. The bias still trains.
	Frozen bool
	// Auxiliary puts the layer outside a network's budget, as for an encoder.
	Auxiliary bool
	// Neurons has names and signs.
	Neurons Neurons
}

// Synapses are the edges, weights and bias of a layer. Each layer with edges embeds them.
type Synapses struct {
	name       string
	activation Activation
	act        kernel.Activation
	auxiliary  bool
	neurons    Neurons

	wiring        *graph.Wiring
	matrix        *kernel.Matrix
	weights, bias *Param // bias may be nil
	given         bool   // the wiring was not drawn for a budget

	dormant        *graph.Wiring // or nil
	dormantWeights []float32
}

// A weighted layer is one with edges.
type weighted interface {
	Layer
	synapses() *Synapses
}

func checkName(name string) error {
	if name == "" || strings.Contains(name, "/") {
		return fmt.Errorf("a layer's name is %q, want some text without a slash", name)
	}
	return kernel.Check()
}

// newSynapses returns the synapses of a config, with all values at zero.
func newSynapses(c Config, defaultActivation Activation) (*Synapses, error) {
	if err := checkName(c.Name); err != nil {
		return nil, err
	}
	s := &Synapses{
		name:       c.Name,
		activation: cmp.Or(c.Activation, defaultActivation),
		auxiliary:  c.Auxiliary,
		given:      c.Wiring != nil,
		neurons:    c.Neurons.clone(),
	}
	wiring, wiringErr := c.wiring()
	if wiringErr == nil {
		wiringErr = s.neurons.check(wiring)
	}
	act, actErr := s.activation.kernel()
	if err := cmp.Or(wiringErr, actErr); err != nil {
		return nil, fmt.Errorf("layer %q: %w", c.Name, err)
	}
	s.act, s.weights = act, newParam(c.Name+".weight", 0)
	s.weights.Frozen = c.Frozen
	s.setWiring(wiring)
	if !c.NoBias {
		s.bias = newParam(c.Name+".bias", wiring.Targets())
	}
	return s, nil
}

func (c Config) wiring() (*graph.Wiring, error) {
	if w := c.Wiring; w != nil {
		if !c.Budget.IsZero() {
			return nil, errors.New("both a wiring and a budget are given, want one of them")
		}
		if w.Sources() < 1 || cmp.Or(c.Inputs, w.Sources()) != w.Sources() || cmp.Or(c.Outputs, w.Targets()) != w.Targets() {
			return nil, fmt.Errorf("the wiring joins %d to %d neurons, want %d to %d", w.Sources(), w.Targets(), c.Inputs, c.Outputs)
		}
		return w, nil
	}
	if c.Budget.IsZero() || min(c.Inputs, c.Outputs) < 1 {
		return graph.Full(c.Inputs, c.Outputs)
	}
	edges, err := c.Budget.Count(c.Inputs*c.Outputs, c.Inputs+c.Outputs)
	if err != nil {
		return nil, err
	}
	return graph.Balanced(c.Inputs, c.Outputs, edges, seed.Stream(c.Seed, "wiring/"+c.Name))
}

// setWiring replaces the edges, with weights at zero and no slots.
func (s *Synapses) setWiring(w *graph.Wiring) {
	s.setEdges(w)
	fresh := newParam(s.weights.name, w.Len())
	fresh.Frozen = s.weights.Frozen
	*s.weights, s.dormant, s.dormantWeights = *fresh, nil, nil
}

func (s *Synapses) setEdges(w *graph.Wiring) {
	if w != s.wiring {
		s.wiring, s.matrix = w, matrixOf(w)
	}
}

func matrixOf(w *graph.Wiring) *kernel.Matrix {
	start, source := w.Rows()
	return kernel.NewMatrix(start, source, w.Sources())
}

// Name implements [Layer].
func (s *Synapses) Name() string { return s.name }

// Activation returns the function that the layer's neurons apply.
func (s *Synapses) Activation() Activation { return s.activation }

// Wiring returns the present edges.
func (s *Synapses) Wiring() *graph.Wiring { return s.wiring }

// Weights returns the weights, one for each edge of the wiring.
func (s *Synapses) Weights() *Param { return s.weights }

// Bias returns the bias, or nil if the layer has none.
func (s *Synapses) Bias() *Param { return s.bias }

// Params implements [Layer].
func (s *Synapses) Params() []*Param {
	return slices.DeleteFunc([]*Param{s.weights, s.bias}, func(p *Param) bool { return p == nil })
}

func (s *Synapses) synapses() *Synapses { return s }

func (s *Synapses) biasValues() []float32 {
	if s.bias == nil {
		return nil
	}
	return s.bias.values
}

// join adds the edges to a circuit, between the given neurons.
func (s *Synapses) join(c *graph.Circuit, sources, targets []int) *graph.Layer {
	l := &graph.Layer{
		Name: s.name, Wiring: s.wiring, Weights: s.weights.values, Bias: s.biasValues(),
		Dormant: s.dormant, DormantWeights: s.dormantWeights, Sources: sources, Targets: targets, Given: s.given,
		Auxiliary: s.auxiliary, Frozen: s.weights.Frozen, Names: s.neurons.Names, Signs: s.neurons.Signs,
	}
	c.Layers = append(c.Layers, l)
	return l
}

func (s *Synapses) describeAs(kind string) description {
	return description{
		Kind: kind, Name: s.name, Inputs: s.wiring.Sources(), Outputs: s.wiring.Targets(),
		Activation: s.activation, NoBias: s.bias == nil, Auxiliary: s.auxiliary, Neurons: s.neurons,
	}
}
