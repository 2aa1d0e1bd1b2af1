package evo_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/maze"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

var world = maze.Classic()

func small(generations int) evo.Config {
	return evo.Config{Generations: generations, Population: 70, Sever: 0.02, Reconnect: 0.01, Threshold: true, SparsityReward: 0.1, Seed: 1}
}

func same(a, b evo.Result) bool {
	return reflect.DeepEqual(a.History, b.History) && a.Outcome == b.Outcome &&
		bytes.Equal(Must(a.Best.MarshalBinary()), Must(b.Best.MarshalBinary()))
}

func TestThreadsAndResumingChangeNothing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	c := small(8)
	c.Threads = 1
	want := Must(evo.Evolve(t.Context(), world, c))
	for _, c.Threads = range []int{2, 5} {
		if !same(Must(evo.Evolve(t.Context(), world, c)), want) {
			t.Errorf("%d threads give another result than one", c.Threads)
		}
	}
	c.Checkpoint, c.Resume, c.Generations = filepath.Join(t.TempDir(), "checkpoint"), true, 3
	Must(evo.Evolve(t.Context(), world, c))
	ctx, cancel := context.WithCancel(t.Context())
	c.Generations, c.OnGeneration = 8, func(evo.Generation) { cancel() }
	if r, err := evo.Evolve(ctx, world, c); !errors.Is(err, context.Canceled) || len(r.History) != 4 {
		t.Fatalf("got %v after %d generations, want an interruption after 4", err, len(r.History))
	}
	if !same(Must(evo.Evolve(t.Context(), world, c)), want) {
		t.Error("a resumed run gives another result")
	}
	c.Sever = 0.5
	Fails(t, Err(evo.Evolve(t.Context(), world, c)), "mutations", "0.5", "0.02")
}

// recording is an episode that keeps what the agent saw and did.
type recording struct {
	evo.Episode
	inputs, outputs []float32
}

func (r *recording) Observe(inputs []float32) {
	r.Episode.Observe(inputs)
	r.inputs = append(r.inputs, inputs...)
}

func (r *recording) Act(outputs []float32) (bool, error) {
	r.outputs = append(r.outputs, outputs...)
	return r.Episode.Act(outputs)
}

func TestASavedAgentGivesTheSameOutputsInGorgonia(t *testing.T) {
	trained := Must(models.GNP177(models.Config{Budget: graph.Edges(600)}))
	copy(trained.Params()[2].Values(), Normal(Rand(1), 177))
	OnEachKernel(t, func(t *testing.T) {
		for _, c := range []evo.Config{small(3), {Generations: 2, Population: 2, Body: Must(evo.BodyOf(trained))}} {
			net := Must(layers.Unmarshal(Must(Must(evo.Evolve(t.Context(), shortened{world}, c)).Best.MarshalBinary())))
			life := &recording{Episode: world.Episode(3)}
			Must(Must(evo.NewSubject(shortened{world}, net, 0)).Play(life))
			g := gorgonia.NewGraph()
			y := Must(net.Apply(gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(1, len(life.inputs)), tensor.WithBacking(life.inputs)))))
			OK(t, gorgonia.NewTapeMachine(g).RunAll())
			Near(t, "outputs", y.Value().Data().([]float32), life.outputs, 1e-5)
			if slices.Max(life.outputs) == slices.Min(life.outputs) {
				t.Error("all outputs are the same")
			}
		}
	})
}

// shortened is an environment with fewer and shorter episodes, and without its batched form.
type shortened struct{ evo.Environment }

func (s shortened) Task() evo.Task {
	task := s.Environment.Task()
	task.Steps, task.Training, task.Validation = 40, 3, 0
	return task
}

// scripted is an environment whose episodes do what a test says.
type scripted struct {
	input, score func() float32
	act          func() error
}

func (s scripted) Task() evo.Task {
	return evo.Task{Name: "test", Inputs: []string{"x"}, Outputs: []string{"y"}, Steps: 30, Training: 2, Validation: 1}
}
func (s scripted) Episode(int) evo.Episode     { return s }
func (s scripted) Observe(inputs []float32)    { inputs[0] = s.input() }
func (s scripted) Act([]float32) (bool, error) { return false, s.act() }
func (s scripted) Score() float64              { return float64(s.score()) }

func steady(score float32) scripted {
	return scripted{func() float32 { return 1 }, func() float32 { return score }, func() error { return nil }}
}

