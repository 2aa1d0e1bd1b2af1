package initializer_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// nonzero returns the circuit without the edges of weight zero.
func nonzero(net *layers.Network) *graph.Circuit {
	var edits []graph.Edit
	for _, l := range net.Circuit().Layers {
		edit := graph.Edit{Layer: l.Name}
		for i, e := range l.Wiring.All() {
			if l.Weights[i] == 0 {
				edit.Remove = append(edit.Remove, e)
			}
		}
		edits = append(edits, edit)
	}
	c, _, err := net.Circuit().Edited(edits)
	return Must(c, err)
}

func TestLightningDrawsWholePaths(t *testing.T) {
	for _, c := range []struct {
		config      models.Config
		edges, live int
	}{
		{models.Config{Init: initializer.Lightning{}}, 266200, 26268},
		{models.Config{Init: initializer.Lightning{}, Budget: graph.Edges(5000)}, 5000, 5000},
		{models.Config{Init: initializer.Lightning{}, Budget: graph.Edges(5000), ToBePruned: true}, 266200, 5000},
		{models.Config{Init: initializer.Lightning{Paths: 2}}, 266200, 6},
	} {
		net := Must(models.LeNet300100(c.config))
		drawn := nonzero(net)
		if net.Circuit().Size().Edges != c.edges || drawn.Size().Edges != c.live {
			t.Fatalf("%d of %d edges have a weight, want %d of %d", drawn.Size().Edges, net.Circuit().Size().Edges, c.live, c.edges)
		}
		reached, heard, loose := drawn.Reached(), drawn.Observable(), 0
		for _, l := range drawn.Layers {
			fanIn := float64(l.Wiring.Len()) / float64(len(slices.DeleteFunc(l.Wiring.InDegrees(), func(n int) bool { return n == 0 })))
			for i, e := range l.Wiring.All() {
				Near(t, "magnitude", []float32{max(l.Weights[i], -l.Weights[i])}, []float64{math.Sqrt(2 / fanIn)}, 1e-6)
				if !reached[l.Sources[e.Source]] || !heard[l.Targets[e.Target]] {
					loose++
				}
			}
		}
		if loose > 2 { // the budget may cut the last path short
			t.Errorf("%d edges lie on no path", loose)
		}
	}
}

func TestDiversityHasThePapersDegrees(t *testing.T) {
	for _, c := range []struct {
		init           initializer.Diversity
		mean, boundary float64
		high           int
	}{{initializer.DenseDiversity(), 67.5, 68, 700}, {initializer.SparseDiversity(), 11.4, 13, 400}} {
		var degrees []float64
		high := 0
		for _, d := range nonzero(Must(models.MLP(models.Config{Init: c.init}, 2000))).Layers[0].Wiring.InDegrees() {
			degrees = append(degrees, float64(d))
			if float64(d) > c.boundary {
				high++
			}
		}
		Near(
			t,
			"mean in-degree, and neurons of the high kind",
			[]float64{stat.Mean(degrees, nil), float64(high)},
			[]float64{c.mean, float64(c.high)},
			0.02,
		)
	}
	plain, diverse := Must(models.GNP177(models.Config{})), Must(models.GNP177(models.Config{Init: initializer.SparseDiversity()}))
	if n := nonzero(diverse).Size().Edges; !plain.Synapses()[1].Wiring().Equal(diverse.Synapses()[1].Wiring()) || n > 2200 {
		t.Errorf("%d edges have a weight, want about 11 a neuron within the model's own wiring", n)
	}
}

func TestTicketAndImplantation(t *testing.T) {
	build := func(c models.Config, weights ...float32) *layers.Network {
		c.Inputs, c.Outputs = 3, 2
		net := Must(models.MLP(c))
		copy(net.Params()[0].Values(), weights)
		return net
	}
	start, trained := build(models.Config{}, 1, 2, 3, 4, 5, 6).Circuit(), build(models.Config{}, 0.1, -9, 0.2, 7, 0.3, -8).Circuit()
	three := graph.Edges(3)
	ticket := initializer.WinningTicket{Trained: trained, Rewound: start}
	Near(t, "ticket", build(models.Config{Init: ticket, Budget: three}).Params()[0].Values(), []float32{2, 4, 6}, 0)
	ticket.Budget = three
	Near(t, "unpruned ticket", build(models.Config{Init: ticket}).Params()[0].Values(), []float32{0, 2, 0, 4, 0, 6}, 0)

	implanted := build(models.Config{Init: initializer.Implantation{Trained: trained, Budget: three, Strength: 1}}).Params()[0].Values()
	Near(t, "implant", implanted, []float32{0, -1, 0, 1, 0, -1}, 0.3)
	if slices.Contains(implanted, 0) {
		t.Errorf("the weights %v lack noise", implanted)
	}
	Fails(t, Err(models.LeNet300100(models.Config{Init: ticket})), `no layer "hidden1"`)
	Fails(t, Err(models.MLP(models.Config{Init: ticket})), "is 3 → 2, want 784 → 10")
}

