package main

import (
	"errors"

	G "gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/layers"
)

func init() { layers.Register("gated", newGated) }

// gated is the layer y = act(x V) ⊙ sigmoid(x W + b), of stock ops. Both matrices are pruned.
type gated struct {
	layers.Base
	value, gate, bias *layers.Param
	activation        layers.Activation
}

func newGated(c layers.Config) (*gated, error) {
	opening := c.Part("gate")
	opening.Activation = layers.Sigmoid // which initializers go by
	value, err1 := layers.NewWeights(c.Part("value"))
	gate, err2 := layers.NewWeights(opening)
	bias := layers.NewParam(c.Name+".bias", layers.Bias, 1, c.Outputs)
	return &gated{layers.NewBase(c, value, gate, bias), value, gate, bias, c.Activation}, errors.Join(err1, err2)
}

func (l *gated) Apply(x *G.Node) (*G.Node, error) {
	g := x.Graph()
	value := G.Must(l.activation.Apply(G.Must(G.Mul(x, l.value.Node(g)))))
	gate := G.Must(G.BroadcastAdd(G.Must(G.Mul(x, l.gate.Node(g))), l.bias.Node(g), nil, []byte{0}))
	return G.HadamardProd(value, G.Must(G.Sigmoid(gate)))
}
