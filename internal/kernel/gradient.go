package kernel

import (
	"sync"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// A Gradient accumulates the gradient of a matrix's weights: for each edge, the
// sum over samples of dz at its row times x at its column.
//
// It keeps several partial sums, so that threads can each add their own tiles
// without touching another core's cache. The parts are summed in order, so the
// result depends on their number and not on the threads.
type Gradient struct {
	m     *Matrix
	parts []part
}

type part struct {
	sums    []float32 // one per edge; for a dense matrix, Lanes by strip, then by row
	started bool
}

// Reset starts a sum for the matrix, in the given number of parts.
func (g *Gradient) Reset(m *Matrix, parts int) {
	g.m, g.parts = m, resize(g.parts, parts)
	size := len(m.offsets) + len(m.masks)*Width // one of the two is empty
	for i := range g.parts {
		g.parts[i] = part{sums: resize(g.parts[i].sums, size)}
	}
}

// Add adds a batch to one part. Different parts may be added to concurrently.
func (g *Gradient) Add(threads, part int, dz, x []Lanes) {
	parallel.For(threads, g.tasks(), func(task int) { g.add(part, task, dz, x) })
	g.parts[part].started = true
}

// Compute sets dst to the gradient for one batch.
func (g *Gradient) Compute(threads int, dst []float32, m *Matrix, dz, x []Lanes) {
	// Two parts keep a sparse layer's tiles on the cores that computed them.
	// A dense layer's sums are larger than its tiles, so it is better off with one.
	tiles := len(dz) / m.rows
	parts := min(2, tiles)
	if m.Dense() {
		parts = 1
	}
	g.Reset(m, parts)
	tasks := g.tasks()
	parallel.For(threads, parts*tasks, func(task int) {
		p := task / tasks
		from, to := p*tiles/parts, (p+1)*tiles/parts
		g.add(p, task%tasks, dz[from*m.rows:to*m.rows], x[from*m.cols:to*m.cols])
	})
	for p := range g.parts {
		g.parts[p].started = true
	}
	g.Sum(threads, dst)
}

func (g *Gradient) tasks() int {
	if g.m.Dense() {
		return g.m.strips()
	}
	return spans(g.m.Edges())
}

// squares holds scratch space for turning Width neurons of a tile on their side.
var squares = sync.Pool{New: func() any { return new([Width]Lanes) }}

func (g *Gradient) add(p, task int, dz, x []Lanes) {
	m, sums, started := g.m, g.parts[p].sums, g.parts[p].started
	tiles := len(dz) / m.rows
	require(tiles > 0 && len(dz) == tiles*m.rows && len(x) == tiles*m.cols, "a gradient's batches do not fit its matrix")
	if !m.Dense() {
		from, to := task*spanLength, min((task+1)*spanLength, len(sums))
		for t := range tiles {
			active.dots(sums[from:to], Tile(dz, m.rows, t), Tile(x, m.cols, t),
				m.rowOffsets[from:to], m.offsets[from:to], started || t > 0)
		}
		return
	}
	// With a strip's columns in the lanes, the sum over samples is an ordinary
	// product whose weights are dz.
	square := squares.Get().(*[Width]Lanes)
	defer squares.Put(square)
	strip := Tile(AsLanes(sums), m.rows, task)
	for t := range tiles {
		columns := Tile(x, m.cols, t)[task*Width:]
		Interleave(square[:], len(columns), func(c int) []float32 { return columns[c][:] })
		var base []Lanes
		if started || t > 0 {
			base = strip
		}
		active.product(strip, square[:], base, nil, Floats(Tile(dz, m.rows, t)), Width, 1)
	}
}

// Sum writes the total of all parts to dst, one value per edge. It uses them up.
func (g *Gradient) Sum(threads int, dst []float32) {
	m := g.m
	require(len(dst) == m.Edges(), "a gradient needs one value per edge")
	for _, p := range g.parts {
		if !p.started {
			clear(p.sums)
		}
	}
	if !m.Dense() {
		g.sumParts(threads, dst)
		return
	}
	total, strips := g.parts[0].sums, m.strips()
	if len(g.parts) > 1 {
		g.sumParts(threads, total)
	}
	parallel.For(threads, len(m.blocks), func(b int) {
		for r := m.blocks[b].first; r < m.blocks[b].end; r++ {
			active.compress(dst[m.start[r]:m.start[r+1]], AsLanes(total)[r:], m.rows, m.masks[r*strips:][:strips])
		}
	})
}

func (g *Gradient) sumParts(threads int, dst []float32) {
	forSpans(threads, len(dst), func(from, to int) {
		sum := g.parts[0].sums[from:to]
		if len(g.parts) == 1 {
			copy(dst[from:to], sum)
		}
		for _, p := range g.parts[1:] {
			Add(dst[from:to], sum, p.sums[from:to])
			sum = dst[from:to]
		}
	})
}

// RowSums adds up the lanes of each neuron, which gives a bias its gradient.
type RowSums struct {
	neurons     int
	rows, zeros []uint32 // padded to a multiple of dotGroup
	ones        []Lanes
	byTile      [][]float32
}

// NewRowSums returns a RowSums for a batch of the given size.
func NewRowSums(neurons, tiles int) *RowSums {
	padded := roundUp(neurons, dotGroup)
	r := &RowSums{neurons, make([]uint32, padded), make([]uint32, padded), make([]Lanes, 1), nil}
	for i := range neurons {
		r.rows[i] = uint32(i) * offsetScale
	}
	for s := range Width {
		r.ones[0][s] = 1
	}
	for range tiles {
		r.byTile = append(r.byTile, make([]float32, padded))
	}
	return r
}

// SetTile takes the sums of tile t. Different tiles may be set concurrently.
func (r *RowSums) SetTile(t int, tile []Lanes) {
	require(len(tile) == r.neurons, "row sums do not fit their tile")
	active.dots(r.byTile[t], tile, r.ones, r.rows, r.zeros, false)
}

// Sum writes each neuron's total over all tiles to dst.
func (r *RowSums) Sum(dst []float32) {
	copy(dst, r.byTile[0])
	for _, sums := range r.byTile[1:] {
		Add(dst, dst, sums[:r.neurons])
	}
}
