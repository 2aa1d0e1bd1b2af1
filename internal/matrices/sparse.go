package matrices

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A vector starts a pass over some numbers of a file. It returns their count, and a function that gives one after another.
type vector func() (n int, next func() float64)

var errDamaged = errors.New("a matrix is damaged: its parts do not fit its size")

// expanded returns the row of each value, from where each row starts.
func expanded(starts vector) vector {
	return func() (int, func() float64) {
		n, next := starts()
		ends := lists.Map(lists.Indices(n), func(int) float64 { return next() })
		if n == 0 || ends[0] != 0 || !slices.IsSorted(ends) || ends[n-1] > math.MaxInt32 {
			return -1, nil
		}
		row, given := 0, 0
		return int(ends[n-1]), func() float64 {
			for given++; ends[row+1] < float64(given); {
				row++
			}
			return float64(row)
		}
	}
}

// compressed has the values of a sparse matrix row by row. Within a row they are in the order of the file.
type compressed struct {
	starts, columns []int32
	values          []float64
}

// maxEmptyRows bounds the memory that a few bytes of a file can ask for.
const maxEmptyRows = 1 << 24

// sparse returns the matrix with a value at each of some rows and columns. The rows and columns may run on for longer.
func sparse(shape, rows, columns, values vector) (Matrix, error) {
	dimensions, nextSize := shape()
	n, nextValue := values()
	if dimensions != 2 || n > math.MaxInt32 {
		return Matrix{}, errDamaged
	}
	height, width := nextSize(), nextSize()
	if !(1 <= min(height, width) && max(height, width) <= math.MaxInt32) {
		return Matrix{}, errDamaged
	} else if height > float64(n+maxEmptyRows) {
		return Matrix{}, fmt.Errorf("the matrix has %.0f rows for %d values, want at most %d rows without any", height, n, maxEmptyRows)
	}
	height, width = math.Floor(height), math.Floor(width)
	c := compressed{starts: make([]int32, int(height)+1)}
	count, nextRow := rows()
	if count < n {
		return Matrix{}, errDamaged
	}
	for range n { // a counting sort
		row := nextRow()
		if !(0 <= row && row < height) {
			return Matrix{}, errDamaged
		}
		c.starts[int(row)+1]++
	}
	for row := range int(height) {
		c.starts[row+1] += c.starts[row]
	}
	again, nextRow := rows()
	count, nextColumn := columns()
	if min(again, count) < n {
		return Matrix{}, errDamaged
	}
	c.columns, c.values = make([]int32, n), make([]float64, n)
	free := slices.Clone(c.starts)
	for range n {
		row, column := int(nextRow()), nextColumn()
		if !(0 <= column && column < width) || row < 0 || row >= int(height) || free[row] == c.starts[row+1] {
			return Matrix{}, errDamaged
		}
		c.columns[free[row]], c.values[free[row]] = int32(column), nextValue()
		free[row]++
	}
	return Matrix{Rows: int(height), Columns: int(width), Cells: c.cells, AppendRow: c.appendRow, At: c.at, Nonzeros: func() int { return n }}, nil
}

func (c compressed) cells(yield func(Cell) bool) {
	for row := range len(c.starts) - 1 {
		for i := c.starts[row]; i < c.starts[row+1]; i++ {
			if c.values[i] != 0 && !yield(Cell{row, int(c.columns[i]), c.values[i]}) {
				return
			}
		}
	}
}

func (c compressed) appendRow(cells []Cell, row int) []Cell {
	start := len(cells)
	for i := c.starts[row]; i < c.starts[row+1]; i++ {
		cells = append(cells, Cell{row, int(c.columns[i]), c.values[i]})
	}
	return cells[:start+len(summed(cells[start:]))]
}

func (c compressed) at(row, column int) (sum float64) {
	for i := c.starts[row]; i < c.starts[row+1]; i++ {
		if int(c.columns[i]) == column {
			sum += c.values[i]
		}
	}
	return sum
}

// summed sorts the cells of a row, and adds up those at one place.
func summed(cells []Cell) []Cell {
	slices.SortFunc(cells, func(a, b Cell) int { return a.Column - b.Column })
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
