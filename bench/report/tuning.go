package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
)

// tune keeps, of the variants that differ only in tuned settings, the one that is best on validation, by the first measure that they have.
// It returns the section that shows the choices, for the caller to place.
func (r *report) tune(measures ...measure) *section {
	tuned := r.Plan.Tuned
	s := &section{
		Title: "Tuning",
		Text: fmt.Sprintf("Each variant ran with all values of %s, and the rest of this page has the one whose final weights have the best mean "+
			"on validation, among those with the fewest failed seeds. That makes its validation figures a little too good; the test set had no part in it.", strings.Join(tuned, " and ")),
	}
	if tuned == nil {
		return s
	}
	titles := lists.Map(r.present(measures...), func(m measure) string { return m.title })
	groups := r.groupBy(r.variants, besides(tuned...))
	r.factors, r.variants = lists.Filter(r.factors, besides(tuned...)), nil
	t := sheet{Caption: strings.Join(titles, "; "), Header: []string{"Variant", "Chosen"}, Texts: 2}
	file := csvFile{{"variant", "values", "seeds", "measure", "mean", "chosen"}}
	for _, g := range groups {
		for _, v := range g.variants {
			if values := v.Describe(tuned...); !slices.Contains(t.Header[2:], values) {
				t.Header = append(t.Header, values)
			}
		}
	}
	atEnds := 0
	for _, g := range groups {
		m := append(g.present(measures), measures...)[0]
		best, label := slices.MinFunc(g.variants, byCompleteness(m)), cmp.Or(g.name, "default")
		cells := make([]string, len(t.Header))
		cells[0], cells[1] = label, best.Describe(tuned...)
		if slices.ContainsFunc(tuned, func(key string) bool { return isAtAnEnd(key, best, g.variants) }) {
			cells[1], atEnds = cells[1]+" (at an end)", atEnds+1
		}
		for _, v := range g.variants {
			cells[2+slices.Index(t.Header[2:], v.Describe(tuned...))] = r.cell(v, m, true)
			file.add(label, v.Describe(tuned...), len(v.runs), m.name, v.summary(m.name).Mean, v == best)
		}
		best.Label, r.variants, t.Rows = label, append(r.variants, best), append(t.Rows, row{Cells: cells})
	}
	if atEnds > 0 {
		const format = "For %d of the %d variants, the best value is the smallest or largest that was tried, so a better one may lie beyond."
		r.Findings = append(r.Findings, fmt.Sprintf(format, atEnds, len(groups)))
	}
	r.save("tuning.csv", file)
	s.Tables = []sheet{t}
	return s
}

// isAtAnEnd reports whether a variant has the least or the greatest of several numbers that were tried for a setting.
// Nothing lies beyond 0.
func isAtAnEnd(key string, v *variant, all []*variant) bool {
	own, err := strconv.ParseFloat(v.Settings[key], 64)
	tried := lists.Map(all, func(other *variant) float64 {
		value, _ := strconv.ParseFloat(other.Settings[key], 64) // as the variant's own
		return value
	})
	least, most := slices.Min(tried), slices.Max(tried)
	return err == nil && least < most && own != 0 && (own == least || own == most)
}

// byCompleteness orders variants by a measure, after those with more seeds: a value
// at which some runs failed must not win on the ones that were lucky.
func byCompleteness(m measure) func(a, b *variant) int {
	return func(a, b *variant) int { return cmp.Or(len(b.runs)-len(a.runs), m.compare(a, b)) }
}
