// Package tensors reads Gorgonia's tensors as plain slices.
package tensors

import (
	"fmt"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Elements returns the elements of a tensor in row-major order. The result
// shares the tensor's memory unless the tensor is a view or a scalar.
func Elements[T float32 | float64 | int](t tensor.Tensor) ([]T, error) {
	dense, ok := t.(*tensor.Dense)
	switch {
	case !ok || dense == nil:
		return nil, fmt.Errorf("got a %T, want a *tensor.Dense", t)
	case dense.Size() == 0 && !dense.IsScalar():
		return nil, fmt.Errorf("the tensor has shape %v, want at least one element", dense.Shape())
	case dense.DataOrder().IsColMajor():
		return nil, fmt.Errorf("the tensor of shape %v is column-major, want row-major", dense.Shape())
	case dense.IsMaterializable():
		dense = dense.Materialize().(*tensor.Dense)
	}
	switch data := dense.Data().(type) {
	case []T:
		return data, nil
	case T:
		return []T{data}, nil
	}
	return nil, fmt.Errorf("the tensor holds %v, want %T", dense.Dtype(), T(0))
}

// Vector returns a tensor on the memory of some values. Gorgonia cannot hold an empty
// one, so for no values there must be room for one.
func Vector(values []float32) *tensor.Dense {
	values = values[:max(len(values), 1)]
	return tensor.New(tensor.WithShape(len(values)), tensor.WithBacking(values))
}

// Memory returns a float32 value's own memory, for changing it in place.
func Memory(v gorgonia.Value) ([]float32, error) {
	switch v := v.(type) {
	case *gorgonia.F32:
		return unsafe.Slice((*float32)(v), 1), nil
	case *tensor.Dense:
		if v.Dtype() == tensor.Float32 && v.DataSize()+v.Size() > 0 && !v.IsMaterializable() && !v.DataOrder().IsColMajor() {
			return v.Float32s(), nil
		}
		return nil, fmt.Errorf("got %v of shape %v, want a row-major float32 tensor that is not a view", v.Dtype(), v.Shape())
	}
	return nil, fmt.Errorf("the value is a %T, want a float32 tensor", v)
}
