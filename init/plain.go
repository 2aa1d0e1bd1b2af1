package initializer

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
)

// Uniform draws each weight from U(-Limit, Limit).
type Uniform struct {
	Limit float64 // 0.05 by default
}

// Init implements [Initializer].
func (u Uniform) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	if err := check.NotNegative("the limit", u.Limit); err != nil {
		return err
	}
	return PerLayer(func(l *graph.Layer, rng *rand.Rand) {
		for i := range l.Weights {
			l.Weights[i] = uniform(cmp.Or(u.Limit, 0.05), rng)
		}
	}).Init(c, budget, rng)
}

// IRNN starts a recurrent layer as the identity (Le et al. 2015), which is meant
// for ReLU neurons. Each neuron needs a loop in the wiring.
// Other layers get the weights of [Standard].
type IRNN struct {
	Gain float64 // the weight of each loop, 1 by default
}

// Activation names the default of a model that starts so.
func (IRNN) Activation() string { return "relu" }

// Init implements [Initializer].
func (r IRNN) Init(c *graph.Circuit, _ int, rng *rand.Rand) error {
	if !slices.ContainsFunc(c.Layers, func(l *graph.Layer) bool { return l.Steps > 0 && !l.Frozen }) {
		return errors.New("irnn sets recurrent weights, and the network has none: want a recurrent model such as full-1194")
	}
	for _, l := range c.Layers {
		if l.Steps == 0 {
			standard(l, rng)
			l.ApplySigns()
			continue
		}
		if l.Gates > 0 {
			return fmt.Errorf("irnn is for plain cells, and layer %q has gates, which keep a state by themselves: "+
				"want an initializer such as orthogonal", l.Name)
		}
		for n := range l.Wiring.Targets() {
			loop, ok := l.Wiring.Find(graph.Edge{Source: n, Target: n})
			if !ok {
				return fmt.Errorf("irnn needs a loop at every neuron, and neuron %d of layer %q has none: "+
					"want a wiring with loops, such as full-1194", n, l.Name)
			}
			l.Weights[loop] = float32(cmp.Or(r.Gain, 1))
		}
	}
	return nil
}
