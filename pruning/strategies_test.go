package pruning_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

func recurrentNet(edges int) *layers.Network {
	g := &graph.Graph{Wiring: Must(graph.GNM(20, edges, Rand(1)))}
	return Must(models.Recurrent(g, models.Config{Inputs: 12, Outputs: 3, Recurrence: models.Recurrence{Steps: 4}}))
}

// viewAtStart runs a check on the view before the first step.
func viewAtStart(t *testing.T, net *layers.Network, check func(v *pruning.View)) {
	Must(train.Fit(t.Context(), net, blobs(), config(nil, 1, &pruning.Pruner{Strategy: once{0, func(v *pruning.View) (pruning.Plan, error) {
		check(v)
		return pruning.Plan{}, nil
	}}})))
}

func TestAnAbsentEdgeHasTheGradientOfAZeroWeight(t *testing.T) {
	sparse := func() *layers.Network {
		return Must(models.MLP(models.Config{Inputs: 12, Outputs: 3, Budget: graph.Density(0.3)}, 20))
	}
	for _, build := range []func() *layers.Network{sparse, func() *layers.Network { return recurrentNet(60) }} {
		var absent *graph.Wiring
		var probed []float32
		viewAtStart(t, build(), func(v *pruning.View) {
			absent = v.Layers[0].Wiring.Absent(50, v.Rand)
			probed = Must(v.Gradient(v.Layers[0], absent))
		})
		net := build()
		OK(t, net.Rewire([]graph.Edit{{Layer: net.Synapses()[0].Name(), Add: absent.Edges()}}, false))
		viewAtStart(t, net, func(v *pruning.View) {
			actual := byEdge(v.Layers[0].Wiring, Must(v.Gradient(v.Layers[0], v.Layers[0].Wiring)))
			for i, e := range absent.All() {
				Near(t, e.String(), probed[i:i+1], []float32{actual[e]}, 1e-6)
			}
		})
		if slices.Max(probed) == 0 {
			t.Error("all gradients are zero")
		}
	}
}

// With linear neurons and positive weights, flow is weight × ∂(sum of outputs)/∂weight at inputs of 1.
func TestFlowMatchesFiniteDifferences(t *testing.T) {
	c := models.Config{Inputs: 5, Outputs: 2, Activation: layers.Linear, Loss: layers.SquaredError}
	mlp := Must(models.MLP(c, 4, 3))
	c.Steps = 4
	for _, net := range []*layers.Network{mlp, Must(models.Recurrent(&graph.Graph{Wiring: Must(graph.GNM(7, 20, Rand(1)))}, c))} {
		circuit := net.Circuit()
		for _, l := range circuit.Layers {
			for i, w := range l.Weights {
				l.Weights[i] = max(w, -w)
			}
		}
		total := func() float64 {
			y := Must(net.Predict([][]float32{{1, 1, 1, 1, 1}}))[0]
			return float64(y[0] + y[1])
		}
		scores := Must(pruning.Flow(&pruning.View{Circuit: circuit, Layers: circuit.Budgeted()}))
		for k, l := range circuit.Budgeted() {
			for i, w := range l.Weights {
				l.Weights[i] = 1.02 * w
				high := total()
				l.Weights[i] = 0.98 * w
				want := (high - total()) / 0.04
				l.Weights[i] = w
				Near(t, l.Name, []float64{math.Exp(float64(scores[k][i]))}, []float64{want}, 2e-3)
			}
		}
	}
}

func TestADormantEdgeReturnsWithItsWeight(t *testing.T) {
	net := Must(models.MLP(models.Config{Inputs: 4, Outputs: 1, Loss: layers.SquaredError}))
	weights, pruner := net.Params()[0], pruning.To(graph.Edges(2), pruning.Iterative{})
	copy(weights.Values(), []float32{1, -4, 3, -2})
	OK(t, pruner.PruneNow(net, 0))
	Near(t, "the two strongest", weights.Values(), []float32{-4, 3}, 0)
	weights.Values()[0] = 0.5
	OK(t, pruner.PruneNow(net, 0))
	Near(t, "after one has faded", weights.Values(), []float32{3, -2}, 0)
}

