package layers

import (
	"cmp"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// A cellMatrix is a whole step of a recurrent layer as one sparse matrix, from the
// sources [h; v; x; 1] to the next v. With k = 1 + Σ g, a neuron's row is
//
//	v = d v + c (W h + Σ g v_other + x + b), where d = exp(-k / τ) and c = (1 - d) / k.
//
// A plain cell has d = 0 and c = 1. So the kernels know nothing of cells.
type cellMatrix struct {
	*Recurrent
	inputs []int  // the neurons that take x
	silent []bool // those that are cut off, or nil

	builtFor [2]*graph.Wiring
	matrix   *kernel.Matrix
	start    []int32
	// extras has for each row the entries that follow its synapses: a gap junction's number, or one of the kinds below.
	extras [][]extra

	entries []float32
	rows    []cellRow
}

type extra struct{ column, kind int32 }

const (
	ownState = -1 - iota
	inputEntry
	biasEntry
)

type cellRow struct{ d, c, k, tau float64 }

func (m *cellMatrix) neuronCount() int { return m.wiring.Targets() }
func (m *cellMatrix) width() int       { return 2*m.neuronCount() + len(m.inputs) + 1 }

// parts returns those of a tile of sources.
func (m *cellMatrix) parts(z []lanes) (h, v, x []lanes) {
	n := m.neuronCount()
	return z[:n], z[n : 2*n], z[2*n : len(z)-1]
}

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

func (m *cellMatrix) biases() *Param { return cmp.Or(m.groupBias, m.bias) }

func (m *cellMatrix) arrange() {
	n := m.neuronCount()
	m.extras, m.rows = make([][]extra, n), make([]cellRow, n)
	add := func(row, column, kind int) { m.extras[row] = append(m.extras[row], extra{int32(column), int32(kind)}) }
	if m.gaps != nil {
		for i, e := range m.gaps.wiring.All() {
			if e.Source < e.Target { // as all are, unless an edit has added others
				add(e.Target, n+e.Source, i)
				add(e.Source, n+e.Target, i)
			}
		}
	}
	for i, neuron := range m.inputs {
		add(neuron, 2*n+i, inputEntry)
	}
	start, sources := m.wiring.Rows()
	var index []int32
	m.start = []int32{0}
	for t := range n {
		if m.logTau != nil {
			add(t, n+t, ownState)
		}
		if m.biases() != nil {
			add(t, m.width()-1, biasEntry)
		}
		slices.SortFunc(m.extras[t], func(a, b extra) int { return int(a.column - b.column) })
		index = append(index, sources[start[t]:start[t+1]]...)
		for _, e := range m.extras[t] {
			index = append(index, e.column)
		}
		m.start = append(m.start, int32(len(index)))
	}
	m.matrix, m.entries = kernel.NewSparseMatrix(m.start, index, m.width()), make([]float32, len(index))
}

// raw returns what c multiplies in an entry of a row.
func (m *cellMatrix) raw(row int, e extra) float64 {
	switch {
	case e.kind == ownState:
		return 0
	case e.kind == inputEntry:
		return 1
	case e.kind == biasEntry:
		return float64(m.biases().values[m.owner[row]])
	case m.silent != nil && m.silent[int(e.column)-m.neuronCount()]:
		return 0
	}
	return math.Abs(float64(m.gaps.weights.values[e.kind]))
}

// update takes in the layer's present wiring and values.
func (m *cellMatrix) update() {
	wirings := [2]*graph.Wiring{m.wiring}
	if m.gaps != nil {
		wirings[1] = m.gaps.wiring
	}
	if wirings != m.builtFor {
		m.arrange()
		m.builtFor = wirings
	}
	start, _ := m.wiring.Rows()
	for t, extras := range m.extras {
		r := m.row(t)
		weights, entries := m.weights.values[start[t]:start[t+1]], m.entries[m.start[t]:m.start[t+1]]
		for i, w := range weights {
			entries[i] = float32(r.c) * w
		}
		for i, e := range extras {
			if entries[len(weights)+i] = float32(r.c * m.raw(t, e)); e.kind == ownState {
				entries[len(weights)+i] = float32(r.d)
			}
		}
		m.rows[t] = r
	}
}

func (m *cellMatrix) row(t int) cellRow {
	if m.logTau == nil {
		return cellRow{c: 1}
	}
	r := cellRow{k: 1, tau: m.timeConstant(m.owner[t])}
	for _, e := range m.extras[t] {
		if e.kind >= 0 {
			r.k += m.raw(t, e)
		}
	}
	r.d, r.c = math.Exp(-r.k/r.tau), -math.Expm1(-r.k/r.tau)/r.k
	return r
}

// gradients takes the gradient of the entries back to the layer's parameters.
func (m *cellMatrix) gradients(grads [][]float32, ofEntries []float32) {
	params := m.Params()
	of := func(p *Param) []float32 { return grads[slices.Index(params, p)] }
	for _, grad := range grads {
		clear(grad)
	}
	start, _ := m.wiring.Rows()
	for t, extras := range m.extras {
		r, weights, grad := m.rows[t], m.weights.values[start[t]:start[t+1]], ofEntries[m.start[t]:m.start[t+1]]
		var dc, dd float64
		for i, w := range weights {
			grads[0][int(start[t])+i], dc = float32(r.c)*grad[i], dc+float64(w*grad[i])
		}
		grad = grad[len(weights):]
		for i, e := range extras {
			if dc += m.raw(t, e) * float64(grad[i]); e.kind == ownState {
				dd = float64(grad[i])
			}
		}
		for i, e := range extras {
			switch {
			case e.kind == ownState:
				of(m.logTau)[m.owner[t]] += float32((dd*r.k - dc) * r.d / r.tau)
			case e.kind == biasEntry:
				of(m.biases())[m.owner[t]] += float32(r.c) * grad[i]
			case e.kind >= 0:
				of(m.gaps.weights)[e.kind] += float32(r.c*float64(grad[i]) + dc*(r.d/r.tau-r.c)/r.k - dd*r.d/r.tau)
			}
		}
	}
	if m.gains != nil {
		m.gains.gradient(of(m.gains.wanted), of)
	}
}
