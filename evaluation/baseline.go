package evaluation

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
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
	if schema == nil || !schema.Time.IsForecast() || len(schema.Features) < len(schema.Targets) {
		return nil
	}
	// The targets' own past is in the last channels.
	own := schema.Features[len(schema.Features)-len(schema.Targets):]
	first, steps := set.Features()-lists.Sum(own, samples.Column.Width), set.Scored()
	var hits, squares, known float64
	for i := range steps.Len() {
		last := steps.Sample(i)[first:]
		if slices.Index(last, 1) == steps.Label(i) {
			hits++
		}
		for k, target := range steps.Targets(i) {
			if miss := float64(last[0]) + own[k].Offset - float64(target); !math.IsNaN(miss) {
				squares, known = squares+miss*miss, known+1
			}
			last = last[own[k].Width():]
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
