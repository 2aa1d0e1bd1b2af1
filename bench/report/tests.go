package report

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/internal/lists"
)

// allPairsUpTo is the number of variants up to which every two are compared.
const allPairsUpTo = 10

// A comparison is the tests between two variants, the one with the better mean first.
type comparison struct {
	better, worse          *variant
	difference             float64
	student, welch, paired stats.Test
	seeds                  int // that both have
}

// pairs returns the variants to compare, within each data set or task.
func (r *report) pairs() (pairs [][2]*variant) {
	for _, g := range r.groupBy(r.variants, among("data", "task")) {
		for i, a := range g.variants {
			for _, b := range g.variants[:i] {
				if len(g.variants) <= allPairsUpTo || r.differences(a, b) == 1 {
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
	for _, f := range r.Plan.Factors {
		if a.Settings[f] != b.Settings[f] {
			if strings.HasPrefix(f, "parent.") || slices.Contains([]string{"rewind", "strength", "init-degree"}, f) {
				f = "init"
			}
			differing[f] = true
		}
	}
	return len(differing)
}

// compareOn tests two variants on the seeds that both have, if those are enough.
func compareOn(m measure, a, b *variant) (comparison, bool) {
	if m.compare(a, b) > 0 {
		a, b = b, a
	}
	var x, y []float64
	for _, one := range a.runs {
		i := slices.IndexFunc(b.runs, func(other *run) bool { return other.seed == one.seed })
		if i >= 0 && !math.IsNaN(one.value(m.name)+b.runs[i].value(m.name)) {
			x, y = append(x, one.value(m.name)), append(y, b.runs[i].value(m.name))
		}
	}
	c := comparison{better: a, worse: b, difference: stats.Summarize(x).Mean - stats.Summarize(y).Mean, seeds: len(x)}
	if m.lowIsBetter {
		x, y = y, x
	}
	var errs [3]error
	c.student, errs[0] = stats.Student(x, y)
	c.welch, errs[1] = stats.Welch(x, y)
	c.paired, errs[2] = stats.Paired(x, y)
	return c, errors.Join(errs[:]...) == nil
}

func (r *report) addTests(measures []measure) {
	text := fmt.Sprintf("Every two variants on the same data are compared or, of more than %d, those that differ in one setting. "+
		"Student's one-sided test is the papers'; it holds only for a claim made beforehand. The others are two-sided. "+
		"Variants share their seeds, so the paired test is the one that is corrected for the number of rows. "+
		"A row stands out if Holm's value is below 0.05.", allPairsUpTo)
	var file csvFile
	var sheets []sheet
	file.add("measure", "better", "worse", "seeds", "difference", "student_t", "student_p_one_sided", "student_p_one_sided_bonferroni",
		"welch_t", "welch_p", "paired_t", "paired_p", "paired_p_holm", "paired_p_bonferroni")
	pairs := r.pairs()
	for _, m := range measures {
		var all []comparison
		for _, pair := range pairs {
			if c, ok := compareOn(m, pair[0], pair[1]); ok {
				all = append(all, c)
			}
		}
		slices.SortStableFunc(all, func(a, b comparison) int { return cmp.Compare(a.paired.TwoSided(), b.paired.TwoSided()) })
		p := lists.Map(all, func(c comparison) float64 { return c.paired.TwoSided() })
		oneSided := lists.Map(all, func(c comparison) float64 { return c.student.Greater() })
		holm, bonferroni, papers := stats.Holm(p), stats.Bonferroni(p), stats.Bonferroni(oneSided)
		t := sheet{
			Caption: m.title,
			Texts:   2,
			Header: []string{
				"Better mean",
				"Worse mean",
				"Difference",
				"Student's t",
				"its one-sided p",
				"Welch's p",
				"paired p",
				"Holm",
				"Bonferroni",
			},
		}
		for i, c := range all {
			file.add(m.name, c.better.Label, c.worse.Label, c.seeds, c.difference, c.student.T, oneSided[i], papers[i],
				c.welch.T, c.welch.TwoSided(), c.paired.T, p[i], holm[i], bonferroni[i])
			cells := []string{c.better.Label, c.worse.Label, fmt.Sprintf("%.*f", m.digits, m.scale*c.difference), fmt.Sprintf("%.2f", c.student.T)}
			for _, value := range []float64{oneSided[i], c.welch.TwoSided(), p[i], holm[i], bonferroni[i]} {
				cells = append(cells, fmt.Sprintf("%.2g", value))
			}
			t.Rows = append(t.Rows, row{cells, holm[i] < 0.05})
		}
		if all != nil {
			sheets = append(sheets, t)
		}
	}
	r.save("tests.csv", file)
	if sheets == nil {
		text = "Tests need two variants that share at least two seeds."
	}
	r.add("Tests", text).Tables = sheets
}
