package layers

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A side is one of the three kinds of value at a layer's edges.
type side int

const (
	sources side = iota
	targets
	deltas
)

// A tap looks at one use of some weights in a graph, after a run.
type tap interface {
	gradientOf(s *scope, own *Synapses, edges *graph.Wiring) []float32
	// values returns a list for each neuron, or nil if they are not known.
	values(s *scope, own *Synapses, of side) [][]float32
}

// An examination is what the batches of one graph share: which of them ran last, and how.
type examination struct {
	last      *batch
	gradients bool
	tape      *tape
}

// A batch implements graph.Batch. It puts its weights into the network for the length of a call.
type batch struct {
	*examination
	size     int
	synapses []*Synapses
	run      func(gradients bool, m mode) (*tape, error)

	at   map[*Param]state // or nil for the network's own
	mode mode
	err  error
}

func (b *batch) Len() int { return b.size }

// look calls do while the last run is that of this batch.
func (b *batch) look(gradients bool, do func(t *tape) error) (err error) {
	if b.err != nil {
		return b.err
	}
	defer func() {
		for i := 0; b.tape != nil && i < len(b.tape.bindings); i++ {
			b.tape.bindings[i].follow()
		}
	}()
	for p, s := range b.at {
		defer p.set(p.state())
		p.set(s)
	}
	if b.last != b || gradients && !b.gradients {
		b.last, b.mode.examining = nil, true
		t, err := b.run(gradients, b.mode)
		if err != nil {
			return err
		}
		*b.examination = examination{b, gradients, t}
	}
	return do(b.tape)
}

// find returns the synapses of a layer, which for gradients must not be frozen.
func (b *batch) find(l *graph.Layer, gradients bool) (*Synapses, error) {
	i := slices.IndexFunc(b.synapses, func(s *Synapses) bool { return l != nil && s.name == l.Name })
	switch {
	case i < 0:
		return nil, errors.New("the layer is not one of the network's")
	case gradients && b.synapses[i].weights.Frozen:
		return nil, fmt.Errorf("layer %q is frozen, so it has no gradient", l.Name)
	}
	return b.synapses[i], nil
}

// uses returns the ops that use some weights.
func (t *tape) uses(s *Synapses) []*op {
	return lists.Filter(t.ops, func(o *op) bool { return slices.Contains(o.params, s.weights) })
}

func (b *batch) Loss() (loss float64, err error) {
	err = b.look(false, func(t *tape) (err error) {
		loss, err = t.loss()
		return err
	})
	return loss, err
}

func (b *batch) Gradient(l *graph.Layer, edges *graph.Wiring) (grad []float32, err error) {
	s, err := b.find(l, true)
	if err != nil {
		return nil, err
	}
	if edges == nil || edges.Shape() != s.wiring.Shape() {
		return nil, fmt.Errorf("the edges do not fit layer %q, want the shape %v", s.name, s.wiring.Shape())
	}
	grad = make([]float32, edges.Len())
	return grad, b.look(true, func(t *tape) error {
		if edges == s.wiring {
			copy(grad, t.trained[slices.IndexFunc(t.trained, func(b binding) bool { return b.Param == s.weights })].gradient())
			return nil
		}
		if s.electrical {
			return s.notExamined()
		}
		for _, o := range t.uses(s) {
			kernel.Add(grad, grad, o.tap.gradientOf(o.scope, s, edges))
		}
		return nil
	})
}

func (s *Synapses) notExamined() error {
	return fmt.Errorf("layer %q is gap junctions, which give only the gradient of those that there are: want a budgeted layer", s.name)
}

func (b *batch) At(c *graph.Circuit) graph.Batch { return b.with(c.Layers, mode{}) }

func (b *batch) Tempered(temperature float64) graph.Batch {
	other := b.with(nil, mode{})
	if other.mode.temperature = temperature; !(temperature > 0) {
		other.err = fmt.Errorf("the temperature is %v, want more than 0", temperature)
	}
	return other
}

// with returns the batch with the edges and values of some layers.
func (b *batch) with(layers []*graph.Layer, m mode) *batch {
	other := *b
	other.at, other.mode = map[*Param]state{}, m
	other.mode.temperature = b.mode.temperature
	maps.Copy(other.at, b.at)
	for _, l := range layers {
		s, err := b.find(l, false)
		if err == nil {
			err = s.fits(l)
		}
		if err != nil {
			other.err = fmt.Errorf("layer %q: %w", l.Name, err)
			break
		}
		own := b.stateOf(s.weights)
		if own.wiring != l.Wiring {
			own.wiring, own.matrix = l.Wiring, matrixOf(l.Wiring)
		}
		own.values = append(newValues(len(l.Weights))[:0], l.Weights...)
		if other.at[s.weights] = own; s.bias != nil {
			other.at[s.bias] = state{values: slices.Clone(l.Bias), frozen: s.bias.Frozen}
		}
	}
	return &other
}

func (b *batch) stateOf(p *Param) state {
	if s, ok := b.at[p]; ok {
		return s
	}
	return p.state()
}
