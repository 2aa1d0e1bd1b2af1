package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/plots"
	"github.com/coppice-ml/coppice/train"
)

// The measures of training. A regression has losses in place of accuracies.
var (
	bestAccuracy = measure{"best_validation_accuracy", "Best validation accuracy, %", 100, 2, false}
	curveSum     = measure{"validation_curve_sum", "Sum of the validation curve", 1, 3, false}
	testAccuracy = measure{"test_accuracy", "Test accuracy, %", 100, 2, false}
	bestLoss     = measure{"best_validation_loss", "Best validation loss", 1, 4, true}
	testLoss     = measure{"test_loss", "Test loss", 1, 4, true}
	testRMSE     = measure{"test_rmse", "Test RMSE", 1, 4, true}
	edges        = measure{"edges", "Edges", 1, 0, false}
	density      = measure{"density", "Density", 1, 3, false}
	component    = measure{"largest_weak_component", "Largest weak component, %", 100, 1, false}
	seconds      = measure{"seconds", "Seconds", 1, 1, true}
)

func (r *run) readTraining(dir string) error {
	var result experiment.Result
	if err := readResult(dir, &result); err != nil {
		return err
	}
	r.values = map[string]float64{testLoss.name: result.TestLoss, edges.name: float64(result.Edges), component.name: result.LargestWeakComponent}
	for _, e := range result.History {
		r.values[seconds.name] += e.Seconds
		r.addPoint("training_loss", e.Number, e.Train.Loss)
		if e.Validation != nil {
			r.addPoint("validation_loss", e.Number, e.Validation.Loss)
		}
		if e.Validation != nil && result.TestAccuracy != nil {
			r.addPoint("validation_accuracy", e.Number, e.Validation.Accuracy)
		}
	}
	if result.TestAccuracy != nil {
		r.values[testAccuracy.name] = *result.TestAccuracy
	}
	if result.TestRMSE != nil {
		r.values[testRMSE.name] = *result.TestRMSE
	}
	r.recipe, r.values[density.name] = result.Recipe.Settings(experiment.Catalog{}), result.Density()
	validated := float64(result.ValidationSamples)
	r.counted = map[string]float64{
		testAccuracy.name: float64(result.TestSamples), bestAccuracy.name: validated, curveSum.name: validated / float64(max(result.Epochs, 1)),
	}
	// An epoch before the end of pruning is another, larger network's. Bio pruning's drift is allowed for.
	settled := max(0, slices.IndexFunc(result.History, func(e train.Epoch) bool {
		return float64(e.Edges) <= 1.02*float64(result.History[len(result.History)-1].Edges)
	}))
	if curve := r.curves["validation_accuracy"].Y; len(curve) > settled {
		r.values[bestAccuracy.name], r.values[curveSum.name] = slices.Max(curve[settled:]), floats.Sum(curve)
	} else if curve := r.curves["validation_loss"].Y; len(curve) > settled {
		r.values[bestLoss.name] = slices.Min(curve[settled:])
	}
	if d := result.Disturbance; d != nil {
		r.values["weight_gradient_rms"], r.values["weight_change_rms"] = d.Weights.Gradient, d.Weights.Change
		r.values["bias_gradient_rms"], r.values["bias_change_rms"] = d.Biases.Gradient, d.Biases.Change
	}
	return nil
}

func (r *report) addTraining() {
	tuning := r.tune(append(r.present(bestAccuracy), bestLoss)[0])
	scores := r.present(bestAccuracy, curveSum, bestLoss, testAccuracy)
	how := "Variants are ranked by the first of their figures. The best epoch is one at the network's final size."
	if !r.has(testAccuracy.name) {
		scores = append(scores, r.present(testLoss, testRMSE)...)
	}
	if r.has(testRMSE.name) && r.mixesLosses() && (r.has(bestLoss.name) || !r.has(testAccuracy.name)) {
		scores, how = []measure{testRMSE}, "The variants' losses differ and cannot be compared, so they are ranked by their error on the test set."
	}
	final := scores[len(scores)-1] // on the test set
	r.addNulls(final)
	r.addRanking(how, final, slices.Concat(scores, []measure{edges, component, seconds}))
	r.addByDensity(final)
	r.addLearningCurves()
	r.addTests(scores)
	r.Sections = append(r.Sections, tuning)
	r.addStructure()
	if r.has("weight_change_rms") {
		r.addNoise(scores[0])
	}
	r.saveResults("epoch")
}

var lossSettings = []string{"loss", "huber-delta", "label-smoothing", "class-weights"}

// mixesLosses reports whether the variants' losses are on different scales.
func (r *report) mixesLosses() bool { return len(r.groupBy(r.variants, among(lossSettings...))) > 1 }

func (r *report) addNoise(score measure) {
	for _, v := range r.variants {
		for _, one := range v.runs {
			one.values["noise"], _ = strconv.ParseFloat(cmp.Or(v.Settings["noise"], "0"), 64) // the plan has checked it
		}
	}
	charts := lists.Map([]measure{
		score,
		{name: weightsKept.name, title: "Spearman R of the weights, start to end", scale: 1},
		{name: "weight_gradient_rms", title: "Relative gradient RMS of the weights", scale: 1},
		{name: "bias_gradient_rms", title: "Relative gradient RMS of the biases", scale: 1},
		{name: "weight_change_rms", title: "Relative change RMS of the weights", scale: 1},
		{name: "bias_change_rms", title: "Relative change RMS of the biases", scale: 1},
	}, func(m measure) plots.Chart {
		lines := r.scaledAgainst(r.variants, "noise", m, "noise")
		return plots.Chart{Title: m.title, XLabel: "noise σ", LogX: true, LogY: strings.HasSuffix(m.name, "rms"), Series: lines}
	})
	const text = "The relative measures are equations 3 and 4 of Pircher et al. 2021. Blocked values have no gradient."
	r.chart(r.add("Disturbed training", text), "noise", charts...)
}
