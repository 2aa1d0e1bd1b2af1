package source

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// This file has the moves that the rows share. Most give a view, and add no node.

// checkShape refuses one that no tensor can have.
func checkShape(shape []int) {
	nonzero := lists.Map(shape, func(length int) int { return max(length, 1) })
	if len(shape) > limit.ONNXAxes+2 || slices.Min(append(nonzero, shape...)) < 0 || elements(nonzero) > ops.MaxElements {
		refuse("a tensor would have the shape %v, which is negative or too large", shortened(shape))
	}
}

// shortened returns as much of a list as belongs in an error.
func shortened(list []int) []int { return list[:min(len(list), 2*limit.ONNXAxes)] }

func empty(t Type, shape []int) *value { return constantOf(Array{Type: t, Shape: shape}) }

func (t *tracer) reshape(v *value, shape ...int) *value {
	checkShape(append([]int{1}, shape...))
	switch {
	case size(shape) != v.size():
		refuse("the shape %v does not hold the elements of %v", shape, v.Shape)
	case slices.Equal(shape, v.Shape):
		return v
	case v.size() == 0:
		return empty(v.Type, shape)
	}
	if view, ok := v.Reshaped(shape...); ok {
		return v.through(view)
	}
	return &value{Strided: ops.Whole(shape...), storage: t.ordered(v), Type: v.Type}
}

// permute returns the value whose axis i is the given one's axis order[i].
func (v *value) permute(order ...int) *value {
	if !slices.Equal(slices.Sorted(slices.Values(order)), lists.Indices(v.rank())) {
		refuse("the order of axes is %v, want each of the %d once", shortened(order), v.rank())
	}
	if slices.IsSorted(order) {
		return v
	}
	return v.through(v.Permuted(order...))
}

// swap exchanges two axes, which may count from the end.
func (v *value) swap(a, b int) *value {
	order := lists.Indices(v.rank())
	a, b = (a+v.rank())%v.rank(), (b+v.rank())%v.rank()
	order[a], order[b] = b, a
	return v.permute(order...)
}

// inverse returns the order that undoes another.
func inverse(order []int) []int {
	return lists.Map(lists.Indices(len(order)), func(axis int) int { return slices.Index(order, axis) })
}

// storedOrder returns that in which a computed value's axes lie in memory. An op that works in that order spares the
// transpositions that some exporters put around each convolution.
func (v *value) storedOrder() []int {
	if order, transposes := v.Order(v.count); transposes && v.isComputed() && !v.isWhole() {
		return order
	}
	return lists.Indices(v.rank())
}

// slice returns so many places along an axis, from a first one on and a step apart.
func (v *value) slice(axis, first, count, step int) *value {
	view := v.Sliced(axis, first, count, step)
	if last := first + (count-1)*step; count < 0 ||
		count > 0 && (min(first, last) < 0 || max(first, last) >= v.Shape[axis]) {
		refuse("it takes the places %d to %d of an axis that has %d", first, last, v.Shape[axis])
	}
	if size(view.Shape) == 0 {
		return empty(v.Type, view.Shape)
	}
	return v.through(view)
}

func (v *value) reverse(axis int) *value { return v.slice(axis, v.Shape[axis]-1, v.Shape[axis], -1) }

// at returns one place along the first axis, without that axis.
func (t *tracer) at(v *value, place int) *value {
	return t.reshape(v.slice(0, place, 1, 1), v.Shape[1:]...)
}

// broadcast repeats a value to fill a shape, by NumPy's rule.
func (v *value) broadcast(shape []int) *value {
	checkShape(append([]int{1}, shape...))
	if slices.Equal(shape, v.Shape) {
		return v
	}
	view := ops.Strided{Shape: slices.Clone(shape), Strides: make([]int, len(shape)), Offset: v.Offset}
	for axis, length := range v.Shape {
		to := axis + len(shape) - v.rank()
		if to < 0 || length != 1 && length != shape[to] {
			refuse("the shape %v does not broadcast to %v", v.Shape, shape)
		}
		if length != 1 {
			view.Strides[to] = v.Strides[axis]
		}
	}
	if size(shape) == 0 {
		return empty(v.Type, shape)
	}
	return v.through(view)
}

