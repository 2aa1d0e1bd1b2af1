package layers_test

import (
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/onnx"
	"github.com/coppice-ml/coppice/serve"
	"github.com/coppice-ml/coppice/train"
)

// Both inputs run from 0 to 255, so a level is 1. The greater weight is 127 steps of 2, and the other rounds to 3 steps.
func TestQuantizingByHand(t *testing.T) {
	net := Must(layers.NewNetwork(layers.SquaredError, Must(layers.NewSparse(layers.Config{Name: "a", Inputs: 2, Outputs: 1}))))
	copy(net.Params()[0].Values(), []float32{-254, 5.2})
	copy(net.Params()[1].Values(), []float32{0.5})
	q := Must(net.Quantize(t.Context(), Must(samples.FromTargets([][]float32{{0, 255}, {255, 0}}, [][]float32{{0}, {0}}))))
	got := Must(q.Predict([][]float32{{1.4, 9.6}, {-7, 300}}))
	Near(t, "outputs", slices.Concat(got...), []float64{-254 + 6*10 + 0.5, 6*255 + 0.5}, 0)
	if net.IsQuantized() || net.Params()[0].Values()[1] != 5.2 {
		t.Error("quantizing has changed the original")
	}
}

func TestAQuantizedNetworkStaysCloseEverywhere(t *testing.T) {
	const side, count = 12, 40
	rng := Rand(1)
	pixels := lists.Map(lists.Indices(count*side*side), func(int) byte { return byte(rng.IntN(256)) })
	set := Must(samples.FromImages(pixels, []int{side, side}, lists.Map(lists.Indices(count), func(i int) int { return i % 3 }), 3))
	rows, c := lists.Map(lists.Indices(count), set.Sample), models.For(samples.Data{Train: set})
	c.Budget = graph.Density(0.2)
	all := map[string]*layers.Network{
		"mlp": Must(models.MLP(c, 40, 20)), "resnet": Must(models.ResNet20(c)), "mobilenet": Must(models.MobileNetV2CIFAR(c)),
	}
	c.Budget = graph.Density(0.05)
	all["vit"] = Must(models.ViT(c))
	for name, net := range all {
		Must(train.Fit(t.Context(), net, samples.Data{Train: set}, train.Config{Epochs: 1, BatchSize: 8, Validation: train.Off}))
		path := filepath.Join(t.TempDir(), "a.onnx")
		Must(onnx.Export(path, net))
		for _, net := range []*layers.Network{net, Must(onnx.Import(path, onnx.Options{}))} {
			checkQuantized(t, name, net, Must(net.Quantize(t.Context(), set)), set, rows)
		}
	}
}

func checkQuantized(t *testing.T, name string, net, q *layers.Network, set *samples.Set, rows [][]float32) {
	want, got := slices.Concat(Must(net.Predict(rows))...), slices.Concat(Must(q.Predict(rows))...)
	if Near(t, name, got, want, 0.02); slices.Equal(got, want) {
		t.Errorf("%s gives the same bits in integers", name)
	}
	Near(t, name+" as it is scored", slices.Concat(Must(q.PredictSet(t.Context(), set))...), got, 0.005)
	content := Must(q.MarshalBinary())
	Near(t, name+" served alone", Must(Must(serve.Unmarshal(content)).Predict(rows[:1]))[0], got[:3], 0)
	Near(t, name+" loaded", slices.Concat(Must(Must(layers.Unmarshal(content)).Predict(rows))...), got, 0)
	if saved := len(Must(net.MarshalBinary())) - len(content); saved < net.Circuit().Size().Edges/2 {
		t.Errorf("%s is only %d bytes smaller", name, saved)
	}
}

func TestAQuantizedNetworkOnlyPredicts(t *testing.T) {
	rows, labels := Blobs(1, 50, 6, 2)
	data := samples.Data{Train: Must(samples.FromLabels(rows, labels, 2))}
	net := Must(models.MLP(models.For(data), 8))
	q := Must(net.Quantize(t.Context(), data.Train))
	for _, err := range []error{
		Err(train.Fit(t.Context(), q, data, train.Config{Epochs: 1})), q.Rewire(nil, false), Err(q.Compact()), Err(q.WithHead(data, 1)),
		Err(onnx.Export(filepath.Join(t.TempDir(), "a.onnx"), q)), Err(q.Quantize(t.Context(), data.Train)),
		net.Restore(Must(q.MarshalBinary()), nil),
	} {
		Fails(t, err, "quantized")
	}
	model, outputs := Must(q.Serve()), make([]float32, 2*len(rows))
	features := slices.Concat(rows...)
	if allocations := testing.AllocsPerRun(5, func() { OK(t, model.PredictInto(outputs, features)) }); allocations > 0 {
		t.Errorf("predicting allocates %v times", allocations)
	}
	net.Params()[0].Values()[0] = math.MaxFloat32
	Fails(t, Err(net.Quantize(t.Context(), data.Train)), "want finite")
}
