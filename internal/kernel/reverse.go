package kernel

import "github.com/coppice-ml/coppice/internal/parallel"

// A batch goes back through a sparse product a tile at a time if it has enough for some parts, each of tilesInPart or more.
const tilesInPart, leastParts, mostParts = 4, 4, 32

// ProductGradients are those of one batch. One that is not wanted is nil.
type ProductGradients struct {
	// Delta returns that of a tile's sums. It may use the room, which has a vector for each row of the matrix.
	Delta func(tile int, room []Lanes) []Lanes
	// Reads has the batches that it reads, which are fetched ahead. The second may be nil.
	Reads [2][]Lanes
	X, DX []Lanes

	Weights []float32
	// Edges and Rows hold the partial sums. The latter get each tile's.
	Edges *Gradient
	Rows  *RowSums
}

// ReversesByTile reports whether [Product.Reverse] suits a batch. A dense matrix has sums that are larger than its tiles.
func (p *Product) ReversesByTile(tiles int) bool {
	return !p.m.Dense() && tiles >= leastParts*tilesInPart
}

// Reverse takes all gradients from one tile before it goes on to the next, so the batch passes through the cache once.
// The number of tiles alone decides how the sums are divided.
func (p *Product) Reverse(threads int, g ProductGradients) {
	m, tiles := p.m, len(g.X)/p.m.cols
	require(p.ReversesByTile(tiles), "a batch is too small to go back by tiles")
	parts := min(tiles/tilesInPart, mostParts)
	if g.Weights != nil {
		g.Edges.Reset(m, parts)
	}
	var back *Product
	if g.DX != nil {
		p.LoadTransposed(threads)
		back = p.transposed()
	}
	parallel.For(threads, parts, func(part int) {
		space := scratch.borrow(m.rows * Width)
		defer scratch.Put(space)
		room := AsLanes(space.take(m.rows * Width))
		for t := part * tiles / parts; t < (part+1)*tiles/parts; t++ {
			dz := g.Delta(t, room)
			g.Rows.SetTile(t, dz, parallel.Cut{})
			if g.Weights != nil {
				g.Edges.addTile(part, dz, Tile(g.X, m.cols, t), ahead{nextTile(g.DX, m.cols, t-1), nextTile(g.Reads[1], m.rows, t)})
			}
			if g.DX == nil {
				continue
			}
			next, blocks := ahead{nextTile(g.X, m.cols, t), nextTile(g.Reads[0], m.rows, t)}, back.m.coarse()
			for b := range blocks {
				back.mulBlock(&blocks[b], Tile(g.DX, m.cols, t), dz, nil, nil, Identity, next)
			}
		}
	})
	if g.Weights != nil {
		g.Edges.Sum(threads, g.Weights)
	}
}
