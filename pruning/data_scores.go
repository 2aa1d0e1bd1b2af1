package pruning

import (
	"cmp"
	"math"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// GradientFlow is the [Score] of GraSP: weight × (Hessian × gradient). Without an edge whose score is low, the
// gradient's norm falls least, or grows. As in its authors' code, the logits are first divided by 200; without
// that, what is left of an MLP often cannot learn.
func GradientFlow(v *View) ([][]float32, error) { return gradientFlow(0, graspTemperature)(v) }

const graspTemperature = 200

// examined returns the batch of so many samples or, for 0, of the usual number.
func (v *View) examined(samples int) graph.Batch {
	return v.Batch(cmp.Or(samples, v.Circuit.ExaminedSamples()))
}

func gradientFlow(samples int, temperature float64) Score {
	return func(v *View) ([][]float32, error) {
		batch := v.examined(samples).Tempered(temperature)
		gradients, err := graph.Gradients(batch, v.Layers)
		if err != nil {
			return nil, err
		}
		scores, err := batch.HessianProduct(v.Layers, gradients)
		for i := range scores {
			for k, w := range v.Layers[i].Weights {
				scores[i][k] *= w
			}
		}
		return scores, err
	}
}

// Signal is the [Score] of Wanda: |weight| × the norm of what the edge's source sends over a batch.
func Signal(v *View) ([][]float32, error) { return signal(0)(v) }

func signal(samples int) Score {
	return EachLayer(func(v *View, l *graph.Layer) ([]float32, error) {
		inputs, err := inputsOf(v.examined(samples), l)
		if err != nil {
			return nil, err
		}
		scores, norms := magnitudes(l.Weights), lists.Map(inputs, norm)
		for i, e := range l.Wiring.All() {
			scores[i] *= norms[l.SourceOf(e)]
		}
		return scores, nil
	})
}

// inputsOf returns what a layer gets on a batch, without the tokens that have no effect on the loss, such as padding.
func inputsOf(batch graph.Batch, l *graph.Layer) ([][]float32, error) {
	inputs, err := batch.Inputs(l)
	if err != nil || l.Positions == 0 || l.Kernel != [2]int{} || l.Frozen {
		return inputs, err
	}
	deltas, err := batch.Deltas(l)
	if err != nil {
		return nil, err
	}
	matters := make([]bool, len(inputs[0]))
	for _, own := range deltas {
		for k, delta := range own {
			matters[k] = matters[k] || delta != 0
		}
	}
	tokens := lists.Marked(matters)
	if tokens == nil || len(tokens) == len(matters) {
		return inputs, nil
	}
	return lists.Map(inputs, func(own []float32) []float32 { return lists.Pick(own, tokens) }), nil
}

func norm(values []float32) float32 {
	return float32(math.Sqrt(lists.Sum(values, func(v float32) float64 { return float64(v) * float64(v) })))
}

// Saliency is the [Score] of optimal brain damage: h × weight² / 2. For h, the diagonal of the Hessian, it takes
// the mean square of each sample's own gradient, which is known as the empirical Fisher information.
func Saliency(v *View) ([][]float32, error) { return saliency(0)(v) }

func saliency(samples int) Score {
	return EachLayer(func(v *View, l *graph.Layer) ([]float32, error) {
		batch := v.examined(samples)
		deltas, err1 := batch.Deltas(l)
		inputs, err2 := batch.Inputs(l)
		owners, err3 := batch.Samples(l)
		if err := cmp.Or(err1, err2, err3); err != nil {
			return nil, err
		}
		n := batch.Len()
		scores, shares := make([]float32, l.Wiring.Len()), make([]float32, n) // of each sample, in the gradient of the mean
		for i, e := range l.Wiring.All() {
			clear(shares)
			x, delta := inputs[l.SourceOf(e)][:len(owners)], deltas[e.Target][:len(owners)]
			for k, sample := range owners {
				shares[sample] += x[k] * delta[k]
			}
			effect := norm(shares) * l.Weights[i]
			scores[i] = float32(n) * effect * effect / 2
		}
		return scores, nil
	})
}
