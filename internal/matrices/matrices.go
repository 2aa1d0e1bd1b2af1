// Package matrices reads the matrices, dense or sparse, that NumPy, SciPy and MATLAB save.
package matrices

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/npy"
)

// A Matrix yields its cells that are not zero. A sparse one may yield a place twice, for the sum.
type Matrix struct {
	Rows, Columns int
	Cells         iter.Seq[Cell]
}

// A Cell is a value and its place, from 0.
type Cell struct {
	Row, Column int
	Value       float64
}

// Read returns, by name, the matrices of numbers in a file of one of these formats of package files:
// NumPyArray, NumPyArchive and MATLAB.
func Read(format string, r io.Reader) (map[string]Matrix, error) {
	if format == files.NumPyArray {
		a, err := npy.Read(r)
		if err == nil && !isMatrix(a) {
			err = fmt.Errorf("the array has the shape %v, want a matrix of numbers", a.Shape())
		}
		if err != nil {
			return nil, err
		}
		return map[string]Matrix{"array": dense(a.Rows, a.Columns, a.Number)}, nil
	}
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	if format == files.MATLAB {
		return readMATLAB(content)
	}
	return readArchive(content)
}

func isMatrix(a *npy.Array) bool { return len(a.Shape()) == 2 && !a.IsText() }

func dense(rows, columns int, at func(row, column int) float64) Matrix {
	return Matrix{rows, columns, func(yield func(Cell) bool) {
		for i := range rows * columns {
			if c := (Cell{i / columns, i % columns, at(i/columns, i%columns)}); c.Value != 0 && !yield(c) {
				return
			}
		}
	}}
}

// sparse returns the matrix with a value at each of some rows and columns.
func sparse(shape, rows, columns, values []float64) (Matrix, error) {
	if len(shape) != 2 || !(0 < slices.Min(shape) && slices.Max(shape) < 1<<31) || min(len(rows), len(columns)) < len(values) {
		return Matrix{}, errDamaged
	}
	for i := range values {
		if !(0 <= rows[i] && rows[i] < shape[0] && 0 <= columns[i] && columns[i] < shape[1]) {
			return Matrix{}, errDamaged
		}
	}
	return Matrix{int(shape[0]), int(shape[1]), func(yield func(Cell) bool) {
		for i, v := range values {
			if v != 0 && !yield(Cell{int(rows[i]), int(columns[i]), v}) {
				return
			}
		}
	}}, nil
}

var errDamaged = errors.New("a matrix is damaged: its parts do not fit its size")

// expanded returns the row of each of at most n values, from where each row starts.
func expanded(starts []float64, n int) (rows []float64) {
	for row := 1; row < len(starts); row++ {
		for float64(len(rows)) < starts[row] && len(rows) < n {
			rows = append(rows, float64(row-1))
		}
	}
	return rows
}

func readArchive(content []byte) (map[string]Matrix, error) {
	archive, err := npy.Open(content)
	if err != nil {
		return nil, err
	}
	arrays, all := map[string]*npy.Array{}, map[string]Matrix{}
	for name, read := range archive {
		a, err := read()
		if err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
		if arrays[name] = a; isMatrix(a) {
			all[name] = dense(a.Rows, a.Columns, a.Number)
		}
	}
	if format := arrays["format"]; format != nil && format.IsText() && arrays["data"] != nil {
		m, err := readSciPy(format.Text(0, 0), arrays)
		return map[string]Matrix{format.Text(0, 0): m}, err
	}
	return all, nil
}

// readSciPy reads what scipy.sparse.save_npz writes.
func readSciPy(format string, arrays map[string]*npy.Array) (Matrix, error) {
	get := func(name string) []float64 {
		a := arrays[name]
		if a == nil || a.IsText() {
			return nil
		}
		return lists.Map(lists.Indices(a.Rows*a.Columns), func(i int) float64 { return a.Number(i/a.Columns, i%a.Columns) })
	}
	shape, values := get("shape"), get("data")
	switch format {
	case "csr":
		return sparse(shape, expanded(get("indptr"), len(values)), get("indices"), values)
	case "csc":
		return sparse(shape, get("indices"), expanded(get("indptr"), len(values)), values)
	case "coo":
		return sparse(shape, get("row"), get("col"), values)
	}
	return Matrix{}, fmt.Errorf("the sparse format is %q, want csr, csc or coo, as tocsr() makes it", format)
}
