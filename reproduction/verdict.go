package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/internal/lists"
)

// The verdicts.
const holds, undecided, fails, notRun = "holds", "undecided", "fails", "not run"

// An estimate is a figure with its 95% interval. Without enough runs it is NaN.
type estimate struct {
	value, low, high float64
	digits           int
}

var unknown = estimate{value: math.NaN()}

// level estimates a sample's mean.
func level(s sample) estimate {
	summary := stats.Summarize(s.values)
	if summary.N < 2 {
		return unknown
	}
	return estimate{summary.Mean, summary.Mean - summary.Margin, summary.Mean + summary.Margin, s.digits}
}

// lead estimates by how much one sample's mean exceeds another's: by the paired test if they
// have the same validation sets, and otherwise by Welch's.
func lead(a, b sample) estimate {
	const percent = 100
	share := func(v float64) float64 { return v / percent }
	test := stats.Welch
	if a.splits != nil && slices.Equal(a.splits, b.splits) {
		test = stats.Paired
	}
	t, err := test(lists.Map(a.values, share), lists.Map(b.values, share))
	if err != nil {
		return unknown
	}
	if a.counted > 0 {
		t = t.Counted(a.counted)
	}
	return estimate{percent * t.Difference, percent * (t.Difference - t.Margin()), percent * (t.Difference + t.Margin()), a.digits}
}

// correlation estimates Spearman's R, by Fisher's transformation with the variance of Bonett and Wright 2000.
func correlation(a, b sample) estimate {
	r, n := stats.Spearman(a.values, b.values), float64(len(a.values))
	if n < 5 {
		return unknown
	}
	margin := 1.96 * math.Sqrt((1+r*r/2)/(n-3))
	return estimate{r, math.Tanh(math.Atanh(r) - margin), math.Tanh(math.Atanh(r) + margin), 2}
}

// highest returns the sample with the highest mean, or an empty one if any is empty.
func highest(samples ...sample) sample {
	if slices.ContainsFunc(samples, func(s sample) bool { return s.values == nil }) {
		return sample{}
	}
	return slices.MaxFunc(samples, byMean)
}

func lowest(samples ...sample) sample { return slices.MinFunc(samples, byMean) }

func byMean(a, b sample) int { return cmp.Compare(a.mean(), b.mean()) }

// A finding is an estimate, and what it says of a claim.
type finding struct {
	estimate
	verdict string
}

// between judges the claim that a figure lies between two bounds.
func (e estimate) between(low, high float64) finding {
	switch {
	case math.IsNaN(e.value):
		return finding{e, notRun}
	case e.low > low && e.high < high:
		return finding{e, holds}
	case e.high <= low || e.low >= high:
		return finding{e, fails}
	}
	return finding{e, undecided}
}

func (e estimate) above(bound float64) finding { return e.between(bound, math.Inf(1)) }
func (e estimate) below(bound float64) finding { return e.between(math.Inf(-1), bound) }

func (f finding) String() string {
	if f.verdict == notRun {
		return notRun
	}
	show := func(v float64) string {
		scale := math.Pow10(f.digits)
		return fmt.Sprintf("%.*f", f.digits, math.Round(v*scale)/scale+0) // no -0
	}
	mark := map[string]string{holds: "**holds**", fails: "*fails*", undecided: undecided}[f.verdict]
	return fmt.Sprintf("%s: %s (%s to %s)", mark, show(f.value), show(f.low), show(f.high))
}

// A reading is a name, and the conditions that select its runs.
type reading struct{ name, where string }

// A claim is judged once for each of its rows in each of its columns, on the runs that both select.
type claim struct {
	rows, columns []reading
	judge         func(where string) finding
}

func (c claim) findings(row reading) []finding {
	return lists.Map(c.columns, func(column reading) finding { return c.judge(row.where + " " + column.where) })
}

func (c claim) table() string {
	line := func(first string, cells []string) string {
		return "| " + first + " | " + strings.Join(cells, " | ") + " |"
	}
	lines := []string{line("", lists.Map(c.columns, func(r reading) string { return r.name })), strings.Repeat("|---", 1+len(c.columns)) + "|"}
	for _, row := range c.rows {
		lines = append(lines, line(row.name, lists.Map(c.findings(row), finding.String)))
	}
	return strings.Join(lines, "\n")
}

func tables(claims ...claim) string { return strings.Join(lists.Map(claims, claim.table), "\n\n") }

// tally returns three cells, with how often some claims hold, are undecided, and fail.
func tally(claims ...claim) string {
	all := lists.Flat(claims, func(c claim) []finding { return lists.Flat(c.rows, c.findings) })
	return strings.Join(lists.Map([]string{holds, undecided, fails}, func(verdict string) string {
		return fmt.Sprint(len(lists.Filter(all, func(f finding) bool { return f.verdict == verdict })))
	}), " | ")
}

// crossed returns each reading of one list together with each of another.
func crossed(first, second []reading) []reading {
	return lists.Flat(first, func(a reading) []reading {
		return lists.Map(second, func(b reading) reading { return reading{a.name + ", " + b.name, a.where + " " + b.where} })
	})
}

// each returns a reading for each of some values of a column, named by a format.
func each(format, column string, values ...string) []reading {
	return lists.Map(values, func(value string) reading { return reading{fmt.Sprintf(format, value), column + "=" + value} })
}

// within returns the readings with further conditions, which their own override.
func within(where string, readings []reading) []reading {
	return lists.Map(readings, func(r reading) reading { return reading{r.name, where + " " + r.where} })
}
