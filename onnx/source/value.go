package source

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A value is a tensor of the file. It is a view of some storage, so that reshaping, transposing and slicing add no node
// until an operation needs the elements in their order. Its Shape is as the file sees it.
type value struct {
	ops.Strided
	*storage
	Type Type

	// from is the node that gives it, or nil.
	from *node
	// slot is the input of a node that this constant is a view of, if it could become a parameter there.
	slot *slot
	// curves say how it depends on the earlier values of which it is an elementwise function.
	curves []curve
	// inOrder is a copy in row-major order, once there is one.
	inOrder *storage
}

// A storage holds elements. Either an operation computes them, or they are known.
type storage struct {
	computed *ops.Value
	known    func() ops.Tensor
	count    int
	// isShared says that several nodes of the file read it.
	isShared bool
}

func (v *value) isComputed() bool { return v.computed != nil }
func (v *value) rank() int        { return len(v.Shape) }
func (v *value) size() int        { return size(v.Shape) }
func (v *value) isWhole() bool    { return v.size() == 0 || v.IsWhole(v.count) }

// length returns that of an axis, which may count from the end.
func (v *value) length(axis int) int { return v.Shape[(axis+v.rank())%v.rank()] }

// through returns another view of the same storage.
func (v *value) through(view ops.Strided) *value {
	return &value{Strided: view, storage: v.storage, Type: v.Type, slot: v.slot}
}

// typed returns the value as one of another type, in which Coppice computes alike.
func (v *value) typed(t Type) *value {
	same := *v
	same.Type = t
	return &same
}

func constantOf(a Array) *value {
	t := ops.Tensor{Shape: a.Shape, Floats: a.Floats, Ints: a.Ints}
	s := &storage{known: func() ops.Tensor { return t }, count: size(a.Shape)}
	return &value{Strided: ops.Whole(a.Shape...), storage: s, Type: a.Type}
}

func integers(list []int, shape ...int) *value {
	ints := make([]int64, len(list))
	for i, x := range list {
		ints[i] = int64(x)
	}
	return constantOf(Array{Type: Int64, Shape: shape, Ints: ints})
}

// number returns a scalar of the value's type.
func (v *value) number(x float64) *value {
	if v.Type.IsFloat() {
		return constantOf(Array{Type: v.Type, Floats: []float32{float32(x)}})
	}
	return constantOf(Array{Type: v.Type, Ints: []int64{int64(x)}})
}

// elements returns those of a constant in row-major order. They must not be changed.
func (t *tracer) elements(v *value) ops.Tensor {
	if v.isComputed() {
		refuse("it needs a constant where it has a value that depends on the model's input")
	}
	if v.size() == 0 {
		return ops.Tensor{Shape: v.Shape}
	}
	all := t.ordered(v).known()
	return ops.Tensor{Shape: v.Shape, Floats: all.Floats, Ints: all.Ints}
}

// far stands for any larger number, such as the end of a slice that has none. No sum or product of two overflows.
const far = 1 << 30

func clamped(list []int64) []int {
	return lists.Map(list, func(x int64) int { return int(max(-far, min(x, far))) })
}

// ints returns the elements of a constant of integers.
func (t *tracer) ints(v *value) []int {
	if v.Type.IsFloat() {
		refuse("it is given %s, want integers", v.Type)
	}
	return clamped(t.elements(v).Ints)
}

// floats returns the elements of any constant.
func (t *tracer) floats(v *value) []float64 {
	all := t.elements(v)
	return append(lists.Map(all.Floats, widen), lists.Map(all.Ints, widen)...)
}

func widen[N float32 | int64 | int](x N) float64 { return float64(x) }

// scalar returns the element of a constant that has only one, and otherwise NaN.
func (t *tracer) scalar(v *value) float64 {
	if v == nil || v.isComputed() || v.size() != 1 {
		return math.NaN()
	}
	return t.floats(v)[0]
}

// ordered returns a storage that has just the value's elements, in their order.
func (t *tracer) ordered(v *value) *storage {
	if v.isWhole() {
		return v.storage
	}
	if v.inOrder == nil {
		whole, view := v.through(ops.Whole(v.count)), v.Strided
		view.Shape, view.Strides = trimmed(v.Shape, 1), v.Strides[v.rank()-len(trimmed(v.Shape, 0)):]
		if v.size() == 1 {
			view.Strides = []int{0}
		}
		v.inOrder = t.apply(view, v.Type, v.Shape, t.operand(whole, whole.storedShape()...)).storage
	}
	return v.inOrder
}

// storedShape returns that of a sample in the value's storage.
func (v *value) storedShape() []int {
	if v.isComputed() {
		return v.computed.Fixed()
	}
	return []int{v.count}
}

// trimmed returns a shape without its first axes of the length 1, but with at least so many axes.
func trimmed(shape []int, least int) []int {
	for len(shape) > least && shape[0] == 1 {
		shape = shape[1:]
	}
	return withRank(shape, max(least, len(shape)))
}

// withRank puts axes of the length 1 before a shape until it has so many.
func withRank(shape []int, rank int) []int {
	return append(slices.Repeat([]int{1}, rank-len(shape)), shape...)
}

// operand returns the value as the computed input of an op, with samples of some shape.
func (t *tracer) operand(v *value, shape ...int) *ops.Value {
	if v.size() == 0 {
		refuse("an input has the shape %v, want one that is not empty", v.Shape)
	}
	if !v.isComputed() {
		return t.add(ops.Repeat{}, t.graph.Inputs[0], t.constant(v, shape...))
	}
	if view, ok := v.Reshaped(shape...); ok && v.inOrder == nil { // so that a copy needs no reshape after it
		v.inOrder = t.ordered(v.through(view))
	}
	x := t.ordered(v).computed
	if slices.Equal(x.Fixed(), shape) {
		return x
	}
	return t.add(ops.Reshape{Shape: slices.Clone(shape)}, x)
}

// constant returns the value as the constant input of an op, in some shape.
func (t *tracer) constant(v *value, shape ...int) *ops.Value {
	all := t.elements(v)
	if all.Shape = slices.Clone(shape); all.Ints == nil {
		all = ops.Dense(all.Floats, all.Shape...)
	}
	return ops.NewConstant(all)
}
