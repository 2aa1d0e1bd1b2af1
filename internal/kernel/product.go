package kernel

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// A Product multiplies batches by a matrix with weights. It owns the copies of
// the weights that the kernels need. The zero value is ready for Load.
type Product struct {
	m *Matrix
	w []float32 // one per edge, or for a dense matrix one per cell

	rowStep  int       // dense form: the distance between rows in w
	expanded []Lanes   // dense form: the memory of w, unless the matrix is full
	flipped  []float32 // sparse form: the weights in the order of the transpose

	// Based, if not nil, lists in ascending order the only rows whose base is not zero.
	Based []int
}

// Load prepares for Mul with the given weights, one per edge. They must not
// change while the product is in use.
func (p *Product) Load(threads int, m *Matrix, weights []float32) {
	require(len(weights) == m.Edges(), "a matrix needs one weight per edge")
	p.m, p.w, p.rowStep = m, weights, m.cols
	if !m.Dense() || m.Edges() == m.rows*m.cols {
		p.expanded = nil
		return
	}
	p.expanded = resize(p.expanded, len(m.masks))
	p.w, p.rowStep = Floats(p.expanded), m.strips()*Width
	if threads == 1 { // spares Predict the closure
		p.expand(weights, 0, m.rows)
		return
	}
	blocks := m.blocksFor(threads, 1)
	parallel.For(threads, len(blocks), func(b int) { p.expand(weights, blocks[b].first, blocks[b].end) })
}

func (p *Product) expand(weights []float32, first, end int) {
	m, strips := p.m, p.m.strips()
	active.expand(p.expanded[first*strips:end*strips], weights[m.start[first]:m.start[end]], m.masks[first*strips:end*strips])
}

// Mul sets y to act(W x + base + bias), tile by tile. Base is shaped like y;
// it and bias may be nil. y must not overlap x or base.
func (p *Product) Mul(threads int, y, x, base []Lanes, bias []float32, act Activation) {
	m := p.m
	tiles := len(y) / m.rows
	require(len(y) == tiles*m.rows && len(x) == tiles*m.cols, "a product's batches do not fit its matrix")
	blocks := m.blocksFor(threads, tiles)
	if threads == 1 { // spares Predict the closure
		for task := range tiles * len(blocks) {
			p.mul(task/len(blocks), &blocks[task%len(blocks)], y, x, base, bias, act)
		}
		return
	}
	parallel.For(threads, tiles*len(blocks), func(task int) { p.mul(task/len(blocks), &blocks[task%len(blocks)], y, x, base, bias, act) })
}

// MulTangent is Mul without a base, and [Activation.Tangent] while each block is in the cache.
func (p *Product) MulTangent(threads int, y, slopes, x []Lanes, bias []float32, act Activation) {
	m := p.m
	tiles := len(y) / m.rows
	require(len(y) == tiles*m.rows && len(x) == tiles*m.cols, "a product's batches do not fit its matrix")
	blocks := m.blocksFor(threads, tiles)
	parallel.For(threads, tiles*len(blocks), func(task int) {
		t, b := task/len(blocks), &blocks[task%len(blocks)]
		p.mul(t, b, y, x, nil, bias, Identity)
		act.Tangent(Tile(y, m.rows, t)[b.first:b.end], Tile(slopes, m.rows, t)[b.first:b.end])
	})
}

// mul computes one block of one tile.
func (p *Product) mul(tile int, b *block, y, x, base []Lanes, bias []float32, act Activation) {
	m := p.m
	next := ahead{nextTile(y, m.rows, tile), nextTile(x, m.cols, tile)}
	p.mulBlock(b, Tile(y, m.rows, tile), Tile(x, m.cols, tile), Tile(base, m.rows, tile), span(bias, 0, m.rows), act, next)
}

func (p *Product) mulBlock(b *block, y, x, base []Lanes, bias []float32, act Activation, next ahead) {
	m := p.m
	if i, _ := slices.BinarySearch(p.Based, b.first); p.Based != nil && (i == len(p.Based) || p.Based[i] >= b.end) {
		base = nil
	}
	if m.Dense() {
		active.product(y[b.first:b.end], x, span(base, b.first, b.end), span(bias, b.first, b.end), p.w[b.first*p.rowStep:], p.rowStep, 1)
		act.Apply(y[b.first:b.end])
		return
	}
	first, end := int(m.start[b.first]), int(m.start[b.end])
	for i, rows := range b.slabs {
		last, done := i == len(b.slabs)-1, first+i*(end-first)/len(b.slabs)
		active.gather(y, x, base, bias, p.w, m.offsets, rows, last && act == ReLU, last && act == Tanh, m.isFar(), next.after(done, m.Edges()))
		base, bias = y, nil
	}
	if act != ReLU && act != Tanh {
		act.Apply(y[b.first:b.end])
	}
}

// LoadTransposed prepares for MulTransposed, after Load.
func (p *Product) LoadTransposed(threads int) {
	if p.m.Dense() {
		return
	}
	_, edgeOf := p.m.transposed()
	p.flipped = resize(p.flipped, len(edgeOf))
	forSpans(threads, len(edgeOf), func(from, to int) { active.pick(p.flipped[from:to], p.w, edgeOf[from:to]) })
}

// transposed returns the product of a sparse matrix's transpose.
func (p *Product) transposed() *Product {
	t, _ := p.m.transposed()
	require(len(p.flipped) == t.Edges(), "a product's transpose is not loaded")
	return &Product{m: t, w: p.flipped}
}

// MulTransposed sets dx to Wᵀ dz, tile by tile.
func (p *Product) MulTransposed(threads int, dx, dz []Lanes) {
	m := p.m
	if !m.Dense() {
		p.transposed().Mul(threads, dx, dz, nil, nil, Identity)
		return
	}
	tiles, rows := len(dz)/m.rows, denseRows
	if tiles*m.cols < 2*threads*rows {
		rows = fineHeight(m.rows)
	}
	blocks := (m.cols + rows - 1) / rows
	require(len(dz) == tiles*m.rows && len(dx) == tiles*m.cols, "a product's batches do not fit its matrix")
	parallel.For(threads, tiles*blocks, func(task int) {
		t, first := task/blocks, task%blocks*rows
		active.product(Tile(dx, m.cols, t)[first:min(first+rows, m.cols)], Tile(dz, m.rows, t),
			nil, nil, p.w[first:], 1, p.rowStep)
	})
}

// spanLength is the unit of work on a vector of edges, a multiple of Width.
const spanLength = 2048

func spans(n int) int { return (n + spanLength - 1) / spanLength }

// forSpans calls do, in parallel, on stretches that cover 0 to n.
func forSpans(threads, n int, do func(from, to int)) {
	parallel.For(threads, spans(n), func(i int) { do(i*spanLength, min((i+1)*spanLength, n)) })
}
