package datasets

import (
	"fmt"
	"strconv"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/npy"
	"github.com/coppice-ml/coppice/internal/table"
)

// A block is some columns of a file that has no text to parse: an array, or a sparse matrix.
type block struct {
	rows, columns int
	// shape is that of one row.
	shape []int
	cell  func(row, column int) string
	// numbers is nil for an array of text.
	numbers *matrices.Matrix
	// array is nil unless the block is one of NumPy's.
	array *npy.Array
}

func spell(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }

func matrixBlock(m matrices.Matrix) *block {
	cell := func(row, column int) string { return spell(m.At(row, column)) }
	return &block{rows: m.Rows, columns: m.Columns, shape: []int{m.Columns}, cell: cell, numbers: &m}
}

func arrayBlock(a *npy.Array) *block {
	cell := func(row, column int) string { return cellOf(a, row, column) }
	b := &block{rows: a.Rows, columns: a.Columns, shape: a.Shape()[1:], cell: cell, array: a}
	if !a.IsText() {
		b.numbers = new(matrices.Dense(a.Rows, a.Columns, a.Number))
	}
	return b
}

func cellOf(a *npy.Array, row, column int) string {
	if a.IsText() {
		return notation.Clean(a.Text(row, column))
	}
	return spell(a.Number(row, column))
}

// targetNames names the columns of targets in a file that has no header.
func targetNames(n int) []string {
	return lists.Map(numbered(n), func(number string) string { return "y" + number })
}

// blockSheet puts features and, if y is not nil, their targets side by side. Its rows can be read again and again.
// Lines has that of each row in a file of text. If it is nil, they are the rows' numbers, from 1.
func blockSheet(x, y *block, lines []int) (*sheet, error) {
	if x.columns > maxColumns {
		return nil, fmt.Errorf("a row has %d values, want at most %d", x.columns, maxColumns)
	}
	const rowBytes = 64
	if err := memory.Check("the table", rowBytes*float64(x.rows)); err != nil {
		return nil, err
	}
	s := &sheet{unnamed: true, shape: x.shape, numbers: notation.WithPoint(), matrix: x.numbers, isTyped: true}
	if y != nil {
		if y.rows == 1 && y.columns == x.rows { // MATLAB's vectors lie either way
			across := y
			y = &block{rows: x.rows, columns: 1, cell: func(row, _ int) string { return across.cell(0, row) }}
		}
		if y.rows != x.rows || y.columns > maxColumns {
			return nil, fmt.Errorf("there are %d × %d targets, want a row for each of the %d samples", y.rows, y.columns, x.rows)
		}
		s.targets = targetNames(y.columns)
	}
	s.names = append(numbered(x.columns), s.targets...)
	row := func(i int) table.Row {
		r := table.Row{Line: i + 1, Index: i, Spell: func(column int) string {
			if column >= x.columns {
				return y.cell(i, column-x.columns)
			}
			return x.cell(i, column)
		}}
		if lines != nil {
			r.Line = lines[i]
		}
		return r
	}
	s.head = lists.Map(lists.Indices(min(x.rows, table.HeadRows)), row)
	s.rows = func(yield func(table.Row, error) bool) {
		for i := 0; i < x.rows && yield(row(i), nil); {
			i++
		}
	}
	return s, nil
}

// inBulk reports whether a column's values can be taken from the sheet's matrix, as numbers.
func (s *sheet) inBulk(place int) bool {
	return s.matrix != nil && place < s.matrix.Columns && !s.spelled[place]
}
