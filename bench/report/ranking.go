package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/internal/lists"
)

// budgets are the settings that size a network.
var budgets = []string{"density", "mean-degree", "edges"}

// significance is the level of all tests.
const significance = 0.05

// contests returns the variants that are ranked together: those of one data set or task, and one budget.
func (r *report) contests() []group {
	return r.groupBy(r.variants, among(append([]string{"data", "task"}, budgets...)...))
}

// addRanking ranks each contest by the first measure, and compares the winner with the others on another.
func (r *report) addRanking(text string, decisive measure, measures []measure) {
	noun, _ := decisive.noun()
	s := r.add("Ranking", text+" Only variants with the same data and budget are ranked together. Each figure is the mean over the seeds ± one "+
		"standard deviation. The last columns compare a row's "+noun+" with the first row's: the paired difference with its 95% interval, "+
		"and p after Holm's correction within the table.")
	var alone []*variant
	for _, g := range r.contests() {
		if len(g.variants) == 1 {
			alone = append(alone, g.variants...)
			continue
		}
		slices.SortStableFunc(g.variants, measures[0].compare)
		s.Tables = append(s.Tables, r.rank(g, decisive, measures))
	}
	if alone != nil {
		s.Tables = append(s.Tables, measureSheet(group{variants: alone}, measures))
		if len(s.Tables) > 1 {
			s.Tables[len(s.Tables)-1].Caption = "Alone in their budget"
		} else {
			s.Title, s.Text = "Results", "Each figure is the mean over the seeds ± one standard deviation."
			r.Findings = append(r.Findings, "No two variants have the same data and budget, so there is no ranking.")
		}
	}
	r.saveSheets("ranking", lists.Map(s.Tables, func(t sheet) sheet { return t.without(curveSum.title, component.title, seconds.title) }))
}

func (r *report) rank(g group, decisive measure, measures []measure) sheet {
	t, first := measureSheet(g, measures), g.variants[0]
	t.Header, t.Texts = slices.Concat([]string{"#"}, t.Header, []string{"Against the first", "p"}), 2
	tests := lists.Map(g.variants[1:], func(v *variant) comparison { return compareOn(decisive, v, first) })
	holm := stats.Holm(lists.Map(tests, func(c comparison) float64 { return c.paired.TwoSided() }))
	var behind, ahead []string
	for i, v := range g.variants {
		cells, against := t.Rows[i].Cells, []string{"", ""}
		cells[0] = cmp.Or(r.labelAmong(v, g.variants), v.Label)
		if i > 0 {
			against = []string{decisive.showDifference(tests[i-1].paired), showP(holm[i-1])}
		}
		if t.Rows[i].Marked = i > 0 && holm[i-1] < significance; t.Rows[i].Marked && decisive.compare(first, v) < 0 {
			behind = append(behind, cells[0])
		} else if t.Rows[i].Marked {
			ahead = append(ahead, cells[0])
		}
		t.Rows[i].Cells = slices.Concat([]string{fmt.Sprint(i + 1)}, cells, against)
	}
	noun, unit := decisive.noun()
	finding := fmt.Sprintf("%s ranks first, and its %s is %s%s. ", t.Rows[0].Cells[1], noun, decisive.show(first.summary(decisive.name)), unit)
	r.Findings = append(r.Findings, strings.TrimPrefix(g.name+": ", ": ")+finding+verdict(len(first.runs), len(tests), behind, ahead))
	return t
}

// verdict says in words which of some others the first variant differs from.
func verdict(seeds, others int, behind, ahead []string) string {
	switch {
	case seeds < 2:
		return "With one seed, no difference can be tested."
	case ahead != nil:
		return fmt.Sprintf("Yet by that figure it is behind %s.", strings.Join(ahead, "; "))
	case behind == nil:
		return fmt.Sprintf("With %d seeds, no other variant can be told from it.", seeds)
	case len(behind) == others:
		return "It is ahead of each other variant by more than chance."
	}
	return fmt.Sprintf("It is ahead of %s by more than chance; the other %d cannot be told from it.", strings.Join(behind, "; "), others-len(behind))
}

// showDifference returns a difference with its interval, if it has one.
func (m measure) showDifference(t stats.Test) string {
	if math.IsNaN(t.Difference) {
		return ""
	}
	text := fmt.Sprintf("%+.*f", m.digits, m.scale*t.Difference)
	if !(t.Error > 0) {
		return text
	}
	return fmt.Sprintf("%s (%+.*f to %+.*f)", text, m.digits, m.scale*(t.Difference-t.Margin()), m.digits, m.scale*(t.Difference+t.Margin()))
}

func showP(p float64) string {
	if math.IsNaN(p) {
		return "no test"
	}
	return fmt.Sprintf("%.2g", p)
}
