package kernel

import (
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// A partial is eight numbers that add up to a gradient. Adding across a vector costs a third
// of a step, so each edge keeps its own, and they are folded once after all steps.
type partial = [8]float32

const (
	// mostPartials bounds the edges whose partials last from step to step. A larger matrix folds those of a block at once.
	mostPartials = 1 << 19
	// A step fetches the state of the source that many places ahead, since states lie beyond the cache.
	sourcesAhead = 8
)

// BPTT is backpropagation through time. It takes one step back through a sparse matrix: it computes the
// gradients of the weights and of the sources in one pass over the edges, and so
// fetches each target's gradient once for both. The zero value is ready for Load.
type BPTT struct {
	columns    *columns
	rows, cols int
	w          []float32    // one per slot
	parts      [][]float32  // of the weights' gradient, as in Gradient
	pending    []*workspace // the partials of each part's tile: for each slot, if they last, and then for each source
}

// columns lists a matrix's edges by source, each in a slot.
type columns struct {
	blocks  []columnBlock
	offsets []uint32 // of each slot's target, and then lookAhead more
	edgeOf  []int32  // each slot's edge, or -1
}

type columnBlock struct {
	first, end int // its sources
	slot       int // its first
	slots      int // a multiple of dotGroup
	slabs      [][]source
}

// A source is its offset, its number of edges in a slab, and the signed offset of a state that will soon be needed.
type source = [3]uint32

func (m *Matrix) arrangeColumns() *columns {
	t, edgeOf := m.flip()
	blocks := t.coarseBlocks()
	slots := m.Edges() + dotGroup*len(blocks) + lookAhead
	c := &columns{offsets: make([]uint32, 0, slots), edgeOf: make([]int32, 0, slots)}
	var order []*source
	for _, rows := range blocks {
		b := columnBlock{first: rows.first, end: rows.end, slot: len(c.edgeOf)}
		for _, slab := range rows.slabs {
			sources := make([]source, b.end-b.first)
			for i, r := range slab[:len(sources)] {
				sources[i], order = source{r[0] * offsetScale, r[2]}, append(order, &sources[i])
				for e := r[1]; e < r[1]+r[2]; e++ {
					c.offsets, c.edgeOf = append(c.offsets, uint32(t.index[e])*offsetScale), append(c.edgeOf, edgeOf[e])
				}
			}
			b.slabs = append(b.slabs, sources)
		}
		for len(c.edgeOf)%dotGroup != 0 {
			c.offsets, c.edgeOf = append(c.offsets, 0), append(c.edgeOf, -1)
		}
		b.slots = len(c.edgeOf) - b.slot
		c.blocks = append(c.blocks, b)
	}
	for i, s := range order { // the step before has its states just before these
		later := i + sourcesAhead
		s[2] = order[later%len(order)][0] - uint32(later/len(order)*m.cols*offsetScale)
	}
	c.offsets = append(c.offsets, make([]uint32, lookAhead)...)
	return c
}

// Load starts a sum in the given number of parts, with the present weights.
func (r *BPTT) Load(threads int, m *Matrix, weights []float32, parts int) {
	require(!m.Dense() && len(weights) == m.Edges(), "a BPTT needs a sparse matrix and its weights")
	r.columns, r.rows, r.cols = m.columns(), m.rows, m.cols
	edgeOf := r.columns.edgeOf
	r.w, r.parts, r.pending = resize(r.w, len(edgeOf)), resize(r.parts, parts), resize(r.pending, parts)
	for p := range r.parts {
		r.parts[p], r.pending[p] = resize(r.parts[p], len(edgeOf)), nil
	}
	forSpans(threads, len(edgeOf), func(from, to int) {
		for i, e := range edgeOf[from:to] {
			r.w[from+i] = weights[max(e, 0)]
		}
	})
	parallel.For(threads, parts, func(p int) { clear(r.parts[p]) })
}

// These hold workspaces that are all zeros, as folding leaves them: for whole tiles, and for blocks.
var zeroed, zeroedBlocks spares

func (w *workspace) partials(n int) []partial { return asPartials(w.all[:n*len(partial{})]) }

// Step takes one tile from later, the gradient of a step's sums, to dz, that of the step before, whose states are h.
// It adds the weights' gradient to one part, and dz to total. Different parts may be stepped concurrently.
//
// If only the sum over the samples is wanted, as for a bias, it is faster to give tanh no total, and [BPTT.Finish] one.
func (r *BPTT) Step(threads, part int, dz, total, later, h []Lanes, act Activation) {
	require(r.rows == r.cols && (len(total) == r.cols || total == nil && act == Tanh), "a BPTT's total does not fit its matrix")
	r.step(threads, part, dz, total, later, h, act)
}

// Back is [BPTT.Step] without an activation or a total, for a matrix of any shape: it sets dx to Wᵀ later, for the sources x.
func (r *BPTT) Back(threads, part int, dx, later, x []Lanes) {
	r.step(threads, part, dx, nil, later, x, Identity)
}

// lasting returns the number of slots whose partials last from step to step.
func (r *BPTT) lasting() int {
	if len(r.w) > mostPartials {
		return 0
	}
	return len(r.w)
}

func (r *BPTT) step(threads, part int, dz, total, later, h []Lanes, act Activation) {
	require(len(dz) == r.cols && len(h) == r.cols && len(later) == r.rows, "a BPTT's tiles do not fit its matrix")
	lasting := r.lasting()
	if r.pending[part] == nil {
		r.pending[part] = zeroed.borrow((lasting + r.cols) * len(partial{}))
	}
	all := r.pending[part].partials(lasting + r.cols)
	parallel.For(threads, len(r.columns.blocks), func(i int) {
		b := &r.columns.blocks[i]
		if lasting > 0 {
			r.stepBlock(b, all[b.slot:], all[lasting:], dz, total, later, h, act)
			return
		}
		own := zeroedBlocks.borrow(b.slots * len(partial{}))
		r.stepBlock(b, own.partials(b.slots), all, dz, total, later, h, act)
		active.fold(r.parts[part][b.slot:][:b.slots], own.partials(b.slots))
		zeroedBlocks.Put(own)
	})
}

func (r *BPTT) stepBlock(b *columnBlock, g, totals []partial, dz, total, later, h []Lanes, act Activation) {
	var base []Lanes
	w, offsets := r.w[b.slot:], r.columns.offsets[b.slot:]
	for i, sources := range b.slabs {
		last := i == len(b.slabs)-1
		active.backStep(dz, base, total, later, h, w, g, totals, offsets, sources, last && act == Tanh, r.rows >= farNeurons)
		if !last {
			n := lists.Sum(sources, func(s source) int { return int(s[1]) })
			base, w, g, offsets = dz, w[n:], g[n:], offsets[n:]
		}
	}
	if total != nil && act != Tanh {
		dz, total := dz[b.first:b.end], Floats(total[b.first:b.end])
		act.Backward(dz, dz, h[b.first:b.end])
		Add(total, total, Floats(dz))
	}
}

// Finish ends the steps of a tile. Another tile may then follow in the same part.
// It needs a total if some step had none, and adds what that lacks to some of its lanes.
func (r *BPTT) Finish(threads, part int, total []Lanes) {
	pending, lasting := r.pending[part], r.lasting()
	if pending == nil {
		return
	}
	all := pending.partials(lasting + r.cols)
	forSpans(threads, lasting, func(from, to int) { active.fold(r.parts[part][from:to], all[from:]) })
	for i := range total {
		p := &all[lasting+i]
		total[i][0] += sumOf(p)
		*p = partial{}
	}
	zeroed.Put(pending)
	r.pending[part] = nil
}

// Sum writes the total of all parts to dst, one value per edge. It uses them up.
func (r *BPTT) Sum(threads int, dst []float32) {
	for _, pending := range r.pending {
		require(pending == nil, "a BPTT has a tile that is not finished")
	}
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

// backStepPlain sets dz to base + Wᵀ later at the listed sources, and adds to each of their slots in g the dot product
// of its two ends. Base may be nil, or dz. With tanh it also takes dz through that activation, and adds it to total or, if
// that is nil, to totals.
func backStepPlain(dz, base, total, later, h []Lanes, w []float32, g, totals []partial, offsets []uint32, sources []source, tanh, _ bool) {
	for _, source := range sources {
		s, slots := source[0]/offsetScale, source[1]
		sum := startRow(base, nil, int(s))
		for i, offset := range offsets[:slots] {
			addScaled(&sum, w[i], &later[offset/offsetScale])
			g[i][0] += dot(&later[offset/offsetScale], &h[s])
		}
		dz[s] = sum
		if tanh {
			for k, y := range &h[s] {
				dz[s][k] = flush(sum[k] * (1 - y*y))
			}
			addToTotal(addPlain, total, totals, dz, s)
		}
		w, g, offsets = w[slots:], g[slots:], offsets[slots:]
	}
}

func addToTotal(add func(dst, a, b []float32), total []Lanes, totals []partial, dz []Lanes, s uint32) {
	if total != nil {
		add(total[s][:], total[s][:], dz[s][:])
		return
	}
	for k, v := range &dz[s] {
		totals[s][k%len(partial{})] += v
	}
}

func sumOf(p *partial) float32 { return (p[0] + p[1] + (p[2] + p[3])) + (p[4] + p[5] + (p[6] + p[7])) }

// foldPlain adds each partial to its sum, and clears it. Their number is a multiple of dotGroup.
func foldPlain(sums []float32, g []partial) {
	for i := range sums {
		sums[i] += sumOf(&g[i])
		g[i] = partial{}
	}
}
