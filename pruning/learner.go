package pruning

import (
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// A Learner is a [Strategy] that stands between the weights and the network. It may have trained parameters
// of its own, add a term to the loss, and put noise on the weights. It needs train.Fit.
//
// The optimizer and the views have the weights themselves. Validation, and the network in the end, get
// those that Forward gives without noise.
type Learner interface {
	// Learns says whether the coming step goes through the strategy. Once that ends, the network keeps what Forward gives.
	Learns(c Clock) bool
	// Forward sets Used, for each of the budgeted layers that is not frozen. It may run for several layers at once.
	Forward(m *Mask)
	// Backward turns Gradient into that of Weights, and sets those of its own parameters.
	// To add a term to the loss, it adds that term's gradient to them. The losses that a run reports leave it out.
	Backward(m *Mask)
}

// A Mask is one layer at one step of a [Learner]. Each of its lists has a number for each edge.
type Mask struct {
	Layer string
	Clock
	// Samples is the number that the run trains on. A term for all of them is to be divided by it, since the loss is a mean.
	Samples int
	// Weights are those that the optimizer trains, and Used those that the network computes with.
	Weights, Used []float32
	// Gradient comes to Backward as that of the loss for Used.
	Gradient []float32

	weights *layers.Param
	numbers map[string][]float32 // of the layer
	own     map[string]*parameter
	buffers map[string][]float32
	// seeded gives the source of the step's noise, or is nil for none.
	seeded   func() normalSource
	hasNoise bool
}

type normalSource interface{ NormFloat64() float64 }

// A parameter is one of a learner's own.
type parameter struct {
	values, gradient []float32
	moments          [][]float32
	rate             float64
}

// PerEdge returns a trained parameter with a value for each edge, which starts at zero, and room for its gradient.
// Adam trains it at the given rate, under the run's schedule and without its weight decay. Its ε is 1e-12, since such
// gradients are often tiny. A view has it as the slot of that name.
func (m *Mask) PerEdge(name string, rate float64) (values, gradient []float32) {
	return m.parameter(name, rate, m.Slot)
}

// PerLayer is [Mask.PerEdge] for a parameter that is one number. A view has it as [View.Number].
func (m *Mask) PerLayer(name string, rate float64) (value, gradient *float32) {
	values, gradients := m.parameter(name, rate, func(name string) []float32 { return numberIn(m.numbers, name) })
	return &values[0], &gradients[0]
}

func (m *Mask) parameter(name string, rate float64, store func(name string) []float32) (values, gradient []float32) {
	if m.own[name] == nil {
		values := store(name)
		gradient := m.buffer("gradient of "+name, len(values))
		clear(gradient)
		m.own[name] = &parameter{values, gradient, [][]float32{store(name + "-mean"), store(name + "-square")}, rate}
	}
	return m.own[name].values, m.own[name].gradient
}

// Slot is as [View.Slot].
func (m *Mask) Slot(name string) []float32 { return m.weights.Slot(strategySlot + name) }

// Number is as [View.Number].
func (m *Mask) Number(name string) *float32 { return &numberIn(m.numbers, name)[0] }

// Scratch returns named room with a number for each edge, which lasts from Forward to Backward.
func (m *Mask) Scratch(name string) []float32 { return m.buffer("scratch "+name, len(m.Weights)) }

// Noise returns a standard normal number for each edge, which follows the run's seed, the step and the layer.
// They are the same in Forward and Backward, and all zero where the network is to be scored.
func (m *Mask) Noise() []float32 {
	noise := m.buffer("noise", len(m.Weights))
	if m.seeded == nil {
		clear(noise)
	} else if !m.hasNoise {
		random := m.seeded()
		for i := range noise {
			noise[i] = float32(random.NormFloat64())
		}
	}
	m.hasNoise = true
	return noise
}

func (m *Mask) buffer(name string, n int) []float32 {
	m.buffers[name] = slices.Grow(m.buffers[name][:0], n)[:n]
	return m.buffers[name]
}

func numberIn(numbers map[string][]float32, name string) []float32 {
	if len(numbers[name]) != 1 {
		numbers[name] = make([]float32, 1)
	}
	return numbers[name]
}

// numbersOf returns those that a strategy keeps for a layer.
func (s *prunerState) numbersOf(layer string) map[string][]float32 {
	if s.Numbers == nil {
		s.Numbers = map[string]map[string][]float32{}
	}
	if s.Numbers[layer] == nil {
		s.Numbers[layer] = map[string][]float32{}
	}
	return s.Numbers[layer]
}

// rawSlot holds the weights while the network has those that a learner has made of them.
const rawSlot = "unmasked"

// masksOf puts the weights aside, and returns the masks of a step.
func (p *Pruner) masksOf(s *train.State, isNoisy bool) (masks []*Mask) {
	if p.buffers == nil {
		p.buffers = map[string]map[string][]float32{}
	}
	for _, own := range s.Net.Synapses() {
		name, w := own.Name(), own.Weights()
		if own.Auxiliary() || !w.Trains() {
			continue
		}
		if p.buffers[name] == nil {
			p.buffers[name] = map[string][]float32{}
		}
		m := &Mask{
			Layer: name, Clock: clockOf(s), Samples: s.Samples(), Weights: w.Slot(rawSlot), Used: w.Values(),
			weights: w, numbers: p.state.numbersOf(name), own: map[string]*parameter{}, buffers: p.buffers[name],
		}
		if isNoisy {
			m.seeded = func() normalSource { return s.Rand("noise of " + name) }
		}
		copy(m.Weights, m.Used)
		masks = append(masks, m)
	}
	p.state.Masked = true
	return masks
}

// unmask gives the network its own weights back.
func (p *Pruner) unmask(net *layers.Network) {
	for _, own := range net.Synapses() {
		if w := own.Weights(); p.state.Masked && slices.Contains(w.Slots(), rawSlot) {
			copy(w.Values(), w.Slot(rawSlot))
		}
	}
	p.state.Masked = false
}

// eachMask calls a learner's method for all layers.
func (p *Pruner) eachMask(s *train.State, masks []*Mask, do func(m *Mask)) error {
	errs := make([]error, len(masks))
	parallel.For(parallel.Threads(s.Net.Threads), len(masks), func(i int) {
		errs[i] = check.Safely(func() error {
			do(masks[i])
			return nil
		})
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return fmt.Errorf("strategy %T: layer %q: %w", p.Strategy, masks[i].Layer, errs[i])
	}
	return nil
}

// mask gives the network the weights that a learner makes without noise, if it has taken part in the last step.
func (p *Pruner) mask(s *train.State) error {
	learner, ok := p.Strategy.(Learner)
	if !ok || !p.state.Learning || p.state.Masked {
		return nil
	}
	return p.eachMask(s, p.masksOf(s, false), learner.Forward)
}

// prepareStep gives the network the weights that plans and the optimizer work on.
func (p *Pruner) prepareStep(s *train.State) error {
	learner, ok := p.Strategy.(Learner)
	if !ok {
		return nil
	}
	if learner.Learns(clockOf(s)) && !clockOf(s).Done() {
		p.unmask(s.Net)
		return nil
	}
	err := p.mask(s)
	for _, own := range s.Net.Synapses() {
		own.Weights().DropSlot(rawSlot)
	}
	p.state.Learning, p.state.Masked, p.buffers = false, false, nil
	return err
}

// Wrap implements train.Wrapper, for a [Learner].
func (p *Pruner) Wrap(s *train.State, run func() error) error {
	learner, ok := p.Strategy.(Learner)
	if !ok || !learner.Learns(clockOf(s)) {
		return run()
	}
	masks := p.masksOf(s, true)
	p.state.Learning = true
	defer p.unmask(s.Net)
	if err := p.eachMask(s, masks, learner.Forward); err != nil {
		return err
	}
	if err := run(); err != nil {
		return err
	}
	p.state.Learned++
	return p.eachMask(s, masks, func(m *Mask) {
		m.Gradient = m.weights.Grad()
		learner.Backward(m)
		for _, name := range slices.Sorted(maps.Keys(m.own)) {
			own := m.own[name]
			adam := kernel.Update{Rate: own.rate * s.Pace(), Scale: 1, Momentum: 0.9, Decay: 0.999, Epsilon: 1e-12, Step: p.state.Learned}
			adam.Adam().Apply(own.values, own.gradient, own.moments, 0, len(own.values))
		}
	})
}
