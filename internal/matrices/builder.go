package matrices

import "slices"

// A Builder gathers a sparse matrix row by row. Each row has memory of its own, so none is copied as the matrix grows.
type Builder struct {
	columns  [][]int32
	values   [][]float64
	nonzeros int
}

// AddRow adds a row from its cells, which it sorts by column. Their Row is not looked at.
// If two have one column, it returns that column and false.
func (b *Builder) AddRow(cells []Cell) (twice int, ok bool) {
	slices.SortFunc(cells, func(a, b Cell) int { return a.Column - b.Column })
	n := 0
	for i, c := range cells {
		if i > 0 && c.Column == cells[i-1].Column {
			return c.Column, false
		} else if c.Value != 0 {
			n++
		}
	}
	columns, values := make([]int32, 0, n), make([]float64, 0, n)
	for _, c := range cells {
		if c.Value != 0 {
			columns, values = append(columns, int32(c.Column)), append(values, c.Value)
		}
	}
	b.columns, b.values, b.nonzeros = append(b.columns, columns), append(b.values, values), b.nonzeros+n
	return 0, true
}

// Matrix returns some columns of the rows, from a first one on.
func (b *Builder) Matrix(first, columns int) Matrix {
	m := Matrix{Rows: len(b.values), Columns: columns, Nonzeros: func() int { return b.nonzeros }}
	m.AppendRow = func(cells []Cell, row int) []Cell {
		for k, stored := range b.columns[row] {
			if column := int(stored) - first; 0 <= column && column < columns {
				cells = append(cells, Cell{row, column, b.values[row][k]})
			}
		}
		return cells
	}
	m.At = func(row, column int) float64 {
		if k, found := slices.BinarySearch(b.columns[row], int32(first+column)); found {
			return b.values[row][k]
		}
		return 0
	}
	m.Cells = m.byRows()
	return m
}
