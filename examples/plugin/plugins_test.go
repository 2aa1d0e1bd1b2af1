package main

import (
	"errors"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/plugintest"
	"github.com/coppice-ml/coppice/pruning"
)

func TestPlugIns(t *testing.T) {
	plugintest.Strategy(t, func() pruning.Strategy { return lookahead })
	plugintest.Strategy(t, func() pruning.Strategy { return halving{} })
	plugintest.Strategy(t, func() pruning.Strategy { return curvature })
	plugintest.Initializer(t, signs)
	plugintest.Initializer(t, unitSums{})
	plugintest.Layer(t, "gated")
	plugintest.Loss(t, focal{})
}

func TestLionByHand(t *testing.T) {
	g := G.NewGraph()
	w := G.NodeFromAny(g, tensor.New(tensor.WithBacking([]float32{1, -2, 0})), G.WithName("w"))
	if _, err := G.Grad(G.Must(G.Sum(G.Must(G.Square(w)))), w); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(G.NewTapeMachine(g).RunAll(), lion(0.25).Step([]G.ValueGrad{w})); err != nil {
		t.Fatal(err)
	}
	if got, want := w.Value().Data().([]float32), []float32{0.75, -1.75, 0}; !slices.Equal(got, want) {
		t.Errorf("the weights are %v, want %v", got, want)
	}
}
