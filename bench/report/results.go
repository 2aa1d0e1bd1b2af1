package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/plots"
)

// A variant has the runs that were finished, by ascending seed.
type variant struct {
	bench.Variant
	runs   []*run
	budget string // as budgetOf names it
}

// A run is the numbers of one result, by name.
type run struct {
	seed   uint64
	key    string
	values map[string]float64
	curves map[string]plots.Series
	// counted has, for a measure that is a share of some samples, their number.
	counted  map[string]float64
	recipe   setting.List
	layers   []experiment.LayerSize
	warnings string
	// tested is the checksum of its test set, or 0 if the result has none.
	tested uint32
}

// value returns a measure, or NaN if the run lacks it.
func (r *run) value(measure string) float64 {
	if value, ok := r.values[measure]; ok {
		return value
	}
	return math.NaN()
}

func (r *run) addPoint(curve string, x int, y float64) {
	c := r.curves[curve]
	r.curves[curve] = plots.Series{X: append(c.X, float64(x)), Y: append(c.Y, y)}
}

func (r *report) load() error {
	for _, planned := range r.Plan.Runs {
		if !r.store.Done(planned.Key) {
			r.Missing = append(r.Missing, bench.Failure{Label: planned.Label, Reason: r.store.Problem(planned.Key)})
		}
	}
	r.Warnings = r.store.Warnings(r.Plan)
	read := (*run).readTraining
	if r.Plan.Runs[0].Evolve != nil {
		read = (*run).readEvolution
	}
	for _, planned := range r.Plan.Variants {
		v := &variant{Variant: planned}
		for _, seed := range slices.Sorted(maps.Keys(v.Keys)) {
			if one := (&run{seed: seed, key: v.Keys[seed], curves: map[string]plots.Series{}}); r.store.Done(one.key) {
				if err := read(one, r.store.RunDir(one.key)); err != nil {
					return err
				}
				v.runs = append(v.runs, one)
			}
		}
		if v.runs != nil {
			v.budget, r.variants = budgetOf(v), append(r.variants, v)
		} else {
			r.absent = append(r.absent, v)
		}
	}
	if r.variants == nil {
		return fmt.Errorf("no run of %s has a result yet; %s: %s", r.dir, r.Missing[0].Label, r.Missing[0].Reason)
	}
	r.factors = r.Plan.Factors
	r.warnOfOtherTests()
	for _, setting := range append([]string{"strength", "rewind", "init-degree", "rounds"}, lists.Filter(r.factors, bench.IsOfMethod)...) {
		if r.tellsNothing(setting) {
			r.factors = lists.Filter(r.factors, besides(setting))
		}
	}
	return nil
}

// tellsNothing reports whether all variants that have a setting agree in it, and the others differ from them in something else too.
func (r *report) tellsNothing(setting string) bool {
	having := lists.Filter(r.variants, func(v *variant) bool { return v.Settings[setting] != "" })
	return len(r.groupBy(having, among(setting))) == 1 && len(r.groupBy(r.variants, besides(setting))) == len(r.variants)
}

func readResult(dir string, result any) error {
	return files.ReadJSON(filepath.Join(dir, runs.ResultFile), result)
}

