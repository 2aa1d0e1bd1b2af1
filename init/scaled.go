package initializer

import (
	"math"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/graph"
)

// Glorot draws each weight from U(-l, l), with l = √(6 / (fan-in + fan-out)).
// The fans are the real in-degree of the edge's target and out-degree of its
// source, so on a full layer this is the usual formula. In a convolution the source is a channel.
type Glorot struct {
	Gain float64 // a factor on all weights, 1 by default
}

// Init implements [Initializer].
func (g Glorot) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	return PerLayer(glorot).times(g.Gain).Init(c, budget, rng)
}

func glorot(l *graph.Layer, rng *rand.Rand) {
	in, out, taps := l.Wiring.InDegrees(), make([]int, max(len(l.Sources), l.Wiring.Sources())), max(l.Kernel[0]*l.Kernel[1], 1)
	for _, e := range l.Wiring.All() {
		out[l.SourceOf(e)/taps]++
	}
	for i, e := range l.Wiring.All() {
		l.Weights[i] = uniform(math.Sqrt(6/float64(in[e.Target]+out[l.SourceOf(e)/taps])), rng)
	}
}

// He draws each weight from a normal distribution of variance 2 / fan-in, where
// the fan-in is the real in-degree of the edge's target.
type He struct {
	Gain float64 // a factor on all weights, 1 by default
}

// Init implements [Initializer].
func (h He) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	return PerLayer(func(l *graph.Layer, rng *rand.Rand) {
		in := l.Wiring.InDegrees()
		for i, e := range l.Wiring.All() {
			l.Weights[i] = float32(rng.NormFloat64() * math.Sqrt(2/float64(in[e.Target])))
		}
	}).times(h.Gain).Init(c, budget, rng)
}

// PyTorch draws each weight from U(-l, l), with l = 1 / √fan-in, as that library does for its layers.
type PyTorch struct {
	Gain float64 // a factor on all weights, 1 by default
}

// Init implements [Initializer].
func (p PyTorch) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	return byFanIn(1).times(p.Gain).Init(c, budget, rng)
}

// byFanIn draws each weight from U(-l, l), with l = factor / √fan-in.
func byFanIn(factor float64) PerLayer {
	return func(l *graph.Layer, rng *rand.Rand) {
		in := l.Wiring.InDegrees()
		for i, e := range l.Wiring.All() {
			l.Weights[i] = uniform(factor/math.Sqrt(float64(in[e.Target])), rng)
		}
	}
}

// Standard is the default: [Glorot] on feed-forward layers, and on recurrent
// ones uniform weights of deviation 0.5 / √(mean in-degree), which keeps
// activity from growing step by step.
//
// In a convolutional network or a transformer, feed-forward layers are as by [PyTorch]. Those weights let a signal fade
// from layer to layer, so a convolutional network of several layers and no normalization gets √6 times as much, which
// is He's variance.
type Standard struct {
	Gain      float64 // a factor on all weights, 1 by default
	Recurrent float64 // in place of the 0.5
}

const recurrentGain = 0.5

// Init implements [Initializer].
func (s Standard) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	return s.in(c).Init(c, budget, rng)
}

// in returns the rule for the layers of a circuit.
func (s Standard) in(c *graph.Circuit) PerLayer {
	return PerLayer(func(l *graph.Layer, rng *rand.Rand) {
		switch {
		case l.Steps > 0:
			PerLayer(standard).times(s.Recurrent/recurrentGain)(l, rng)
		case !c.HasPositions():
			glorot(l, rng)
		case c.IsConvolutional() && !c.Normalized && len(c.Layers) > 1:
			byFanIn(math.Sqrt(6))(l, rng)
		default:
			byFanIn(1)(l, rng)
		}
	}).times(s.Gain)
}

func standard(l *graph.Layer, rng *rand.Rand) {
	if l.Steps == 0 {
		glorot(l, rng)
		return
	}
	limit := math.Sqrt(3) * recurrentScale(l.Wiring.Len(), l.Wiring.Targets())
	for i := range l.Weights {
		l.Weights[i] = uniform(limit, rng)
	}
}

func recurrentScale(edges, neurons int) float64 {
	return recurrentGain / math.Sqrt(max(1, float64(edges)/float64(neurons)))
}
