package matrices

import (
	"errors"
	"iter"
	"math"
	"slices"
	"sync"
)

// A Matrix is dense or sparse, and gives its cells that are not zero.
type Matrix struct {
	Rows, Columns int
	// Cells yields them all. A sparse matrix may yield a place twice, for the sum.
	Cells iter.Seq[Cell]
	// AppendRow adds those of one row, by ascending column, each place once.
	AppendRow func(cells []Cell, row int) []Cell
	// At returns one value, and Nonzeros a number that the cells do not exceed.
	At       func(row, column int) float64
	Nonzeros func() int
}

// A Cell is a value and its place, from 0.
type Cell struct {
	Row, Column int
	Value       float64
}

// Dense returns the matrix of a function's values.
func Dense(rows, columns int, at func(row, column int) float64) Matrix {
	m := Matrix{Rows: rows, Columns: columns, At: at}
	m.AppendRow = func(cells []Cell, row int) []Cell {
		for column := range columns {
			if v := at(row, column); math.Float64bits(v) != 0 { // fingerprints tell -0 from 0
				cells = append(cells, Cell{row, column, v})
			}
		}
		return cells
	}
	m.Cells = m.byRows()
	m.Nonzeros = sync.OnceValue(func() (n int) {
		var cells []Cell
		for row := range rows {
			cells = m.AppendRow(cells[:0], row)
			n += len(cells)
		}
		return n
	})
	return m
}

func (m Matrix) byRows() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		var cells []Cell
		for row := range m.Rows {
			cells = m.AppendRow(cells[:0], row)
			for _, c := range cells {
				if c.Value != 0 && !yield(c) {
					return
				}
			}
		}
	}
}

// A vector is some numbers that stay as the file has them.
type vector struct {
	len int
	at  func(i int) float64
}

var errDamaged = errors.New("a matrix is damaged: its parts do not fit its size")

// sparse returns the matrix with a value at each of some rows and columns.
func sparse(shape, rows, columns, values vector) (Matrix, error) {
	if shape.len != 2 || min(rows.len, columns.len) < values.len || values.len > math.MaxInt32 {
		return Matrix{}, errDamaged
	}
	height, width := shape.at(0), shape.at(1)
	if !(1 <= min(height, width) && max(height, width) <= math.MaxInt32) {
		return Matrix{}, errDamaged
	}
	m := Matrix{Rows: int(height), Columns: int(width), Nonzeros: func() int { return values.len }}
	within := func(place float64, end int) bool { return 0 <= place && place < float64(end) }
	for i := range values.len {
		if !within(rows.at(i), m.Rows) || !within(columns.at(i), m.Columns) {
			return Matrix{}, errDamaged
		}
	}
	m.Cells = func(yield func(Cell) bool) {
		for i := range values.len {
			if v := values.at(i); v != 0 && !yield(Cell{int(rows.at(i)), int(columns.at(i)), v}) {
				return
			}
		}
	}
	index := sync.OnceValue(func() rowIndex { return indexRows(vector{values.len, rows.at}, m.Rows) })
	m.AppendRow = func(cells []Cell, row int) []Cell {
		start := len(cells)
		index().each(row, func(i int) { cells = append(cells, Cell{row, int(columns.at(i)), values.at(i)}) })
		return cells[:start+len(summed(cells[start:]))]
	}
	m.At = func(row, column int) (sum float64) {
		index().each(row, func(i int) {
			if int(columns.at(i)) == column {
				sum += values.at(i)
			}
		})
		return sum
	}
	return m, nil
}

// summed sorts the cells of a row, and adds up those at one place.
func summed(cells []Cell) []Cell {
	slices.SortStableFunc(cells, func(a, b Cell) int { return a.Column - b.Column })
	kept := cells[:0]
	for _, c := range cells {
		if last := len(kept) - 1; last >= 0 && kept[last].Column == c.Column {
			kept[last].Value += c.Value
		} else {
			kept = append(kept, c)
		}
	}
	return kept
}

// A rowIndex lists the values of a sparse matrix row by row. Its order is nil if they already lie so.
type rowIndex struct{ starts, order []int32 }

// indexRows is a counting sort.
func indexRows(rows vector, height int) rowIndex {
	x, sorted, last := rowIndex{starts: make([]int32, height+1)}, true, 0
	for i := range rows.len {
		row := int(rows.at(i))
		x.starts[row+1]++
		sorted, last = sorted && last <= row, row
	}
	for row := range height {
		x.starts[row+1] += x.starts[row]
	}
	if sorted {
		return x
	}
	x.order = make([]int32, rows.len)
	next := slices.Clone(x.starts)
	for i := range rows.len {
		row := int(rows.at(i))
		x.order[next[row]] = int32(i)
		next[row]++
	}
	return x
}

func (x rowIndex) each(row int, put func(i int)) {
	for i := x.starts[row]; i < x.starts[row+1]; i++ {
		if x.order == nil {
			put(int(i))
		} else {
			put(int(x.order[i]))
		}
	}
}

// expanded returns the row of each of at most n values, from where each row starts.
func expanded(starts vector, n int) vector {
	rows := make([]int32, 0, n)
	for row := 1; row < starts.len; row++ {
		for end := starts.at(row); float64(len(rows)) < end && len(rows) < n; {
			rows = append(rows, int32(row-1))
		}
	}
	return vector{len(rows), func(i int) float64 { return float64(rows[i]) }}
}
