package main

import (
	"cmp"

	G "gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

func init() { layers.RegisterLoss("focal", focal{}) }

// focal is the loss -(1 - p)² log p of Lin et al. 2017, where p is the probability of the right class.
type focal struct{}

func (focal) Head() layers.Head { return layers.Softmax }

func (focal) Apply(logits, targets *G.Node) (*G.Node, error) {
	logP := G.Must(G.Sum(G.Must(G.HadamardProd(G.Must(layers.LogSoftmax(logits)), targets)), 1))
	miss := G.Must(G.Sub(G.NewConstant(float32(1)), G.Must(G.Exp(logP))))
	return G.Neg(G.Must(G.Mean(G.Must(G.HadamardProd(G.Must(G.Square(miss)), logP)))))
}

// lion is the optimizer of Chen et al. 2023: each step has one size, and the sign of a momentum.
func lion(rate float64) train.Optimizer {
	return &train.Custom{Rate: rate, Update: func(u train.Update) {
		mean := u.Moment("mean")
		for i, g := range u.Grad {
			u.Values[i] -= u.Rate * float32(cmp.Compare(0.9*mean[i]+0.1*g, 0))
			mean[i] = 0.99*mean[i] + 0.01*g
		}
	}}
}
