package layers

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// Initialize starts the weights of all layers that are not frozen afresh, with one initializer
// that sees the whole network; nil means initializer.Standard. The budget tells
// it how many edges the network is to end with; the zero budget, as many as it
// has. On an error nothing changes.
//
// It sets the weights that have a wiring, and their biases; a normalization stays as it is.
// An initializer that needs data gets it in [Network.Calibrate].
func (n *Network) Initialize(init initializer.Initializer, budget graph.Budget, randomSeed uint64) error {
	c := n.Circuit()
	edges := c.Size().Edges
	limit, _ := c.Limit(budget) // or 0, and Count says why
	if c.FixedCounts = !budget.IsExact() && c.Spent(budget) <= limit; !budget.IsZero() && !c.FixedCounts {
		var err error
		if edges, err = c.Count(budget); err != nil {
			return err
		}
	}
	h := holdNothing
	if !budget.IsZero() && budget.IsExact() && edges == c.Size().Edges {
		h = holdTotal
	}
	return n.initialize(c, init, h, edges, randomSeed)
}

// InitializeWithFixedCounts is [Network.Initialize] for a network at its budget, in which each layer is to keep its
// number of edges. See [graph.Circuit.FixedCounts].
func (n *Network) InitializeWithFixedCounts(init initializer.Initializer, randomSeed uint64) error {
	c := n.Circuit()
	c.FixedCounts = true
	return n.initialize(c, init, holdEach, c.Size().Edges, randomSeed)
}

// A hold returns the numbers of edges that an initializer must leave as they are.
type hold func(c *graph.Circuit) []int

func holdNothing(*graph.Circuit) []int { return nil }
func holdTotal(c *graph.Circuit) []int { return []int{c.Size().Edges} }

func holdEach(c *graph.Circuit) []int {
	return lists.Map(c.Budgeted(), func(l *graph.Layer) int { return l.Wiring.Len() })
}

// A pendingCalibration is what an initializer has yet to do with data.
type pendingCalibration struct {
	initializer.Calibrator
	hold        hold
	fixedCounts bool
}

func (n *Network) initialize(c *graph.Circuit, init initializer.Initializer, h hold, edges int, randomSeed uint64) error {
	if err := initialize(n.synapses, c, init, h, edges, seed.Stream(randomSeed, "init")); err != nil {
		return err
	}
	n.calibrator = nil
	if calibrator, ok := init.(initializer.Calibrator); ok {
		n.calibrator = &pendingCalibration{calibrator, h, c.FixedCounts}
	}
	return nil
}

func (n *Network) checkCalibrated() error {
	if n.calibrator != nil {
		return fmt.Errorf("initializer %T has not seen data yet: want train.Fit or Network.Calibrate first", n.calibrator.Calibrator)
	}
	return nil
}

// Calibrate shows a batch to the last initializer, if that has asked for data and has not yet had
// any. train.Fit calls it before the first step. On an error nothing changes.
func (n *Network) Calibrate(batch func(samples int) graph.Batch) error {
	if n.calibrator == nil {
		return nil
	}
	c := n.Circuit().Clone()
	c.FixedCounts = n.calibrator.fixedCounts
	err := propose(n.synapses, c, n.calibrator.hold, func() error { return n.calibrator.Calibrate(c, batch) })
	if err != nil {
		return fmt.Errorf("initializer %T: %w", n.calibrator.Calibrator, err)
	}
	n.calibrator = nil
	return nil
}

// initializeAlone initializes a new layer as if it were a whole network.
// The synapses are the first that a signal meets in it.
func initializeAlone(l Layer, config Config, synapses ...*Synapses) error {
	if _, ok := config.Init.(initializer.Calibrator); ok {
		return fmt.Errorf("layer %q: initializer %T needs data, which one layer does not have: "+
			"want it in Network.Initialize", l.Name(), config.Init)
	}
	if config.file != nil {
		return nil
	}
	g, err := GraphOf(l)
	if err != nil {
		return err
	}
	c := circuitOf(g)
	for _, own := range c.Layers[:len(synapses)] {
		own.Frozen, own.Auxiliary = false, false
	}
	return initialize(synapses, c, config.Init, holdNothing, c.Size().Edges, seed.Stream(config.Seed, "init/"+l.Name()))
}

func initialize(synapses []*Synapses, c *graph.Circuit, init initializer.Initializer, h hold, budget int, rng *rand.Rand) error {
	if init == nil {
		init = initializer.Standard{}
	}
	c = c.Clone()
	for _, l := range c.Layers {
		if l.Frozen = l.Frozen || l.Electrical; !l.Frozen {
			clear(l.Weights)
			clear(l.Bias)
		}
	}
	if err := propose(synapses, c, h, func() error { return init.Init(c, budget, rng) }); err != nil {
		return fmt.Errorf("initializer %T: %w", init, err)
	}
	return nil
}

// propose lets a plug-in change a copy of the circuit, checks the result, and takes it over.
func propose(synapses []*Synapses, c *graph.Circuit, h hold, change func() error) error {
	proposals, frozen := slices.Clone(c.Layers), lists.Map(c.Layers, func(l *graph.Layer) bool { return l.Frozen })
	before := h(c)
	if err := check.Safely(change); err != nil {
		return err
	}
	for i, s := range synapses {
		if err := s.fits(proposals[i]); err != nil && !frozen[i] {
			return fmt.Errorf("layer %q: %w", s.name, err)
		}
	}
	if after := h(c); !slices.Equal(after, before) {
		return fmt.Errorf("it leaves %v edges, want the budget's %v", after, before)
	}
	for i, s := range synapses {
		if l := proposals[i]; !frozen[i] {
			s.setWiring(l.Wiring)
			copy(s.weights.values, l.Weights)
			for k, sign := range s.keptSigns {
				if s.weights.values[k]*float32(sign) < 0 {
					s.weights.values[k] *= -1
				}
			}
			if s.bias != nil {
				copy(s.bias.values, l.Bias)
				clear(s.bias.slots)
			}
		}
	}
	return nil
}

// fits checks what an initializer made of a layer.
func (s *Synapses) fits(l *graph.Layer) error {
	switch w := l.Wiring; {
	case w == nil || w.Sources() != s.wiring.Sources() || w.Targets() != s.wiring.Targets():
		return fmt.Errorf("the wiring has another shape, want %d sources and %d targets", s.wiring.Sources(), s.wiring.Targets())
	case len(l.Weights) != w.Len():
		return fmt.Errorf("there are %d weights, want one for each of the %d edges", len(l.Weights), w.Len())
	case len(l.Bias) != len(s.biasValues()):
		return fmt.Errorf("there are %d biases, want %d", len(l.Bias), len(s.biasValues()))
	case check.NonFinite(l.Weights) >= 0 || check.NonFinite(l.Bias) >= 0:
		return fmt.Errorf("a weight or bias is NaN or infinite, want finite numbers")
	}
	return nil
}
