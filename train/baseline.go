package train

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// This file compares a result with a trivial predictor.

// A Baseline is the score on the test set of a predictor that learns nothing.
type Baseline = evaluation.Baseline

// baselineOf returns the better of the trivial predictors, which a network has to beat.
func baselineOf(data samples.Data) Baseline {
	constant, last := constantBaseline(data), evaluation.LastValue(data.Schema, data.Test)
	if last != nil && last.RMSE <= constant.RMSE && last.Accuracy >= constant.Accuracy {
		return Baseline{Name: "forecasting each target " + last.Name, Accuracy: last.Accuracy, RMSE: last.RMSE}
	}
	return constant
}

func constantBaseline(data samples.Data) Baseline {
	test := data.Test.Scored()
	isForecast := data.Schema != nil && data.Schema.Time.IsForecast()
	switch {
	case isForecast:
		return pastBaseline(data.Train.Scored(), test)
	case test.Classes() == nil:
		return Baseline{Name: "always predicting the test's own mean", RMSE: math.Sqrt(test.Variance(lists.Indices(test.Len())))}
	}
	commonest := slices.Max(classCounts(test))
	return Baseline{Name: "always guessing the commonest class", Accuracy: float64(commonest) / float64(test.Len())}
}

// pastBaseline is constantBaseline for a forecast, which cannot know the mean or the commonest class of its future.
func pastBaseline(past, test *samples.Set) Baseline {
	if test.Classes() != nil {
		counts := classCounts(past)
		hits := classCounts(test)[slices.Index(counts, slices.Max(counts))]
		return Baseline{
			Name:     "always guessing the past's commonest class",
			Accuracy: float64(hits) / float64(test.Len()),
		}
	}
	return Baseline{Name: "always predicting the past's mean", RMSE: math.Sqrt(test.SquaredError(past.Means()))}
}

// baselineWarning returns a text if a network, with some score on the test set, is no better than
// the baseline, or else "".
func baselineWarning(
	ctx context.Context, b Baseline, net *layers.Network, test *samples.Set, score layers.Score,
) (string, error) {
	scored, verdict := test.Scored(), "the model is at chance"
	isForecast := net.Info.Schema != nil && net.Info.Schema.Time.IsForecast()
	if isForecast {
		verdict = "the forecast is not clearly better than a trivial one"
	}
	if scored.Classes() == nil {
		report, err := evaluation.Of(ctx, net, test)
		if err != nil || beatsRMSE(b, *report.RMSE()) {
			return laggingTargets(report), err
		}
		return fmt.Sprintf("%s: %s has an RMSE of %.4g", verdict, b.Name, b.RMSE), nil
	}
	if beatsAccuracy(b, score.Accuracy, scored.Len()) {
		return "", nil
	}
	guessing := fmt.Sprintf("as far as %d test samples can tell: %s gives %.1f%%", scored.Len(), b.Name, 100*b.Accuracy)
	if least := tellingAUC(classCounts(scored)); least < 1 && !isForecast {
		report, err := evaluation.Of(ctx, net, test)
		if err != nil {
			return "", err
		}
		if report.AUC != nil && *report.AUC > least {
			advice := ""
			if b.Accuracy > 1.3/float64(scored.Outputs()) { // the classes are uneven
				advice = "; class weights, such as --class-weights balanced, favor the rare classes"
			}
			return "the AUC is above chance but the accuracy is not, " + guessing + advice, nil
		}
	}
	return verdict + ", " + guessing, nil
}

// laggingTargets tells of the forecasts that a pooled score hides: those of a target that are worse than its last value in
// most series, or far worse in a tenth. Without any it is empty.
func laggingTargets(r evaluation.Report) string {
	var remarks []string
	for _, t := range r.Targets {
		if t.RelativeRMSE != nil && *t.RelativeRMSE > 1 {
			remarks = append(remarks, fmt.Sprintf("%q has %.3g times its RMSE in the median series", t.Name, *t.RelativeRMSE))
		} else if t.FarBehind >= 0.1 {
			remarks = append(remarks, fmt.Sprintf("%q has over 3 times its RMSE in %.0f%% of the series", t.Name, 100*t.FarBehind))
		}
	}
	if remarks == nil {
		return ""
	}
	return "some forecasts are worse than the last value: " + strings.Join(remarks, "; ")
}

// beatsRMSE also holds for a perfect baseline, which says nothing of a model.
func beatsRMSE(b Baseline, rmse float64) bool {
	const explained = 0.02 // of the baseline's squared error, which chance may give
	return b.RMSE == 0 || rmse < math.Sqrt(1-explained)*b.RMSE
}

// beatsAccuracy asks for a lead of two deviations, unless the model or the baseline is perfect.
func beatsAccuracy(b Baseline, accuracy float64, samples int) bool {
	deviation := math.Sqrt(b.Accuracy * (1 - b.Accuracy) / float64(samples))
	return b.Accuracy == 1 || accuracy == 1 || accuracy > b.Accuracy+2*deviation
}

// tellingAUC lies three deviations above the AUC of a guess, by Mann and Whitney's variance for the rarest class.
func tellingAUC(counts []int) float64 {
	counts = lists.Filter(counts, func(count int) bool { return count > 0 })
	all, rarest := float64(lists.Sum(counts, func(count int) int { return count })), float64(slices.Min(counts))
	return 0.5 + 3*math.Sqrt((all+1)/(12*rarest*(all-rarest)))
}

// classCounts returns the number of samples in each class of a plain set.
func classCounts(set *samples.Set) []int {
	counts := make([]int, set.Outputs())
	for i := range set.Len() {
		counts[set.Label(i)]++
	}
	return counts
}
