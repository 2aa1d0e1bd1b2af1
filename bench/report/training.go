package report

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/plots"
	"github.com/coppice-ml/coppice/train"
)

// The measures of training. A regression has losses in place of accuracies.
var (
	keptAccuracy  = measure{"validation_accuracy", "Validation accuracy, %", 100, 2, false}
	keptRMSE      = measure{"validation_rmse", "Validation RMSE", 1, 4, true}
	bestAccuracy  = measure{"best_validation_accuracy", "Best validation accuracy, %", 100, 2, false}
	curveSum      = measure{"validation_curve_sum", "Sum of the epochs' validation accuracies", 1, 3, false}
	testAccuracy  = measure{"test_accuracy", "Test accuracy, %", 100, 2, false}
	testBalanced  = measure{"test_balanced_accuracy", "Test balanced accuracy, %", 100, 2, false}
	testAUC       = measure{"test_auc", "Test AUC", 1, 4, false}
	bestLoss      = measure{"best_validation_loss", "Best validation loss", 1, 4, true}
	testLoss      = measure{"test_loss", "Test loss", 1, 4, true}
	testRMSE      = measure{"test_rmse", "Test RMSE", 1, 4, true}
	recorded      = measure{"test_correlation", "Test correlation of the recorded neurons", 1, 3, false}
	unrecorded    = measure{"held_out_correlation", "Test correlation of the held-out neurons", 1, 3, false}
	trainedValues = measure{"trained_values", "Trained values", 1, 0, false}
	edges         = measure{"edges", "Edges", 1, 0, false}
	multiplyAdds  = measure{"multiply_adds", "Multiply-adds", 1, 0, false}
	trainingWork  = measure{"training_multiply_adds", "Multiply-adds of training, billions", 1e-9, 1, true}
	density       = measure{"density", "Density", 1, 3, false}
	component     = measure{"largest_weak_component", "Largest weak component, %", 100, 1, false}
	seconds       = measure{"seconds", "Seconds", 1, 1, true}
)

const meanDegree = "mean_degree"

func (r *run) readTraining(dir string) error {
	var result experiment.Result
	if err := readResult(dir, &result); err != nil {
		return err
	}
	r.values = map[string]float64{testLoss.name: result.TestLoss, edges.name: float64(result.Edges), component.name: result.LargestWeakComponent}
	if result.MultiplyAdds > result.Edges {
		r.values[multiplyAdds.name] = float64(result.MultiplyAdds)
	}
	if result.TrainedValues > 0 {
		r.values[trainedValues.name] = float64(result.TrainedValues)
	}
	r.values[meanDegree], r.layers, r.warnings = result.MeanDegree(), result.Layers, strings.Join(result.Warnings, "\n")
	r.tested = result.TestChecksum
	for _, e := range result.History {
		if e.MultiplyAdds > 0 {
			r.values[trainingWork.name] += e.MultiplyAdds
		}
		r.addPoint(edges.name, e.Number, float64(e.Edges))
		r.values[seconds.name] += e.Seconds
		r.addPoint("training_loss", e.Number, e.Train.Loss)
		if e.Validation != nil {
			r.addPoint("validation_loss", e.Number, e.Validation.Loss)
		}
		if e.Validation != nil && result.TestAccuracy != nil {
			r.addPoint("validation_accuracy", e.Number, e.Validation.Accuracy)
		}
	}
	r.recipe, r.values[density.name] = result.Recipe.Settings(experiment.Catalog{}), result.Density()
	if result.Recipe.Compact { // its density is that in the network that it was cut from
		whole, err := layers.Load(filepath.Join(dir, runs.EpochFile(0)))
		if err != nil {
			return err
		}
		r.values[density.name] = float64(result.Edges) / float64(whole.Circuit().Size().Possible)
	}
	validated := float64(result.ValidationSamples)
	r.counted = map[string]float64{
		testAccuracy.name: float64(result.TestSamples), keptAccuracy.name: validated, bestAccuracy.name: validated,
		curveSum.name: validated / float64(max(result.Epochs, 1)),
	}
	// An epoch with more edges is another, larger network's. Bio pruning's drift is allowed for.
	settled := lists.Filter(result.History, func(e train.Epoch) bool {
		return e.Validation != nil && float64(e.Edges) <= 1.02*float64(result.History[len(result.History)-1].Edges)
	})
	if curve := r.curves["validation_accuracy"].Y; curve != nil && settled != nil {
		r.values[bestAccuracy.name] = slices.Max(lists.Map(settled, func(e train.Epoch) float64 { return e.Validation.Accuracy }))
		r.values[curveSum.name] = floats.Sum(curve)
	} else if settled != nil {
		r.values[bestLoss.name] = slices.Min(lists.Map(settled, func(e train.Epoch) float64 { return e.Validation.Loss }))
	}
	if result.ValidationAccuracy == nil && result.ValidationRMSE == nil {
		inferKept(&result, settled)
	}
	for m, value := range map[measure]*float64{
		testAccuracy: result.TestAccuracy, testRMSE: result.TestRMSE, keptAccuracy: result.ValidationAccuracy, keptRMSE: result.ValidationRMSE,
		testBalanced: result.TestBalancedAccuracy, testAUC: result.TestAUC, recorded: result.TestCorrelation, unrecorded: result.HeldOutCorrelation,
	} {
		if value != nil {
			r.values[m.name] = *value
		}
	}
	if d := result.Disturbance; d != nil {
		r.values["weight_gradient_rms"], r.values["weight_change_rms"] = d.Weights.Gradient, d.Weights.Change
		r.values["bias_gradient_rms"], r.values["bias_change_rms"] = d.Biases.Gradient, d.Biases.Change
	}
	return nil
}

