package layers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/layers/ops"
)

// Synapses are the edges, weights and bias of a layer. Each layer with edges embeds them.
type Synapses struct {
	name       string
	activation Activation
	auxiliary  bool
	neurons    Neurons

	edges
	weights, bias *Param     // bias may be nil
	electrical    bool       // the edges are gap junctions
	given         bool       // the wiring was not drawn for a budget
	scaledBy      *gains     // or nil
	recurrent     *Recurrent // whose main edges these are, or nil

	readFrom *safetensors.File // while that is being loaded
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
		given:      c.Wiring != nil || c.file != nil,
		readFrom:   c.file,
		neurons:    c.Neurons.clone(),
	}
	wiring, wiringErr := c.wiring()
	if wiringErr == nil {
		wiringErr = s.neurons.check(wiring)
	}
	if err := cmp.Or(wiringErr, s.activation.Check()); err != nil {
		return nil, fmt.Errorf("layer %q: %w", c.Name, err)
	}
	s.weights = NewParam(c.Name+".weight", Weights, 0)
	s.weights.Frozen, s.weights.synapses = c.Frozen, s
	s.setWiring(wiring)
	if !c.NoBias {
		s.bias = NewParam(c.Name+".bias", Bias, wiring.Targets())
	}
	return s, nil
}

// setWiring replaces the edges, with weights at zero and no slots.
func (s *Synapses) setWiring(w *graph.Wiring) {
	s.setEdges(w)
	s.weights.values, s.weights.grad, s.weights.slots = newValues(w.Len()), nil, map[string][]float32{}
	s.dormant, s.dormantWeights = nil, nil
}

func (s *Synapses) setEdges(w *graph.Wiring) {
	if w != s.wiring {
		s.wiring, s.sparse, s.keptSigns = w, ops.Sparse(w, nil), s.neurons.signsOf(w)
	}
}

// Name implements [Layer].
func (s *Synapses) Name() string { return s.name }

// Activation returns the function that the layer's neurons apply.
func (s *Synapses) Activation() Activation { return s.activation }

// Auxiliary reports whether the layer is outside a network's budget.
func (s *Synapses) Auxiliary() bool { return s.auxiliary }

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

// synapsesOf returns the synapses of the parameters that have a wiring.
func synapsesOf(params []*Param) []*Synapses {
	return lists.Map(lists.Filter(params, func(p *Param) bool { return p.synapses != nil }), func(p *Param) *Synapses { return p.synapses })
}
func (s *Synapses) biasValues() []float32 {
	if s.bias == nil {
		return nil
	}
	return s.bias.values
}

// layer returns the edges as a layer of a circuit, without its neurons.
func (s *Synapses) layer() *graph.Layer {
	return &graph.Layer{
		Name: s.name, Activation: string(s.activation), Wiring: s.wiring, Weights: s.weights.values, Bias: s.biasValues(),
		Dormant: s.dormant, DormantWeights: s.dormantWeights, Given: s.given,
		Auxiliary: s.auxiliary, Frozen: s.weights.Frozen, Names: s.neurons.Names, Signs: s.neurons.Signs,
		Groups: s.neurons.Groups, Labels: s.neurons.Labels, Electrical: s.electrical,
	}
}

// join adds the edges to a circuit, between the given neurons.
func (s *Synapses) join(c *graph.Circuit, sources, targets []int) *graph.Layer {
	l := s.layer()
	l.Sources, l.Targets, c.Layers = sources, targets, append(c.Layers, l)
	return l
}

func (s *Synapses) config() Config {
	return Config{
		Name: s.name, Inputs: s.wiring.Sources(), Outputs: s.wiring.Targets(),
		Activation: s.activation, NoBias: s.bias == nil, Auxiliary: s.auxiliary, Neurons: s.neurons,
	}
}

// between returns a copy with the edges between two ascending lists of neurons.
func (s *Synapses) between(sources, targets []int) (_ *Synapses, err error) {
	c := s.config()
	c.Inputs, c.Outputs = 0, 0
	c.Neurons = c.Neurons.between(sources, targets)
	if c.Wiring, err = (&graph.Graph{Wiring: s.wiring}).Between(sources, targets); err != nil {
		return nil, err
	}
	part, err := newSynapses(c, Linear)
	if err != nil {
		return nil, err
	}
	for i, e := range c.Wiring.All() {
		from, _ := s.wiring.Find(graph.Edge{Source: sources[e.Source], Target: targets[e.Target]})
		part.weights.values[i] = s.weights.values[from]
	}
	copy(part.biasValues(), lists.Pick(s.biasValues(), targets))
	return part, nil
}
