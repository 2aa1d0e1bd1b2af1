package pruning_test

import (
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// filters returns a small convolutional network, with groups in its second layer if there are several.
func filters(groups int, c models.Config) *layers.Network {
	c.Inputs, c.Outputs = 72, 3
	return Must(models.Custom("filters", func(models.Config) ([]layers.Layer, error) {
		first := Must(layers.NewConv(layers.Config{Name: "first", Outputs: 8},
			layers.Convolution{Input: layers.Image{Channels: 2, Height: 6, Width: 6}, Window: layers.Square(3, 1, 1)}))
		norm := Must(layers.NewChannelNorm("norm", layers.Normalization{Input: first.Output(), Activation: layers.ReLU}))
		pool := Must(layers.NewPool("pool", layers.Pooling{Input: first.Output(), Window: layers.Square(2, 2, 0)}))
		second := Must(layers.NewConv(layers.Config{Name: "second", Outputs: 12, Activation: layers.ReLU},
			layers.Convolution{Input: pool.Output(), Window: layers.Square(2, 1, 0), Groups: groups}))
		return []layers.Layer{first, norm, pool, second, Must(layers.NewSparse(layers.Config{Name: "out", Inputs: 48, Outputs: 3}))}, nil
	}).Build(nil, c))
}

func fitPictures(t *testing.T, net *layers.Network, callbacks ...train.Callback) (accuracy float64) {
	t.Helper()
	rows, labels := Blobs(1, 128, 72, 3)
	set := Must(datasets.FromLabels(rows, labels, 3))
	config := train.Config{Epochs: 30, BatchSize: 32, Validation: train.Off, Optimizer: &train.Adam{Rate: 0.01}, Callbacks: callbacks}
	return Must(train.Fit(t.Context(), net, datasets.Data{Train: set, Test: set}, config)).Test.Accuracy
}

func TestEachStrategyPrunesFiltersToBothKindsOfBudget(t *testing.T) {
	for name, newStrategy := range experiment.Builtin().Strategies {
		for i, budget := range []graph.Budget{graph.Edges(240), graph.MultiplyAdds(3000)} {
			net, pruner := filters(2-i, models.Config{}), pruning.To(budget, Must(newStrategy(experiment.Spec{})))
			accuracy := fitPictures(t, net, pruner)
			spent, limit := net.Circuit().Spent(budget), pruner.Target()
			exact := name != "neurons" && name != "bio" // which go by whole filters, and drift
			if accuracy < 0.9 || exact && (spent > limit || spent < limit-35*i) || name == "neurons" && spent > limit {
				t.Errorf("%s, %v: the network has %d, and an accuracy of %v", name, budget, spent, accuracy)
			}
		}
	}
}

func TestEachInitializerStartsFilters(t *testing.T) {
	for name, newInitializer := range experiment.Builtin().Initializers {
		if init, err := newInitializer(experiment.Spec{}); err == nil && name != "irnn" { // the others need an earlier run
			if spent := filters(1, models.Config{Init: init, Budget: graph.MultiplyAdds(3000)}).Circuit().Size().MultiplyAdds; spent < 2960 {
				t.Errorf("%s leaves %d multiply-adds of 3000", name, spent)
			}
			net := filters(2, models.Config{Init: init, Budget: graph.Density(0.5)})
			if accuracy, edges := fitPictures(t, net), net.Circuit().Size().Edges; accuracy < 0.9 || edges != 240 {
				t.Errorf("%s: %d edges give an accuracy of %v", name, edges, accuracy)
			}
		}
	}
}

func TestASpreadSharesMultiplyAdds(t *testing.T) {
	net := filters(1, models.Config{Budget: graph.MultiplyAdds((144*36 + 384*4 + 144) / 4), Spread: graph.Uniform})
	if got := lists.Map(net.Circuit().Layers, func(l *graph.Layer) int { return l.Wiring.Len() }); !slices.Equal(got, []int{36, 96, 36}) {
		t.Errorf("the layers have %v edges, want a quarter of each", got)
	}
}

func TestPrunedFiltersCompactAway(t *testing.T) {
	net := filters(1, models.Config{})
	fitPictures(t, net, pruning.To(graph.Density(0.3), pruning.Neurons{}))
	compact, rows := Must(net.Compact()), [][]float32{Normal(Rand(1), 72)}
	Near(t, "outputs", Must(compact.Predict(rows))[0], Must(net.Predict(rows))[0], 1e-5)
	if before, after := net.Circuit().Size(), compact.Circuit().Size(); after.Edges != before.Edges || after.Density() != 1 {
		t.Errorf("%+v compacts to %+v, want the same edges in full layers", before, after)
	}
}

// The flows of a layer's edges add up to the flow of the whole network.
func TestFlowIsConservedThroughFilters(t *testing.T) {
	c := filters(2, models.Config{}).Circuit()
	scores := Must(pruning.Flow(&pruning.View{Circuit: c, Layers: c.Layers}))
	totals := lists.Map(scores, func(own []float32) float64 {
		return lists.Sum(own, func(s float32) float64 { return math.Exp(float64(s)) })
	})
	Near(t, "flows", totals, slices.Repeat(totals[:1], 3), 1e-5)
}
