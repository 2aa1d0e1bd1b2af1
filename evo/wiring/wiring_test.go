package wiring_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/evo/wiring"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func draw(seed uint64) (*layers.Network, error) {
	l := Must(layers.NewSparse(layers.Config{Name: "only", Inputs: 40, Outputs: 4, Budget: graph.Edges(20), Seed: seed}))
	return layers.NewNetwork(layers.SquaredError, l)
}

// fromFirstTen counts the edges that start at the first ten inputs, and spoils the weights as training would.
func fromFirstTen(_ context.Context, net *layers.Network) (float64, error) {
	clear(net.Params()[0].Values())
	return float64(len(lists.Filter(net.Synapses()[0].Wiring().Edges(), func(e graph.Edge) bool { return e.Source < 10 }))), nil
}

func TestEvolutionBeatsARandomSearch(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	c := wiring.Config{Draw: draw, Fitness: fromFirstTen, Generations: 100, Move: 0.05, Threads: 1}
	evolved := Must(wiring.Evolve(t.Context(), c))
	c.Threads = 5
	if !bytes.Equal(Must(evolved.Best.MarshalBinary()), Must(Must(wiring.Evolve(t.Context(), c)).Best.MarshalBinary())) {
		t.Error("five threads give another wiring than one")
	}
	if weights := evolved.Best.Params()[0].Values(); len(weights) != 20 || slices.Contains(weights, 0) {
		t.Errorf("the weights are %v, want 20 untrained ones", weights)
	}
	c.Generations, c.Population = 1, 100*wiring.DefaultPopulation
	if searched := Must(wiring.Evolve(t.Context(), c)); evolved.History[99] != 20 || searched.History[0] > 15 {
		t.Errorf("evolution finds %v of 20 edges, and a random search %v", evolved.History[99], searched.History[0])
	}
}

func TestAFailingFitnessEndsTheRun(t *testing.T) {
	fails := func(context.Context, *layers.Network) (float64, error) { return 0, errors.New("no data") }
	Fails(t, Err(wiring.Evolve(t.Context(), wiring.Config{Draw: draw, Fitness: fails})), "generation 1", "no data")
}
