package evo_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/cartpole"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func outcome(t *testing.T, env evo.Environment, net *layers.Network) evo.Outcome {
	return Must(Must(evo.NewSubject(env, net, 0)).Outcome(t.Context()))
}

func TestEssentialEdgesAreAllNeeded(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	for _, env := range []shortened{{cartpole.Environment{}}, {world}} {
		c := small(3)
		c.Neurons = 24 // for several rounds in each pass
		net := Must(evo.Evolve(t.Context(), env, c)).Best
		essential := Must(Must(evo.NewSubject(env, net, 1)).Essential(t.Context(), nil))
		edges, fitness := essential.Synapses()[0].Wiring().Edges(), outcome(t, env, essential).Fitness
		if was := outcome(t, env, net).Fitness; fitness < was || len(edges) == 0 {
			t.Fatalf("%d edges have the fitness %v, want some with at least %v", len(edges), fitness, was)
		}
		for _, e := range edges {
			less := Must(layers.Unmarshal(Must(essential.MarshalBinary())))
			OK(t, less.Rewire([]graph.Edit{{Layer: "agent", Remove: []graph.Edge{e}}}, true))
			if outcome(t, env, less).Fitness >= fitness {
				t.Errorf("edge %v is not needed", e)
			}
		}
		again := Must(Must(evo.NewSubject(env, net, 5)).Essential(t.Context(), nil))
		if !bytes.Equal(Must(again.MarshalBinary()), Must(essential.MarshalBinary())) {
			t.Error("five threads give other edges than one")
		}
	}
}

// relay has one input of 1, and is won if the output is ever positive. It counts its episodes.
type relay struct{ episodes *atomic.Int64 }

func (relay) Task() evo.Task {
	return evo.Task{Name: "relay", Inputs: []string{"x"}, Outputs: []string{"y"}, Steps: 2, Training: 1}
}

func (r relay) Episode(int) evo.Episode {
	r.episodes.Add(1)
	return new(relayed)
}

type relayed struct{ score float64 }

func (*relayed) Observe(inputs []float32) { inputs[0] = 1 }
func (r *relayed) Score() float64         { return r.score }
func (r *relayed) Act(outputs []float32) (bool, error) {
	if outputs[0] > 0 {
		r.score = 1
	}
	return false, nil
}

// relayAgent has all edges but the direct one, so any hidden neuron can relay the input.
func relayAgent(t *testing.T, env relay, neurons int) *evo.Subject {
	body := Must(evo.FullBody(env.Task(), neurons))
	body.Graph = body.Graph.Keep(func(_ int, e graph.Edge) bool { return e != graph.Edge{Source: 0, Target: 1} })
	body.Graph.Weights = slices.Repeat([]float64{0.5}, body.Graph.Wiring.Len())
	best := Must(evo.Evolve(t.Context(), env, evo.Config{Generations: 1, Population: 2, Body: body})).Best
	return Must(evo.NewSubject(env, best, 0))
}

func TestOfRedundantPathsOneStays(t *testing.T) {
	env := relay{new(atomic.Int64)}
	edges := Must(relayAgent(t, env, 64).Essential(t.Context(), nil)).Synapses()[0].Wiring().Edges()
	if len(edges) != 2 || edges[0].Target != 1 || edges[1].Source != 0 || edges[0].Source != edges[1].Target {
		t.Errorf("the edges are %v, want one path of two from neuron 0 to 1", edges)
	}
	if n := env.episodes.Load(); n > 1000 {
		t.Errorf("the search took %d episodes, want far fewer than the 4031 edges", n)
	}
}

func TestTheSearchForEssentialEdgesCanBeCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := relayAgent(t, relay{new(atomic.Int64)}, 16).Essential(ctx, func(int, int) { cancel() })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestNoEdgeIsEssentialToAFixedScore(t *testing.T) {
	for _, sever := range []float64{0, 1} {
		net := Must(evo.Evolve(t.Context(), steady(1), evo.Config{Generations: 2, Population: 2, Sever: sever})).Best
		if n := Must(Must(evo.NewSubject(steady(1), net, 0)).Essential(t.Context(), nil)).Circuit().Size().Edges; n != 0 {
			t.Errorf("%d of %d edges are left, want none", n, net.Circuit().Size().Edges)
		}
	}
}

func TestASweepDropsTheSmallWeights(t *testing.T) {
	env := shortened{cartpole.Environment{}}
	net := Must(evo.Evolve(t.Context(), env, small(3))).Best
	sweep := Must(Must(evo.NewSubject(env, net, 0)).Sweep(t.Context(), []float64{0, 0.1, 99}))
	if sweep[0] != outcome(t, env, net) || sweep[1].Sparsity <= sweep[0].Sparsity || sweep[2].Sparsity != 1 {
		t.Errorf("the sweep gives %+v", sweep)
	}
}