func TestBioNeverRemovesAStrongEdge(t *testing.T) {
	net := recurrentNet(100)
	l := net.Synapses()[0]
	var strong []graph.Edge
	r := Must(train.Fit(t.Context(), net, blobs(), config(nil, 30, pruning.To(graph.Edges(80), pruning.Bio{Mean: 4}),
		at(0, func(*train.State) { strong = l.Wiring().Edges() }))))
	sizes := map[int]bool{}
	for _, e := range r.History {
		sizes[e.Edges] = true
	}
	if len(strong) != 80 || len(sizes) < 4 || slices.ContainsFunc(strong, func(e graph.Edge) bool { _, ok := l.Wiring().Find(e); return !ok }) {
		t.Errorf("%d edges were strong and the sizes were %v, want 80 that stay, and drift", len(strong), sizes)
	}
}

func TestCubicSchedule(t *testing.T) {
	var edges []int
	Must(train.Fit(t.Context(), newNet(), blobs(), config(nil, 4, pruning.To(graph.Edges(231), pruning.Prune{When: pruning.Cubic(0, 0.75, 3)}),
		train.EachEpoch(func(e train.Epoch) { edges = append(edges, e.Edges) }))))
	if want := []int{447, 231 + 64, 231 + 8, 231}; !slices.Equal(edges, want) { // 216 × (2/3)³ and (1/3)³
		t.Errorf("the epochs have %v edges, want %v", edges, want)
	}
}

func TestGlorotFallsApartWhereLightningHolds(t *testing.T) {
	for _, c := range []struct {
		init      initializer.Initializer
		low, high float64
	}{{initializer.Glorot{}, 410.0 / 1194, 410.0 / 1194}, {initializer.Lightning{}, 0.99, 1}} {
		budget := graph.MeanDegree(10)
		net := Must(models.LeNet300100(models.Config{Init: c.init, Budget: budget, ToBePruned: true}))
		OK(t, (&pruning.Pruner{Strategy: pruning.Iterative{}, Budget: budget, AllowDisconnected: true}).PruneNow(net, 0))
		g, _, err := net.Circuit().Graph()
		OK(t, err)
		if share := net.Circuit().LargestWeakShare(); share < c.low || share > c.high || share != float64(len(g.WeakComponents()[0]))/1194 {
			t.Errorf("%T: the largest weak component has %v of the neurons, want %v to %v", c.init, share, c.low, c.high)
		}
	}
}

func TestCompactingKeepsPredictions(t *testing.T) {
	rows, _ := Blobs(2, 40, 12, 3)
	small := models.Config{Inputs: 12, Outputs: 3, Dropout: 0.1}
	encoded := Must(models.Recurrent(
		&graph.Graph{Wiring: Must(graph.GNM(30, 200, Rand(1)))},
		models.Config{
			Inputs:     12,
			Outputs:    3,
			Recurrence: models.Recurrence{Steps: 3, InputNeurons: []int{9, 4, 20, 7}, OutputNeurons: []int{1, 28}},
		},
	))
	relay := Must(layers.NewNetwork(layers.CrossEntropy,
		Must(layers.NewSparse(layers.Config{Name: "a", Inputs: 12, Outputs: 16})),
		Must(layers.NewRelay(layers.Config{Name: "b", Inputs: 10, Outputs: 14}, layers.Bypass{Driven: []int{3, 0, 9}, Carried: 3})),
		Must(layers.NewRelay(layers.Config{Name: "c", Inputs: 14, Outputs: 11}, layers.Bypass{Driven: []int{7, 2, 5}})),
		Must(layers.NewSparse(layers.Config{Name: "d", Inputs: 11, Outputs: 3}))))
	for i, net := range []*layers.Network{Must(models.MLP(small, 30, 20)), Must(models.MLP(small, 30, 20)), encoded, relay} {
		var strategy pruning.Strategy = pruning.OneShot()
		if i == 0 {
			strategy = pruning.Neurons{}
		}
		pruner := pruning.Pruner{
			Strategy:          strategy,
			Budget:            graph.Edges(net.Circuit().Size().Edges / 8),
			Spread:            graph.Uniform,
			AllowDisconnected: true,
		}
		Must(train.Fit(t.Context(), net, blobs(), config(&train.Adam{Rate: 0.02}, 4, &pruner)))
		compact := Must(net.Compact())
		Near(t, "outputs", slices.Concat(Must(compact.Predict(rows))...), slices.Concat(Must(net.Predict(rows))...), 1e-6)
		if before, after := net.Circuit().Neurons, compact.Circuit().Neurons; after >= before || Must(compact.Compact()).Circuit().Neurons != after {
			t.Errorf("network %d went from %d to %d neurons, want fewer, and no fewer the second time", i, before, after)
		}
	}
}

