package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
)

// A nullTest compares the runs of a real wiring with those of one kind of null model.
type nullTest struct {
	name       string
	real, null *variant
	stats.Test
}

// addNulls tests each real wiring against each kind of its null models, by each of some measures.
func (r *report) addNulls(measures ...measure) {
	const note = "Each run of a null model has a wiring of its own. This is Welch's two-sided test of the real wiring's runs against those of " +
		"each kind, with Holm's correction within a table. Figures are means ± one standard deviation, and the difference has its 95% interval. " +
		"A null model with more trained values than the real wiring has an advantage."
	var sheets []sheet
	for _, m := range measures {
		if tests := r.nullTests(m); tests != nil {
			sheets = append(sheets, r.nullSheet(m, tests))
		}
	}
	if sheets != nil {
		sheets[len(sheets)-1].Note = note
		r.add("Null models", note).Tables = sheets
		r.saveSheets("nulls", sheets)
	}
}

func (r *report) nullTests(m measure) (tests []nullTest) {
	isNull := func(v *variant) bool { return cmp.Or(v.Settings["null"], setting.None) != setting.None }
	for _, g := range r.groupBy(r.variants, besides("null")) {
		i := slices.IndexFunc(g.variants, func(v *variant) bool { return !isNull(v) })
		if i < 0 {
			continue
		}
		own := g.variants[i]
		for _, null := range lists.Filter(g.variants, isNull) {
			if test, err := stats.Welch(own.values(m.name), null.values(m.name)); err == nil {
				tests = append(tests, nullTest{cmp.Or(g.name, filepath.Base(own.Settings["graph"])), own, null, own.bound(m, test)})
			}
		}
	}
	return tests
}

// nullSheet also adds a finding for each test.
func (r *report) nullSheet(m measure, tests []nullTest) sheet {
	t := sheet{Caption: m.title, Texts: 2, Header: []string{
		"Variant", "Null model", "Real wiring", "Null wirings", "Runs", "Difference", "Hedges' g", "p", "Trained values, real / null",
	}}
	noun, unit := m.noun()
	for i, p := range stats.Holm(lists.Map(tests, func(test nullTest) float64 { return test.TwoSided() })) {
		test := tests[i]
		own, nulls, kind := test.real.values(m.name), test.null.values(m.name), test.null.Settings["null"]
		ownShown, nullsShown := m.show(stats.Summarize(own)), m.show(stats.Summarize(nulls))
		t.Rows = append(t.Rows, row{[]string{
			test.name, kind, ownShown, nullsShown, fmt.Sprint(len(nulls)), m.showDifference(test.Test), showEffect(stats.Hedges(own, nulls)),
			showP(p), showTrained(test.real) + " / " + showTrained(test.null),
		}, p < significance})
		relation := "cannot be told from"
		if p < significance && test.Difference > 0 != m.lowIsBetter {
			relation = "does better than"
		} else if p < significance {
			relation = "does worse than"
		}
		r.Findings = append(r.Findings, fmt.Sprintf("%s: the real wiring %s its %d %s null wirings. Its %s is %s%s, and theirs %s%s.",
			test.name, relation, len(nulls), kind, noun, ownShown, unit, nullsShown, unit))
	}
	return t
}

// showTrained returns the mean number of a variant's trained values, which an older result lacks.
func showTrained(v *variant) string {
	if v.values(trainedValues.name) == nil {
		return "?"
	}
	return fmt.Sprintf("%.0f", v.summary(trainedValues.name).Mean)
}
