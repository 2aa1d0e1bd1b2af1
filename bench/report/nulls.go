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

// addNulls tests each real wiring against all runs of its null models together.
func (r *report) addNulls(m measure) {
	t := sheet{Caption: m.title, Texts: 1, Header: []string{"Variant", "Real wiring", "Null models", "Null wirings", "Difference", "Hedges' g", "p"}}
	var tests []stats.Test
	for _, g := range r.groupBy(r.variants, besides("null")) {
		isNull := func(v *variant) bool { return cmp.Or(v.Settings["null"], setting.None) != setting.None }
		nulls := lists.Flat(lists.Filter(g.variants, isNull), func(v *variant) []float64 { return v.values(m.name) })
		i := slices.IndexFunc(g.variants, func(v *variant) bool { return !isNull(v) })
		if i < 0 {
			continue
		}
		own := g.variants[i].values(m.name)
		test, err := stats.Welch(own, nulls)
		if err != nil {
			continue
		}
		test = g.variants[i].bound(m, test)
		tests, t.Rows = append(tests, test), append(t.Rows, row{Cells: []string{
			cmp.Or(g.name, filepath.Base(g.variants[i].Settings["graph"])), m.show(stats.Summarize(own)), m.show(stats.Summarize(nulls)),
			fmt.Sprint(len(nulls)), m.showDifference(test), showEffect(stats.Hedges(own, nulls)),
		}})
	}
	for i, p := range stats.Holm(lists.Map(tests, stats.Test.TwoSided)) {
		cells, relation := t.Rows[i].Cells, "cannot be told from"
		if t.Rows[i] = (row{append(cells, showP(p)), p < significance}); p < significance {
			relation = "does worse than"
			if tests[i].Difference > 0 != m.lowIsBetter {
				relation = "does better than"
			}
		}
		noun, unit := m.noun()
		r.Findings = append(r.Findings, fmt.Sprintf("%s: the real wiring %s its %s null wirings. Its %s is %s%s, and theirs %s%s.",
			cells[0], relation, cells[3], noun, cells[1], unit, cells[2], unit))
	}
	if tests != nil {
		t.Note = "Each run of a null model has a wiring of its own. This is Welch's two-sided test of the real wiring's runs against all of " +
			"those, with Holm's correction. Figures are means ± one standard deviation, and the difference has its 95% interval."
		r.add("Null models", t.Note).Tables = []sheet{t}
		r.saveSheets("nulls", []sheet{t})
	}
}
