package initializer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
)

// LSUV is the layer-sequential unit variance of Mishkin and Matas 2016. It starts [Orthogonal], and then scales
// one layer after another so that its sums have variance 1 on training data. Neurons without
// edges do not count. A recurrent layer stays orthogonal, since its sums feed themselves.
type LSUV struct {
	// Samples is the size of the batch, by default the circuit's ExaminedSamples.
	Samples int
	// Variance is that of the sums, 1 by default.
	Variance float64
}

// Init implements [Initializer].
func (u LSUV) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	return errors.Join(check.NotNegative("the number of samples", u.Samples), Orthogonal{}.Init(c, budget, rng))
}

// Calibrate implements [Calibrator].
func (u LSUV) Calibrate(c *graph.Circuit, batch func(samples int) graph.Batch) error {
	b := batch(cmp.Or(u.Samples, c.ExaminedSamples()))
	for _, l := range c.Layers {
		if l.Frozen || l.Steps > 0 {
			continue
		}
		inputs, err := b.At(c).Inputs(l)
		if err != nil {
			return err
		}
		var sums []float64
		degrees := l.Wiring.InDegrees()
		for target, values := range l.Sums(inputs) {
			for i := 0; i < len(values) && degrees[target] > 0; i++ {
				sums = append(sums, float64(values[i]))
			}
		}
		deviation := stat.PopStdDev(sums, nil) / math.Sqrt(cmp.Or(u.Variance, 1))
		if !(deviation > 0) {
			return fmt.Errorf("the sums of layer %q do not vary on %d training samples, so no scale gives them variance 1", l.Name, b.Len())
		}
		for i := range l.Weights {
			l.Weights[i] /= float32(deviation)
		}
	}
	return nil
}
