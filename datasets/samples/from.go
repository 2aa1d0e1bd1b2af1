package samples

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

var errEmpty = errors.New("the set has no samples, want at least one")

// FromLabels returns a classification set: a copy of the rows, each with a label
// from 0 to classes-1.
func FromLabels(rows [][]float32, labels []int, classes int) (*Set, error) {
	s, err := fromRows(rows)
	if err != nil {
		return nil, err
	}
	return withLabels(s, labels, classes)
}

// FromTargets returns a copy of the rows and of their targets: amounts, or probabilities.
func FromTargets(rows, targets [][]float32) (*Set, error) {
	s, err := fromRows(rows)
	if err != nil {
		return nil, err
	}
	return withTargets(s, targets)
}

func withTargets(s *Set, targets [][]float32) (_ *Set, err error) {
	if len(targets) != s.Len() {
		return nil, fmt.Errorf("there are %d rows of targets, want one for each of the %d samples", len(targets), s.Len())
	}
	if s.targets, s.outputs, err = flatten(targets); err != nil {
		return nil, fmt.Errorf("targets: %w", err)
	}
	return s, nil
}

func fromRows(rows [][]float32) (*Set, error) {
	values, width, err := flatten(rows)
	if err != nil {
		return nil, fmt.Errorf("features: %w", err)
	}
	return &Set{shape: []int{width}, features: width, values: values, rows: lists.Indices(len(rows))}, nil
}

// FromImages returns a set that keeps the given pixels, from 0 to 255, image after image.
func FromImages[T ~uint8 | int](pixels []byte, shape []int, labels []T, classes int) (*Set, error) {
	s, err := emptyImages(len(pixels), shape)
	if err != nil {
		return nil, err
	}
	s.pixels = pixels
	return withLabels(s, labels, classes)
}

// FromScaledImages is [FromImages] for pixels from 0 to 1, which may be finer than bytes.
func FromScaledImages(pixels []float32, shape, labels []int, classes int) (*Set, error) {
	s, err := emptyImages(len(pixels), shape)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(pixels, func(v float32) bool { return !(0 <= v && v <= 1) }); i >= 0 {
		return nil, fmt.Errorf("image %d has a pixel of %v, want 0 to 1", i/s.features, pixels[i])
	}
	s.values, s.scaled = pixels, true
	return withLabels(s, labels, classes)
}

// emptyImages returns a set that is yet to get so many pixels.
func emptyImages(pixels int, shape []int) (*Set, error) {
	size := lists.Product(shape)
	if len(shape) == 0 || size < 1 || pixels == 0 || pixels%size != 0 {
		return nil, fmt.Errorf("there are %d pixels, want some images of the shape %v", pixels, shape)
	}
	return &Set{shape: slices.Clone(shape), features: size, rows: lists.Indices(pixels / size)}, nil
}

// WithClasses returns the set with a name for each of its classes.
func (s *Set) WithClasses(names []string) (*Set, error) {
	if len(names) != len(s.classes) {
		return nil, fmt.Errorf("there are %d names, want one for each of the %d classes", len(names), len(s.classes))
	}
	named := *s
	named.classes = slices.Clone(names)
	return &named, nil
}

// WithTargets returns the same samples with a copy of other targets. The set may have no sample twice.
func (s *Set) WithTargets(targets [][]float32) (*Set, error) {
	if s.time != nil || len(slices.Compact(slices.Sorted(slices.Values(s.rows)))) < s.Len() {
		return nil, errors.New("the samples are sequences, or repeat: want rows or pictures, each once")
	}
	if len(targets) != s.Len() {
		return nil, fmt.Errorf("there are %d rows of targets, want one for each of the %d samples", len(targets), s.Len())
	}
	stored := slices.Repeat(targets[:1], slices.Max(s.rows)+1) // a part of a set never reads the others
	for i, row := range s.rows {
		stored[row] = targets[i]
	}
	own := *s
	own.rows = lists.Indices(len(stored))
	own.classes, own.labels, own.tokens, own.tokenLabels, own.isText = nil, nil, 0, nil, false
	set, err := withTargets(&own, stored)
	if err == nil {
		set.rows = s.rows
	}
	return set, err
}

// WithShape returns a plain set with other dimensions for its samples, which have as many values.
func (s *Set) WithShape(shape []int) (*Set, error) {
	if len(shape) == 0 || slices.Min(shape) < 1 || lists.Product(shape) != s.features {
		return nil, fmt.Errorf("the shape is %v, want one of the %d values that a sample has", shape, s.features)
	}
	shaped := *s
	shaped.shape = slices.Clone(shape)
	return &shaped, nil
}

func flatten(rows [][]float32) (values []float32, width int, err error) {
	if len(rows) == 0 {
		return nil, 0, errEmpty
	}
	width = len(rows[0])
	if width == 0 {
		return nil, 0, errors.New("row 0 is empty, want at least one value")
	}
	for i, r := range rows {
		if len(r) != width {
			return nil, 0, fmt.Errorf("row %d has %d values, want %d like row 0", i, len(r), width)
		}
	}
	values = slices.Concat(rows...)
	return values, width, check.Finite(values, width)
}

// maxClasses bounds the names that a set makes up for its classes.
const maxClasses = 1 << 24

func withLabels[T ~uint8 | int](s *Set, labels []T, classes int) (*Set, error) {
	if classes < 2 || classes > maxClasses {
		return nil, fmt.Errorf("there are %d classes, want 2 to %d", classes, maxClasses)
	}
	if len(labels) != s.Len() {
		return nil, fmt.Errorf("there are %d labels, want one for each of the %d samples", len(labels), s.Len())
	}
	s.labels, s.outputs = make([]int32, len(labels)), classes
	for i, label := range labels {
		if label < 0 || int(label) >= classes {
			return nil, fmt.Errorf("sample %d has label %d, want 0 to %d", i, label, classes-1)
		}
		s.labels[i] = int32(label)
	}
	for c := range classes {
		s.classes = append(s.classes, strconv.Itoa(c))
	}
	return s, nil
}
