package train_test

import (
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// standStill is the config that leaves a network as it is.
var standStill = train.Config{Epochs: 1, Schedule: func(int, int) float64 { return 0 }}

func wantWarning(t *testing.T, r train.Result, want string) {
	t.Helper()
	if got := strings.Join(r.Warnings, "\n"); !strings.Contains(got, want) {
		t.Errorf("the warnings are %q, want %q", got, want)
	}
}

// With 10 of 100 samples in one class, a guess has an AUC of 0.5 ± 0.097.
func TestAModelThatRanksWellIsNotAtChance(t *testing.T) {
	// To rank above 70 and 72 of the other 90 is an AUC of 0.78 and 0.8.
	for beaten, want := range map[int]string{70: "is at chance", 72: "--class-weights"} {
		var rows [][]float32
		labels := make([]int, 100)
		for i := range 90 {
			rows = append(rows, []float32{float32(i)})
		}
		for i := range 10 {
			rows, labels[90+i] = append(rows, []float32{float32(beaten) - 0.5}), 1
		}
		set := Must(datasets.FromLabels(rows, labels, 2))
		net := Must(models.MLP(models.Config{Inputs: 1, Outputs: 2}))
		copy(net.Params()[0].Values(), []float32{0, 0.01})
		copy(net.Params()[1].Values(), []float32{2, 0})
		r := Must(train.Fit(t.Context(), net, datasets.Data{Train: set, Test: set}, standStill))
		wantWarning(t, r, want)
		Near(t, "baseline", []float64{r.Baseline.Accuracy}, []float64{0.9}, 0)
	}
}

func TestARegressionAtChance(t *testing.T) {
	set := Must(datasets.FromTargets([][]float32{{1}, {1}}, [][]float32{{100}, {700}}))
	data := datasets.Data{Train: set, Test: set}
	r := Must(train.Fit(t.Context(), Must(models.MLP(models.For(data))), data, train.Config{Epochs: 1}))
	wantWarning(t, r, "always predicting the test's own mean has an RMSE of 300")
}

func TestUnlearnedClasses(t *testing.T) {
	set := func(labels ...int) *datasets.Set { return Must(datasets.FromLabels([][]float32{{0}, {1}}, labels, 4)) }
	data := datasets.Data{Train: set(0, 1), Test: set(0, 2)}
	r := Must(train.Fit(t.Context(), Must(models.MLP(models.For(data))), data, standStill))
	last := r.Warnings[len(r.Warnings)-1]
	if !strings.Contains(last, "no sample") || !strings.Contains(last, "2") || strings.Contains(last, "3") {
		t.Errorf("the warning is %q, want one of class 2 alone", last)
	}
}

func TestWhatHadNoEffectIsAWarning(t *testing.T) {
	data := signs(100, 1)
	run := func(frozen []string, callbacks ...train.Callback) train.Result {
		net := Must(models.MLP(models.For(data), 4))
		OK(t, net.Freeze(frozen...))
		return Must(train.Fit(t.Context(), net, data, train.Config{Epochs: 2, Callbacks: callbacks}))
	}
	wantWarning(t, run([]string{"hidden1"}, train.Lasso{Strength: 0.1}), "lasso had no effect")
	wantWarning(t, run([]string{"weights", "biases"}), "all parameters are frozen")
	stopped := run(nil, pruning.To(graph.Edges(8), pruning.Gradual()), stopAtOnce)
	wantWarning(t, stopped, "it left 16 edges, and the budget is 8")
}

func TestADisconnectedNetworkIsAWarning(t *testing.T) {
	layer := func(name string, edge graph.Edge) layers.Layer {
		wiring := Must(graph.NewWiring(2, 2, []graph.Edge{edge}))
		return Must(layers.NewSparse(layers.Config{Name: name, Inputs: 2, Outputs: 2, Wiring: wiring}))
	}
	net := Must(layers.NewNetwork(layers.CrossEntropy, layer("a", graph.Edge{}), layer("b", graph.Edge{Source: 1})))
	wantWarning(t, Must(train.Fit(t.Context(), net, signs(100, 1), standStill)), "path")
}
