package ops

import (
	"sync"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Tensor has the elements of a value in row-major order, as Floats or as Ints.
type Tensor struct {
	Shape  []int
	Floats []float32
	Ints   []int64
	// Wiring, if not nil, makes the tensor a sparse matrix of the shape [targets, sources]. Floats then has
	// one weight for each edge. [Sparse] sets it.
	Wiring *graph.Wiring
	// Quantizer, if not nil, has a [Linear] or a [Conv] with these weights work in integers of 8 bits.
	Quantizer *Quantizer

	// structure arranges a matrix for the kernels, once for all copies of the tensor.
	structure func() *kernel.Matrix
}

// Dense returns the tensor of some values in a shape. It keeps them.
func Dense(values []float32, shape ...int) Tensor {
	t := Tensor{Shape: shape, Floats: values}
	if len(shape) == 2 {
		t.structure = sync.OnceValue(func() *kernel.Matrix { return fullMatrix(shape) })
	}
	return t
}

// Vector returns the tensor of some values, which it keeps.
func Vector(values []float32) Tensor { return Dense(values, len(values)) }

// Sparse returns the matrix of a wiring and its weights, which it keeps.
func Sparse(w *graph.Wiring, weights []float32) Tensor {
	return Tensor{
		Shape: []int{w.Targets(), w.Sources()}, Floats: weights, Wiring: w,
		structure: sync.OnceValue(func() *kernel.Matrix { return matrixOf(w) }),
	}
}

// Indices returns the tensor of some places along an axis.
func Indices(places []int) Tensor {
	return Tensor{Shape: []int{len(places)}, Ints: lists.Map(places, func(i int) int64 { return int64(i) })}
}

// Tensor implements [Constant].
func (t Tensor) Tensor() Tensor { return t }

// Type returns that of a constant with these elements.
func (t Tensor) Type() Type {
	if t.Ints != nil {
		return Type{Int64, dimsOf(t.Shape)}
	}
	return Type{Float32, dimsOf(t.Shape)}
}

// RunsDense reports whether a matrix is full enough to run on the dense kernels.
func (t Tensor) RunsDense() bool { return t.matrix().Dense() }

func (t Tensor) matrix() *kernel.Matrix {
	switch {
	case t.structure != nil:
		return t.structure()
	case t.Wiring != nil:
		return matrixOf(t.Wiring)
	}
	return fullMatrix(t.Shape)
}

// matrixFor returns the structure of some edges, which may be the tensor's own.
func (t Tensor) matrixFor(edges *graph.Wiring) *kernel.Matrix {
	if edges == t.Wiring {
		return t.matrix()
	}
	return matrixOf(edges)
}

func matrixOf(w *graph.Wiring) *kernel.Matrix {
	start, sources := w.Rows()
	return kernel.NewMatrix(start, sources, w.Sources())
}

func fullMatrix(shape []int) *kernel.Matrix {
	start, sources := make([]int32, shape[0]+1), make([]int32, size(shape))
	for i := range sources {
		start[i/shape[1]+1], sources[i] = int32(i+1), int32(i%shape[1])
	}
	return kernel.NewMatrix(start, sources, shape[1])
}

// EachWeight passes the entries of a matrix in the order of its Floats. Those that it leaves out are 0.
func (t Tensor) EachWeight(take func(target, source int, weight float32)) {
	if t.Wiring != nil {
		for i, e := range t.Wiring.All() {
			take(e.Target, e.Source, t.Floats[i])
		}
		return
	}
	for i, weight := range t.Floats {
		take(i/t.Shape[1], i%t.Shape[1], weight)
	}
}

// at returns element i of an optional tensor, or a default if it is left out.
func (t Tensor) at(i int, otherwise float32) float32 {
	if t.Floats == nil {
		return otherwise
	}
	return t.Floats[i]
}

// around returns the number of elements in the axes before some axis, its length, and the number in the axes after it.
func (t Tensor) around(axis int) (outer, length, inner int) {
	return size(t.Shape[:axis]), t.Shape[axis], size(t.Shape[axis+1:])
}
