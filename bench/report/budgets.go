package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/plots"
)

// This file compares methods over budgets, in tables and in a figure.

// A size is the budget that a variant was given. Its unit is one of budgets, a pattern such as 2:4, or empty.
type size struct {
	unit  string
	value float64
}

func (s size) String() string {
	switch {
	case s.unit == "":
		return "as built"
	case s.value == 0:
		return s.unit
	case s.unit == "density":
		return strconv.FormatFloat(100*s.value, 'g', 6, 64) + "%"
	}
	return fmt.Sprint(strconv.FormatFloat(s.value, 'f', -1, 64), " ", s.unit)
}

// sizeOf reads a variant's size off the plan, which also has it for one that failed.
func (r *report) sizeOf(v *variant) size {
	key := v.Keys[slices.Min(slices.Collect(maps.Keys(v.Keys)))]
	recipe := r.Plan.Runs[slices.IndexFunc(r.Plan.Runs, func(run bench.Run) bool { return run.Key == key })].Train
	for _, pattern := range []string{recipe.Prune, recipe.Block} {
		if strings.Contains(pattern, ":") {
			return size{unit: pattern}
		}
	}
	settings := recipe.Settings(experiment.Catalog{})
	for _, unit := range budgets {
		if s := settings.Find(unit); s.Given() {
			value, _ := strconv.ParseFloat(s.String(), 64) // which is a number
			return size{unit, value}
		}
	}
	return size{}
}

// withFailed returns the variants, and those of which no run has a result at any tuned value.
func (r *report) withFailed() []*variant {
	all := slices.Clone(r.variants)
	for _, v := range r.absent {
		isSame := func(other *variant) bool { return other.Describe(r.factors...) == v.Describe(r.factors...) }
		if !slices.ContainsFunc(all, isSame) {
			all = append(all, v)
		}
	}
	return all
}

func isOfPanel(s string) bool { return bench.ChoosesSamples(s) || s == "model" || s == "graph" }

// methodsIn returns the variants of a panel by all their settings but the budget.
func (r *report) methodsIn(panel group) []group {
	all := r.groupBy(panel.variants, func(s string) bool { return !isOfPanel(s) && !slices.Contains(budgets, s) })
	for i, g := range all {
		switch {
		case g.name != "":
		case g.isBaseline():
			all[i].name = "dense"
		case len(all) > 1:
			all[i].name = "not pruned"
		}
	}
	return all
}

func (g group) isBaseline() bool { return len(g.variants) == 1 && g.variants[0].isDense() }

// addMethods adds a table of methods by budgets for each panel and measure, if any method ran at several.
func (r *report) addMethods(score measure) {
	const text = "Each figure is the mean over the seeds ± one standard deviation, at the budget that was given."
	const work = "The multiply-adds of training count three predictions for each sample, with the edges of its step, " +
		"and nothing that a strategy examines."
	s := r.add("Methods by budgets", text+" "+work)
	for _, panel := range r.groupBy(r.withFailed(), isOfPanel) {
		rows := r.methodsIn(panel)
		sizes := lists.Distinct(lists.Map(panel.variants, r.sizeOf))
		slices.SortStableFunc(sizes, func(a, b size) int { return cmp.Or(cmp.Compare(a.unit, b.unit), cmp.Compare(b.value, a.value)) })
		if len(sizes) < 2 {
			continue
		}
		for _, m := range panel.present([]measure{score, trainingWork}) {
			t := sheet{
				Caption: strings.Trim(panel.name+": "+m.title, ": "), Note: text, Texts: 1,
				Header: append([]string{"Method"}, lists.Map(sizes, size.String)...),
			}
			if m == trainingWork {
				t.Note += " " + work
			}
			for _, g := range rows {
				cells := append([]string{cmp.Or(g.name, "default")}, make([]string, len(sizes))...)
				for _, v := range g.variants {
					cells[1+slices.Index(sizes, r.sizeOf(v))] = r.cell(v, m, m == score)
				}
				t.Rows = append(t.Rows, row{Cells: cells})
			}
			s.Tables = append(s.Tables, t)
		}
	}
	if s.Tables != nil {
		r.saveSheets("methods", s.Tables)
	}
}

