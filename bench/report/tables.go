package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/table"
)

// A sheet is a table on the page. Its first columns hold text, and the others numbers.
type sheet struct {
	Caption string
	Note    string // what a printed table must say of itself
	Header  []string
	Texts   int
	Rows    []row
}

type row struct {
	Cells  []string
	Marked bool
}

// A measure is a number of each run, and how the page shows it.
type measure struct {
	name, title string
	scale       float64
	digits      int
	lowIsBetter bool
}

func (m measure) show(s stats.Summary) string {
	switch {
	case s.N == 0:
		return ""
	case s.N == 1 || s.Deviation == 0 && m.digits == 0:
		return m.number(s.Mean, s.Mean)
	}
	return m.number(s.Mean, s.Mean) + " ± " + m.number(s.Deviation, s.Mean)
}

// number prints a value. An error or a cost, whose size depends on the data, gets more decimals if it belongs to a small figure.
func (m measure) number(value, figure float64) string {
	digits := m.digits
	if m.lowIsBetter && m != seconds && figure != 0 {
		digits = max(digits, min(2-int(math.Floor(math.Log10(math.Abs(m.scale*figure)))), 12))
	}
	return fmt.Sprintf("%.*f", digits, m.scale*value)
}

// noun returns the title as a sentence has it, and any unit.
func (m measure) noun() (noun, unit string) {
	noun, unit, _ = strings.Cut(m.title, ", ")
	return strings.ToLower(noun[:1]) + noun[1:], unit
}

// compare puts the better variant first.
func (m measure) compare(a, b *variant) int {
	x, y := a.summary(m.name).Mean, b.summary(m.name).Mean
	if math.Abs(x-y) <= 1e-12*math.Abs(x) { // means of the same counts, summed in another order
		return 0
	}
	if m.lowIsBetter {
		x, y = -x, -y
	}
	return cmp.Compare(y, x) // one without the measure comes last
}

// present returns the measures that some variant has.
func (r *report) present(measures ...measure) []measure {
	return group{variants: r.variants}.present(measures)
}

// measureSheet shows some measures of some variants.
func measureSheet(g group, measures []measure) sheet {
	s := sheet{
		Caption: g.name,
		Texts:   1,
		Header:  append([]string{"Variant", "Seeds"}, lists.Map(measures, func(m measure) string { return m.title })...),
	}
	for _, v := range g.variants {
		cells := lists.Map(measures, func(m measure) string { return m.show(v.summary(m.name)) })
		s.Rows = append(s.Rows, row{Cells: append([]string{v.Label, fmt.Sprint(len(v.runs))}, cells...)})
	}
	return s
}

// A csvFile collects rows of text and numbers.
type csvFile [][]string

func (f *csvFile) add(cells ...any) {
	*f = append(*f, lists.Map(cells, func(cell any) string {
		if v, ok := cell.(float64); ok && math.IsNaN(v) {
			return ""
		} else if text, ok := cell.(string); ok {
			return table.Guard(text)
		}
		return fmt.Sprint(cell)
	}))
}

func (r *report) save(name string, f csvFile) {
	r.write(name, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(f) })
}

func (r *report) write(name string, write func(w io.Writer) error) {
	if path, err := r.claim(name); r.note(err) {
		r.note(files.ReplaceWith(path, write))
	}
}

// saveResults writes the tidy files: a row for each run, each summary, and each point of a curve.
func (r *report) saveResults(time string) {
	known := map[string]float64{}
	for _, v := range r.variants {
		maps.Copy(known, v.runs[0].values)
	}
	names := slices.Sorted(maps.Keys(known))
	var summaries, curves csvFile
	settings := lists.Map(r.Plan.Factors, func(f string) string { return "setting_" + f })
	runs := csvFile{slices.Concat([]string{"variant"}, settings, []string{"seed", "key"}, names)}
	summaries.add("variant", "measure", "seeds", "mean", "deviation", "low_95", "high_95")
	curves.add("variant", "seed", time, "measure", "value")
	for _, v := range r.variants {
		for _, one := range v.runs {
			runs.add(slices.Concat([]any{v.Label}, lists.Map(r.Plan.Factors, func(f string) any { return v.Settings[f] }), []any{one.seed, one.key},
				lists.Map(names, func(name string) any { return one.value(name) }))...)
			for _, name := range slices.Sorted(maps.Keys(one.curves)) {
				for i, x := range one.curves[name].X {
					curves.add(v.Label, one.seed, x, name, one.curves[name].Y[i])
				}
			}
		}
		for _, name := range names {
			s := v.summary(name)
			summaries.add(v.Label, name, s.N, s.Mean, s.Deviation, s.Mean-s.Margin, s.Mean+s.Margin)
		}
	}
	r.save("runs.csv", runs)
	r.save("summary.csv", summaries)
	r.save("curves.csv", curves)
}
