package evo_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/cartpole"
	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/evo/maze"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
)

var methods = []es.Method{es.OpenES{}, es.PGPE{}, es.SepCMA{}, es.CEM{}}

func controller(env evo.Environment) *layers.Network {
	return Must(evo.Controller{Neurons: 4, Seed: 1}.Network(env.Task()))
}

func TestEachMethodBalancesThePole(t *testing.T) {
	env := cartpole.Environment{}
	for _, m := range methods {
		c := evo.Config{Method: m, Network: controller(env), Normalize: true, Fresh: true, Episodes: 2, Generations: 60, Population: 32, Seed: 1}
		if r := Must(evo.Evolve(t.Context(), env, c)); r.Outcome.Validation < 475 || r.History[0].Best.Validation > 400 {
			t.Errorf("%T goes from %v to %v", m, r.History[0].Best.Validation, r.Outcome.Validation)
		}
	}
}

func TestThreadsAndResumingChangeNoSearch(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	strategies := []pruning.Strategy{pruning.Gradual(), pruning.Iterative{}, pruning.SET(), pruning.Lottery{Rounds: 2}, pruning.Random()}
	strategies = append(strategies, pruning.OneShot())
	for i, m := range append(methods, nil, es.SepCMA{}, es.Restarts{Method: es.SepCMA{}, Tries: 3, Length: 5}) {
		env := []evo.Environment{brief{world}, shortened{world}}[i%2]
		config := func(threads int) evo.Config {
			c := evo.Config{Method: m, Network: controller(env), Normalize: true, Fresh: true, Episodes: 3, Generations: 22, Population: 35}
			if c.Seed, c.Threads = 1, threads; i < len(strategies) {
				c.Sever, c.Reconnect = 0.01, 0.1
				c.Pruner = &pruning.Pruner{Strategy: strategies[i], Budget: graph.Edges(30), AllowDisconnected: true}
			}
			return c
		}
		want := Must(evo.Evolve(t.Context(), env, config(1)))
		if edges := want.Best.Circuit().Size().Edges; i < len(strategies) && (edges > 30 || edges < 20) {
			t.Errorf("%T leaves %d edges, want the budget less a few severed ones", m, edges)
		}
		c := config(5)
		ctx, cancel := context.WithCancel(t.Context())
		c.Checkpoint, c.OnGeneration = filepath.Join(t.TempDir(), "checkpoint"), func(g evo.Generation) {
			if g.Number == 7 {
				cancel()
			}
		}
		if _, err := evo.Evolve(ctx, env, c); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want an interruption", err)
		}
		again := config(2)
		again.Checkpoint, again.Resume = c.Checkpoint, true
		for range 2 { // of which the second has nothing left to do
			if !same(Must(evo.Evolve(t.Context(), env, again)), want) {
				t.Errorf("%T gives another result when resumed on other threads", m)
			}
		}
		again.Episodes++
		Fails(t, Err(evo.Evolve(t.Context(), env, again)), "fresh episodes is 4, want 3")
	}
}

func TestOnlyTheStartingNetworkResumes(t *testing.T) {
	env, path := cartpole.Environment{}, filepath.Join(t.TempDir(), "checkpoint")
	resume := func(c evo.Controller) error {
		return Err(evo.Evolve(t.Context(), env, evo.Config{
			Network: Must(c.Network(env.Task())), Generations: 2, Population: 4, Checkpoint: path, Resume: true,
		}))
	}
	OnEachKernel(t, func(t *testing.T) { OK(t, resume(evo.Controller{})) }) // the first starts, and the others resume
	Fails(t, resume(evo.Controller{Seed: 1}), "another network")
	Fails(t, resume(evo.Controller{Activation: layers.ReLU}), "another network")
	Fails(t, resume(evo.Controller{Neurons: 2}), "a network of 16 edges, want a network of 112 edges")
}

// brief is a maze with short episodes, in its batched form.
type brief struct{ *maze.World }

func (b brief) Task() evo.Task { return shortened{b.World}.Task() }