// unrepeated is the reverse of broadcast. Each axis along which the value only repeats gets the length 1.
func (v *value) unrepeated() *value {
	for axis, stride := range v.Strides {
		if stride == 0 && v.Shape[axis] > 1 {
			v = v.slice(axis, 0, 1, 1)
		}
	}
	return v
}

// common returns the shape that some broadcast to, if they do.
func common(shapes ...[]int) []int {
	rank := slices.Max(lists.Map(shapes, func(shape []int) int { return len(shape) }))
	all := withRank(nil, rank)
	for _, shape := range shapes {
		for axis, length := range withRank(shape, rank) {
			if all[axis] == 1 {
				all[axis] = length
			}
		}
	}
	return all
}

// withLength returns a shape with another length for one axis.
func withLength(shape []int, axis, length int) []int {
	shape = slices.Clone(shape)
	shape[axis] = length
	return shape
}

// along returns the shape in which an op takes a value to work along one axis, and the number that the op has for it.
func along(shape []int, axis int) (sample []int, own int) {
	sample = trimmed(shape, len(shape)-axis)
	return sample, 1 + axis - (len(shape) - len(sample))
}

// nowhere is the place at which pick gives zeros.
const nowhere = -1

// pick returns the elements at some places along an axis.
func (t *tracer) pick(v *value, axis int, places []int) *value {
	shape := withLength(v.Shape, axis, len(places))
	if step, isEven := stepOf(places); len(places) == 0 || isEven && slices.Min(places) >= 0 {
		return v.slice(axis, append(places, 0)[0], len(places), step)
	}
	if slices.Max(places) >= v.Shape[axis] {
		refuse("it takes place %d of an axis that has %d", slices.Max(places), v.Shape[axis])
	}
	if !v.Type.IsFloat() {
		first := v.swap(0, axis)
		return t.take(first, 1, integers(places, len(places))).swap(0, axis)
	}
	order := v.storedOrder()
	stored := v.permute(order...)
	sample, own := along(stored.Shape, slices.Index(order, axis))
	x, list := t.operand(stored, sample...), ops.NewConstant(ops.Indices(places))
	return t.apply(ops.Gather{Axis: own}, v.Type, lists.Pick(shape, order), x, list).permute(inverse(order)...)
}

// stepOf returns the difference between neighbors in a list, and whether that is always the same.
func stepOf(places []int) (step int, isEven bool) {
	for i := 1; i < len(places); i++ {
		if step = places[1] - places[0]; places[i]-places[i-1] != step {
			return 0, false
		}
	}
	return step, true
}

// concat joins values along an axis.
func (t *tracer) concat(axis int, parts ...*value) *value {
	first := parts[0]
	for _, v := range parts {
		if v.rank() != first.rank() || !slices.Equal(withLength(v.Shape, axis, 0), withLength(first.Shape, axis, 0)) {
			refuse("the shapes are %v and %v, want them to differ only in axis %d", first.Shape, v.Shape, axis)
		}
	}
	shape := withLength(first.Shape, axis, lists.Sum(parts, func(v *value) int { return v.Shape[axis] }))
	parts = lists.Filter(parts, func(v *value) bool { return v.size() > 0 })
	switch len(parts) {
	case 0:
		return empty(first.Type, shape)
	case 1:
		return parts[0]
	}
	order, own := parts[0].storedOrder(), 0
	in := lists.Map(parts, func(v *value) *ops.Value {
		var sample []int
		v = v.permute(order...)
		sample, own = along(v.Shape, slices.Index(order, axis))
		return t.operand(v, sample...)
	})
	return t.apply(ops.Concat{Axis: own}, first.Type, lists.Pick(shape, order), in...).permute(inverse(order)...)
}
