package onnx

import (
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/onnx/internal/pb"
	"github.com/coppice-ml/coppice/train"
)

func throughAFile(t *testing.T, net *layers.Network) *layers.Network {
	path := filepath.Join(t.TempDir(), "model.onnx")
	Must(Export(path, net))
	return Must(Import(path, Options{}))
}

func TestANewHeadKeepsTheClassesThatItKnows(t *testing.T) {
	rows, labels := Blobs(1, 8, 784, 4)
	data := datasets.Data{Train: Must(Must(datasets.FromLabels(rows, labels, 4)).WithClasses([]string{"c", "new", "A", "other"}))}
	built := Must(models.LeNet5(models.Config{Outputs: 3, Shape: []int{28, 28}, Budget: graph.Density(0.3), Seed: 1}))
	built.Info.Shape = []int{28, 28}
	OK(t, built.SetClasses([]string{"a", "b", "c"}))
	for _, old := range []*layers.Network{built, throughAFile(t, built)} {
		before := Must(old.Predict(rows))
		net := Must(old.WithHead(data, 1))
		exported := throughAFile(t, net)
		if !slices.Equal(exported.Info.Classes, data.Train.Classes()) {
			t.Errorf("the export has the classes %q", exported.Info.Classes)
		}
		for i, p := range Must(exported.Predict(rows)) {
			Near(t, "the odds of c against a", []float32{p[0] / p[2]}, []float32{before[i][2] / before[i][0]}, 1e-4)
			if p[1] == p[3] || p[1] == p[2] {
				t.Errorf("the probabilities are %v, want each new class to have weights of its own", p)
			}
		}
		Near(t, "the old network", Must(old.Predict(rows))[0], before[0], 0)
		Fails(t, Err(train.Fit(t.Context(), old, data, train.Config{})), "WithHead")
		Must(train.Fit(t.Context(), net, data, train.Config{Epochs: 1}))
	}
}

func TestABinaryClassifierGetsASoftmaxWithItsNewHead(t *testing.T) {
	rows, labels := Blobs(1, 9, 5, 3)
	old := throughAFile(t, Must(models.MLP(models.Config{Inputs: 5, Outputs: 1, Loss: layers.BinaryCrossEntropy}, 4)))
	net := Must(old.WithHead(datasets.Data{Train: Must(datasets.FromLabels(rows, labels, 3))}, 1))
	exported := throughAFile(t, net)
	Near(t, "the export", Must(exported.Predict(rows))[0], Must(net.Predict(rows))[0], 1e-6)
	if exported.Loss() != layers.CrossEntropy {
		t.Errorf("the export ends in %s, want a softmax", exported.Loss().Head())
	}
}

func TestAnImportedGraphLearnsALabelForEachToken(t *testing.T) {
	const vocabulary, window = 7, 4
	ids := lists.Map(lists.Indices(4000), func(i int) int { return i % vocabulary })
	data := datasets.Data{Train: Must(datasets.FromText(ids, vocabulary, window))}
	lookup := func() *pb.Model {
		m := model([]int{window}, func(w *writer, x string) string {
			return w.op("Gather", w.floats(slices.Repeat([]float32{1}, vocabulary*vocabulary), vocabulary, vocabulary), x)
		})
		m.Graph.Input[0] = valueInfo("x", typeInt64, []int{window})
		return m
	}
	net := Must(imported(lookup(), Options{}))
	Fails(t, Err(net.Evaluate(t.Context(), data.Train)), "SetTokens")
	Fails(t, net.SetTokens(vocabulary), "4 rows of 7 values")
	OK(t, net.SetTokens(window))
	Near(t, "the loss of even logits", []float64{Must(net.Evaluate(t.Context(), data.Train)).Loss}, []float64{math.Log(vocabulary)}, 1e-5)

	OK(t, net.SetLoss(layers.WeightedCrossEntropy{Weights: slices.Repeat([]float32{2}, vocabulary)}))
	Must(Must(layers.Unmarshal(Must(net.MarshalBinary()))).Compact())

	net = Must(imported(lookup(), Options{}))
	Must(train.Fit(t.Context(), net, data, train.Config{Optimizer: &train.Adam{Rate: 0.05}}))
	if score := Must(net.Evaluate(t.Context(), data.Train)); score.Accuracy != 1 {
		t.Errorf("the score is %+v, want each next id right", score)
	}
}
