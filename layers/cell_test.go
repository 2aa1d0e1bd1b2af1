package layers_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

// series returns sequences of two channels and three classes.
func series(n, shortest, longest int, cut samples.Cut) *samples.Set {
	rng := Rand(3)
	lengths := lists.Map(lists.Indices(n), func(int) int { return shortest + rng.IntN(longest-shortest+1) })
	rows, labels := Blobs(1, lists.Sum(lengths, func(n int) int { return n }), 2, 3)
	return Must(Must(samples.FromLabels(rows, labels, 3)).Sequences(lengths, cut))
}

func brain(neurons int, r models.Recurrence) *layers.Network {
	g := &graph.Graph{Wiring: Must(graph.Random(neurons, neurons, 4*neurons, Rand(1)))}
	for n := range neurons {
		g.Names, g.Groups = append(g.Names, string(rune('A'+n))), append(g.Groups, []string{"sensory", "inter", "motor"}[n%3])
	}
	if r.Cell != layers.Plain {
		g.Gaps = &graph.Graph{Wiring: Must(graph.GNM(neurons, neurons, Rand(2)))}
	}
	return Must(models.Recurrent(g, models.Config{Inputs: 2, Outputs: 3, Recurrence: r}))
}

// checkSlopes compares each parameter's gradient with a finite difference along itself.
func checkSlopes(t *testing.T, net *layers.Network, set *samples.Set) {
	t.Helper()
	program, rows := Must(net.Compile(set.Len(), 2, 0)), lists.Indices(set.Len())
	for _, p := range lists.Filter(net.Params(), (*layers.Param).Trains) {
		Must(program.Run(set, rows, 0))
		grad, start := slices.Clone(p.Grad()), slices.Clone(p.Values())
		norm := math.Sqrt(lists.Sum(grad, func(g float32) float64 { return float64(g * g) }))
		at := func(step float64) float64 {
			for i := range grad {
				p.Values()[i] = start[i] + float32(step/norm)*grad[i]
			}
			p.EnforceSigns()
			return Must(net.Evaluate(t.Context(), set)).Loss
		}
		if slope := (at(0.03) - at(-0.03)) / 0.06; !(math.Abs(slope-norm) < 0.03*norm+2e-5) || norm == 0 {
			t.Errorf("%s: the gradient has the norm %v, and the loss a slope of %v along it", p.Name(), norm, slope)
		}
		at(0)
	}
}

func TestCellsHaveTheSlopesOfTheirLoss(t *testing.T) {
	OnEachKernel(t, func(t *testing.T) {
		for _, r := range []models.Recurrence{
			{Series: true, Cell: layers.Plain}, {Series: true, Steps: 2}, {Series: true, Mean: true, Shared: true}, {Series: true, EveryStep: true},
		} {
			cut := map[bool]samples.Cut{true: {EveryStep: true, Window: 3}}[r.EveryStep]
			checkSlopes(t, brain(20, r), series(37, 1, 8, cut))
		}
		rows, labels := Blobs(1, 40, 2, 3)
		checkSlopes(t, brain(20, models.Recurrence{Steps: 6}), Must(samples.FromLabels(rows, labels, 3)))
		checkSlopes(t, brain(20, models.Recurrence{Steps: 2, Sequence: true}), Must(samples.FromLabels(rows, labels, 3)))
	})
}

func TestALongRunIsComputedAgainInSegments(t *testing.T) {
	checkSlopes(
		t,
		brain(1500, models.Recurrence{Series: true, Mean: true, InputNeurons: []int{0, 1, 2}, TimeConstant: 30}),
		series(2, 330, 380, samples.Cut{}),
	)
}

