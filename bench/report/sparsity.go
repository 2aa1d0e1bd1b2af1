package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench/stats"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/plots"
)

// This file shows where the edges of the variants are, and when they went.

// addSparsity draws figures with a panel for each model and budget, and writes layers.csv.
func (r *report) addSparsity() {
	byLayer, byEpoch := r.add("Density by layer", ""), r.add("Edges by epoch", "")
	sparse := lists.Filter(r.variants, func(v *variant) bool { return !v.isDense() })
	for i, data := range r.groupBy(sparse, isOfPanel) {
		var ofLayers, ofEpochs []plots.Chart
		methods := r.methodsIn(data)
		for _, budget := range lists.Distinct(lists.Map(data.variants, r.sizeOf)) {
			title := strings.Trim(data.name+", "+budget.String(), ", ")
			layers := plots.Chart{Title: title, YLabel: "density, %"}
			epochs := plots.Chart{Title: title, XLabel: "epoch", YLabel: "edges", LogY: true, Shared: true}
			for _, g := range methods {
				for _, v := range lists.Filter(g.variants, func(v *variant) bool { return r.sizeOf(v) == budget }) {
					addDensities(&layers, g.name, v)
					line := v.meanCurve(edges.name)
					line.Name, line.Spread = g.name, nil
					epochs.Series = append(epochs.Series, line)
				}
			}
			if len(layers.Categories) > 1 {
				layers.LogY = !slices.ContainsFunc(layers.Series, func(s plots.Series) bool { return slices.Contains(s.Y, 0) })
				ofLayers = append(ofLayers, layers)
			}
			if slices.ContainsFunc(epochs.Series, func(s plots.Series) bool { return len(slices.Compact(slices.Clone(s.Y))) > 1 }) {
				ofEpochs = append(ofEpochs, epochs)
			}
		}
		r.addLines(byLayer, strings.TrimSuffix(fmt.Sprint("density-by-layer-", i+1), "-1"), ofLayers, false)
		r.addLines(byEpoch, strings.TrimSuffix(fmt.Sprint("edges-by-epoch-", i+1), "-1"), ofEpochs, false)
	}
	r.saveLayers()
}

// addDensities adds a series with that of each of a variant's layers.
func addDensities(c *plots.Chart, name string, v *variant) {
	points := plots.Series{Name: name}
	for _, l := range v.runs[0].layers {
		if !slices.Contains(c.Categories, l.Name) {
			c.Categories = append(c.Categories, l.Name)
		}
		densities := lists.Flat(v.runs, func(one *run) []float64 {
			same := lists.Filter(one.layers, func(other experiment.LayerSize) bool { return other.Name == l.Name })
			return lists.Map(same, func(l experiment.LayerSize) float64 { return 100 * float64(l.Edges) / float64(l.Possible) })
		})
		points.X = append(points.X, float64(slices.Index(c.Categories, l.Name)))
		addSummary(&points, stats.Summarize(densities))
	}
	c.Series = append(c.Series, points)
}

func (r *report) saveLayers() {
	file := csvFile{{"variant", "seed", "layer", "edges", "possible_edges"}}
	for _, v := range r.variants {
		for _, one := range v.runs {
			for _, l := range one.layers {
				file.add(v.Label, one.seed, l.Name, l.Edges, l.Possible)
			}
		}
	}
	if len(file) > 1 {
		r.save("layers.csv", file)
	}
}
