package pruning_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

func edgesOf(net *layers.Network) []int {
	return lists.Map(net.Synapses(), func(s *layers.Synapses) int { return s.Wiring().Len() })
}

func TestTheFloorKeepsALayerOfSmallWeightsAlive(t *testing.T) {
	// The layers have 20 and 10 neurons at their ends, so their shares of 24 edges would be 16 and 8.
	for _, c := range []struct {
		pruning.Pruner
		want []int
	}{
		{pruning.Pruner{Strategy: pruning.OneShot()}, []int{8, 16}},
		{pruning.Pruner{Strategy: pruning.Prune{Rounds: 30}}, []int{8, 16}},
		{pruning.Pruner{Strategy: pruning.OneShot(), Floor: 1}, []int{16, 8}},
		{pruning.Pruner{Strategy: pruning.OneShot(), Floor: train.Off}, []int{3, 21}},
		{pruning.Pruner{Strategy: pruning.Iterative{}}, []int{3, 21}},
	} {
		net := Must(models.MLP(models.Config{Inputs: 13, Outputs: 3, Seed: 1}, 7))
		for i := range net.Params()[0].Values() {
			net.Params()[0].Values()[i] *= 1e-6
		}
		c.Budget, c.AllowDisconnected = graph.Edges(24), true
		OK(t, c.PruneNow(net, 1))
		if got := edgesOf(net); !slices.Equal(got, c.want) {
			t.Errorf("%T with the floor %v leaves %v edges, want %v", c.Strategy, c.Floor, got, c.want)
		}
	}
}

func TestSwappingFollowsAShortRun(t *testing.T) {
	for _, c := range []struct {
		name, setting string
		swaps         bool
	}{{"rigl", "every=0", true}, {"set", "every=0", true}, {"rigl", "every=1000", false}} {
		net := Must(models.MLP(models.Config{Inputs: 12, Outputs: 3, Budget: graph.Density(0.3)}, 20))
		before := net.Synapses()[0].Wiring()
		pruner := &pruning.Pruner{Strategy: Must(pruning.Methods().Make(c.name, c.setting))}
		warnings := strings.Join(Must(train.Fit(t.Context(), net, blobs(), config(nil, 1, pruner))).Warnings, " ")
		if before.Equal(net.Synapses()[0].Wiring()) == c.swaps || strings.Contains(warnings, "swapped no edge") == c.swaps {
			t.Errorf("%s with %s warns %q, want it to swap, or to say that it did not", c.name, c.setting, warnings)
		}
	}
}

func TestEarlyStoppingNeverKeepsADensePhase(t *testing.T) {
	net, stopping := newNet(), &train.EarlyStopping{Patience: 100}
	pruner := pruning.To(graph.Edges(12), Must(pruning.Methods().Make("ac-dc", "from=0.1", "to=0.9", "cycles=2")))
	pruner.AllowDisconnected = true
	c := config(nil, 10, pruner, stopping)
	c.Validation = 0.3
	history := Must(train.Fit(t.Context(), net, blobs(), c)).History
	best := slices.MinFunc(history, func(a, b train.Epoch) int { return int(math.Copysign(1, a.Validation.Loss-b.Validation.Loss)) })
	if best.Edges == 12 {
		t.Fatal("the best of all epochs is a sparse one, so the test shows nothing")
	}
	if size := net.Circuit().Size(); size.Edges != 12 || history[stopping.BestEpoch()-1].Edges != 12 {
		t.Errorf("the run keeps epoch %d, with %d edges: want 12", stopping.BestEpoch(), size.Edges)
	}
}

func TestASlotFollowsTheEditsOfAView(t *testing.T) {
	bySlot := pruning.Prune{Rounds: 3, Score: pruning.EachLayer(func(v *pruning.View, l *graph.Layer) ([]float32, error) {
		return v.Slot(l, "merit"), nil
	})}
	net := Must(models.MLP(models.Config{Inputs: 8, Outputs: 1, Loss: layers.SquaredError}))
	OK(t, pruning.To(graph.Edges(2), once{0, func(v *pruning.View) (pruning.Plan, error) {
		copy(v.Slot(v.Layers[0], "merit"), []float32{4, 3, 2, 1, 5, 6, 7, 8})
		return bySlot.Propose(v)
	}}).PruneNow(net, 1))
	if got := net.Synapses()[0].Wiring().Edges(); !slices.Equal(got, []graph.Edge{{Source: 6}, {Source: 7}}) {
		t.Errorf("the edges %v are left, want those from 6 and 7", got)
	}
}

func TestFlowCountsTheScaleOfBatchNormalization(t *testing.T) {
	ones := func(name string, in, out int) layers.Layer {
		l := Must(layers.NewSparse(layers.Config{Name: name, Inputs: in, Outputs: out}))
		copy(l.Weights().Values(), slices.Repeat([]float32{1}, in*out))
		return l
	}
	norm := Must(layers.NewBatchNorm("norm", 2))
	copy(norm.Params()[0].Values(), []float32{-6, 1}) // the gains, and then the variances: so the scales are -3 and 5
	copy(norm.Params()[3].Values(), []float32{4, 0.04})
	// Only the branch is scaled. Each neuron of the sum gets 1 + 3 + 5.
	net := Must(layers.NewNetwork(layers.SquaredError, ones("a", 1, 2), Must(layers.NewResidual("r", norm, ones("b", 2, 2))), ones("c", 2, 1)))
	c := net.Circuit()
	flows := lists.Map(slices.Concat(Must(pruning.Flow(&pruning.View{Circuit: c, Layers: c.Layers}))...), exp)
	Near(t, "the flows", flows, []float64{1 + 2*3, 1 + 2*5, 3, 5, 3, 5, 9, 9}, 2e-3)
}

func TestAPlanMaySetBiases(t *testing.T) {
	net := newNet()
	set := func(bias ...float32) error {
		return (&pruning.Pruner{Strategy: once{0, func(*pruning.View) (pruning.Plan, error) {
			return pruning.Plan{Edits: []graph.Edit{{Layer: "output", Bias: bias}}}, nil
		}}}).PruneNow(net, 1)
	}
	OK(t, set(1, 2, 3))
	Fails(t, set(4, 5), "sets 2 biases")
	Near(t, "the biases", net.Synapses()[len(net.Synapses())-1].Bias().Values(), []float32{1, 2, 3}, 0)
}

func TestDensePhasesUseUpNoPatience(t *testing.T) {
	pruner := pruning.To(graph.Edges(12), Must(pruning.Methods().Make("ac-dc", "from=0.1", "to=0.7", "cycles=2")))
	pruner.AllowDisconnected = true
	c := config(nil, 20, pruner, &train.EarlyStopping{Patience: 4, MinDelta: 100})
	c.Validation = 0.3
	// The sparse phases have three epochs each, but for the last, which begins with epoch 15.
	if got := len(Must(train.Fit(t.Context(), newNet(), blobs(), c)).History); got != 18 {
		t.Errorf("the run stops after epoch %d, want 18", got)
	}
}
