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
	testAccuracy = measure{"test_accuracy", "Test accuracy at the end, %", 100, 2, false}
	bestLoss     = measure{"best_validation_loss", "Best validation loss", 1, 4, true}
	testLoss     = measure{"test_loss", "Test loss at the end", 1, 4, true}
	testRMSE     = measure{"test_rmse", "Test RMSE at the end", 1, 4, true}
	edges        = measure{"edges", "Edges", 1, 0, false}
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
	scores := r.present(bestAccuracy, curveSum, bestLoss, testAccuracy)
	how := "Variants are ranked by the first of their figures. The best epoch is one at the network's final size."
	if !r.has(testAccuracy.name) {
		scores = append(scores, r.present(testLoss, testRMSE)...)
	}
	if r.has(testRMSE.name) && r.mixesLosses() && (r.has(bestLoss.name) || !r.has(testAccuracy.name)) {
		scores, how = []measure{testRMSE}, "The variants' losses differ and cannot be compared, so they are ranked by their error on the test set."
	}
	r.addRanking(how, slices.Concat(scores, []measure{edges, component, seconds}))
	r.addLearningCurves()
	r.addByEdges(scores[0])
	r.addTests(scores)
	r.addStructure()
	if r.has("weight_change_rms") {
		r.addNoise(scores[0])
	}
	r.saveResults("epoch")
}

var lossSettings = []string{"loss", "huber-delta", "label-smoothing", "class-weights"}

// mixesLosses reports whether the variants' losses are on different scales.
func (r *report) mixesLosses() bool { return len(r.groupBy(r.variants, among(lossSettings...))) > 1 }

func scaled(s plots.Series, factor float64) plots.Series {
	floats.Scale(factor, s.Y)
	floats.Scale(factor, s.Spread)
	return s
}

func (r *report) addLearningCurves() {
	curve, label, scale := "training_loss", "training loss", 1.0
	if r.has(bestAccuracy.name) && (!r.has(bestLoss.name) || !r.mixesLosses()) {
		curve, label, scale = "validation_accuracy", "validation accuracy, %", 100
	} else if r.has(bestLoss.name) {
		curve, label = "validation_loss", "validation loss"
	}
	panels := []string{"model", "data", "graph"}
	apart := curve != "validation_accuracy" && r.mixesLosses()
	if apart {
		panels = append(panels, lossSettings...)
	}
	if len(r.variants) > allPairsUpTo {
		panels = append(panels, "density", "mean-degree", "edges", "noise", "prune")
	}
	groups := r.groupBy(r.variants, among(panels...))
	if len(groups) == len(r.variants) && len(groups) <= allPairsUpTo && !apart { // they are what is compared
		groups, panels = []group{{variants: r.variants}}, nil
	}
	for i, g := range slices.Backward(groups) { // one that fails would leave the others no room
		best := slices.Max(lists.Map(g.variants, func(v *variant) float64 { return v.summary(bestAccuracy.name).Mean }))
		good := slices.DeleteFunc(slices.Clone(g.variants), func(v *variant) bool { return v.summary(bestAccuracy.name).Mean < best/2 })
		if 1 < len(good) && len(good) < len(g.variants) {
			groups = slices.Insert(groups, i+1, group{strings.TrimPrefix(g.name+": those that learn", ": "), good})
		}
	}
	r.chart(r.add("Learning curves", "Lines are means over the seeds, and bands one standard deviation."), "learning-curves",
		lists.Map(groups, func(g group) plots.Chart {
			return plots.Chart{Title: g.name, XLabel: "epoch", YLabel: label, Series: lists.Map(g.variants, func(v *variant) plots.Series {
				s := scaled(v.meanCurve(curve), scale)
				s.Name = r.labelBesides(v, panels...)
				return s
			})}
		})...)
}

// scaledAgainst is against for a measure that the page scales.
func (r *report) scaledAgainst(variants []*variant, x string, y measure, settings ...string) []plots.Series {
	return lists.Map(r.against(variants, x, y.name, settings...), func(s plots.Series) plots.Series { return scaled(s, y.scale) })
}

func (r *report) addByEdges(score measure) {
	r.chart(r.add("Against edges", "Variants that differ only in their budget are joined by a line."), "against-edges",
		lists.Map(r.groupBy(r.variants, among("data")), func(g group) plots.Chart {
			lines := r.scaledAgainst(g.variants, edges.name, score, "data", "density", "mean-degree", "edges")
			return plots.Chart{Title: g.name, XLabel: "edges", YLabel: score.title, LogX: true, Series: lines}
		})...)
}

func (r *report) addNoise(score measure) {
	for _, v := range r.variants {
		for _, one := range v.runs {
			one.values["noise"], _ = strconv.ParseFloat(cmp.Or(v.Settings["noise"], "0"), 64) // the plan has checked it
		}
	}
	charts := lists.Map([]measure{
		score,
		{name: weightsKept.name, title: "Spearman R of the weights, start to end", scale: 1},
		{
			name:  "weight_gradient_rms",
			title: "Relative gradient RMS of the weights",
			scale: 1,
		},
		{name: "bias_gradient_rms", title: "Relative gradient RMS of the biases", scale: 1},
		{
			name:  "weight_change_rms",
			title: "Relative change RMS of the weights",
			scale: 1,
		},
		{name: "bias_change_rms", title: "Relative change RMS of the biases", scale: 1},
	}, func(m measure) plots.Chart {
		return plots.Chart{
			Title:  m.title,
			XLabel: "noise σ",
			LogX:   true,
			LogY:   strings.HasSuffix(m.name, "rms"),
			Series: r.scaledAgainst(r.variants, "noise", m, "noise"),
		}
	})
	r.chart(
		r.add("Disturbed training", "The relative measures are equations 3 and 4 of Pircher et al. 2021. Blocked values have no gradient."),
		"noise",
		charts...)
}
