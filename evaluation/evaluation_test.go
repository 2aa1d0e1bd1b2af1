package evaluation_test

import (
	"math"
	"reflect"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/evaluation"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

func identity(loss layers.Loss) *layers.Network {
	net := Must(models.MLP(models.Config{Inputs: 2, Outputs: 2, Loss: loss}))
	copy(net.Params()[0].Values(), []float32{1, 0, 0, 1})
	return net
}

func TestByHand(t *testing.T) {
	rows := [][]float32{{1, 0}, {2, 0}, {3, 0}, {0, 1}}
	r := Must(evaluation.Of(t.Context(), identity(layers.CrossEntropy), Must(datasets.FromLabels(rows, []int{0, 1, 1, 1}, 2))))
	want := []evaluation.Class{
		{Name: "0", Samples: 1, Precision: 1.0 / 3, Recall: 1, F1: 0.5},
		{Name: "1", Samples: 3, Precision: 1, Recall: 1.0 / 3, F1: 0.5},
	}
	if *r.Accuracy != 0.5 || !reflect.DeepEqual(r.Confusion, [][]int{{1, 0}, {2, 1}}) || !reflect.DeepEqual(r.Classes, want) {
		t.Errorf("got %+v", r)
	}
	r = Must(evaluation.Of(t.Context(), identity(layers.SquaredError), Must(datasets.FromTargets(rows, [][]float32{{1, 0}, {2, 0}, {5, 0}, {0, 0}}))))
	a, b := r.Targets[0], r.Targets[1]
	Near(t, "errors", []float64{a.RMSE, a.MAE, a.R2, b.RMSE, b.R2}, []float64{1, 0.5, 1 - 4.0/14, math.Sqrt(0.25), 0}, 1e-9)
}

// The figures are those of scikit-learn's balanced_accuracy_score and roc_auc_score.
func TestBalancedAccuracyAndAUC(t *testing.T) {
	report := func(rows [][]float32, labels ...int) evaluation.Report {
		classes := len(rows[0])
		net := Must(models.MLP(models.Config{Inputs: classes, Outputs: classes}))
		for i := range net.Params()[0].Values() {
			net.Params()[0].Values()[i] = float32(1 - min(i%(classes+1), 1))
		}
		return Must(evaluation.Of(t.Context(), net, Must(datasets.FromLabels(rows, labels, classes))))
	}
	r := report([][]float32{
		{2, 0, 0, -1}, {2, 0, 0, -1}, {0, 1, 0, -1}, {0, 1, 0, -1}, {0, 0, 3, -1}, {1, 0, 2, -1}, {0, 0, 0, 4}, {2, 0, 0, -1},
	}, 0, 1, 1, 2, 2, 0, 2, 0)
	Near(t, "with ties, and a class that is only predicted", []float64{*r.BalancedAccuracy, *r.AUC}, []float64{0.5, 89.0 / 120}, 1e-12)

	two := [][]float32{{1, 0}, {1, 0}, {3, 0}, {0, 1}, {0, 2}}
	r = report(two, 0, 1, 0, 0, 1)
	Near(t, "two classes", []float64{*r.BalancedAccuracy, *r.AUC}, []float64{7.0 / 12, 0.75}, 1e-12)
	if r = report(two, 1, 1, 1, 1, 1); r.AUC != nil || *r.BalancedAccuracy != 0.4 {
		t.Errorf("one class gives %+v, want its recall and no AUC", r)
	}
}
