// Package evaluation looks closer at a network's mistakes than one score does.
package evaluation

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Report has a network's results on a set: by class, or for a regression by target.
type Report struct {
	// Samples counts steps, for sequences with a target for each.
	Samples int `json:"samples"`
	// Accuracy is nil for a regression.
	Accuracy *float64 `json:"test_accuracy"`
	// BalancedAccuracy is the mean recall of the classes that the set has samples of.
	BalancedAccuracy *float64 `json:"test_balanced_accuracy,omitempty"`
	// AUC is the area under the ROC curve. With more than two classes it is the mean for each
	// class that the set has, against the rest. It is nil unless the set has at least two.
	AUC     *float64 `json:"test_auc,omitempty"`
	Loss    float64  `json:"test_loss"`
	Classes []Class  `json:"classes,omitempty"`
	// Confusion counts the samples by their true class, and then by the predicted one.
	Confusion [][]int  `json:"confusion,omitempty"`
	Targets   []Target `json:"targets,omitempty"`
	// LastValue is what a forecast has to beat. For any other model it is nil.
	LastValue *Baseline `json:"last_value,omitempty"`
}

// A Target has the errors of one predicted value, in its own units.
type Target struct {
	Name string  `json:"name"`
	RMSE float64 `json:"rmse"`
	MAE  float64 `json:"mae"`
	// R2 is the share of the variance that is explained, or 0 if there is none.
	R2 float64 `json:"r2"`
}

// Of evaluates a network on a set.
func Of(ctx context.Context, net *layers.Network, set *datasets.Set) (Report, error) {
	score, err := net.Evaluate(ctx, set)
	if err != nil {
		return Report{}, err
	}
	outputs, err := net.PredictSet(ctx, set)
	if err != nil {
		return Report{}, err
	}
	r := Report{Loss: score.Loss, LastValue: LastValue(net.Info.Schema, set)}
	set = set.Scored()
	r.Samples = set.Len()
	if set.Classes() != nil || net.Loss().Head() != layers.Identity {
		r.Accuracy = &score.Accuracy
	}
	if set.Classes() == nil {
		r.addTargets(net, set, outputs)
		return r, nil
	}
	if net.IsBinary() {
		outputs = lists.Map(outputs, func(row []float32) []float32 { return []float32{1 - row[0], row[0]} })
	}
	r.addClasses(set, outputs)
	r.nameClasses(net, set)
	return r, nil
}

// nameClasses gives the network's names to the labels of rows from memory, if those are just numbered.
func (r *Report) nameClasses(net *layers.Network, set *datasets.Set) {
	places := lists.Map(lists.Indices(len(net.Info.Classes)), strconv.Itoa)
	if set.Table() != nil || set.IsImages() || !slices.Equal(set.Classes(), places) {
		return
	}
	for i, name := range net.Info.Classes {
		r.Classes[i].Name = name
	}
}

// RMSE returns the root mean squared error over all targets, or nil for classes.
func (r Report) RMSE() *float64 {
	if r.Targets == nil {
		return nil
	}
	squares := lists.Sum(r.Targets, func(t Target) float64 { return t.RMSE * t.RMSE })
	return new(math.Sqrt(squares / float64(len(r.Targets))))
}

func (r *Report) addTargets(net *layers.Network, set *datasets.Set, outputs [][]float32) {
	targets := lists.Map(lists.Indices(set.Len()), set.Targets)
	for k := range set.Outputs() {
		got := lists.Map(outputs, func(row []float32) float64 { return float64(row[k]) })
		want := lists.Map(targets, func(row []float32) float64 { return float64(row[k]) })
		t := Target{
			fmt.Sprint(k + 1),
			floats.Distance(got, want, 2) / math.Sqrt(float64(set.Len())),
			floats.Distance(got, want, 1) / float64(set.Len()),
			0,
		}
		if net.Info.Schema != nil && k < len(net.Info.Schema.Targets) {
			t.Name = net.Info.Schema.Targets[k].Name
		}
		if slices.Min(want) < slices.Max(want) {
			t.R2 = stat.RSquaredFrom(got, want, nil)
		}
		r.Targets = append(r.Targets, t)
	}
}