// With u = b + x held, τ v' = -(I + L - W) v + u has the solution v = (I - exp(-A t / τ)) A⁻¹ u.
func TestALinearLeakyNetApproachesItsExactSolution(t *testing.T) {
	const n = 6
	g := &graph.Graph{
		Wiring:  Must(graph.Random(n, n, 14, Rand(1))),
		Weights: lists.Map(Normal(Rand(2), 14), func(w float32) float64 { return float64(w) / 3 }),
	}
	g.Gaps = &graph.Graph{
		Wiring:  Must(graph.NewWiring(n, n, []graph.Edge{{Source: 0, Target: 3}, {Source: 3, Target: 5}})),
		Weights: []float64{2, 0.7},
	}
	a, u := mat.NewDense(n, n, nil), []float32{1, 0, -0.5, 0, 0.2, 0}
	move := func(row, column int, by float64) { a.Set(row, column, a.At(row, column)+by) }
	for i := range n {
		move(i, i, 1)
	}
	for i, e := range g.Wiring.All() {
		move(e.Target, e.Source, -g.Weights[i])
	}
	for i, e := range g.Gaps.Wiring.All() {
		for _, ends := range [][2]int{{e.Source, e.Target}, {e.Target, e.Source}} {
			move(ends[0], ends[0], g.Gaps.Weights[i])
			move(ends[0], ends[1], -g.Gaps.Weights[i])
		}
	}
	var rest, left mat.VecDense
	var exponent, decay mat.Dense
	OK(t, rest.SolveVec(a, mat.NewVecDense(n, widen(u))))
	exponent.Scale(-1.5, a)
	decay.Exp(&exponent)
	left.MulVec(&decay, &rest)
	left.SubVec(&rest, &left)
	after := func(tau float64, steps int) []float32 {
		outputs := Must(Must(models.Bare(g, layers.Linear, tau, 0)).Predict([][]float32{slices.Repeat(u, steps)}))[0]
		return outputs[len(outputs)-n:]
	}
	Near(t, "after 1.5 time constants of 100 steps", after(100, 150), left.RawVector().Data, 3e-3)
	Near(t, "after 1.5 time constants of 1000 steps", after(1000, 1500), left.RawVector().Data, 3e-4)
	Near(t, "at rest, with steps far longer than the time constant", after(0.01, 300), rest.RawVector().Data, 1e-5)
}

func TestASequenceGivesOneResultHoweverItIsRun(t *testing.T) {
	for _, r := range []models.Recurrence{{Series: true, Mean: true}, {Series: true, Steps: 3}, {Series: true, EveryStep: true, Shared: true}} {
		net, set := brain(20, r), series(40, 1, 9, samples.Cut{EveryStep: r.EveryStep})
		Must(train.Fit(t.Context(), net, samples.Data{Train: set}, train.Config{Epochs: 2}))
		loaded, all := Must(layers.Unmarshal(Must(net.MarshalBinary()))), lists.Map(lists.Indices(set.Len()), set.Sample)
		together, s := Must(net.Predict(all)), Must(layers.NewSimulation(loaded))
		for i, row := range all {
			Near(t, "alone, and loaded", Must(loaded.Predict(all[i : i+1]))[0], together[i], 0)
			var stepped []float32
			s.Reset()
			for frame := range slices.Chunk(row, 2) {
				stepped = append(stepped, Must(s.Step(frame))...)
			}
			Near(t, "step by step", stepped[len(stepped)-len(together[i]):], together[i], 1e-5)
		}
	}
}

func TestAStoredLeakyNetworkPredictsAsItDid(t *testing.T) {
	net, input := brain(12, models.Recurrence{Series: true, Mean: true, Shared: true}), [][]float32{Normal(Rand(1), 10)}
	Near(t, "outputs", Must(Must(layers.Load("testdata/leaky-v2.safetensors")).Predict(input))[0], Must(net.Predict(input))[0], 1e-6)
}

