package main

import (
	"errors"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/plugintest"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

func TestPlugIns(t *testing.T) {
	plugintest.Strategy(t, func() pruning.Strategy { return lookahead })
	plugintest.Strategy(t, func() pruning.Strategy { return halving{} })
	plugintest.Strategy(t, func() pruning.Strategy { return curvature })
	plugintest.Strategy(t, func() pruning.Strategy { return newBlend(nil) })
	plugintest.Strategy(t, func() pruning.Strategy { return gating })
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

func TestSRigLGivesEachLayerOneInDegree(t *testing.T) {
	plugintest.Strategy(t, func() pruning.Strategy { return newSRigL(nil) }, plugintest.Inexact)

	data, err := datasets.MNIST(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	net, err := models.MLP(models.Config{Budget: graph.Density(0.03), Spread: graph.ErdosRenyi, Seed: 1}, 100)
	if err != nil {
		t.Fatal(err)
	}
	callbacks := []train.Callback{&pruning.Pruner{Strategy: newSRigL(nil)}}
	result, err := train.Fit(t.Context(), net, data, train.Config{Epochs: 2, Callbacks: callbacks})
	if err != nil || result.Test.Accuracy < 0.9 {
		t.Fatalf("the run gives %+v and %v, want an accuracy of 90%%", result.Test, err)
	}
	for _, l := range net.Circuit().Layers {
		degrees := slices.Compact(slices.Sorted(slices.Values(append(l.Wiring.InDegrees(), 0))))
		if len(degrees) != 2 {
			t.Errorf("layer %s has the in-degrees %v, want one besides 0", l.Name, degrees)
		}
	}
}

func TestPHEWLeavesEachEdgeOnAPath(t *testing.T) {
	plugintest.Initializer(t, phew{}, plugintest.FeedForwardOnly)

	net, err := models.LeNet300100(models.Config{Budget: graph.Edges(600), Init: phew{}, Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	c := net.Circuit()
	reached, observed, stray := c.Reached(), c.Observable(), 0
	for _, l := range c.Layers {
		for _, e := range l.Wiring.All() {
			if !reached[l.Sources[e.Source]] || !observed[l.Targets[e.Target]] {
				stray++
			}
		}
	}
	if c.Size().Edges != 600 || stray > 2 { // the last walk may end early
		t.Errorf("%d of %d edges are on no path, want at most 2 of 600", stray, c.Size().Edges)
	}
}
