// Package stepwise takes a network apart into what it does in one step of time, for evolution and for export.
package stepwise

import (
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/cell"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// Cells returns the matrix of a recurrent layer's step, and the layer as that matrix takes it. The latter shares
// the layer's values, so updating the matrix with it takes in their changes. Clamped inputs are no part of the matrix.
func Cells(l *layers.Recurrent) (*cell.Matrix, cell.Layer) {
	d, neurons := l.Dynamics(), l.Wiring().Targets()
	cells := cell.Layer{Wiring: l.Wiring(), Owner: lists.Indices(neurons)}
	if d.Shared {
		cells.Owner, _ = graph.Numbered(l.Neurons().Groups)
	}
	for _, p := range l.Params() {
		switch {
		case p == l.Weights():
			cells.Weights = p.Values()
		case p.Wiring() != nil:
			cells.Gaps, cells.Conductances = p.Wiring(), p.Values()
		case p.Role() == layers.Bias:
			cells.Bias = p.Values()
		case p.Name() == l.Name()+".log_tau":
			cells.LogTau = p.Values()
		}
	}
	m := &cell.Matrix{Neurons: neurons}
	if !d.Clamp {
		m.Inputs = d.InputNeurons
	}
	m.Update(cells)
	return m, cells
}

// Substeps returns the steps that a recurrent layer takes for each input, as in a layers.Simulation.
func Substeps(d layers.Dynamics) int {
	if d.Series {
		return d.Steps
	}
	return 1
}
