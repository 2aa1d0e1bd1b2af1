package layers

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/seed"
)

// Initialize starts all layers that are not frozen afresh, with one initializer
// that sees the whole network; nil means initializer.Standard. The budget tells
// it how many edges the network is to end with; the zero budget, as many as it
// has. On an error nothing changes.
func (n *Network) Initialize(init initializer.Initializer, budget graph.Budget, randomSeed uint64) error {
	c := n.Circuit()
	edges := c.Size().Edges
	if !budget.IsZero() {
		var err error
		if edges, err = c.Count(budget); err != nil {
			return err
		}
	}
	return initialize(n.Synapses(), c, init, edges, seed.Stream(randomSeed, "init"))
}

// initializeAlone initializes a new layer as if it were a whole network.
func initializeAlone(l weighted, config Config) error {
	c := circuitOf(l)
	c.Layers[0].Frozen, c.Layers[0].Auxiliary = false, false
	return initialize([]*Synapses{l.synapses()}, c, config.Init, c.Size().Edges, seed.Stream(config.Seed, "init/"+l.Name()))
}

func initialize(synapses []*Synapses, c *graph.Circuit, init initializer.Initializer, budget int, rng *rand.Rand) error {
	if init == nil {
		init = initializer.Standard{}
	}
	proposals := slices.Clone(c.Layers)
	frozen := make([]bool, len(proposals))
	for i, l := range proposals {
		frozen[i], l.Weights, l.Bias = l.Frozen, slices.Clone(l.Weights), slices.Clone(l.Bias)
		if !l.Frozen {
			clear(l.Weights)
			clear(l.Bias)
		}
	}
	if err := check.Safely(func() error { return init.Init(c, budget, rng) }); err != nil {
		return fmt.Errorf("initializer %T: %w", init, err)
	}
	for i, s := range synapses {
		if err := s.fits(proposals[i]); err != nil && !frozen[i] {
			return fmt.Errorf("initializer %T: layer %q: %w", init, s.name, err)
		}
	}
	for i, s := range synapses {
		if l := proposals[i]; !frozen[i] {
			s.setWiring(l.Wiring)
			if s.neurons.KeepSigns {
				l.Signs = s.neurons.Signs
				l.ApplySigns()
			}
			copy(s.weights.values, l.Weights)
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