// cell shows a variant's measure, and may tell what went wrong in its runs.
func (r *report) cell(v *variant, m measure, withFaults bool) string {
	failed := r.failures(v)
	switch {
	case v.runs == nil && failed > 0:
		return "failed"
	case v.runs == nil:
		return "not run"
	case !withFaults:
		return m.show(v.summary(m.name))
	}
	return strings.TrimSpace(m.show(v.summary(m.name)) + " " + r.faults(v))
}

// faults tells, in brackets, what went wrong in a variant's runs. It is empty if nothing did.
func (r *report) faults(v *variant) string {
	var faults []string
	failed := r.failures(v)
	for _, f := range []struct {
		what  string
		count int
	}{
		{"failed", failed}, {"not run", len(v.Keys) - len(v.runs) - failed},
		{"at chance", v.warned("at chance")}, {"off budget", v.warned("missed its budget")}, {"off pattern", v.warned("missed the pattern")},
	} {
		if f.count > 0 {
			faults = append(faults, fmt.Sprintf("%d of %d %s", f.count, len(v.Keys), f.what))
		}
	}
	if faults == nil {
		return ""
	}
	return "(" + strings.Join(faults, ", ") + ")"
}

// failures counts the runs of a variant that ended in an error.
func (r *report) failures(v *variant) int {
	return len(lists.Filter(slices.Collect(maps.Values(v.Keys)), func(key string) bool { return !r.store.Done(key) && r.store.Failed(key) }))
}

// warned counts the runs of a variant that have some words in a warning.
func (v *variant) warned(words string) int {
	return len(lists.Filter(v.runs, func(one *run) bool { return strings.Contains(one.warnings, words) }))
}

// axes has, for the unit of a budget, its label and the measure of what a run has reached in it.
var axes = map[string]measure{
	"density":       {name: density.name, title: "density, % of the possible edges", scale: 100},
	"mean-degree":   {name: meanDegree, title: "mean degree", scale: 1},
	"edges":         {name: edges.name, title: "edges", scale: 1},
	"multiply-adds": {name: multiplyAdds.name, title: "multiply-adds", scale: 1},
}

// addByBudget draws a line for each method that ran at several budgets, and a level for a dense network that is on no line.
func (r *report) addByBudget(score measure) {
	var charts []plots.Chart
	for _, panel := range r.groupBy(r.withFailed(), isOfPanel) {
		lines := r.methodsIn(panel)
		sparse := lists.Filter(lines, func(g group) bool { return !g.isBaseline() })
		if !slices.ContainsFunc(sparse, func(g group) bool { return len(g.variants) > 1 }) {
			continue
		}
		having := func(unit string) int {
			return len(lists.Filter(panel.variants, func(v *variant) bool { return r.sizeOf(v).unit == unit && !v.isDense() }))
		}
		unit := slices.MaxFunc(budgets, func(a, b string) int { return having(a) - having(b) })
		c := plots.Chart{Title: panel.name, XLabel: axes[unit].title, YLabel: score.title, LogX: true}
		for _, g := range lines {
			line := r.lineOver(g, unit, score)
			if line.Level = g.isBaseline() && len(lines) == len(sparse)+1; line.Level {
				line.Name = "dense"
			}
			c.Series = append(c.Series, line)
		}
		charts = append(charts, c)
	}
	const text = "A point stands at the budget that was given or, if that has another unit, at what the runs reached."
	r.addLines(r.add("Against the budget", text), "against-density", charts, score == testAccuracy)
}

// lineOver returns a method's score over its budgets, in some unit.
func (r *report) lineOver(g group, unit string, score measure) plots.Series {
	place := func(v *variant) float64 {
		if given := r.sizeOf(v); given.unit == unit {
			return given.value * axes[unit].scale
		}
		if reached := v.summary(axes[unit].name).Mean; !math.IsNaN(reached) || unit != "multiply-adds" {
			return reached * axes[unit].scale
		}
		return v.summary(edges.name).Mean // each of which is used once
	}
	line := plots.Series{Name: g.name}
	for _, v := range slices.SortedStableFunc(slices.Values(g.variants), func(a, b *variant) int { return cmp.Compare(place(a), place(b)) }) {
		if r.failures(v) > 0 {
			line.Failed = append(line.Failed, place(v))
		}
		if v.runs != nil {
			line.X = append(line.X, place(v))
			addSummary(&line, v.summary(score.name))
		}
	}
	return scaled(line, score.scale)
}