func TestUniformAndIRNN(t *testing.T) {
	weights := Must(models.GNP177(models.Config{Init: initializer.Uniform{}})).Params()[1].Values()
	if math.Abs(float64(slices.Max(weights))-0.05) > 1e-3 || math.Abs(float64(slices.Min(weights))+0.05) > 1e-3 {
		t.Errorf("the weights range from %v to %v, want ±0.05", slices.Min(weights), slices.Max(weights))
	}
	net := Must(models.Recurrent(&graph.Graph{Wiring: Must(graph.Full(2, 2))}, models.Config{Inputs: 2, Init: initializer.IRNN{}}))
	Near(t, "weights", net.Params()[0].Values(), []float32{1, 0, 0, 1}, 0)
	if net.Synapses()[0].Activation() != layers.ReLU {
		t.Errorf("the activation is %s, want relu", net.Synapses()[0].Activation())
	}
	Fails(t, Err(models.GNP177(models.Config{Init: initializer.IRNN{}})), "needs a loop")
	Fails(t, Err(models.LeNet300100(models.Config{Init: initializer.IRNN{}})), "has none")
}

func TestAStructureKeepsToFixedCountsAndScalesByTheEdgesThatStay(t *testing.T) {
	build := func(init initializer.Initializer) []*graph.Layer {
		config := models.Config{Budget: graph.Density(0.01), Init: init, FixedCounts: true, Seed: 1}
		return Must(models.LeNet5(config)).Circuit().Layers
	}
	usual := build(initializer.Standard{})
	for _, init := range []initializer.Initializer{initializer.DenseDiversity(), initializer.Lightning{}} {
		all := build(init)
		for i, l := range all {
			if l.Wiring.Len() != usual[i].Wiring.Len() || i < 3 && slices.Contains(l.Weights, 0) { // the last has room to spare
				t.Errorf("%T gives %s %d edges, want %d and none of them zero", init, l.Name, l.Wiring.Len(), usual[i].Wiring.Len())
			}
		}
		// Both have He's variance, so the squares into each neuron with an edge sum to 2.
		l := all[2]
		squares := lists.Sum(l.Weights, func(w float32) float64 { return float64(w * w) })
		reached := len(lists.Filter(l.Wiring.InDegrees(), func(n int) bool { return n > 0 }))
		Near(t, "the squares into a neuron", []float64{squares / float64(reached)}, []float64{2}, 0.1)
	}
}

// A thief takes an edge from the last layer, at the start or when it sees data.
type thief struct{ isLate bool }

func (t thief) Init(c *graph.Circuit, _ int, _ *rand.Rand) error {
	if t.isLate {
		return nil
	}
	return t.Calibrate(c, nil)
}

func (thief) Calibrate(c *graph.Circuit, _ func(int) graph.Batch) (err error) {
	l := c.Layers[len(c.Layers)-1]
	l.Weights = l.Weights[1:]
	l.Wiring, err = graph.NewWiring(l.Wiring.Sources(), l.Wiring.Targets(), l.Wiring.Edges()[1:])
	return err
}

func TestAnInitializerCannotMissAGivenBudget(t *testing.T) {
	for _, fixed := range []bool{false, true} {
		config := models.Config{Inputs: 20, Budget: graph.Edges(100), FixedCounts: fixed, Init: thief{}}
		Fails(t, Err(models.MLP(config, 10)), "want the budget's")
		config.Init = thief{isLate: true}
		Fails(t, Must(models.MLP(config, 10)).Calibrate(nil), "want the budget's")
	}
}
