package samples

import (
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Sparse is a matrix in compressed rows, like SciPy's csr_matrix. Row i has the Indices and Values
// from Starts[i] up to Starts[i+1]. A row's indices ascend, and run from 0 to Features-1.
type Sparse struct {
	Features int
	Starts   []int
	Indices  []int32
	Values   []float32
}

func (x *Sparse) row(i int) ([]int32, []float32) {
	from, to := x.Starts[i], x.Starts[i+1]
	return x.Indices[from:to], x.Values[from:to]
}

func (x *Sparse) check() error {
	rows := len(x.Starts) - 1
	switch {
	case rows < 1:
		return errEmpty
	case x.Features < 1:
		return fmt.Errorf("there are %d features, want at least one", x.Features)
	case len(x.Indices) != len(x.Values):
		return fmt.Errorf("there are %d indices, want one for each of the %d values", len(x.Indices), len(x.Values))
	case x.Starts[0] != 0 || x.Starts[rows] != len(x.Values) || !slices.IsSorted(x.Starts):
		return fmt.Errorf("the rows' starts run from %d to %d, want them to ascend from 0 to %d", x.Starts[0], x.Starts[rows], len(x.Values))
	}
	for i := range rows {
		indices, values := x.row(i)
		for k, index := range indices {
			if index < 0 || int(index) >= x.Features || k > 0 && index <= indices[k-1] {
				return fmt.Errorf("row %d has the index %d, want ascending ones from 0 to %d", i, index, x.Features-1)
			}
			if v := float64(values[k]); math.IsNaN(v) || math.IsInf(v, 0) {
				return fmt.Errorf("row %d has %v at index %d, want a finite number", i, v, index)
			}
		}
	}
	return nil
}

// FromSparse returns a sparse classification set: a copy of the rows, each with a label from 0 to classes-1.
func FromSparse(x Sparse, labels []int, classes int) (*Set, error) {
	s, err := fromSparse(x)
	if err != nil {
		return nil, err
	}
	return withLabels(s, labels, classes)
}

// FromSparseTargets returns a sparse set: a copy of the rows and of their targets.
func FromSparseTargets(x Sparse, targets [][]float32) (*Set, error) {
	s, err := fromSparse(x)
	if err != nil {
		return nil, err
	}
	return withTargets(s, targets)
}

func fromSparse(x Sparse) (*Set, error) {
	if err := x.check(); err != nil {
		return nil, fmt.Errorf("features: %w", err)
	}
	x.Starts, x.Indices, x.Values = slices.Clone(x.Starts), slices.Clone(x.Indices), slices.Clone(x.Values)
	return &Set{shape: []int{x.Features}, features: x.Features, sparse: &x, rows: lists.Indices(len(x.Starts) - 1)}, nil
}

// IsSparse reports whether the set is stored as its values that are not zero. That goes for tables whose samples
// are wide and mostly zero, be it for their numbers or their categories.
func (s *Set) IsSparse() bool { return s.sparse != nil }

// AppendNonzeros adds to two lists the values of sample i that are not zero, by ascending feature.
// For a sparse set, its time follows their number.
func (s *Set) AppendNonzeros(features []int32, values []float32, i int) ([]int32, []float32) {
	s.eachFeature(i, func(f int, v float32) {
		if v != 0 {
			features, values = append(features, int32(f)), append(values, v)
		}
	})
	return features, values
}
