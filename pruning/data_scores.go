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
func GradientFlow(v *View) ([][]float32, error) {
	const temperature = 200
	batch := v.Batch(v.Circuit.ExaminedSamples()).Tempered(temperature)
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

// Signal is the [Score] of Wanda: |weight| × the norm of what the edge's source sends over a batch.
func Signal(v *View) ([][]float32, error) {
	return EachLayer(func(v *View, l *graph.Layer) ([]float32, error) {
		inputs, err := v.Batch(v.Circuit.ExaminedSamples()).Inputs(l)
		if err != nil {
			return nil, err
		}
		scores, norms := magnitudes(l.Weights), lists.Map(inputs, norm)
		for i, e := range l.Wiring.All() {
			scores[i] *= norms[l.SourceOf(e)]
		}
		return scores, nil
	})(v)
}

func norm(values []float32) float32 {
	return float32(math.Sqrt(lists.Sum(values, func(v float32) float64 { return float64(v) * float64(v) })))
}

// Saliency is the [Score] of optimal brain damage: h × weight² / 2. For h, the diagonal of the Hessian, it takes
// the mean square of each sample's own gradient, which is known as the empirical Fisher information.
func Saliency(v *View) ([][]float32, error) {
	batch := v.Batch(v.Circuit.ExaminedSamples())
	return EachLayer(func(_ *View, l *graph.Layer) ([]float32, error) {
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
	})(v)
}
