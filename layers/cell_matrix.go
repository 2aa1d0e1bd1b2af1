package layers

import (
	"cmp"
	"slices"

	"github.com/coppice-ml/coppice/internal/cell"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// A cellMatrix is a whole step of a recurrent layer as one sparse matrix, which follows the layer.
type cellMatrix struct {
	*Recurrent
	step cell.Matrix
}

// newCellMatrix takes the neurons that get an input.
func (l *Recurrent) newCellMatrix(inputs []int) cellMatrix {
	return cellMatrix{l, cell.Matrix{Neurons: l.wiring.Targets(), Inputs: inputs}}
}

func (m *cellMatrix) neuronCount() int { return m.step.Neurons }
func (m *cellMatrix) width() int       { return m.step.Width() }

// parts returns those of a tile of sources.
func (m *cellMatrix) parts(z []lanes) (h, v, x []lanes) { return cell.Parts(&m.step, z, 1) }

// newStates returns some tiles of sources, at rest.
func (m *cellMatrix) newStates(count int) []lanes {
	states := kernel.NewTiles(count, m.width())
	for i := range count {
		for k := range kernel.Width {
			states[(i+1)*m.width()-1][k] = 1
		}
	}
	return states
}

// cellValues returns what of gives for each parameter that the layer has.
func (m *cellMatrix) cellValues(of func(*Param) []float32) cell.Values {
	v := cell.Values{Weights: of(m.weights)}
	if m.gaps != nil {
		v.Conductances = of(m.gaps.weights)
	}
	if bias := cmp.Or(m.groupBias, m.bias); bias != nil {
		v.Bias = of(bias)
	}
	if m.logTau != nil {
		v.LogTau = of(m.logTau)
	}
	return v
}

// update takes in the layer's present wiring and values.
func (m *cellMatrix) update() {
	l := cell.Layer{Wiring: m.wiring, Owner: m.owner, Values: m.cellValues((*Param).Values)}
	if m.gaps != nil {
		l.Gaps = m.gaps.wiring
	}
	m.step.Update(l)
}

// gradients takes the gradient of the entries back to the layer's parameters.
func (m *cellMatrix) gradients(grads [][]float32, ofEntries []float32) {
	params := m.Params()
	of := func(p *Param) []float32 { return grads[slices.Index(params, p)] }
	for _, grad := range grads {
		clear(grad)
	}
	m.step.AddGradients(m.cellValues(of), ofEntries)
	if m.gains != nil {
		m.gains.gradient(of(m.gains.wanted), of)
	}
}
