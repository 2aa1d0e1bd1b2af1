package kernel

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// HasBlocks reports whether most of a sparse matrix's edges are in rows with the columns of the one before, as after
// pruning in blocks. A [BlockProduct] then loads each value once for four of them.
func (m *Matrix) HasBlocks() bool {
	shared := 0
	for r := 1; r < m.rows; r++ {
		if slices.Equal(m.row(r), m.row(r-1)) {
			shared += len(m.row(r))
		}
	}
	return !m.Dense() && !m.isFar() && 5*shared > 3*m.Edges()
}

// stripRows returns all rows for results in a tile, and columns at some pitch.
func (m *Matrix) stripRows(pitch int) []bundle {
	terms := make([]term, 0, m.Edges())
	Channels{}.each(m, func(edge, row, column int) {
		terms = append(terms, term{dst: uint32(row * Width), src: uint32(column * pitch), edge: int32(edge)})
	})
	return byWholeRow(terms, m.rows, Width)[0]
}

// A BlockProduct is the forward pass of a [Product] on the kernels for bundles, and gives the same result.
// The zero value is ready for Load.
type BlockProduct struct {
	m *Matrix
	// parts has one for each [blockRows] rows, or none if the matrix has no blocks.
	parts []*stripProduct
}

// Load takes a copy of the weights and of an optional bias, if the matrix has blocks.
func (p *BlockProduct) Load(m *Matrix, weights, bias []float32) {
	if p.m != m {
		if *p = (BlockProduct{m: m}); m.HasBlocks() {
			for rows := range slices.Chunk(m.stripRows(Width), blockRows) {
				p.parts = append(p.parts, newStripProduct([][]bundle{rows}))
			}
		}
	}
	for _, part := range p.parts {
		part.load(weights)
		part.loadBias(bias, Width)
	}
}

// IsLoaded reports whether the last matrix had blocks.
func (p *BlockProduct) IsLoaded() bool { return p.parts != nil }

// Mul sets y to act(W x + bias). Unless slopes is nil, it sets those as [Activation.Tangent] does.
func (p *BlockProduct) Mul(threads int, y, slopes, x []Lanes, act Activation) {
	tasks := len(y) / p.m.rows * len(p.parts)
	if threads == 1 { // spares Predict the closure
		for task := range tasks {
			p.mul(task, y, slopes, x, act)
		}
		return
	}
	parallel.For(threads, tasks, func(task int) { p.mul(task, y, slopes, x, act) })
}

func (p *BlockProduct) mul(task int, y, slopes, x []Lanes, act Activation) {
	m, tile, part := p.m, task/len(p.parts), task%len(p.parts)
	own := func(batch []Lanes) []Lanes {
		return Tile(batch, m.rows, tile)[part*blockRows : min((part+1)*blockRows, m.rows)]
	}
	clamp, applied := act.Clamp()
	if slopes != nil {
		clamp = NoClamp
	}
	p.parts[part].set(Floats(Tile(y, m.rows, tile)), nil, Floats(Tile(x, m.cols, tile)), sideBySide(Width), clamp)
	if slopes != nil {
		act.Tangent(own(y), own(slopes))
	} else if applied != act {
		act.Apply(own(y))
	}
}