func TestAFailingEnvironmentKeepsTheCheckpoint(t *testing.T) {
	var broken atomic.Bool
	nan := func() float32 {
		if broken.Load() {
			return float32(math.NaN())
		}
		return 1
	}
	fail := func(how func() error) func() error {
		return func() error {
			if broken.Load() {
				return how()
			}
			return nil
		}
	}
	fine := steady(1)
	for cause, env := range map[string]scripted{
		`input "x" is NaN`: {nan, fine.score, fine.act},
		"score NaN":        {fine.input, nan, fine.act},
		"step 1: jammed":   {fine.input, fine.score, fail(func() error { return errors.New("jammed") })},
		"panic: oops":      {fine.input, fine.score, fail(func() error { panic("oops") })},
	} {
		c := small(5)
		c.Checkpoint, c.Resume, c.OnGeneration = filepath.Join(
			t.TempDir(),
			"checkpoint",
		), true, func(g evo.Generation) { broken.Store(g.Number == 2) }
		broken.Store(false)
		Fails(t, Err(evo.Evolve(t.Context(), env, c)), "generation 3", cause)
		Must(os.Stat(c.Checkpoint))
		broken.Store(false)
		c.OnGeneration = nil
		if !same(Must(evo.Evolve(t.Context(), env, c)), Must(evo.Evolve(t.Context(), fine, small(5)))) {
			t.Errorf("%s: resuming gives another result", cause)
		}
	}
}

type mutation func(*evo.Agent)

func (m mutation) Mutate(a *evo.Agent, _ *rand.Rand) { m(a) }

func TestOddPopulations(t *testing.T) {
	body := Must(evo.FullBody(world.Task(), 16))
	body.Graph.Weights = slices.Repeat([]float64{50}, 256)
	exploded, err := evo.Evolve(t.Context(), world, evo.Config{Generations: 2, Population: 3, Body: body})
	Fails(t, err, "all its outputs are at their cap", "too large")
	if fitness := exploded.History[1].Best.Fitness; fitness > -5e8 || fitness < -1e9*9/16 {
		t.Errorf("exploding states give the fitness %v, want that of nine neurons at the cap", fitness)
	}
	bare := Must(evo.Evolve(t.Context(), world, evo.Config{Generations: 2, Population: 2, Sever: 1}))
	o := bare.Outcome
	if o.Sparsity != 1 || o.Training <= 0 || bare.Best.Circuit().Size().Edges != 0 ||
		Must(Must(evo.NewSubject(world, bare.Best, 0)).Outcome(t.Context())) != o {
		t.Errorf("an agent without edges has %+v, want it to go straight to the first wall", o)
	}
	if o := Must(evo.Evolve(t.Context(), steady(-3), evo.Config{Generations: 4, Population: 2})).Outcome; o.Fitness != -3 {
		t.Errorf("the fitness is %v, want -3", o.Fitness)
	}
	for cause, c := range map[string]evo.Config{
		"population is 1": {Population: 1}, "severing is 2": {Sever: 2}, "9 neurons": {Neurons: 9},
		"NaN or infinite": {Population: 2, Mutations: []evo.Mutation{mutation(func(a *evo.Agent) { a.Weights[0] = float32(math.Inf(1)) })}},
		"left 0 weights":  {Population: 2, Mutations: []evo.Mutation{mutation(func(a *evo.Agent) { a.Weights = nil })}},
	} {
		Fails(t, Err(evo.Evolve(t.Context(), world, c)), cause)
	}
}

func TestSelectionChances(t *testing.T) {
	spread := make([]float64, 40) // the better half is 0 to 19, and 1000 would take nearly all
	for i := range spread {
		spread[i] = -100 - float64(i)
	}
	spread[0] = 1000
	capped := []float64{0.1}
	for share := 18.0; share >= 0; share-- {
		capped = append(capped, 0.9*share/171)
	}
	for _, c := range []struct{ fitness, want []float64 }{
		{spread, capped}, {make([]float64, 40), slices.Repeat([]float64{0.05}, 20)}, {[]float64{9, 2, 1, 0}, []float64{0.5, 0.5}}, {[]float64{1, 1}, []float64{1}},
	} {
		half, rng := len(c.want), Rand(1)
		got := make([]float64, half)
		for range 3000 {
			for i, parent := range (evo.BetterHalf{}).Select(c.fitness, rng) {
				if i >= half {
					got[parent] += 1 / float64(3000*half)
				} else if parent != i {
					t.Fatalf("agent %d of the better half is replaced by %d", i, parent)
				}
			}
		}
		Near(t, "chances", got, c.want, 0.1/float64(half))
	}
}

func TestMutationRates(t *testing.T) {
	const n = 200_000
	a := evo.Agent{Weights: make([]float32, n), Severed: slices.Repeat([]bool{false, true}, n/2), Rate: 0.5}
	evo.WeightMutation{}.Mutate(&a, Rand(1))
	evo.Severance{Sever: 0.2, Reconnect: 0.05}.Mutate(&a, Rand(2))
	var severed, variance [2]float64
	for i, w := range a.Weights {
		variance[i%2] += float64(w*w) / (n / 2)
		if a.Severed[i] {
			severed[i%2] += 1.0 / (n / 2)
		}
	}
	Near(t, "severed shares and variances", slices.Concat(severed[:], variance[:]), []float64{0.2, 0.95, 0.25, 0}, 0.004)
}

func BenchmarkGeneration(b *testing.B) {
	Must(evo.Evolve(b.Context(), world, evo.Config{Generations: b.N, Sever: 0.01, Reconnect: 0.01}))
}
