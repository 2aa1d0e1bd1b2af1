// Package evaluation looks closer at a network's mistakes than one score does.
package evaluation

import (
	"context"
	"fmt"
	"math"
	"slices"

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
	Loss     float64  `json:"test_loss"`
	Classes  []Class  `json:"classes,omitempty"`
	// Confusion counts the samples by their true class, and then by the predicted one.
	Confusion [][]int  `json:"confusion,omitempty"`
	Targets   []Target `json:"targets,omitempty"`
}

// A Class has the results for one. A share of no samples is 0.
type Class struct {
	Name    string `json:"name"`
	Samples int    `json:"samples"`
	// Precision is the share of its predictions that are right, and Recall the share of its samples that are found.
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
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
	set = set.Scored()
	r := Report{Samples: set.Len(), Loss: score.Loss}
	if set.Classes() != nil || net.Loss().Head() != layers.Identity {
		r.Accuracy = &score.Accuracy
	}
	if set.Classes() == nil {
		r.addTargets(net, set, outputs)
	} else {
		r.addClasses(set, outputs)
	}
	return r, nil
}

func (r *Report) addClasses(set *datasets.Set, outputs [][]float32) {
	names := set.Classes()
	r.Confusion = lists.Map(names, func(string) []int { return make([]int, len(names)) })
	actual, predicted := make([]int, len(names)), make([]int, len(names))
	for i, row := range outputs {
		label, class := set.Label(i), slices.Index(row, slices.Max(row))
		r.Confusion[label][class]++
		actual[label]++
		predicted[class]++
	}
	for c, name := range names {
		share := func(of int) float64 { return float64(r.Confusion[c][c]) / float64(max(of, 1)) }
		r.Classes = append(r.Classes, Class{name, actual[c], share(predicted[c]), share(actual[c]), 2 * share(actual[c]+predicted[c])})
	}
}

func (r *Report) addTargets(net *layers.Network, set *datasets.Set, outputs [][]float32) {
	for k := range set.Outputs() {
		got := lists.Map(outputs, func(row []float32) float64 { return float64(row[k]) })
		want := lists.Map(lists.Indices(set.Len()), func(i int) float64 { return float64(set.Targets(i)[k]) })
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
