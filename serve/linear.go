package serve

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A linear is the op W x + b. Sparse layers, scalings, normalizations and selections all become one.
type linear struct {
	sources int
	rows    [][]term // each by ascending source
	bias    []float32
	product
}

type term struct {
	source int32
	weight float32
}

// diagonal returns the function that gives each value its own factor and shift.
func diagonal(factors, shifts []float32) *linear {
	m := &linear{sources: len(factors), rows: make([][]term, len(factors)), bias: shifts}
	for i, factor := range factors {
		if factor != 0 {
			m.rows[i] = []term{{int32(i), factor}}
		}
	}
	return m
}

// selection returns the function whose result i is source from[i], or zero where that is negative.
func selection(sources int, from []int) *linear {
	m := &linear{sources: sources, rows: make([][]term, len(from)), bias: make([]float32, len(from))}
	for i, source := range from {
		if source >= 0 {
			m.rows[i] = []term{{int32(source), 1}}
		}
	}
	return m
}

func (m *linear) edges() int { return lists.Sum(m.rows, func(row []term) int { return len(row) }) }

// edgesAfter returns at most how many edges [linear.after] gives.
func (m *linear) edgesAfter(first *linear) int {
	return lists.Sum(m.rows, func(row []term) int { return lists.Sum(row, func(t term) int { return len(first.rows[t.source]) }) })
}

// after returns the function that applies first, and then m.
func (m *linear) after(first *linear) *linear {
	both := &linear{sources: first.sources}
	for i, row := range m.rows {
		var terms []term
		bias := float64(m.bias[i])
		for _, t := range row {
			bias += float64(t.weight) * float64(first.bias[t.source])
			for _, inner := range first.rows[t.source] {
				terms = append(terms, term{inner.source, t.weight * inner.weight})
			}
		}
		both.rows, both.bias = append(both.rows, merged(terms)), append(both.bias, float32(bias))
	}
	return both
}

// merged sorts terms in place, and adds up those of one source.
func merged(terms []term) []term {
	slices.SortStableFunc(terms, func(a, b term) int { return int(a.source - b.source) })
	row := terms[:0]
	for _, t := range terms {
		if last := len(row) - 1; last >= 0 && row[last].source == t.source {
			row[last].weight += t.weight
		} else {
			row = append(row, t)
		}
	}
	return row
}

// used returns the sources that have an edge, and at least one.
func (m *linear) used() []int {
	used := make([]bool, m.sources)
	for _, row := range m.rows {
		for _, t := range row {
			used[t.source] = true
		}
	}
	used[0] = used[0] || !slices.Contains(used, true)
	return lists.Marked(used)
}

// keep drops all sources but the used ones, and numbers those anew.
func (m *linear) keep(used []int) {
	place := make([]int32, m.sources)
	for i, source := range used {
		place[source] = int32(i)
	}
	for _, row := range m.rows {
		for i, t := range row {
			row[i].source = place[t.source]
		}
	}
	m.sources = len(used)
}

// matrix returns the rows as the kernels take them, and lets go of them.
func (m *linear) matrix() (*kernel.Matrix, []float32) {
	start, sources, weights := []int32{0}, make([]int32, 0, m.edges()), make([]float32, 0, m.edges())
	for _, row := range m.rows {
		for _, t := range row {
			sources, weights = append(sources, t.source), append(weights, t.weight)
		}
		start = append(start, int32(len(sources)))
	}
	m.rows = nil
	return kernel.NewMatrix(start, sources, m.sources), weights
}

func (m *linear) prepare(*node) (scratch int) {
	matrix, weights := m.matrix()
	m.product = newProduct(matrix, weights, m.bias)
	return m.solo.Scratch()
}

func (m *linear) run(w *workspace, n *node) { m.mul(w, w.value(n), w.value(n.from[0])) }

// A product is a matrix with weights, ready for one sample and for a tile.
type product struct {
	solo    *kernel.SoloProduct
	tiled   kernel.Product
	offsets []float32
}

func newProduct(m *kernel.Matrix, weights, bias []float32) product {
	p := product{solo: kernel.NewSoloProduct(m, weights, bias), offsets: bias}
	p.tiled.Load(1, m, weights)
	return p
}

func (p *product) mul(w *workspace, y, x []float32) {
	if w.each == 1 {
		p.solo.Mul(y, x, w.scratch)
		return
	}
	p.tiled.Mul(1, kernel.AsLanes(y), kernel.AsLanes(x), nil, p.offsets, kernel.Identity)
}
