package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/layers"
)

// A value is a tensor of the graph: a constant, or one that is computed from the input.
//
// A computed one is kept as the result of a stage, and the places in it that its elements come from. So the
// operators that only move elements work alike on both kinds, and cost nothing until a layer needs their result.
type value struct {
	shape []int // if it is computed, for a batch of one
	// data has a constant's elements, or else the places, with -1 for a zero, or nil for all in their order.
	data  []float64
	whole bool // a constant holds integers

	from *stage // nil for a constant
	// sole says that nothing else reads the stage's result, so that the stage may take over what is done to it.
	sole bool
	// head is the softmax or sigmoid that has been applied, and which must end the graph.
	head layers.Head
}

// An import may make this many elements, and more for each byte of its files.
const freeValues, valuesPerByte = 1 << 26, 16

// spend counts elements against the allowance.
func (im *importer) spend(shape []int) (n int, err error) {
	size := 1.0
	for _, length := range shape {
		if size *= float64(max(length, 1)); length < 0 || len(shape) > maxRank {
			return 0, fmt.Errorf("the shape is %v, want up to %d lengths, none below 0", shape[:min(len(shape), 2*maxRank)], maxRank)
		}
	}
	if size > float64(im.allowance-im.spent) {
		return 0, fmt.Errorf("a tensor of the shape %v is too large for a file of this size", shape)
	}
	im.spent += int(size)
	return product(shape), memory.Check("the import", 8*float64(im.spent))
}

// newValue returns a value like another, with room for its elements.
func (im *importer) newValue(shape []int, like value) (*value, error) {
	n, err := im.spend(shape)
	if err != nil {
		return nil, err
	}
	like.shape, like.data = shape, make([]float64, n)
	return &like, nil
}

func product(lengths []int) int {
	n := 1
	for _, length := range lengths {
		n *= length
	}
	return n
}

func (v *value) size() int { return product(v.shape) }

// at returns an element, or its place.
func (v *value) at(i int) float64 {
	if v.data == nil {
		return float64(i)
	}
	return v.data[i]
}

func (v *value) places() []int {
	return lists.Map(lists.Indices(v.size()), func(i int) int { return int(v.at(i)) })
}

// isPlain reports whether a computed value is its stage's result as it is.
func (v *value) isPlain() bool {
	return v.data == nil || v.size() == v.from.width && slices.Equal(v.places(), lists.Indices(v.size()))
}

// permutes reports whether a computed value has each element of its stage's result once.
func (v *value) permutes() bool {
	return v.data == nil || v.size() == v.from.width && slices.Equal(slices.Sorted(slices.Values(v.places())), lists.Indices(v.size()))
}

// dims returns the shape as the graph sees it.
func (im *importer) dims(v *value) []int {
	if v.from == nil {
		return slices.Clone(v.shape)
	}
	return slices.Concat([]int{im.batch}, v.shape[1:])
}

var errMixes = errors.New("it moves or mixes the samples of a batch, want them to stay apart along the first axis")

// reshape takes a shape as the graph sees it.
func (im *importer) reshape(v *value, dims []int) (*value, error) {
	size := 1.0
	for _, length := range dims {
		size *= float64(length)
	}
	if len(dims) > maxRank || slices.Min(append([]int{0}, dims...)) < 0 || size != float64(product(im.dims(v))) {
		return nil, fmt.Errorf("the shape %v does not hold the elements of %v", dims[:min(len(dims), 2*maxRank)], im.dims(v))
	}
	if size == 0 {
		return im.newValue(dims, *v)
	}
	reshaped := *v
	if reshaped.shape = slices.Clone(dims); v.from == nil {
		return &reshaped, nil
	}
	if len(dims) == 0 || dims[0] != im.batch {
		return nil, errMixes
	}
	reshaped.shape[0] = 1
	return &reshaped, nil
}

// pick returns the elements at some coordinates along an axis, and a filling for the coordinate -1.
func (im *importer) pick(v *value, axis int, coordinates []int, filling float64) (*value, error) {
	if slices.Equal(coordinates, lists.Indices(im.dims(v)[axis])) {
		return v, nil
	}
	if v.from != nil && axis == 0 {
		return nil, errMixes
	}
	if v.from != nil && (len(coordinates) == 0 || filling != 0) {
		return nil, fmt.Errorf("it leaves %d values along an axis and fills with %v, want some, and zeros", len(coordinates), filling)
	} else if v.from != nil {
		filling = -1
	}
	shape := slices.Clone(v.shape)
	shape[axis] = len(coordinates)
	picked, err := im.newValue(shape, *v)
	if err != nil {
		return nil, err
	}
	inner := product(shape[axis+1:])
	for i := range picked.data {
		picked.data[i] = filling
		if c := coordinates[i/inner%len(coordinates)]; c >= 0 {
			picked.data[i] = v.at((i/inner/len(coordinates)*v.shape[axis]+c)*inner + i%inner)
		}
	}
	return picked, nil
}

// permute puts the axes into another order.
func (im *importer) permute(v *value, order []int) (*value, error) {
	if !slices.Equal(slices.Sorted(slices.Values(order)), lists.Indices(len(v.shape))) {
		return nil, fmt.Errorf("the order of axes is %v, want each of the %d once", order[:min(len(order), 2*maxRank)], len(v.shape))
	}
	if v.from != nil && order[0] != 0 {
		return nil, errMixes
	}
	moved, err := im.newValue(lists.Pick(v.shape, order), *v)
	if err != nil {
		return nil, err
	}
	strides := lists.Map(order, func(axis int) int { return product(v.shape[axis+1:]) })
	for i := range moved.data {
		from, rest := 0, i
		for axis, length := range slices.Backward(moved.shape) {
			from, rest = from+rest%length*strides[axis], rest/length
		}
		moved.data[i] = v.at(from)
	}
	return moved, nil
}

// broadcast repeats a value to fill a shape, by NumPy's rule.
func (im *importer) broadcast(v *value, dims []int) (*value, error) {
	own := im.dims(v)
	if len(own) > len(dims) {
		return nil, fmt.Errorf("the shape %v has more axes than %v", own, dims)
	}
	own = append(slices.Repeat([]int{1}, len(dims)-len(own)), own...)
	v, err := im.reshape(v, own)
	for axis := 0; axis < len(dims) && err == nil; axis++ {
		if own[axis] == dims[axis] {
			continue
		}
		if _, err = im.spend(dims[axis : axis+1]); err != nil || own[axis] != 1 {
			return nil, errors.Join(err, fmt.Errorf("the shape %v does not fit %v", own, dims))
		}
		v, err = im.pick(v, axis, make([]int, dims[axis]), 0)
	}
	return v, err
}

// common returns the shape that two broadcast to, if they do.
func common(a, b []int) []int {
	if len(a) < len(b) {
		a, b = b, a
	}
	dims := slices.Clone(a)
	for i, length := range b {
		if at := len(a) - len(b) + i; dims[at] == 1 {
			dims[at] = length
		}
	}
	return dims
}
