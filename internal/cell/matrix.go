// Package cell turns a step of recurrent neurons into one sparse matrix, for training and for serving.
//
// The step of leaky cells is a product from [rates; states; inputs; 1], whose entries hold the leak, the gap junctions
// and the bias. So it runs on the kernels of any sparse layer, and the chain rule takes the entries' gradient back to
// the parameters once for each batch.
package cell

import (
	"math"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Values are the parameters of a recurrent layer, or their gradients. All but the weights may be nil.
type Values struct {
	Weights, Conductances []float32
	// Bias and LogTau have a value for each owner. Cells without LogTau are plain.
	Bias, LogTau []float32
}

// A Layer is the neurons of a recurrent layer.
type Layer struct {
	// Gaps, if not nil, has each gap junction from the lower neuron to the higher.
	Wiring, Gaps *graph.Wiring
	// Owner has the place of each neuron's bias and time constant.
	Owner []int
	Values
}

// TimeConstant returns the one that a logarithm stands for. It bounds it far beyond any use, so that nothing overflows.
func TimeConstant(logTau float32) float64 { return math.Exp(max(-30, min(float64(logTau), 30))) }

// A Matrix is a whole step of a recurrent layer, from the sources [h; v; x; 1] to the next v. With k = 1 + Σ g, a neuron's row is
//
//	v = d v + c (W h + Σ g v_other + x + b), where d = exp(-k / τ) and c = (1 - d) / k.
//
// A plain cell has d = 0 and c = 1. So the kernels know nothing of cells.
type Matrix struct {
	// Neurons is their number. Inputs lists those that take x, and Silent, if not nil, marks those that are cut off.
	Neurons int
	Inputs  []int
	Silent  []bool

	// Update sets the structure and its entries.
	Structure *kernel.Matrix
	Entries   []float32

	layer        Layer
	start, index []int32
	// extras has for each row the entries that follow its synapses: a gap junction's number, or one of the kinds below.
	extras [][]extra
	rows   []row
}

type extra struct{ column, kind int32 }

const (
	ownState = -1 - iota
	inputEntry
	biasEntry
)

type row struct{ d, c, k, tau float64 }

// Width returns the number of sources.
func (m *Matrix) Width() int { return 2*m.Neurons + len(m.Inputs) + 1 }

// Parts returns those of the sources z, in which each source takes the given number of elements.
func Parts[T any](m *Matrix, z []T, each int) (h, v, x []T) {
	n := m.Neurons * each
	return z[:n], z[n : 2*n], z[2*n:][:len(m.Inputs)*each]
}

// Rows returns where each neuron's entries start, and the source of each entry.
func (m *Matrix) Rows() (start, sources []int32) { return m.start, m.index }

// Share returns the c of a neuron.
func (m *Matrix) Share(neuron int) float32 { return float32(m.rows[neuron].c) }

// Update takes in a layer's present wiring and values.
func (m *Matrix) Update(l Layer) {
	rewired := l.Wiring != m.layer.Wiring || l.Gaps != m.layer.Gaps
	if m.layer = l; rewired {
		m.arrange()
	}
	start, _ := l.Wiring.Rows()
	for t, extras := range m.extras {
		r := m.row(t)
		weights, entries := l.Weights[start[t]:start[t+1]], m.Entries[m.start[t]:m.start[t+1]]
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

func (m *Matrix) arrange() {
	l, n := m.layer, m.Neurons
	m.extras, m.rows = make([][]extra, n), make([]row, n)
	add := func(row, column, kind int) { m.extras[row] = append(m.extras[row], extra{int32(column), int32(kind)}) }
	if l.Gaps != nil {
		for i, e := range l.Gaps.All() {
			if e.Source < e.Target { // as all are, unless an edit has added others
				add(e.Target, n+e.Source, i)
				add(e.Source, n+e.Target, i)
			}
		}
	}
	for i, neuron := range m.Inputs {
		add(neuron, 2*n+i, inputEntry)
	}
	start, sources := l.Wiring.Rows()
	var index []int32
	m.start = []int32{0}
	for t := range n {
		if l.LogTau != nil {
			add(t, n+t, ownState)
		}
		if l.Bias != nil {
			add(t, m.Width()-1, biasEntry)
		}
		lists.SortBy(m.extras[t], func(e extra) int { return int(e.column) })
		index = append(index, sources[start[t]:start[t+1]]...)
		for _, e := range m.extras[t] {
			index = append(index, e.column)
		}
		m.start = append(m.start, int32(len(index)))
	}
	m.index = index
	m.Structure, m.Entries = kernel.NewSparseMatrix(m.start, index, m.Width()), make([]float32, len(index))
}

// raw returns what c multiplies in an entry of a row.
func (m *Matrix) raw(row int, e extra) float64 {
	switch {
	case e.kind == ownState:
		return 0
	case e.kind == inputEntry:
		return 1
	case e.kind == biasEntry:
		return float64(m.layer.Bias[m.layer.Owner[row]])
	case m.Silent != nil && m.Silent[int(e.column)-m.Neurons]:
		return 0
	}
	return math.Abs(float64(m.layer.Conductances[e.kind]))
}

func (m *Matrix) row(t int) row {
	if m.layer.LogTau == nil {
		return row{c: 1}
	}
	r := row{k: 1, tau: TimeConstant(m.layer.LogTau[m.layer.Owner[t]])}
	for _, e := range m.extras[t] {
		if e.kind >= 0 {
			r.k += m.raw(t, e)
		}
	}
	r.d, r.c = math.Exp(-r.k/r.tau), -math.Expm1(-r.k/r.tau)/r.k
	return r
}

// AddGradients takes the gradient of the entries back to the layer's values.
func (m *Matrix) AddGradients(grads Values, ofEntries []float32) {
	start, _ := m.layer.Wiring.Rows()
	for t, extras := range m.extras {
		r, weights, grad := m.rows[t], m.layer.Weights[start[t]:start[t+1]], ofEntries[m.start[t]:m.start[t+1]]
		var dc, dd float64
		for i, w := range weights {
			grads.Weights[int(start[t])+i] += float32(r.c) * grad[i]
			dc += float64(w * grad[i])
		}
		grad = grad[len(weights):]
		for i, e := range extras {
			if dc += m.raw(t, e) * float64(grad[i]); e.kind == ownState {
				dd = float64(grad[i])
			}
		}
		for i, e := range extras {
			switch owner := m.layer.Owner[t]; {
			case e.kind == ownState:
				grads.LogTau[owner] += float32((dd*r.k - dc) * r.d / r.tau)
			case e.kind == biasEntry:
				grads.Bias[owner] += float32(r.c) * grad[i]
			case e.kind >= 0:
				slope := r.c*float64(grad[i]) + dc*(r.d/r.tau-r.c)/r.k - dd*r.d/r.tau
				if m.layer.Conductances[e.kind] < 0 { // only its size counts
					slope = -slope
				}
				grads.Conductances[e.kind] += float32(slope)
			}
		}
	}
}
