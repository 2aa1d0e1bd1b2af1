// Package initializer sets a network's starting weights and, for some methods,
// its wiring. It lives in the folder init, a name that Go cannot import.
package initializer

import (
	"cmp"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/graph"
)

// An Initializer sets the start of a network.
//
// Init receives the circuit with the wiring that the model proposes, and with
// all weights and biases at zero. It fills in each layer's Weights, and may set
// Bias. It may also give a layer another Wiring of the same shape, with as many
// Weights. Changes to frozen layers are ignored.
//
// The budget is the number of edges that the budgeted layers are to have: all
// that they have now, or fewer if pruning is to follow. A network that is at a
// given budget must stay at it. All randomness must come from rng.
// If Init returns an error, the network stays as it was.
type Initializer interface {
	Init(c *graph.Circuit, budget int, rng *rand.Rand) error
}

// A Calibrator is an [Initializer] that goes on with data. Init comes when the network is built, and
// Calibrate before its first training step.
//
// Calibrate changes the circuit as Init may, and starts from what Init left. It can ask for a batch of
// any number of training samples; batch(n).At(c) has the changes made so far.
type Calibrator interface {
	Initializer
	Calibrate(c *graph.Circuit, batch func(samples int) graph.Batch) error
}

// PerLayer makes an [Initializer] of a function that fills one layer's Weights.
// Where the layer prescribes signs, they are applied afterwards.
type PerLayer func(l *graph.Layer, rng *rand.Rand)

// Init implements [Initializer].
func (fill PerLayer) Init(c *graph.Circuit, _ int, rng *rand.Rand) error {
	for _, l := range c.Layers {
		if !l.Frozen {
			fill(l, rng)
			l.ApplySigns()
		}
	}
	return nil
}

// times returns the function with a factor on its weights. That is 1 if it is 0.
func (fill PerLayer) times(gain float64) PerLayer {
	return func(l *graph.Layer, rng *rand.Rand) {
		fill(l, rng)
		for i := range l.Weights {
			l.Weights[i] *= float32(cmp.Or(gain, 1))
		}
	}
}

// ActivationOf returns the activation that an initializer is meant for, if it has a method Activation that names one.
func ActivationOf(init any) string {
	if own, ok := init.(interface{ Activation() string }); ok {
		return own.Activation()
	}
	return ""
}

// uniform draws from U(-limit, limit).
func uniform(limit float64, rng *rand.Rand) float32 { return float32((2*rng.Float64() - 1) * limit) }

// KeepsWiring reports whether an initializer is one of this package's that only set weights.
func KeepsWiring(init any) bool {
	switch init.(type) {
	case PerLayer, Standard, Glorot, He, PyTorch, Orthogonal, LSUV, Uniform, IRNN:
		return true
	}
	return false
}
