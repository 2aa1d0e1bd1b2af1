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

// allPairsUpTo is the number of variants up to which every two are compared.
const allPairsUpTo = 10

// shownPairs is the number of comparisons up to which the page has them, as well as tests.csv.
const shownPairs = allPairsUpTo * (allPairsUpTo - 1) / 2

// A comparison is the tests between two variants, on the seeds that both have. With too few, they are NaN.
type comparison struct {
	first, second          *variant
	student, welch, paired stats.Test
	effect                 float64 // Hedges' g
	seeds                  int
	limited                bool // some test claims less than a plain t-test would
}

// pairs returns the variants to compare, within each data set or task.
func (r *report) pairs() (pairs [][2]*variant) {
	for _, g := range r.bySamples() {
		for i, a := range g.variants {
			for _, b := range g.variants[:i] {
				if len(g.variants) <= allPairsUpTo || r.differences(a, b) == 1 || sameBudget(a, b) || a.isDense() || b.isDense() {
					pairs = append(pairs, [2]*variant{b, a})
				}
			}
		}
	}
	return pairs
}

// differences counts the factors in which variants differ. The settings of an
// initializer count as part of it.
func (r *report) differences(a, b *variant) int {
	differing := map[string]bool{}
	for _, f := range r.factors {
		if a.Settings[f] != b.Settings[f] {
			if strings.HasPrefix(f, "parent.") || slices.Contains([]string{"rewind", "strength", "init-degree"}, f) {
				f = "init"
			}
			differing[f] = true
		}
	}
	return len(differing)
}

func compareOn(m measure, a, b *variant) comparison {
	var x, y []float64
	for _, one := range a.runs {
		i := slices.IndexFunc(b.runs, func(other *run) bool { return other.seed == one.seed })
		if i >= 0 && !math.IsNaN(one.value(m.name)+b.runs[i].value(m.name)) {
			x, y = append(x, one.value(m.name)), append(y, b.runs[i].value(m.name))
		}
	}
	c := comparison{first: a, second: b, effect: stats.Hedges(x, y), seeds: len(x)}
	test := func(of func(x, y []float64) (stats.Test, error)) stats.Test {
		t, err := of(x, y)
		if err != nil {
			return stats.Test{T: math.NaN(), Error: math.NaN(), Difference: stats.Summarize(x).Mean - stats.Summarize(y).Mean}
		}
		bounded := a.bound(m, t)
		c.limited = c.limited || bounded.TwoSided() != t.TwoSided() || bounded.Margin() > t.Margin()
		return bounded
	}
	c.student, c.welch, c.paired = test(stats.Student), test(stats.Welch), test(stats.Paired)
	return c
}

// bound keeps a test from claiming more than the samples behind a measure can show.
func (v *variant) bound(m measure, t stats.Test) stats.Test {
	if samples := v.runs[0].counted[m.name]; samples > 0 {
		return t.Counted(samples)
	}
	return t
}

func showEffect(g float64) string {
	if math.IsNaN(g) {
		return ""
	}
	return fmt.Sprintf("%.1f", g)
}

func (r *report) addTests(measures []measure) {
	const text = "Every two variants on the same data are compared. Of more than %d, it is those with the same budget, those that differ in " +
		"one setting, and each with a dense one. Variants share their seeds, so the interval and the corrections are those of the paired test. " +
		"A row stands out if Holm's value is below %v. That corrects for all pairs, so it is stricter than a ranking, which has only " +
		"those with its first row. Student's one-sided test is the papers', and holds only for a claim made beforehand. " +
		"Hedges' g is the difference in standard deviations. For an accuracy, the standard error is at least one answer, " +
		"and neither p nor the interval is smaller than by McNemar's test; tests.csv marks those rows."
	s, pairs := r.add("Tests", fmt.Sprintf(text, allPairsUpTo, significance)), r.pairs()
	file := csvFile{{
		"measure", "better", "worse", "seeds", "difference", "student_t", "student_p_one_sided", "student_p_one_sided_bonferroni",
		"welch_t", "welch_p", "paired_t", "paired_p", "paired_p_holm", "paired_p_bonferroni", "low_95", "high_95", "hedges_g", "limited_by_samples",
	}}
	for _, m := range measures {
		all := lists.Map(pairs, func(pair [2]*variant) comparison {
			slices.SortStableFunc(pair[:], m.compare)
			return compareOn(m, pair[0], pair[1])
		})
		if all = lists.Filter(all, func(c comparison) bool { return c.seeds > 1 }); all != nil {
			s.Tables = append(s.Tables, listTests(m, all, &file))
		}
	}
	r.save("tests.csv", file)
	if len(pairs) > shownPairs && s.Tables != nil {
		s.Tables, s.standsAlone, s.Text = nil, true, fmt.Sprintf("%s The %d comparisons are in tests.csv.", s.Text, len(pairs))
	}
}

// listTests adds some comparisons to a file, and returns them as a table. In each, the first variant is the better.
func listTests(m measure, all []comparison, file *csvFile) sheet {
	sign := 1.0 // so that t is positive
	if m.lowIsBetter {
		sign = -1
	}
	slices.SortStableFunc(all, func(a, b comparison) int { return cmp.Compare(-b.paired.TwoSided(), -a.paired.TwoSided()) }) // NaN last
	p := lists.Map(all, func(c comparison) float64 { return c.paired.TwoSided() })
	oneSided := lists.Map(all, func(c comparison) float64 {
		if m.lowIsBetter {
			return c.student.Reversed().Greater()
		}
		return c.student.Greater()
	})
	holm, bonferroni, papers := stats.Holm(p), stats.Bonferroni(p), stats.Bonferroni(oneSided)
	t := sheet{Caption: m.title, Texts: 2, Header: []string{
		"Better mean", "Worse mean", "Difference (95% interval)", "Hedges' g", "Student's one-sided p", "Welch's p", "Paired p", "Holm", "Bonferroni",
	}}
	for i, c := range all {
		d, margin := c.paired.Difference, c.paired.Margin()
		file.add(m.name, c.first.Label, c.second.Label, c.seeds, d, sign*c.student.T, oneSided[i], papers[i],
			sign*c.welch.T, c.welch.TwoSided(), sign*c.paired.T, p[i], holm[i], bonferroni[i], d-margin, d+margin, c.effect, c.limited)
		cells := []string{c.first.Label, c.second.Label, m.showDifference(c.paired), showEffect(c.effect)}
		cells = append(cells, lists.Map([]float64{oneSided[i], c.welch.TwoSided(), p[i], holm[i], bonferroni[i]}, showP)...)
		t.Rows = append(t.Rows, row{cells, holm[i] < significance})
	}
	return t
}