func TestSequencesTrainAlikeOnAnyThreads(t *testing.T) {
	fit := func(threads int) []float32 {
		net := brain(300, models.Recurrence{Series: true, EveryStep: true})
		Must(
			train.Fit(
				t.Context(),
				net,
				samples.Data{Train: series(90, 2, 9, samples.Cut{EveryStep: true})},
				train.Config{Epochs: 1, BatchSize: 70, Threads: threads},
			),
		)
		return lists.Flat(net.Params(), (*layers.Param).Values)
	}
	Near(t, "parameters", fit(7), fit(1), 0)
}

func TestSharedWeightsKeepTheirProportionsAndJunctionsTheirSymmetry(t *testing.T) {
	net := brain(30, models.Recurrence{Series: true, Shared: true})
	l := net.Layers()[1].(*layers.Recurrent)
	before := l.Graph()
	Must(train.Fit(t.Context(), net, samples.Data{Train: series(60, 3, 8, samples.Cut{})}, train.Config{Epochs: 10}))
	after, gains := l.Graph(), map[string]float64{}
	for i, e := range after.Wiring.All() {
		pair, gain := after.Groups[e.Source]+after.Groups[e.Target], after.Weights[i]/before.Weights[i]
		if known, ok := gains[pair]; ok && math.Abs(gain-known) > 1e-5 || gain == 1 || gain <= 0 {
			t.Fatalf("edge %v grew by %v, and another of its groups by %v", e, gain, known)
		}
		gains[pair] = gain
	}
	for i, e := range after.Gaps.Wiring.All() {
		if back, _ := after.Gaps.Wiring.Find(graph.Edge{Source: e.Target, Target: e.Source}); after.Gaps.Weights[back] != after.Gaps.Weights[i] {
			t.Fatalf("junction %v differs by direction", e)
		}
	}
	if taus := slices.Compact(slices.Sorted(slices.Values(l.TimeConstants()))); len(taus) != 3 {
		t.Errorf("the time constants are %v, want one for each of the 3 groups", taus)
	}
}

func TestSilencingANeuronIsIsolatingIt(t *testing.T) {
	net, frames := brain(20, models.Recurrence{Series: true}), Normal(Rand(4), 12)
	s := Must(layers.NewSimulation(net))
	OK(t, s.Silence("E", "motor"))
	var silenced []float32
	for frame := range slices.Chunk(frames, 2) {
		silenced = Must(s.Step(frame))
	}
	intact := Must(net.Predict([][]float32{frames}))[0]
	OK(t, net.Rewire(Must(net.Circuit().Isolate("E", "motor")), true))
	Near(t, "outputs", Must(net.Predict([][]float32{frames}))[0], silenced, 1e-6)
	if g := net.Layers()[1].(*layers.Recurrent).Graph(); g.Wiring.OutDegrees()[4] != 0 || g.Wiring.OutDegrees()[3] == 0 ||
		slices.Equal(intact, silenced) {
		t.Errorf("the out-degrees are %v, want none for E, and an effect", g.Wiring.OutDegrees())
	}
}

func TestPlugInsSeeALeakyLayersGradientInItsParts(t *testing.T) {
	net, set := brain(20, models.Recurrence{Series: true, Mean: true}), series(37, 1, 8, samples.Cut{})
	b, l := Must(net.Compile(set.Len(), 2, 0)).Batch(set, lists.Indices(set.Len()), 0), net.Circuit().Budgeted()[0]
	own, inputs, deltas := Must(b.Gradient(l, l.Wiring)), Must(b.Inputs(l)), Must(b.Deltas(l))
	Near(t, "as other edges", Must(b.Gradient(l, Must(graph.NewWiring(20, 20, l.Wiring.Edges())))), own, 1e-6)
	Near(t, "from inputs and deltas", lists.Map(l.Wiring.Edges(), func(e graph.Edge) float64 {
		return lists.Sum(lists.Indices(len(inputs[0])), func(k int) float64 { return float64(inputs[e.Source][k] * deltas[e.Target][k]) })
	}), own, 1e-6)
}
