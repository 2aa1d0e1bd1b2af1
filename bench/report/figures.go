package report

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/plots"
)

// methods are the settings that a figure compares within a panel, if any of them differs.
var methods = []string{
	"init", "prune", "null", "layer", "strength", "rewind", "init-degree", "rounds", "spread", "block", "teacher", "allow-disconnected",
}

func isOfMethod(key string) bool { return slices.Contains(methods, key) || bench.IsOfMethod(key) }

func scaled(s plots.Series, factor float64) plots.Series {
	floats.Scale(factor, s.Y)
	floats.Scale(factor, s.Spread)
	return s
}

// scaledAgainst is against for a measure that the page scales.
func (r *report) scaledAgainst(variants []*variant, x string, y measure, settings ...string) []plots.Series {
	return lists.Map(r.against(variants, x, y.name, settings...), func(s plots.Series) plots.Series { return scaled(s, y.scale) })
}

// addLines draws some charts, in as many figures as their lines need, and explains them.
// If they show accuracy, a method that fails does not leave the others without room.
func (r *report) addLines(s *section, name string, charts []plots.Chart, accuracy bool) {
	say := func(sentence string) {
		if !strings.Contains(s.Text, sentence) {
			s.Text = strings.TrimSpace(s.Text + " " + sentence)
		}
	}
	for i, figure := range plots.Split(charts) {
		if figure[0].Categories != nil {
			say("Points are means over the seeds, and bars one standard deviation.")
		} else if say("Lines are means over the seeds, and bands one standard deviation."); i > 0 {
			say("Each figure has some of the lines, the highest first. Any gray ones are those of the other figures.")
		}
		if accuracy && stretchTops(figure) {
			say("Where some values lie far below the rest, the axis is logarithmic in the error, so that all have room.")
		}
		r.keepStyles(figure)
		r.draw(s, strings.TrimSuffix(fmt.Sprint(name, "-part-", i+1), "-part-1"), func(path string) error { return plots.Charts(path, figure...) })
	}
}

// keepStyles gives each name one style in all figures.
func (r *report) keepStyles(figure []plots.Chart) {
	for _, s := range lists.Flat(figure, func(c plots.Chart) []plots.Series { return c.Series }) {
		if _, isKnown := r.styles[s.Name]; !isKnown && !s.Faint && !s.Level {
			r.styles[s.Name] = len(r.styles)
		}
	}
	for i := range figure {
		figure[i].Styles = r.styles
	}
}

// stretchTops gives charts of accuracies an axis that stretches toward 100%, if some lie far below most. It reports whether any do.
func stretchTops(charts []plots.Chart) (stretched bool) {
	valuesOf := func(c plots.Chart) []float64 {
		return lists.Flat(c.Series, func(s plots.Series) []float64 { return s.Y })
	}
	for i, c := range charts {
		values := valuesOf(c)
		if c.Shared {
			values = lists.Flat(charts, valuesOf)
		}
		if n := len(values); n > 0 {
			const leastRange = 5 // points
			slices.Sort(values)
			charts[i].Ceiling, charts[i].Stretch = 100, values[0] < values[n/4]-max(values[n-1]-values[n/4], leastRange)
			stretched = stretched || charts[i].Stretch
		}
	}
	return stretched
}

// addLearningCurves overlays the methods, with a panel for each other setting, and a figure for each data set.
func (r *report) addLearningCurves() {
	curve, label, scale := "training_loss", "training loss", 1.0
	if r.has(bestAccuracy.name) && (!r.has(bestLoss.name) || !r.mixesLosses()) {
		curve, label, scale = "validation_accuracy", "validation accuracy, %", 100
	} else if r.has(bestLoss.name) {
		curve, label = "validation_loss", "validation loss"
	}
	apart := curve != "validation_accuracy" && r.mixesLosses()
	s := r.add("Learning curves", "")
	for i, data := range r.groupBy(r.variants, bench.ChoosesSamples) {
		panels := r.groupBy(data.variants, func(key string) bool { return !isOfMethod(key) })
		if len(panels) == len(data.variants) && len(panels) <= allPairsUpTo && !apart { // other settings are what is compared
			panels = []group{data}
		}
		several := lists.Flat(lists.Filter(panels, func(g group) bool { return len(g.variants) > 1 }), func(g group) []*variant { return g.variants })
		charts := lists.Map(panels, func(g group) plots.Chart {
			said := lists.Filter(r.factors, func(f string) bool { return len(panels) > 1 && !isOfMethod(f) })
			title := g.name
			if len(panels) > 1 && title == data.name { // it has none of the settings that name the others
				title = strings.Trim(title+", "+g.variants[0].budget, ", ")
			}
			return plots.Chart{
				Title:  title,
				XLabel: "epoch",
				YLabel: label,
				Shared: !apart,
				Series: lists.Map(g.variants, func(v *variant) plots.Series {
					line := scaled(v.meanCurve(curve), scale)
					line.Name = r.labelAmong(v, several, said...)
					return line
				}),
			}
		})
		if !slices.ContainsFunc(data.variants, func(v *variant) bool { return len(v.meanCurve(curve).X) > 1 }) {
			continue // one epoch makes no curve
		}
		r.addLines(s, strings.TrimSuffix(fmt.Sprint("learning-curves-", i+1), "-1"), charts, scale == 100)
	}
}
