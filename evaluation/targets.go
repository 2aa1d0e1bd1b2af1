package evaluation

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Target has the errors of one predicted value, in its own units.
type Target struct {
	Name string `json:"name"`
	// Samples counts those that have a value for it.
	Samples int     `json:"samples"`
	RMSE    float64 `json:"rmse"`
	MAE     float64 `json:"mae"`
	// R2 is the share of the variance that is explained, or 0 if there is none.
	R2 float64 `json:"r2"`
	// Correlation is Pearson's. It is nil if the target does not vary, and 0 if only the prediction does not.
	Correlation *float64 `json:"correlation,omitempty"`
	// RelativeRMSE is, in a forecast, the median over the series of the RMSE divided by that of the last value. So it counts
	// a small series as much as a large one. FarBehind is the share of the series in which that is above 3.
	RelativeRMSE *float64 `json:"relative_rmse,omitempty"`
	FarBehind    float64  `json:"far_behind,omitempty"`
	// HeldOut says that the model has not learned the target, nor its units. So only the correlation counts, and the errors are 0,
	// or in JSON null.
	HeldOut bool `json:"held_out,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (t Target) MarshalJSON() ([]byte, error) {
	type plain Target
	if !t.HeldOut {
		return json.Marshal(plain(t))
	}
	return json.Marshal(struct {
		plain
		RMSE *float64 `json:"rmse"`
		MAE  *float64 `json:"mae"`
		R2   *float64 `json:"r2"`
	}{plain: plain(t)})
}

// RMSE returns the root mean squared error over all targets, or nil for classes.
func (r Report) RMSE() *float64 {
	if r.Targets == nil {
		return nil
	}
	learned := lists.Filter(r.Targets, func(t Target) bool { return !t.HeldOut })
	squares := lists.Sum(learned, func(t Target) float64 { return float64(t.Samples) * t.RMSE * t.RMSE })
	return new(math.Sqrt(squares / float64(lists.Sum(learned, func(t Target) int { return t.Samples }))))
}

// addTargets leaves out those that the set has no value of. The ratios are those of [relativeErrors].
func (r *Report) addTargets(net *layers.Network, set *datasets.Set, outputs [][]float32, ratios map[int][]float64) {
	targets, schema := lists.Map(lists.Indices(set.Len()), set.AllTargets), net.Info.Schema
	for k := range set.Outputs() {
		t := Target{Name: fmt.Sprint(k + 1)}
		if schema != nil && k < len(schema.Targets) {
			t.Name, t.HeldOut = schema.Targets[k].Name, schema.Targets[k].HeldOut
		}
		if t.RelativeRMSE = median(ratios[k]); t.RelativeRMSE != nil {
			t.FarBehind = float64(len(lists.Filter(ratios[k], func(ratio float64) bool { return ratio > 3 }))) / float64(len(ratios[k]))
		}
		var got, want []float64
		for i, row := range targets {
			if !math.IsNaN(float64(row[k])) {
				got, want = append(got, float64(outputs[i][k])), append(want, float64(row[k]))
			}
		}
		if want != nil {
			t.compare(got, want)
			r.Targets = append(r.Targets, t)
		}
	}
	if schema.IsRecording() {
		r.Correlation, r.HeldOutCorrelation = r.medianCorrelation(false), r.medianCorrelation(true)
	}
}

func (t *Target) compare(got, want []float64) {
	varies := func(values []float64) bool { return slices.Min(values) < slices.Max(values) }
	if t.Samples = len(want); varies(want) {
		t.Correlation = new(0.0)
	}
	if varies(want) && varies(got) {
		*t.Correlation = stat.Correlation(got, want, nil)
	}
	if t.HeldOut {
		return
	}
	n := float64(len(want))
	if t.RMSE, t.MAE = floats.Distance(got, want, 2)/math.Sqrt(n), floats.Distance(got, want, 1)/n; varies(want) {
		t.R2 = stat.RSquaredFrom(got, want, nil)
	}
}

// medianCorrelation returns that of the held-out targets or of the others, or nil if none has one.
func (r *Report) medianCorrelation(heldOut bool) *float64 {
	chosen := lists.Filter(r.Targets, func(t Target) bool { return t.HeldOut == heldOut && t.Correlation != nil })
	return median(lists.Map(chosen, func(t Target) float64 { return *t.Correlation }))
}

// median returns nil for no values.
func median(values []float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	return new(lists.Median(values))
}
