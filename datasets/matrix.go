package datasets

import (
	"cmp"
	"fmt"

	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/npy"
	"github.com/coppice-ml/coppice/internal/table"
)

// A block is some columns without names: an array, a sparse matrix, or a list of labels.
type block struct {
	rows, columns int
	// shape is that of one row.
	shape []int
	text  func(row, column int) string
	// numbers is nil for a block of text.
	numbers *matrices.Matrix
	// array is nil unless the block is one of NumPy's.
	array *npy.Array
}

func textBlock(cells []string) *block {
	return &block{rows: len(cells), columns: 1, text: func(row, _ int) string { return cells[row] }}
}

func matrixBlock(m matrices.Matrix) *block {
	text := func(row, column int) string { return table.Numeric.Spell(table.Value{Number: m.At(row, column)}) }
	return &block{rows: m.Rows, columns: m.Columns, shape: []int{m.Columns}, text: text, numbers: &m}
}

func arrayBlock(a *npy.Array) *block {
	b := &block{rows: a.Rows, columns: a.Columns, shape: a.Shape()[1:], array: a}
	if a.IsText() {
		b.text = func(row, column int) string { return notation.Clean(a.Text(row, column)) }
		return b
	}
	b.numbers = new(matrices.Dense(a.Rows, a.Columns, a.Number))
	b.text = func(row, column int) string {
		return table.Numeric.Spell(table.Value{Number: a.Number(row, column), Text: a.Digits(row, column)})
	}
	return b
}

// view returns a block of another size, each of whose cells stands at some place of this one.
func (b *block) view(rows, columns int, at func(row, column int) (int, int)) *block {
	v := &block{rows: rows, columns: columns, text: func(row, column int) string { return b.text(at(row, column)) }}
	if b.numbers != nil {
		v.numbers = new(
			matrices.Dense(rows, columns, func(row, column int) float64 { return b.numbers.At(at(row, column)) }),
		)
	}
	return v
}

// named returns the block's columns, which go by a prefix and their numbers.
func (b *block) named(prefix string) []table.Column {
	return lists.Map(lists.Indices(b.columns), func(k int) table.Column {
		c := table.Column{
			Name: fmt.Sprint(prefix, k+1),
			Rows: b.rows,
			Text: func(row int) string { return b.text(row, k) },
		}
		if b.numbers != nil {
			c.Type, c.Number = table.Numeric, func(row int) float64 { return b.numbers.At(row, k) }
		}
		return c
	})
}

// blockSheet puts features and, if y is not nil, their targets side by side.
func blockSheet(x, y *block) (*sheet, error) {
	const rowBytes = 64
	if err := cmp.Or(checkWidth(x.columns), memory.Check("the table", rowBytes*float64(x.rows))); err != nil {
		return nil, err
	}
	s := &sheet{Frame: table.NewFrame(x.named(""), x.rows), shape: x.shape}
	s.Unnamed, s.Matrix = true, x.numbers
	if y == nil {
		return s, nil
	}
	return s, s.addTargets(y)
}

// addTargets sets some further columns apart as the targets.
func (s *sheet) addTargets(y *block) error {
	if y.rows == 1 && y.columns == s.Rows { // MATLAB's vectors lie either way
		y = y.view(s.Rows, 1, func(row, _ int) (int, int) { return 0, row })
	}
	if y.rows != s.Rows || y.columns > limit.Columns {
		return fmt.Errorf("there are %d × %d targets, want a row for each of the %d samples", y.rows, y.columns, s.Rows)
	}
	s.Columns, s.targets = append(s.Columns, y.named("y")...), y.columns
	return nil
}
