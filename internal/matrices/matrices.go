// Package matrices reads the matrices, dense or sparse, that NumPy, SciPy and MATLAB save.
package matrices

import (
	"errors"
	"fmt"
	"io"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/npy"
)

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
		return map[string]Matrix{"array": Dense(a.Rows, a.Columns, a.Number)}, nil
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

func readArchive(content []byte) (map[string]Matrix, error) {
	archive, err := npy.Open(content)
	if err != nil {
		return nil, err
	}
	if IsSciPy(archive) {
		m, err := ReadSciPy(archive)
		return map[string]Matrix{"matrix": m}, err
	}
	all := map[string]Matrix{}
	for name, read := range archive {
		a, err := read()
		if err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
		if isMatrix(a) {
			all[name] = Dense(a.Rows, a.Columns, a.Number)
		}
	}
	return all, nil
}

// IsSciPy reports whether an archive is one of scipy.sparse.save_npz.
func IsSciPy(archive npy.Archive) bool {
	return archive["format"] != nil && archive["data"] != nil && archive["shape"] != nil
}

// ReadSciPy reads what scipy.sparse.save_npz writes.
func ReadSciPy(archive npy.Archive) (Matrix, error) {
	var format string
	parts := map[string]vector{}
	for _, name := range []string{"format", "shape", "data", "indptr", "indices", "row", "col", "coords"} {
		if archive[name] == nil {
			continue
		}
		a, err := archive[name]()
		switch {
		case errors.Is(err, npy.ErrEmpty): // a matrix of zeros
		case err != nil:
			return Matrix{}, fmt.Errorf("array %q: %w", name, err)
		case a.IsText():
			format = a.Text(0, 0)
		case name == "coords" && a.Rows == 2:
			parts["row"] = vector{a.Columns, func(i int) float64 { return a.Number(0, i) }}
			parts["col"] = vector{a.Columns, func(i int) float64 { return a.Number(1, i) }}
		default:
			parts[name] = vector{a.Rows, func(i int) float64 { return a.Number(i, 0) }}
		}
	}
	shape, values := parts["shape"], parts["data"]
	switch format {
	case "csr":
		return sparse(shape, expanded(parts["indptr"], values.len), parts["indices"], values)
	case "csc":
		return sparse(shape, parts["indices"], expanded(parts["indptr"], values.len), values)
	case "coo":
		return sparse(shape, parts["row"], parts["col"], values)
	}
	return Matrix{}, fmt.Errorf("the sparse format is %q, want csr, csc or coo, as tocsr() makes it", format)
}
