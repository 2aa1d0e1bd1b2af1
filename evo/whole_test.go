package evo_test

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/cartpole"
	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// A quiz shows a row at each step, and scores the last answer.
type quiz struct {
	rows    [][]float32
	answers []int
}

func (q quiz) Task() evo.Task {
	return evo.Task{Name: "quiz", Inputs: []string{"a", "b"}, Outputs: []string{"x", "y", "z"}, Steps: models.DefaultSteps, Training: len(q.rows)}
}
func (q quiz) Episode(i int) evo.Episode { return &question{row: q.rows[i], answer: q.answers[i]} }

type question struct {
	row           []float32
	answer, given int
}

func (q *question) Observe(inputs []float32) { copy(inputs, q.row) }
func (q *question) Score() float64           { return map[bool]float64{true: 1}[q.given == q.answer] }

func (q *question) Act(outputs []float32) (bool, error) {
	q.given = slices.Index(outputs, slices.Max(outputs))
	return false, nil
}

func TestATrainedSubjectAnswersAsItsNetworkDoes(t *testing.T) {
	scaling := samples.Scaling{Mean: []float32{1, -1}, Deviation: []float32{0.5, 3}}
	net := Must(models.GNP177(models.Config{Inputs: 2, Outputs: 3, InputScaling: scaling}))
	rows, _ := Blobs(1, 40, 2, 3)
	subject := Must(evo.NewSubject(quiz{rows, Must(net.Classify(rows))}, net, 1))
	if o := Must(subject.Outcome(t.Context())); o.Training != 1 {
		t.Errorf("it agrees with Classify on a share of %v", o.Training)
	}
}

// circuit returns a small wiring with groups, signs and gap junctions.
func circuit() *graph.Graph {
	gaps := &graph.Graph{Wiring: Must(graph.GNM(12, 8, Rand(2)))}
	return &graph.Graph{
		Wiring: Must(graph.GNM(12, 50, Rand(1))), Gaps: gaps.Undirected(),
		Groups: slices.Repeat([]string{"sensory", "inter", "motor"}, 4), Signs: slices.Repeat([]int8{1, 1, -1, 0}, 3),
	}
}

// networks returns some of each kind for the maze.
func networks() map[string]*layers.Network {
	task := world.Task()
	config := func(r models.Recurrence) models.Config {
		return models.Config{Inputs: 7, Outputs: 3, Seed: 1, Recurrence: r}
	}
	bounded := task
	bounded.Low, bounded.High = []float32{-1, 0, -4}, []float32{1, 1, 5}
	normed := config(models.Recurrence{})
	normed.Norm = "layer"
	return map[string]*layers.Network{
		"plain":   Must(evo.Controller{}.Network(task)),
		"lstm":    Must(evo.Controller{Cell: layers.LSTM, Neurons: 3}.Network(task)),
		"gru":     Must(evo.Controller{Cell: layers.GRU, Neurons: 3}.Network(bounded)),
		"bounded": Must(evo.Controller{Cell: layers.Leaky, Activation: layers.ReLU}.Network(bounded)),
		"gelu":    Must(evo.Controller{Activation: layers.GELU}.Network(task)),
		"signed":  Must(models.Recurrent(circuit(), config(models.Recurrence{Series: true, Steps: 2, KeepSigns: true}))),
		"shared":  Must(models.Recurrent(circuit(), config(models.Recurrence{Series: true, EveryStep: true, Shared: true}))),
		"mean":    Must(models.Recurrent(circuit(), config(models.Recurrence{Series: true, Mean: true}))),
		"mlp":     Must(models.MLP(config(models.Recurrence{}), 6)),
		"normed":  Must(models.MLP(normed, 6)),
	}
}

// replay returns what a network makes of an episode's observations, by the means that its users have.
func replay(net *layers.Network, inputs []float32) (outputs []float32) {
	rows := slices.Collect(slices.Chunk(inputs, net.Inputs()))
	if !net.Circuit().IsRecurrent() {
		return slices.Concat(Must(net.Predict(rows))...)
	}
	s := Must(layers.NewSimulation(net))
	return lists.Flat(rows, func(row []float32) []float32 { return Must(s.Step(row)) })
}

// recorded keeps the first episode of the last agent that has run alone.
type recorded struct {
	shortened
	last *recording
}

func (r *recorded) Episode(number int) evo.Episode {
	life := &recording{Episode: r.shortened.Episode(number)}
	if number == 0 {
		r.last = life
	}
	return life
}

func TestTheSavedNetworkActsAsTheAgentDid(t *testing.T) {
	OnEachKernel(t, func(t *testing.T) {
		for name, start := range networks() {
			for _, method := range []es.Method{nil, es.PGPE{}} {
				env, before := &recorded{shortened: shortened{world}}, Must(start.MarshalBinary())
				c := evo.Config{Network: start, Method: method, Generations: 3, Population: 4, Normalize: true, Sever: 0.05, Threads: 1}
				r := Must(evo.Evolve(t.Context(), env, c))
				net := Must(layers.Unmarshal(Must(r.Best.MarshalBinary())))
				Near(t, name, replay(net, env.last.inputs), env.last.outputs, 1e-6)
				if outputs := env.last.outputs; slices.Equal(outputs[:3], outputs[len(outputs)-3:]) {
					t.Errorf("%s: the outputs do not vary", name)
				}
				if isSevered := net.Circuit().Size().Edges < start.Circuit().Size().Edges; isSevered != (r.Generation > 0) ||
					!bytes.Equal(before, Must(start.MarshalBinary())) {
					t.Errorf("%s: no edge was severed, or the starting network has changed", name)
				}
			}
		}
	})
}

