package kernel

import (
	"cmp"
	"slices"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// quad is the number of a column's edges that backStep takes at once.
const quad = 4

// BPTT is backpropagation through time. It takes one step back through a sparse matrix: it computes the
// gradients of the weights and of the sources in one pass over the edges, and so
// fetches each target's gradient once for both. The zero value is ready for Load.
type BPTT struct {
	columns *columns
	rows    int
	w       []float32   // one per slot
	parts   [][]float32 // of the weights' gradient, as in Gradient
}

// columns lists a matrix's edges by source. Each source's slots are padded to
// whole quads, and within a block the sources are sorted by their length.
type columns struct {
	blocks  []columnBlock
	offsets []uint32 // of each slot's target
	edgeOf  []int32  // each slot's edge, or -1
}

type columnBlock struct {
	first, end int         // its sources
	slot       int         // its first
	sources    [][2]uint32 // the offset of each, and its number of quads
}

func (m *Matrix) arrangeColumns() *columns {
	t, edgeOf := m.flip()
	slots := m.Edges() + (quad-1)*m.cols
	c := &columns{offsets: make([]uint32, 0, slots), edgeOf: make([]int32, 0, slots)}
	for first := 0; first < t.rows; first += blockRows {
		b := columnBlock{first: first, end: min(first+blockRows, t.rows), slot: len(c.edgeOf)}
		for s := b.first; s < b.end; s++ {
			b.sources = append(b.sources, [2]uint32{uint32(s) * offsetScale, uint32(roundUp(len(t.row(s)), quad) / quad)})
		}
		slices.SortStableFunc(b.sources, func(a, b [2]uint32) int { return cmp.Compare(b[1], a[1]) })
		for _, source := range b.sources {
			s := int(source[0] / offsetScale)
			for i, target := range t.row(s) {
				c.offsets, c.edgeOf = append(c.offsets, uint32(target)*offsetScale), append(c.edgeOf, edgeOf[int(t.start[s])+i])
			}
			for len(c.edgeOf)%quad != 0 {
				c.offsets, c.edgeOf = append(c.offsets, c.offsets[len(c.offsets)-1]), append(c.edgeOf, -1)
			}
		}
		c.blocks = append(c.blocks, b)
	}
	return c
}

// Load starts a sum in the given number of parts, with the present weights.
func (r *BPTT) Load(threads int, m *Matrix, weights []float32, parts int) {
	require(!m.Dense() && len(weights) == m.Edges(), "a BPTT needs a sparse matrix and its weights")
	r.columns, r.rows = m.columns(), m.rows
	edgeOf := r.columns.edgeOf
	r.w, r.parts = resize(r.w, len(edgeOf)), resize(r.parts, parts)
	forSpans(threads, len(edgeOf), func(from, to int) {
		for i, e := range edgeOf[from:to] {
			r.w[from+i] = 0
			if e >= 0 {
				r.w[from+i] = weights[e]
			}
		}
	})
	parallel.For(threads, parts, func(p int) {
		r.parts[p] = resize(r.parts[p], len(edgeOf))
		clear(r.parts[p])
	})
}

// Step takes one tile from later, the gradient of a step's sums, to dz, that of
// the step before, whose states are h. It adds dz to total, and the weights'
// gradient to one part. Different parts may be stepped concurrently.
func (r *BPTT) Step(threads, part int, dz, total, later, h []Lanes, act Activation) {
	blocks := r.columns.blocks
	n := blocks[len(blocks)-1].end
	require(r.rows == n && len(dz) == n && len(total) == n && len(later) == n && len(h) == n, "a BPTT's tiles do not fit its matrix")
	parallel.For(threads, len(blocks), func(i int) {
		b := blocks[len(blocks)-1-i] // the earlier step's states come next in this direction
		active.backStep(dz, total, later, h, r.w[b.slot:], r.parts[part][b.slot:], r.columns.offsets[b.slot:], b.sources, act == Tanh)
		if act != Tanh {
			act.Backward(dz[b.first:b.end], dz[b.first:b.end], h[b.first:b.end])
			Add(Floats(total[b.first:b.end]), Floats(total[b.first:b.end]), Floats(dz[b.first:b.end]))
		}
	})
}

// Back is [BPTT.Step] without an activation, for a matrix of any shape: it sets dx to Wᵀ later, for the sources x.
func (r *BPTT) Back(threads, part int, dx, later, x []Lanes) {
	blocks := r.columns.blocks
	n := blocks[len(blocks)-1].end
	require(len(dx) == n && len(x) == n && len(later) == r.rows, "a BPTT's tiles do not fit its matrix")
	parallel.For(threads, len(blocks), func(i int) {
		b := blocks[len(blocks)-1-i] // the direction that backStep fetches ahead in
		active.backStep(dx, dx, later, x, r.w[b.slot:], r.parts[part][b.slot:], r.columns.offsets[b.slot:], b.sources, false)
	})
}

// Sum writes the total of all parts to dst, one value per edge. It uses them up.
func (r *BPTT) Sum(threads int, dst []float32) {
	forSpans(threads, len(r.w), func(from, to int) {
		sum := r.parts[0][from:to]
		for _, p := range r.parts[1:] {
			Add(sum, sum, p[from:to])
		}
		for i, e := range r.columns.edgeOf[from:to] {
			if e >= 0 {
				dst[e] = sum[i]
			}
		}
	})
}

// backStepPlain sets dz to Wᵀ later at the listed sources, and adds to each of
// their slots in g the dot product of its two ends. With tanh it also takes dz
// through that activation, and adds it to total.
func backStepPlain(dz, total, later, h []Lanes, w, g []float32, offsets []uint32, sources [][2]uint32, tanh bool) {
	for _, source := range sources {
		s, slots := source[0]/offsetScale, quad*source[1]
		var sum Lanes
		for i, offset := range offsets[:slots] {
			addScaled(&sum, w[i], &later[offset/offsetScale])
			g[i] += dot(&later[offset/offsetScale], &h[s])
		}
		dz[s] = sum
		if tanh {
			for k, y := range &h[s] {
				dz[s][k] = flush(sum[k] * (1 - y*y))
				total[s][k] += dz[s][k]
			}
		}
		w, g, offsets = w[slots:], g[slots:], offsets[slots:]
	}
}