func TestEveryMethodMeetsABudgetExactly(t *testing.T) {
	env := brief{world}
	for _, m := range append(methods, nil) {
		for _, net := range []*layers.Network{nil, controller(env)} {
			c := evo.Config{Method: m, Network: net, Pruner: pruning.To(graph.Edges(40), pruning.Gradual()), Generations: 10, Population: 8}
			if r := Must(evo.Evolve(t.Context(), env, c)); r.Best.Circuit().Size().Edges != 40 || r.History[0].Best.Sparsity != 0 {
				t.Errorf("%T ends with %d edges, from a sparsity of %v", m, r.Best.Circuit().Size().Edges, r.History[0].Best.Sparsity)
			}
		}
	}
}

func TestSettingsThatCannotWork(t *testing.T) {
	pruner := func(s pruning.Strategy) *pruning.Pruner { return pruning.To(graph.Edges(40), s) }
	for cause, c := range map[string]evo.Config{
		"no data":              {Pruner: pruner(pruning.RigL())},
		"follows the gradient": {Pruner: pruner(pruning.Movement{})},
		"shares its":           {Pruner: pruner(pruning.Gradual()), Network: networks()["shared"]},
		"no mutation rate":     {Method: es.CEM{}, Rate: 0.1},
		"normalize":            {Normalize: true},
		"only fresh":           {Episodes: 3},
		"4 inputs":             {Network: controller(cartpole.Environment{})},
	} {
		Fails(t, c.Check(world), cause)
	}
}

// A gauge shows two fixed values in turn, and a constant. It wants the output at 3, and counts its episodes by number.
type gauge struct {
	sync.Mutex
	numbers map[int]int
}

func (*gauge) Task() evo.Task {
	return evo.Task{
		Name: "gauge", Inputs: []string{"x", "same"}, Outputs: []string{"y"}, Steps: 4, Training: 2, Validation: 1,
		Low: []float32{2}, High: []float32{7},
	}
}

func (g *gauge) Episode(number int) evo.Episode {
	g.Lock()
	defer g.Unlock()
	g.numbers[number]++
	return new(reading)
}

type reading struct {
	step   int
	missed float64
}

func (r *reading) Observe(inputs []float32) { inputs[0], inputs[1] = float32(1000+6*(r.step%2)), 0.1 }
func (r *reading) Score() float64           { return -r.missed }

func (r *reading) Act(outputs []float32) (bool, error) {
	r.step, r.missed = r.step+1, r.missed+math.Abs(float64(outputs[0]-3))
	if outputs[0] < 2 || outputs[0] > 7 {
		return false, fmt.Errorf("the output %v is out of bounds", outputs[0])
	}
	return false, nil
}

func TestBoundsNormalizationAndFreshEpisodes(t *testing.T) {
	env := &gauge{numbers: map[int]int{}}
	c := evo.Config{Method: es.SepCMA{}, Network: controller(env), Normalize: true, Fresh: true, Episodes: 3, Generations: 120, Population: 16}
	r := Must(evo.Evolve(t.Context(), env, c))
	scaling := r.Best.Layers()[0].(*layers.Scale).Scaling()
	Near(t, "means and deviations", append(scaling.Mean[:2:2], scaling.Deviation...), []float32{1003, 0.1, 1, 1}, 1e-6)
	if r.Outcome.Validation < -0.2 {
		t.Errorf("the score is %v, want nearly 0", r.Outcome.Validation)
	}
	delete(env.numbers, 0)
	delete(env.numbers, 1)
	delete(env.numbers, 2)
	for number, uses := range env.numbers {
		if uses != c.Population || len(env.numbers) != c.Episodes*c.Generations {
			t.Fatalf("episode %d of %d was used %d times, want each in one generation", number, len(env.numbers), uses)
		}
	}
	Fails(t, evo.Config{}.Check(env), "bounds its outputs")
}

func TestAFrontEndsAtTheShortestPath(t *testing.T) {
	env := relay{new(atomic.Int64)}
	front := Must(relayAgent(t, env, 12).Front(t.Context(), nil))
	for i, p := range front {
		if p.Outcome != outcome(t, env, p.Network) || p.Edges != p.Network.Circuit().Size().Edges || i > 0 && p.Edges >= front[i-1].Edges {
			t.Errorf("point %d is %+v, want fewer edges than the last, and the outcome of its network", i, p)
		}
	}
	if n := len(front); front[0].Edges != 131 || front[n-2].Edges != 2 || front[n-2].Training != 1 || front[n-1].Training != 0 {
		t.Errorf("the front is %+v, want it to run from all edges to the two of one path", front)
	}
}