func TestSignsAreKept(t *testing.T) {
	g := circuit()
	g.Gaps = nil
	for _, c := range []evo.Config{
		{Network: networks()["signed"], Method: es.CEM{Sigma: 1}}, {Network: networks()["signed"], Rate: 0.5},
		{Network: Must(evo.Transplant(networks()["signed"], world.Task(), 1)), Method: es.OpenES{Rate: 1}},
		{Body: evo.Body{Graph: g, KeepSigns: true, Activation: layers.Tanh}, Rate: 0.5},
	} {
		c.Generations, c.Population = 5, 8
		l := Must(evo.Evolve(t.Context(), shortened{world}, c)).Best.Recurrent()
		var free, bound [2]int // by sign
		for i, e := range l.Wiring().All() {
			if w := l.Weights().Values()[i]; w*float32(g.Signs[e.Source]) < 0 {
				t.Errorf("edge %v has the weight %v", e, w)
			} else if g.Signs[e.Source] == 0 {
				free[math.Float32bits(w)>>31]++
			} else if w != 0 {
				bound[math.Float32bits(w)>>31]++
			}
		}
		if !l.Neurons().KeepSigns || min(bound[0], bound[1], free[0]+free[1]) == 0 {
			t.Errorf("the model has lost its law, or too many weights: %v and %v", bound, free)
		}
	}
}

func TestSharedAndFrozenValuesStaySo(t *testing.T) {
	start := Must(evo.Transplant(networks()["shared"], world.Task(), 1))
	OK(t, start.Freeze("encoder"))
	c := evo.Config{Network: start, Method: es.SepCMA{}, Generations: 3, Population: 8}
	end := Must(evo.Evolve(t.Context(), shortened{world}, c)).Best
	Near(t, "the encoder", end.Params()[0].Values(), start.Params()[0].Values(), 0)
	l, gains := end.Recurrent(), map[[2]string]float32{}
	for i, e := range l.Wiring().All() {
		pair, gain := [2]string{
			circuit().Groups[e.Source],
			circuit().Groups[e.Target],
		}, l.Weights().Values()[i]/start.Recurrent().Weights().Values()[i]
		if gains[pair] = cmp.Or(gains[pair], gain); gain == 1 || math.Abs(float64(gain-gains[pair])) > 1e-5 {
			t.Fatalf("an edge of %v has the gain %v, want a new one that all of them share, as %v", pair, gain, gains[pair])
		}
	}
}

func TestATransplantKeepsTheNeurons(t *testing.T) {
	start, task := Must(models.GNP177(models.Config{Budget: graph.Edges(600)})), cartpole.Environment{}.Task()
	Fails(t, evo.CheckFit(start, task), "784 inputs and 10 outputs")
	net := Must(evo.Transplant(start, task, 1))
	OK(t, evo.CheckFit(net, task))
	Near(t, "weights", net.Recurrent().Weights().Values(), start.Recurrent().Weights().Values(), 0)
	Fails(t, Err(evo.Transplant(networks()["mlp"], task, 1)), "no recurrent layer")
}

func TestATransplantKeepsTheSparseLayersBeforeTheReadOut(t *testing.T) {
	config := func(name string) layers.Config { return layers.Config{Name: name, Inputs: 5, Outputs: 5} }
	extra := config("extra")
	extra.Auxiliary = true
	start := Must(layers.NewNetwork(layers.SquaredError,
		Must(layers.NewSparse(config("before"))), Must(layers.NewRecurrent(config("cells"), layers.Dynamics{})),
		Must(layers.NewLayerNorm("norm", 5)), Must(layers.NewSparse(extra)),
		Must(layers.NewSparse(config("hidden"))), Must(layers.NewSparse(config("last")))))
	got := lists.Map(Must(evo.Transplant(start, world.Task(), 1)).Layers(), layers.Layer.Name)
	if want := []string{"scale", "encoder", "cells", "hidden", "output"}; !slices.Equal(got, want) {
		t.Errorf("the layers are %q, want %q", got, want)
	}
}

func TestAnIgnoredInputHasNoEffect(t *testing.T) {
	net := Must(evo.Controller{Ignore: []string{"speed", "spin"}}.Network(cartpole.Environment{}.Task()))
	want := replay(net, []float32{1, 2, 3, 4})
	if !slices.Equal(replay(net, []float32{1, 9, 3, 9}), want) || slices.Equal(replay(net, []float32{1, 2, 9, 4}), want) {
		t.Error("the outputs follow an ignored input, or do not follow another")
	}
}
