package layers_test

import (
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

func wholeBatch(net *layers.Network, set *samples.Set) graph.Batch {
	return Must(net.Compile(set.Len(), 2, 0)).Batch(set, lists.Indices(set.Len()), 0)
}

// The batch of one sample has the values that a large one lists for it, in their order.
func TestABatchSaysWhoseEachValueIs(t *testing.T) {
	rows, labels := Blobs(1, 70, 2, 3)
	static := Must(samples.FromLabels(rows, labels, 3))
	for name, c := range map[string]struct {
		net *layers.Network
		set *samples.Set
	}{
		"plain cells":  {brain(9, models.Recurrence{Cell: layers.Plain, Steps: 3}), static},
		"leaky cells":  {brain(9, models.Recurrence{Cell: layers.Leaky, Steps: 3}), static},
		"sequences":    {brain(9, models.Recurrence{Series: true, Steps: 2}), series(70, 1, 6, samples.Cut{})},
		"each step":    {brain(9, models.Recurrence{Series: true, EveryStep: true}), series(70, 1, 6, samples.Cut{EveryStep: true})},
		"a used layer": {Must(layers.NewNetwork(layers.CrossEntropy, sparse("a", 9, 3, ""), Must(layers.New("twice", config("t", 3, 3, layers.Tanh))))), blobSet()},
	} {
		all, alone := wholeBatch(c.net, c.set), Must(c.net.Compile(1, 1, 0))
		for _, l := range lists.Filter(c.net.Circuit().Layers, func(l *graph.Layer) bool { return !l.Electrical }) {
			owners, outputs := Must(all.Samples(l)), Must(all.Outputs(l))[1]
			if len(owners) != len(outputs) || !slices.Equal(owners[:70], lists.Indices(70)) {
				t.Fatalf("%s, %s: %d values belong to %v, want one sample for each, and the first step first", name, l.Name, len(outputs), owners)
			}
			for _, sample := range []int{0, 31, 32, 69} {
				own := lists.Pick(outputs, lists.Marked(lists.Map(owners, func(owner int) bool { return owner == sample })))
				Near(t, name+", "+l.Name, own, Must(alone.Batch(c.set, []int{sample}, 0).Outputs(l))[1], 1e-5)
			}
		}
	}
}

func TestOutputsComeAfterALaterActivation(t *testing.T) {
	image := layers.Image{Channels: 1, Height: 3, Width: 3}
	conv := func() *layers.Conv {
		return Must(
			layers.NewConv(
				layers.Config{Name: "a", Outputs: 3, Seed: 1},
				layers.Convolution{Input: image, Window: layers.Window{Size: [2]int{2, 2}}},
			),
		)
	}
	relu := func() layers.Layer { return Must(layers.NewFunction("f", 12, layers.ReLU)) }
	for name, chain := range map[string]func() []layers.Layer{
		"a function": func() []layers.Layer { return []layers.Layer{sparse("a", 9, 12, ""), relu()} },
		"a norm": func() []layers.Layer {
			return []layers.Layer{sparse("a", 9, 12, ""), Must(layers.NewBatchNorm("n", 12)), relu()}
		},
		"an image": func() []layers.Layer { return []layers.Layer{conv(), relu()} },
		"its channels": func() []layers.Layer {
			return []layers.Layer{conv(), Must(layers.NewChannelNorm("n", layers.Normalization{Input: conv().Output(), Activation: layers.ReLU}))}
		},
	} {
		for _, next := range []layers.Layer{sparse("out", 12, 3, ""), Must(newStock(config("out", 12, 3, "")))} {
			net := Must(layers.NewNetwork(layers.CrossEntropy, append(chain(), next)...))
			b, c := wholeBatch(net, blobSet()), net.Circuit()
			outputs := Must(b.Outputs(c.Layers[0]))
			Near(t, name, slices.Concat(outputs...), slices.Concat(Must(b.Inputs(c.Layers[1]))...), 0)
			if len(outputs) != len(c.Layers[0].Targets) || slices.Min(slices.Concat(outputs...)) != 0 {
				t.Errorf("%s: there are %d lists, want rectified ones for %d targets", name, len(outputs), len(c.Layers[0].Targets))
			}
		}
	}
	net := Must(layers.NewNetwork(layers.CrossEntropy, Must(newStock(config("s", 9, 3, layers.Tanh)))))
	Fails(t, Err(wholeBatch(net, blobSet()).Outputs(net.Circuit().Layers[0])), `"s"`, "other code applies its activation")
}

func TestEachUseOfWeightsCounts(t *testing.T) {
	inner := sparse("token", 3, 3, "")
	tokens := &function{layers.NewBase(config("tokens", 9, 9, ""), inner.Params()...), func(x *G.Node) (*G.Node, error) {
		return G.Reshape(Must(inner.Apply(Must(G.Reshape(x, tensor.Shape{3 * x.Shape()[0], 3})))), x.Shape().Clone())
	}}
	net := Must(
		layers.NewNetwork(layers.CrossEntropy, tokens, Must(layers.New("twice", config("t", 9, 9, ""))), Must(newStock(config("s", 9, 3, "")))),
	)
	c := net.Circuit()
	if got, want := c.Size().MultiplyAdds, 3*c.Layers[0].Wiring.Len()+2*c.Layers[1].Wiring.Len()+c.Layers[2].Wiring.Len(); got != want {
		t.Errorf("there are %d multiply-adds, want %d", got, want)
	}
	Fails(t, Err(wholeBatch(net, blobSet()).Samples(c.Layers[0])), `"token"`, "210", "one row for each of the 70")
}

func TestABatchsGradientIsThatOfItsLossInAnyUnits(t *testing.T) {
	rows, _ := Blobs(1, 40, 9, 3)
	set := Must(samples.FromTargets(rows, lists.Map(rows, func(x []float32) []float32 { return []float32{80 * x[0], x[1] / 5} })))
	for _, loss := range []layers.Loss{layers.SquaredError, layers.Huber{Delta: 20}} {
		units := Must(layers.NewScale("units", samples.Scaling{Mean: []float32{3, 0}, Deviation: []float32{80, 0.2}}, true))
		net := Must(layers.NewNetwork(loss, sparse("a", 9, 2, ""), units))
		b, l := wholeBatch(net, set), net.Circuit().Layers[0]
		lossAt := func(edge int, step float32) float64 {
			c := net.Circuit().Clone()
			c.Layers[0].Weights[edge] += step
			return Must(b.At(c).Loss())
		}
		slopes := lists.Map(lists.Indices(l.Wiring.Len()), func(edge int) float64 { return (lossAt(edge, 0.01) - lossAt(edge, -0.01)) / 0.02 })
		Near(t, layers.LossName(loss), Must(b.Gradient(l, l.Wiring)), slopes, 2e-3)
	}
}
