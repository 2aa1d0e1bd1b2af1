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
	sums    []float32 // in the order of the quads; for a dense matrix, Lanes by strip, then by row
	started bool
}

// Reset starts a sum for the matrix, in the given number of parts.
func (g *Gradient) Reset(m *Matrix, parts int) {
	g.m, g.parts = m, resize(g.parts, parts)
	size := len(m.masks) * Width
	if !m.Dense() {
		size = len(m.quads().columns)
	}
	for i := range g.parts {
		g.parts[i] = part{sums: resize(g.parts[i].sums, size)}
	}
}

// Add adds a batch to one part. Different parts may be added to concurrently.
func (g *Gradient) Add(threads, part int, dz, x []Lanes) {
	tasks := g.tasks(threads)
	parallel.For(threads, tasks, func(task int) { g.add(part, task, tasks, dz, x, ahead{}) })
	g.parts[part].started = true
}

// addTile is Add for one tile on one thread, which fetches some memory meanwhile.
func (g *Gradient) addTile(part int, dz, x []Lanes, next ahead) {
	g.add(part, 0, 1, dz, x, next)
	g.parts[part].started = true
}

// Compute sets dst to the gradient for one batch.
func (g *Gradient) Compute(threads int, dst []float32, m *Matrix, dz, x []Lanes) {
	// Two parts keep a large sparse layer's tiles on the cores that computed them.
	// A dense layer's sums are larger than its tiles, so it is better off with one.
	tiles := len(dz) / m.rows
	parts := max(1, min(2, tiles/2))
	if m.Dense() {
		parts = 1
	}
	g.Reset(m, parts)
	tasks := g.tasks(threads / parts)
	parallel.For(threads, parts*tasks, func(task int) {
		p := task / tasks
		from, to := p*tiles/parts, (p+1)*tiles/parts
		g.add(p, task%tasks, tasks, dz[from*m.rows:to*m.rows], x[from*m.cols:to*m.cols], ahead{})
	})
	for p := range g.parts {
		g.parts[p].started = true
	}
	g.Sum(threads, dst)
}

// tasks returns the number of pieces that a part is cut into for some threads. It has no effect on the sums.
func (g *Gradient) tasks(threads int) int {
	if m := g.m; m.Dense() {
		return m.strips() * max(1, min(threads/m.strips(), m.rows*Width/(2*fineEdges)))
	}
	edges := len(g.parts[0].sums)
	return max(spans(edges/2), min(threads, edges/fineEdges))
}

// squares holds scratch space for turning Width neurons of a tile on their side.
var squares = sync.Pool{New: func() any { return new([Width]Lanes) }}

func (g *Gradient) add(p, task, tasks int, dz, x []Lanes, next ahead) {
	m, sums, started := g.m, g.parts[p].sums, g.parts[p].started
	tiles := len(dz) / m.rows
	require(tiles > 0 && len(dz) == tiles*m.rows && len(x) == tiles*m.cols, "a gradient's batches do not fit its matrix")
	if !m.Dense() {
		q, groups := m.quads(), len(sums)/dotGroup
		from, to := task*groups/tasks*dotGroup, (task+1)*groups/tasks*dotGroup
		for t := range tiles {
			if t+1 < tiles {
				next = ahead{nextTile(dz, m.rows, t), nextTile(x, m.cols, t)}
			}
			active.dots(sums[from:to], Tile(dz, m.rows, t), Tile(x, m.cols, t), q.rows[from/quad:to/quad], q.columns[from:to],
				started || t > 0, next.after(0, to-from))
		}
		return
	}
	// With a strip's columns in the lanes, the sum over samples is an ordinary
	// product whose weights are dz.
	square := squares.Get().(*[Width]Lanes)
	defer squares.Put(square)
	cuts := tasks / m.strips()
	first, end := task%cuts*m.rows/cuts, (task%cuts+1)*m.rows/cuts
	strip := Tile(AsLanes(sums), m.rows, task/cuts)[first:end]
	for t := range tiles {
		transpose(square[:], Tile(x, m.cols, t)[task/cuts*Width:])
		var base []Lanes
		if started || t > 0 {
			base = strip
		}
		active.product(strip, square[:], base, nil, Floats(Tile(dz, m.rows, t)[first:end]), Width, 1)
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
	total, rest := g.parts[0].sums, g.parts[1:]
	var last []float32 // which a sparse matrix adds as it goes
	if !m.Dense() && len(rest) > 0 {
		last, rest = rest[len(rest)-1].sums, rest[:len(rest)-1]
	}
	if len(rest) > 0 {
		forSpans(threads, len(total), func(from, to int) {
			for _, p := range rest {
				Add(total[from:to], total[from:to], p.sums[from:to])
			}
		})
	}
	if !m.Dense() {
		q, pieces := m.quads(), spans(m.Edges())
		parallel.For(threads, pieces, func(i int) { q.sum(dst, total, last, i*len(q.places)/pieces, (i+1)*len(q.places)/pieces) })
		return
	}
	strips, blocks := m.strips(), m.blocksFor(threads, 1)
	parallel.For(threads, len(blocks), func(b int) {
		for r := blocks[b].first; r < blocks[b].end; r++ {
			active.compress(dst[m.start[r]:m.start[r+1]], AsLanes(total)[r:], m.rows, m.masks[r*strips:][:strips])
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

// Range returns the neurons of a cut.
func (r *RowSums) Range(c parallel.Cut) (from, to int) {
	from, to = c.Range(len(r.rows) / dotGroup)
	return from * dotGroup, min(to*dotGroup, r.neurons)
}

// SetTile takes the sums of a cut of tile t. Different ones may be set concurrently.
func (r *RowSums) SetTile(t int, tile []Lanes, c parallel.Cut) {
	require(len(tile) == r.neurons, "row sums do not fit their tile")
	from, to := r.Range(c)
	active.dots(r.byTile[t][from:roundUp(to, dotGroup)], r.ones, tile, r.zeros, r.rows[from:], false, fetch{})
}

// Sum writes each neuron's total over all tiles to dst.
func (r *RowSums) Sum(dst []float32) {
	copy(dst, r.byTile[0])
	for _, sums := range r.byTile[1:] {
		Add(dst, dst, sums[:r.neurons])
	}
}