// values returns a measure for each run that has it.
func (v *variant) values(measure string) (values []float64) {
	for _, r := range v.runs {
		if value := r.value(measure); !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	return values
}

func (v *variant) summary(measure string) stats.Summary { return stats.Summarize(v.values(measure)) }

func (v *variant) isDense() bool { return v.summary(density.name).Mean == 1 }

// has reports whether any variant has a measure.
func (r *report) has(measure string) bool { return group{variants: r.variants}.has(measure) }

// meanCurve returns the mean of a curve over the seeds, with one deviation as its band. A run that has stopped early stays at its last value.
func (v *variant) meanCurve(name string) plots.Series {
	at := map[float64][]float64{}
	longest := slices.MaxFunc(v.runs, func(a, b *run) int { return len(a.curves[name].X) - len(b.curves[name].X) })
	for _, r := range v.runs {
		for i, x := range longest.curves[name].X {
			if y := r.curves[name].Y; y != nil {
				at[x] = append(at[x], y[min(i, len(y)-1)])
			}
		}
	}
	mean := plots.Series{Name: v.Label, X: slices.Sorted(maps.Keys(at))}
	for _, x := range mean.X {
		addSummary(&mean, stats.Summarize(at[x]))
	}
	return mean
}

func addSummary(to *plots.Series, s stats.Summary) {
	if s.N < 2 {
		s.Deviation = 0
	}
	to.Y, to.Spread = append(to.Y, s.Mean), append(to.Spread, s.Deviation)
}

// A group is the variants that agree in some settings.
type group struct {
	name     string
	variants []*variant
}

// groupBy groups variants by those of the given settings that are factors of the sweep.
func (r *report) groupBy(variants []*variant, keep func(setting string) bool) (groups []group) {
	settings := slices.DeleteFunc(slices.Clone(r.factors), func(s string) bool { return !keep(s) })
	for _, v := range variants {
		name := v.Describe(settings...)
		i := slices.IndexFunc(groups, func(g group) bool { return g.name == name })
		if i < 0 {
			i, groups = len(groups), append(groups, group{name: name})
		}
		groups[i].variants = append(groups[i].variants, v)
	}
	return groups
}

// bySamples groups the variants that were scored on the same samples. Most settings that choose them say so, but a model
// to start from also does, by what it has learned from.
func (r *report) bySamples() (groups []group) {
	for _, data := range r.groupBy(r.variants, bench.ChoosesSamples) {
		var own []group
		for _, v := range data.variants {
			i := slices.IndexFunc(own, func(g group) bool { return !slices.ContainsFunc(g.variants, v.hasOtherTest) })
			if i < 0 {
				i, own = len(own), append(own, group{name: data.name})
			}
			own[i].variants = append(own[i].variants, v)
		}
		for i := 0; len(own) > 1 && i < len(own); i++ {
			samples := own[i].variants[0].runs[0].counted[testAccuracy.name]
			own[i].name = strings.Trim(fmt.Sprintf("%s, test set %d of %v samples", data.name, i+1, samples), ", ")
		}
		groups = append(groups, own...)
	}
	return groups
}

// hasOtherTest reports whether two variants were tested on different samples under some seed.
func (v *variant) hasOtherTest(other *variant) bool {
	return slices.ContainsFunc(v.runs, func(a *run) bool {
		return slices.ContainsFunc(other.runs, func(b *run) bool { return a.seed == b.seed && a.tested != b.tested && min(a.tested, b.tested) != 0 })
	})
}

// warnOfOtherTests tells of variants whose figures cannot be compared, though their settings do not show that.
func (r *report) warnOfOtherTests() {
	if groups := r.bySamples(); len(groups) > len(r.groupBy(r.variants, bench.ChoosesSamples)) {
		named := lists.Map(groups, func(g group) string {
			return fmt.Sprintf("%s (%s)", g.name, strings.Join(lists.Map(g.variants, func(v *variant) string { return v.Label }), "; "))
		})
		r.otherTests = "The variants were tested on different samples, as happens if they forecast other distances, or if their teachers or " +
			"the models that they start from have learned from different rows. Compare only those with the same: " + strings.Join(named, ", ") + "."
		r.Findings = append(r.Findings, r.otherTests)
	}
}

func among(settings ...string) func(string) bool {
	return func(s string) bool { return slices.Contains(settings, s) }
}

func besides(settings ...string) func(string) bool {
	return func(s string) bool { return !slices.Contains(settings, s) }
}

// labelAmong names a variant by what tells it from some others, besides some settings. It is empty if nothing does.
func (r *report) labelAmong(v *variant, others []*variant, besides ...string) string {
	settings := lists.Filter(r.factors, func(f string) bool {
		return !slices.Contains(besides, f) && slices.ContainsFunc(others, func(o *variant) bool { return o.Settings[f] != others[0].Settings[f] })
	})
	switch name := v.Describe(settings...); {
	case name != "" || settings == nil:
		return name
	case slices.Contains(settings, "prune") && v.isDense():
		return "dense"
	case slices.Contains(settings, "prune"):
		return "not pruned"
	}
	_, recipe := v.recipe()
	return cmp.Or(bench.Variant{Settings: recipe}.Describe(settings...), "no "+settings[0])
}

// against returns a line for each group of variants that differ only in some
// settings, with one measure over the mean of another.
func (r *report) against(variants []*variant, x, y string, settings ...string) []plots.Series {
	return lists.Map(r.groupBy(variants, besides(settings...)), func(g group) plots.Series {
		line := plots.Series{Name: g.name}
		slices.SortStableFunc(g.variants, func(a, b *variant) int { return cmp.Compare(a.summary(x).Mean, b.summary(x).Mean) })
		for _, v := range g.variants {
			line.X = append(line.X, v.summary(x).Mean)
			addSummary(&line, v.summary(y))
		}
		return line
	})
}