// Evci's reference keeps the largest weights, and of all other places those with the largest gradient.
func TestRigLLetsADroppedEdgeCompete(t *testing.T) {
	net := Must(models.MLP(models.Config{Inputs: 12, Outputs: 3, Budget: graph.Density(0.5), Seed: 1}, 20))
	layer, rigl := net.Synapses()[0], pruning.RigL()
	rigl.When = func(c pruning.Clock) (float64, bool) { return 0.5, c.Step == 9 }
	var weights, moments, gradients map[graph.Edge]float32
	before := at(9, func(s *train.State) {
		full := Must(graph.Full(12, 20))
		weights, moments = byEdge(layer.Wiring(), layer.Weights().Values()), byEdge(layer.Wiring(), layer.Weights().Slot("mean"))
		gradients = byEdge(full, Must(s.Examine(0).Gradient(net.Circuit().Layers[0], full)))
	})
	largestFirst := func(values map[graph.Edge]float32) []graph.Edge {
		return slices.SortedFunc(
			maps.Keys(values),
			func(a, b graph.Edge) int { return cmp.Compare(max(values[b], -values[b]), max(values[a], -values[a])) },
		)
	}
	returned := 0
	after := at(9, func(*train.State) {
		kept := largestFirst(weights)[:60]
		grown := slices.DeleteFunc(largestFirst(gradients), func(e graph.Edge) bool { return slices.Contains(kept, e) })[:60]
		now, nowMoments := byEdge(layer.Wiring(), layer.Weights().Values()), byEdge(layer.Wiring(), layer.Weights().Slot("mean"))
		for i, e := range slices.Concat(kept, grown) {
			if w, present := now[e]; !present || w != weights[e] || nowMoments[e] != moments[e] {
				t.Fatalf("edge %v is present: %v, with the weight %v; want it with %v", e, present, w, weights[e])
			}
			if i >= len(kept) && weights[e] != 0 {
				returned++
			}
		}
	})
	Must(train.Fit(t.Context(), net, blobs(), config(&train.Adam{}, 2, before, pruning.To(graph.Budget{}, rigl), after)))
	if returned == 0 || layer.Wiring().Len() != 120 {
		t.Errorf("%d dropped edges returned, and there are %d, want some and 120", returned, layer.Wiring().Len())
	}
}

func TestPlansWithoutTheirEffectAreRefused(t *testing.T) {
	fit := func(net *layers.Network, s pruning.Strategy) error {
		return Err(train.Fit(t.Context(), net, blobs(), config(&train.Adam{}, 1, pruning.To(graph.Density(0.5), s))))
	}
	frozen, edge := newNet(), []graph.Edge{{}}
	OK(t, frozen.Freeze("weights"))
	Fails(t, fit(frozen, pruning.SET()), "frozen")
	Fails(t, fit(frozen, once{0, func(*pruning.View) (pruning.Plan, error) {
		return pruning.Plan{Edits: []graph.Edit{{Layer: "hidden1", Remove: edge, Add: edge}}}, nil
	}}), "hidden1", "frozen")
}

func TestThePrunerDoesNotChangeTheDefaultRate(t *testing.T) {
	for _, s := range []pruning.Strategy{pruning.SNIP(), pruning.OneShot()} {
		history := Must(train.Fit(t.Context(), newNet(), blobs(), config(nil, 2, pruning.To(graph.Density(0.3), s)))).History
		Near(t, "rates", []float64{history[0].Rate, history[1].Rate}, []float64{0.003, 0.003 / 12 / 0.3}, 1e-12)
	}
}
