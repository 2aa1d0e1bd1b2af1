package pruning

import (
	"cmp"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A RankedColumn is a column of a table that a network uses.
type RankedColumn struct {
	Name string `json:"name"`
	// Share is its part of the weight of all columns.
	Share float64 `json:"share"`
}

// RankColumns returns the columns that can affect a network's outputs, the weightiest first, or nil if
// it did not learn from a table. It needs no data. If the neurons keep a state, their time constants, gates and gap
// junctions count for as much as the paths. The columns then stay in their order, with shares of 0.
//
// An input's weight is the sum, over all paths from it to an output, of the product of their weights'
// magnitudes, as in [Flow]. A column with several inputs, for its categories or its gaps, has that of the weightiest.
func RankColumns(net *layers.Network) (ranked []RankedColumn) {
	if !net.Info.Schema.HasColumns() {
		return nil
	}
	c, used := net.Circuit(), net.UsedInputs()
	_, leaving := flows(c)
	if slices.ContainsFunc(net.Layers(), keepsState) {
		clear(leaving)
	}
	input := 0
	for _, column := range net.Info.Schema.Features {
		var weights []float64
		for range column.Width() {
			if used[input] {
				weights = append(weights, leaving[c.Inputs[input]])
			}
			input++
		}
		if weights != nil {
			ranked = append(ranked, RankedColumn{column.Name, slices.Max(weights)})
		}
	}
	total := lists.Sum(ranked, func(c RankedColumn) float64 { return c.Share })
	for i := range ranked {
		ranked[i].Share /= cmp.Or(total, 1)
	}
	slices.SortStableFunc(ranked, func(a, b RankedColumn) int { return cmp.Compare(b.Share, a.Share) })
	return ranked
}

func keepsState(l layers.Layer) bool {
	switch l := l.(type) {
	case *layers.Gated:
		return true
	case *layers.Recurrent:
		return l.Dynamics().Cell == layers.Leaky
	case interface{ Layers() []layers.Layer }:
		return slices.ContainsFunc(l.Layers(), keepsState)
	}
	return false
}
