package evaluation

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
)

// A Baseline is the score of a predictor that learns nothing.
type Baseline struct {
	// Name says what the predictor does, as in "always guessing the commonest class".
	Name string `json:"name"`
	// Classes have an Accuracy, and target values an RMSE.
	Accuracy float64 `json:"accuracy,omitempty"`
	RMSE     float64 `json:"rmse,omitempty"`
}

// LastValue returns the score on a set of forecasting each target to stay as it is.
// It is nil unless the schema, which may be nil too, is that of a forecast.
func LastValue(schema *samples.Schema, set *samples.Set) *Baseline {
	pasts := schema.Pasts()
	if pasts == nil {
		return nil
	}
	steps := set.Scored()
	var hits, squares, known float64
	for i := range steps.Len() {
		sample := steps.Sample(i)
		if slices.Index(sample[pasts[0].Channel:], 1) == steps.Label(i) {
			hits++
		}
		for k, target := range steps.Targets(i) {
			if miss := pasts[k].Miss(sample, target); !math.IsNaN(miss) {
				squares, known = squares+miss*miss, known+1
			}
		}
	}
	b := &Baseline{Name: "as the last value"}
	if steps.Classes() != nil {
		b.Accuracy = hits / float64(steps.Len())
	} else {
		b.RMSE = math.Sqrt(squares / max(known, 1))
	}
	return b
}

// relativeErrors returns, by target, each series' RMSE divided by that of the last value, given the outputs for each
// scored step. It leaves out a series that never changes.
func relativeErrors(pasts []samples.Past, set *samples.Set, outputs [][]float32) map[int][]float64 {
	if pasts == nil || !set.EveryStep() || set.Classes() != nil {
		return nil
	}
	type line struct{ series, target int }
	own, last := map[line]float64{}, map[line]float64{}
	steps, step := set.Scored(), 0
	for i := range set.Len() {
		for range set.Extent(i).Steps - set.Extent(i).Unscored {
			for k, target := range steps.Targets(step) {
				if math.IsNaN(float64(target)) {
					continue
				}
				own[line{set.SeriesOf(i), k}] += math.Pow(float64(outputs[step][k])-float64(target), 2)
				last[line{set.SeriesOf(i), k}] += math.Pow(pasts[k].Miss(steps.Sample(step), target), 2)
			}
			step++
		}
	}
	ratios := map[int][]float64{}
	for l, squares := range last {
		if squares > 0 {
			ratios[l.target] = append(ratios[l.target], math.Sqrt(own[l]/squares))
		}
	}
	return ratios
}
