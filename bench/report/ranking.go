package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/internal/lists"
)

// budgets are the settings that size a network.
var budgets = []string{"density", "mean-degree", "edges", "multiply-adds"}

// significance is the level of all tests.
const significance = 0.05

// contests returns the variants that are ranked together: those that are scored on the same samples, and have
// the same budget or else as many edges.
func (r *report) contests() (all []group) {
	for _, data := range r.bySamples() {
		var found []group
		for _, v := range data.variants {
			joins := func(same func(a, b *variant) bool) int {
				return slices.IndexFunc(found, func(g group) bool {
					return slices.ContainsFunc(g.variants, func(o *variant) bool { return same(v, o) })
				})
			}
			i := joins(sameBudget)
			if i < 0 {
				i = joins(func(a, b *variant) bool { return a.summary(edges.name).Mean == b.summary(edges.name).Mean })
			}
			if i < 0 {
				i, found = len(found), append(found, group{name: v.budget})
			}
			found[i].variants = append(found[i].variants, v)
		}
		for _, g := range found {
			if len(found) == 1 && !slices.ContainsFunc(r.factors, among(budgets...)) {
				g.name = ""
			}
			all = append(all, group{strings.Trim(data.name+", "+g.name, ", "), g.variants})
		}
	}
	return all
}

// hasOtherValidation reports whether two variants take those samples from different models, or only one does.
func (v *variant) hasOtherValidation(other *variant) bool {
	deciding := []string{"teacher", "start", "from", "parent.seed", "parent.limit", "parent.validation", "parent.start", "parent.teacher"}
	return slices.ContainsFunc(deciding, func(key string) bool { return v.Settings[key] != other.Settings[key] })
}

func sameBudget(a, b *variant) bool { return a.budget == b.budget }

// budgetOf names what sizes a variant's network. It is empty for a wiring that is taken as it is.
func budgetOf(v *variant) string {
	_, recipe := v.recipe()
	for _, key := range []string{"prune", "block"} {
		if strings.Contains(recipe[key], ":") { // a pattern is its own budget
			return recipe[key]
		}
	}
	return bench.Variant{Settings: recipe}.Describe(append(budgets, "all-edges")...)
}

// addRanking ranks each contest by the first measure that it has, and compares the winner with the others on the first decisive one.
func (r *report) addRanking(text string, decisive, measures []measure) {
	const legend = "Each figure is the mean over the seeds ± one standard deviation."
	s := r.add("Ranking", text+" Only variants with the same data and budget are ranked together. "+legend+" "+comparedText)
	var alone []*variant
	for _, g := range r.contests() {
		if len(g.variants) == 1 {
			alone = append(alone, g.variants...)
			continue
		}
		own := g.present(measures)
		decider, basis := append(g.present(decisive), own[0])[0], text
		if decider != own[0] && slices.ContainsFunc(g.variants, g.variants[0].hasOtherValidation) {
			basis = "These variants are ranked by the test set, since a teacher or an earlier model keeps its own validation samples."
			own = append([]measure{decider}, lists.Filter(own, func(m measure) bool { return m != decider })...)
			r.Findings = append(r.Findings, strings.TrimPrefix(g.name+": ", ": ")+basis)
		}
		slices.SortStableFunc(g.variants, own[0].compare)
		t := r.rank(g, decider, own)
		if basis != text {
			t.Caption = strings.TrimPrefix(t.Caption+", ranked by the test set", ", ")
		}
		t.Note = strings.TrimSpace(strings.Join([]string{basis, legend, comparedText, r.absentText()}, " "))
		s.Tables = append(s.Tables, t)
	}
	if alone != nil {
		t := measureSheet(group{variants: alone}, measures)
		if t.Note = strings.TrimSpace(legend + " " + r.otherTests); s.Tables != nil {
			t.Caption = "Alone in their budget"
		} else {
			s.Title, s.Text = "Results", legend
			r.Findings = append(r.Findings, "No two variants have the same data and budget, so there is no ranking.")
		}
		s.Tables = append(s.Tables, t)
	}
	if absent := r.absentText(); absent != "" {
		r.Findings = append(r.Findings, absent)
	}
	r.saveSheets("ranking", lists.Map(s.Tables, func(t sheet) sheet { return t.without(bestAccuracy.title, curveSum.title) }))
}

const comparedText = "The last two columns compare a row's result with the first row's, on the test set if there is one: the paired difference with " +
	"its 95% interval, and p after Holm's correction within the table. For an accuracy, neither is smaller than by McNemar's test."

// present returns the measures that some of the group have.
func (g group) present(measures []measure) []measure {
	return lists.Filter(measures, func(m measure) bool { return g.has(m.name) })
}

func (g group) has(measure string) bool {
	return slices.ContainsFunc(g.variants, func(v *variant) bool { return v.values(measure) != nil })
}

// absentText names the variants of which no run has a result.
func (r *report) absentText() string {
	if r.absent == nil {
		return ""
	}
	labels := lists.Map(r.absent, func(v *variant) string { return v.Label })
	return "These variants have no result, and are in no comparison: " + strings.Join(labels, "; ") + "."
}

func (r *report) rank(g group, decisive measure, measures []measure) sheet {
	t, first := measureSheet(g, measures), g.variants[0]
	t.Header, t.Texts = slices.Concat([]string{"#"}, t.Header, []string{"Against the first", "p"}), 2
	tests := lists.Map(g.variants[1:], func(v *variant) comparison { return compareOn(decisive, v, first) })
	holm := stats.Holm(lists.Map(tests, func(c comparison) float64 { return c.paired.TwoSided() }))
	var behind, ahead []string
	for i, v := range g.variants {
		cells, against := t.Rows[i].Cells, []string{"", ""}
		cells[0] = strings.TrimSpace(cmp.Or(r.labelAmong(v, g.variants, budgets...), v.Label) + " " + r.faults(v))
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
	place := "ranks first"
	if ties := len(lists.Filter(g.variants[1:], func(v *variant) bool { return measures[0].compare(first, v) == 0 })); ties > 0 {
		place = fmt.Sprintf("shares the first place with %d more", ties)
	}
	finding := fmt.Sprintf("%s %s, and its %s is %s%s. ", t.Rows[0].Cells[1], place, noun, decisive.show(first.summary(decisive.name)), unit)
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
		return fmt.Sprintf("The %d seeds do not show any other variant to differ from it.", seeds)
	case len(behind) == others:
		return "It is ahead of each other variant by more than chance."
	}
	return fmt.Sprintf("It is ahead of %s by more than chance. For the other %d, the %d seeds do not settle it.",
		strings.Join(behind, "; "), others-len(behind), seeds)
}

// showDifference returns a difference with its interval, if it has one.
func (m measure) showDifference(t stats.Test) string {
	if math.IsNaN(t.Difference) {
		return ""
	}
	signed := func(v float64) string {
		switch text := m.number(math.Abs(v), t.Difference); {
		case strings.Trim(text, "0.") == "":
			return text
		case v < 0:
			return "−" + text
		default:
			return "+" + text
		}
	}
	if !(t.Error > 0) {
		return signed(t.Difference)
	}
	return fmt.Sprintf("%s (%s to %s)", signed(t.Difference), signed(t.Difference-t.Margin()), signed(t.Difference+t.Margin()))
}

func showP(p float64) string {
	if math.IsNaN(p) {
		return "no test"
	}
	return fmt.Sprintf("%.2g", p)
}
