package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/bench/analysis"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/plots"
)

const (
	// structureDegree is the mean degree of the structure in a network that has more edges.
	structureDegree = 22
	// A toast plot needs all states of a seed in memory, and room for their labels.
	toastVariants = 40
	toastEdges    = 40_000_000
)

// The measures between a run's start and its end.
var (
	edgesChanged = measure{"edge_changes", "Edges that left or joined the structure", 1, 0, true}
	weightsKept  = measure{"weight_spearman", "Spearman R of the weights", 1, 3, false}
	weightShift  = measure{"weight_rms_change", "RMS change of the weights", 1, 3, true}
	biasShift    = measure{"bias_rms_change", "RMS change of the biases", 1, 3, true}
)

func (r *report) addStructure() {
	s := r.add("Structure", fmt.Sprintf("From the initial network, before any pruning, to the trained one. A network's structure is its "+
		"strongest edges: as many as its run ends with, up to a mean degree of %d. So a dense start counts by its strongest edges alone. "+
		"A weight of zero is no part of it. Weights are compared on the edges that both networks have. "+
		"The figure sets the starting weights of each model's first variant against the trained ones, and against those of another seed.", structureDegree))
	toasts := r.add("Toast plots", fmt.Sprintf("Each cell compares two networks of one model and seed, as a mean over the seeds. "+
		"Their edges are those of the structure above. Gray has no value, and the red diagonal is each network with itself. Two cells differ at 5%% if they lie further apart "+
		"than the distance on their scale. Drawn for 2 to %d variants of a model.", toastVariants))
	counts := sheet{
		Caption: "Possible graphs: equations 5 to 7 of Pircher et al. 2021", Texts: 1,
		Header: []string{"First variant of each model", "Possible edges M", "Edges m", "log₁₀ M!/m!", "log₁₀ (M over m)", "log₁₀ isomorphic graphs"},
	}
	cells := csvFile{{"first", "first_state", "second", "second_state", "weight_spearman", "edge_changes", "bias_spearman", "may_be_isomorphic"}}
	var relations []plots.Chart
	for i, g := range r.groupBy(r.variants, among("model", "graph")) {
		m := &modelStudy{report: r, group: g}
		if !r.note(m.compare()) {
			return
		}
		c := analysis.Count(m.first)
		numbers := []float64{float64(c.Possible), float64(c.Edges), c.Graphs, c.Choices, c.Isomorphs}
		whole := lists.Map(numbers, func(v float64) string { return fmt.Sprintf("%.0f", v) })
		counts.Rows = append(counts.Rows, row{Cells: append([]string{g.variants[0].Label}, whole...)})
		relations = append(relations, m.relation()...)
		if m.toaster != nil {
			t := m.toaster.Toasts()
			m.drawToasts(toasts, t, i+1)
			m.listToasts(&cells, t)
		}
	}
	r.save("toasts.csv", cells)
	s.Tables = []sheet{measureSheet(group{variants: r.variants}, r.present(edgesChanged, weightsKept, weightShift, biasShift, component)), counts}
	if relations != nil {
		r.chart(s, "weight-relation", relations...)
	}
}

// A modelStudy compares the networks of one model's variants.
type modelStudy struct {
	*report
	group
	toaster *analysis.Toaster // nil if there are to be no toast plots
	// Of the first variant: its first trained network, and some states.
	first                  *graph.Circuit
	start, end, otherStart *analysis.State
}

func (m *modelStudy) compare() error {
	seeds := map[uint64]bool{}
	for _, v := range m.group.variants {
		for _, one := range v.runs {
			seeds[one.seed] = true
		}
	}
	if n := len(m.group.variants); 2 <= n && n <= toastVariants {
		m.toaster = new(analysis.Toaster)
	}
	for _, seed := range slices.Sorted(maps.Keys(seeds)) {
		var states []*analysis.State
		for _, v := range m.group.variants {
			start, end, err := m.measure(v, seed)
			if err = cmp.Or(err, m.ctx.Err()); err != nil {
				return err
			}
			if m.toaster != nil {
				states = append(states, start, end)
			}
		}
		if m.toaster != nil && m.toaster.Add(states) != nil { // as when data sets differ in size
			m.toaster = nil
		}
	}
	return nil
}

// measure adds to a variant's run, if it has one for the seed, what changed in it.
func (m *modelStudy) measure(v *variant, seed uint64) (start, end *analysis.State, err error) {
	i := slices.IndexFunc(v.runs, func(one *run) bool { return one.seed == seed })
	if i < 0 {
		return nil, nil, nil
	}
	one, dir := v.runs[i], m.store.RunDir(v.runs[i].key)
	before, err1 := layers.Load(filepath.Join(dir, runs.EpochFile(0)))
	after, err2 := experiment.LoadModel(dir)
	if err := cmp.Or(err1, err2); err != nil {
		return nil, nil, err
	}
	size := after.Circuit().Size()
	if 2*len(m.group.variants)*before.Circuit().Size().Edges > toastEdges {
		m.toaster = nil
	}
	n := min(size.Edges, structureDegree*size.Neurons)
	start, end = analysis.NewState(before.Circuit(), n), analysis.NewState(after.Circuit(), n)
	c, err := analysis.Compare(start, end)
	if v == m.group.variants[0] && i == 0 {
		m.first = after.Circuit()
	}
	if err != nil { // it was compacted, so its neurons have other numbers
		return nil, nil, nil
	}
	one.values[edgesChanged.name], one.values[weightsKept.name] = float64(c.EdgeChanges), c.Weights
	one.values[weightShift.name], one.values[biasShift.name] = analysis.Change(start, end)
	if v == m.group.variants[0] && i == 0 {
		m.start, m.end = start, end
	} else if v == m.group.variants[0] && i == 1 {
		m.otherStart = start
	}
	return start, end, nil
}

// relation is figure 7 of the paper: weights at the start, against the same after
// training and against those of another seed.
func (m *modelStudy) relation() []plots.Chart {
	if m.start == nil {
		return nil
	}
	label := m.group.variants[0].Label
	scatter := plots.Chart{Title: label, XLabel: "weight at the start", YLabel: "the other weight", Scatter: true}
	changes := plots.Chart{Title: label, XLabel: "absolute difference", YLabel: "share of weights below it"}
	for i, other := range []*analysis.State{m.end, m.otherStart} {
		if other == nil {
			continue
		}
		name := []string{"after training", "another seed's start"}[i]
		x, y := analysis.WeightPairs(m.start, other)
		differences := lists.Map(lists.Indices(len(x)), func(k int) float64 { return math.Abs(x[k] - y[k]) })
		slices.Sort(differences)
		some, fewer := spaced(len(x), 400), spaced(len(x), 100)
		scatter.Series = append(scatter.Series, plots.Series{Name: name, X: lists.Pick(x, some), Y: lists.Pick(y, some)})
		changes.Series = append(changes.Series, plots.Series{
			Name: name, X: lists.Pick(differences, fewer), Y: lists.Map(fewer, func(k int) float64 { return float64(k) / float64(len(x)) }),
		})
	}
	return []plots.Chart{scatter, changes}
}

// spaced returns up to some of the numbers below n, at even steps.
func spaced(n, some int) []int {
	return lists.Map(lists.Indices(min(n, some)), func(k int) int { return k * n / min(n, some) })
}
