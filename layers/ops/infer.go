package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/limit"
)

// This file has the checks that the ops' Infer methods share.

func wantInputs(in []Type, count int) error {
	if len(in) != count {
		return fmt.Errorf("there are %d inputs, want %d", len(in), count)
	}
	return nil
}

// isComputed reports whether a type is a batch of samples or sequences, with one fixed axis or more.
func isComputed(t Type) bool {
	isEmptyOrOpen := func(d Dim) bool { return d.Length < 1 || d.Symbol != "" }
	fixed := t.Dims[t.open():]
	return (t.Elem == Float32 || t.Elem == Int64) && t.IsBatch() && len(fixed) > 0 && len(t.Dims) <= MaxAxes &&
		!slices.ContainsFunc(fixed, isEmptyOrOpen)
}

// wantFloats returns an error unless a type is that of a computed value of float32.
func wantFloats(t Type) error {
	if !isComputed(t) || t.Elem != Float32 {
		return fmt.Errorf("the input is %v, want float32 samples", t)
	}
	return nil
}

// wantImages returns an error unless a type is a batch whose last axes are [channels, height, width].
func wantImages(t Type) error {
	if wantFloats(t) != nil || t.HasTime() || len(t.Dims) < 4 {
		return fmt.Errorf("the input is %v, want float32 images of 3 axes or more", t)
	}
	return nil
}

// wantAxis returns an error unless a type is that of a computed value of float32, with some fixed axis.
func wantAxis(t Type, axis int) error {
	return cmp.Or(wantFloats(t), wantFixedAxis(t, axis))
}

// wantFixedAxis is wantAxis for floats or integers.
func wantFixedAxis(t Type, axis int) error {
	if !isComputed(t) {
		return fmt.Errorf("the input is %v, want samples", t)
	}
	if axis < t.open() || axis > t.LastAxis() {
		return fmt.Errorf("the axis is %d, want %d to %d for %v", axis, t.open(), t.LastAxis(), t)
	}
	return nil
}

// wantMatrix returns the size of a matrix of weights.
func wantMatrix(t Type) (targets, sources int, err error) {
	if t.Elem != Float32 || len(t.Dims) != 2 || t.IsBatch() || t.Width() < 1 || slices.Max(t.Fixed()) > limit.Width {
		return 0, 0, fmt.Errorf("the weights are %v, want a constant matrix of at most %d rows and columns", t, limit.Width)
	}
	return t.Dims[0].Length, t.Dims[1].Length, nil
}

// wantOptional returns an error unless an input is left out, or is a constant of some shape.
func wantOptional(name string, t Type, shape ...int) error {
	if want := (Type{Float32, dimsOf(shape)}); !t.IsAbsent() && !t.Equal(want) {
		return fmt.Errorf("the %s is %v, want %v", name, t, want)
	}
	return nil
}

// withLength returns a type with another length for one axis.
func withLength(t Type, axis, length int) Type {
	t.Dims = slices.Clone(t.Dims)
	t.Dims[axis].Length = length
	return t
}
