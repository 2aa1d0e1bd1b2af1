package kernel

import "github.com/coppice-ml/coppice/internal/lists"

// dotQuad is the number of edges whose gradients are computed side by side.
const dotQuad = 4

// stripDots give the gradient of a stripProduct's weights, in an order of their own.
type stripDots struct {
	blocks []dotBlock
	size   int // of the sums
	rows   int // of all blocks
}

// A dotBlock is a list of rows, each the offset of a strip and a number of terms. Each term has a source and an edge.
type dotBlock struct {
	rows    [][2]uint32
	offsets []uint32
	edges   []int32
}

func newStripDots(terms []term) *stripDots {
	d := stripDotsOf(lists.Map(byRow(terms), func(rows []bundle) (b dotBlock) {
		byLength(rows)
		for _, row := range rows {
			b.offsets, b.edges = append(b.offsets, row.sources...), append(b.edges, row.edges...)
			for len(b.edges)%dotQuad != 0 {
				b.offsets, b.edges = append(b.offsets, row.sources[0]), append(b.edges, noEdge)
			}
			b.rows = append(b.rows, [2]uint32{row.targets[0], uint32(roundUp(len(row.sources), dotQuad))})
		}
		return b
	}))
	return &d
}

func stripDotsOf(blocks []dotBlock) stripDots {
	d := stripDots{blocks: blocks}
	for _, b := range blocks {
		d.size, d.rows = d.size+len(b.edges), d.rows+len(b.rows)
	}
	return d
}

// add adds to each term's sum the dot products of some strips of dz and x. The kernel asks for the next memory once
// for each line of dz.
func (d *stripDots) add(sums, dz, x []float32, strips int, a ahead) {
	lines := strip * Depth() / lineFloats
	next := a.over(d.rows * strips * lines)
	for i := range d.blocks {
		b := &d.blocks[i]
		for at := 0; at < strips*strip*Depth(); at += strip * Depth() {
			active.stripDots(sums[:len(b.edges)], dz[at:], x[at:], b.offsets, b.rows, next)
			next = advanced(next, len(b.rows)*lines)
		}
		sums = sums[len(b.edges):]
	}
}

// sort writes sums to grad in the order of the edges.
func (d *stripDots) sort(grad, sums []float32) {
	for _, b := range d.blocks {
		for k, e := range b.edges {
			if e != noEdge {
				grad[e] = sums[k]
			}
		}
		sums = sums[len(b.edges):]
	}
}

// plainStripDots returns the plain kernel for strips of some size.
func plainStripDots(size int) func(g, dz, x []float32, offsets []uint32, rows [][2]uint32, _ fetch) {
	return func(g, dz, x []float32, offsets []uint32, rows [][2]uint32, _ fetch) {
		for _, r := range rows {
			for i, offset := range offsets[:r[1]] {
				for k := 0; k < size; k += Width {
					g[i] += dot((*Lanes)(dz[r[0]:][k:]), (*Lanes)(x[offset:][k:]))
				}
			}
			g, offsets = g[r[1]:], offsets[r[1]:]
		}
	}
}
