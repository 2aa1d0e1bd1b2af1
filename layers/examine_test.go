package layers_test

import (
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func TestInputsCoverEachUseOfAMatrixOrAreRefused(t *testing.T) {
	examine := func(second func(w *G.Node) *G.Node) (graph.Batch, *graph.Layer) {
		w := Must(layers.NewWeights(config("w", 9, 9, "")))
		tied := &function{layers.NewBase(config("tied", 9, 9, ""), w), func(x *G.Node) (*G.Node, error) {
			matrix := w.Node(x.Graph())
			return G.Mul(G.Must(G.Tanh(G.Must(G.Mul(x, matrix)))), second(matrix))
		}}
		net := Must(layers.NewNetwork(layers.CrossEntropy, tied, sparse("out", 9, 3, "")))
		return Must(net.Compile(20, 0, 1)).Batch(blobSet(), lists.Indices(20), 0), net.Circuit().Layers[0]
	}
	batch, l := examine(func(w *G.Node) *G.Node { return w })
	inputs, deltas := Must(batch.Inputs(l)), Must(batch.Deltas(l))
	Near(t, "gradient", Must(batch.Gradient(l, l.Wiring)), lists.Map(l.Wiring.Edges(), func(e graph.Edge) float64 {
		return lists.Sum(lists.Indices(40), func(k int) float64 { return float64(inputs[e.Source][k] * deltas[e.Target][k]) })
	}), 1e-5)
	batch, l = examine(func(w *G.Node) *G.Node { return G.Must(G.Transpose(w)) })
	Fails(t, Err(batch.Inputs(l)), "only on the right")
}

// heavy is a multiple of the squared error, with a setting that is not saved.
type heavy struct{ factor float32 }

func init() { layers.RegisterLoss("heavy", heavy{1}) }

func (heavy) Head() layers.Head { return layers.Identity }

func (h heavy) Apply(y, targets *G.Node) (*G.Node, error) {
	return G.Mul(G.Must(layers.SquaredError.Apply(y, targets)), G.NewConstant(h.factor))
}

func TestWhatAFileWouldLoseIsRefused(t *testing.T) {
	reloaded := func(loss layers.Loss) *layers.Network {
		return Must(layers.Unmarshal(Must(Must(layers.NewNetwork(loss, sparse("a", 9, 3, ""))).MarshalBinary())))
	}
	OK(t, Err(reloaded(heavy{1}).Evaluate(t.Context(), blobSet())))
	Fails(t, Err(reloaded(heavy{5}).Evaluate(t.Context(), blobSet())), "unexported settings")

	net := everything(false)
	OK(t, net.Initialize(initializer.LSUV{}, graph.Budget{}, 1))
	Fails(t, Err(net.Compact()), "has not seen data")
}

func TestAStoredNestedModelOpens(t *testing.T) {
	Near(t, "predictions", predictions(t, Must(layers.Load("testdata/nested-v2.safetensors"))), predictions(t, everything(true)), 1e-5)
}
