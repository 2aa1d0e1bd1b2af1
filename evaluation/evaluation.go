// Package evaluation looks closer at a network's mistakes than one score does.
package evaluation

import (
	"context"
	"slices"
	"strconv"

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
	// A recording has the median correlation of the neurons that the model has learned from, and of any that it has not.
	Correlation        *float64 `json:"test_correlation,omitempty"`
	HeldOutCorrelation *float64 `json:"held_out_correlation,omitempty"`
	// LastValue is what a forecast has to beat. For any other model it is nil.
	LastValue *Baseline `json:"last_value,omitempty"`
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
	ratios := relativeErrors(net.Info.Schema.Pasts(), set, outputs)
	set = set.Scored()
	r.Samples = set.Len()
	if set.Classes() != nil || net.Loss().Head() != layers.Identity {
		r.Accuracy = &score.Accuracy
	}
	if set.Classes() == nil {
		r.addTargets(net, set, outputs, ratios)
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