// inferKept gives a result of the first release the validation figure of the weights that it tested: those
// of the last epoch or, with early stopping, of the one with the lowest loss. Its only loss for amounts was the squared error.
func inferKept(result *experiment.Result, settled []train.Epoch) {
	if settled == nil {
		return
	}
	kept := settled[len(settled)-1]
	if result.Recipe.Patience > 0 {
		kept = slices.MinFunc(settled, func(a, b train.Epoch) int { return cmp.Compare(a.Validation.Loss, b.Validation.Loss) })
	}
	if result.TestAccuracy != nil {
		result.ValidationAccuracy = &kept.Validation.Accuracy
	} else {
		result.ValidationRMSE = new(math.Sqrt(kept.Validation.Loss))
	}
}

func (r *report) addTraining() {
	tuning := r.tune(keptAccuracy, keptRMSE)
	scores, final := r.present(keptAccuracy, bestAccuracy, curveSum, testAccuracy), testAccuracy
	if !r.has(testAccuracy.name) {
		scores, final = r.present(keptRMSE, testRMSE), testRMSE
	} else if slices.ContainsFunc(r.variants, func(v *variant) bool { return v.values(testAccuracy.name) == nil }) {
		scores = append(scores, r.present(keptRMSE, testRMSE)...)
	}
	epochs := lists.Flat(r.variants, func(v *variant) []int {
		return lists.Map(v.runs, func(one *run) int { return len(one.curves["training_loss"].X) })
	})
	if slices.Min(epochs) != slices.Max(epochs) { // a sum would measure the length of a run
		scores = lists.Filter(scores, func(m measure) bool { return m != curveSum })
	}
	how := "Variants are ranked by how their final weights do on the validation set."
	if !r.has(keptAccuracy.name) && !r.has(keptRMSE.name) {
		how = "There is no validation set, so variants are ranked on the test set."
	}
	r.addNulls(append(r.present(unrecorded, recorded), final)...)
	r.addMethods(final)
	others := r.present(recorded, unrecorded, testBalanced, testAUC, edges, multiplyAdds, trainingWork)
	r.addRanking(how, []measure{testAccuracy, testRMSE}, slices.Concat(scores, others))
	r.addByBudget(final)
	r.addLearningCurves()
	r.addSparsity()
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
