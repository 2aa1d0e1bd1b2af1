package main

import (
	"cmp"
	"math"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/pruning"
)

// curvature is GraSP by magnitude: before training, it keeps the largest |weight × (Hessian × gradient)|.
var curvature = pruning.Prune{When: pruning.At(0), Score: func(v *pruning.View) ([][]float32, error) {
	batch := v.Batch(100)
	gradients, err := graph.Gradients(batch, v.Layers)
	if err != nil {
		return nil, err
	}
	scores, err := batch.HessianProduct(v.Layers, gradients)
	for i := range scores {
		for k, w := range v.Layers[i].Weights {
			scores[i][k] = float32(math.Abs(float64(w * scores[i][k])))
		}
	}
	return scores, err
}}

// unitSums is LSUV for each neuron: it starts from He's weights, and scales them until each sum has a mean square of 1.
type unitSums struct{ initializer.He }

func (unitSums) Calibrate(c *graph.Circuit, batch func(samples int) graph.Batch) error {
	for _, l := range c.Layers {
		inputs, err := batch(100).At(c).Inputs(l)
		if err != nil {
			return err
		}
		scales := make([]float64, len(l.Targets))
		for target, sums := range l.Sums(inputs) {
			for _, sum := range sums {
				scales[target] += float64(sum*sum) / float64(len(sums))
			}
		}
		for i, e := range l.Wiring.All() {
			l.Weights[i] /= float32(math.Sqrt(cmp.Or(scales[e.Target], 1)))
		}
	}
	return nil
}
