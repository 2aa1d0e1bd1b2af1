package datasets

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/tensors"
)

// FromTensors returns a copy of tensors whose first dimension counts samples.
// x holds float32 or float64. With classes above 0, y holds an int label for
// each sample; with classes at 0, it holds floats, the targets of a regression.
func FromTensors(x, y tensor.Tensor, classes int) (*Set, error) {
	rows, err := tensorRows(x)
	if err != nil {
		return nil, fmt.Errorf("features: %w", err)
	}
	var s *Set
	if classes == 0 {
		var targets [][]float32
		if targets, err = tensorRows(y); err != nil {
			return nil, fmt.Errorf("targets: %w", err)
		}
		s, err = FromTargets(rows, targets)
	} else {
		var labels []int
		if labels, err = tensors.Elements[int](y); err != nil {
			return nil, fmt.Errorf("labels: %w", err)
		}
		s, err = FromLabels(rows, labels, classes)
	}
	if err == nil && x.Dims() > 1 {
		return s.WithShape(x.Shape()[1:])
	}
	return s, err
}

func tensorRows(t tensor.Tensor) ([][]float32, error) {
	values, err := tensors.Elements[float32](t)
	if wide, wideErr := tensors.Elements[float64](t); wideErr == nil {
		values, err = make([]float32, len(wide)), nil
		for i, v := range wide {
			values[i] = float32(v)
		}
	}
	if err != nil {
		return nil, err
	}
	if t.Dims() == 0 {
		return nil, errors.New("the tensor is a scalar, want a first dimension that counts samples")
	}
	return slices.Collect(slices.Chunk(values, len(values)/t.Shape()[0])), nil
}
