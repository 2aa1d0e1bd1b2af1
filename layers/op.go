package layers

import (
	"fmt"
	"hash"
	"hash/fnv"
	"strings"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/tensors"
)

// An op makes a Gorgonia operation of two functions. Each instance is applied
// once. It refills and returns a buffer of its own, which a later stock op may
// overwrite.
type op struct {
	name  string
	scope *scope
	shape tensor.Shape
	do    func(inputs []gorgonia.Value) (gorgonia.Value, error)

	// diff returns the gradient nodes of the first differentiable inputs.
	differentiable int
	diff           func(inputs gorgonia.Nodes, output, grad *gorgonia.Node) (gorgonia.Nodes, error)

	// What the op stands for, if it is one of these.
	relayout bool // between rows and tiles
	layer    Layer
	branches *Group
	params   []*Param
	tap      tap

	inputTypes []hm.Type
	tape       *gradientTape // once a LispMachine has asked for gradients
}

var (
	_ gorgonia.SDOp        = (*op)(nil)
	_ gorgonia.TrainModeOp = (*op)(nil)
)

func (o *op) apply(inputs ...*gorgonia.Node) (*gorgonia.Node, error) {
	for _, n := range inputs {
		o.inputTypes = append(o.inputTypes, n.Type())
	}
	return gorgonia.ApplyOp(o, inputs...)
}

func (o *op) Type() hm.Type {
	var result hm.Type = gorgonia.TensorType{Dims: len(o.shape), Of: tensor.Float32}
	if len(o.shape) == 0 {
		result = tensor.Float32
	}
	return hm.NewFnType(append(o.inputTypes[:o.Arity():o.Arity()], result)...)
}

// Do runs on a goroutine of Gorgonia's, where no caller could recover a panic.
func (o *op) Do(inputs ...gorgonia.Value) (output gorgonia.Value, err error) {
	err = check.Safely(func() (err error) {
		output, err = o.do(inputs)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.name, err)
	}
	if t, ok := output.(*tensor.Dense); ok && (!o.scope.owned || o.scope.mixed) {
		// A new header, as stock ops may reshape the last one, and unbinding a graph empties it.
		return tensor.New(tensor.WithShape(t.Shape()...), tensor.WithBacking(t.Float32s())), nil
	}
	return output, nil
}

func (o *op) DiffWRT(inputs int) []bool {
	wrt := make([]bool, inputs)
	for i := range o.differentiable {
		wrt[i] = true
	}
	return wrt
}

func (o *op) SymDiff(inputs gorgonia.Nodes, output, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	if o.diff == nil {
		return nil, fmt.Errorf("%s has no gradient", o.name)
	}
	grads, err := o.diff(inputs, output, grad)
	return append(grads, make(gorgonia.Nodes, len(inputs)-len(grads))...), err
}

// WriteHash includes the address, since Gorgonia merges ops of equal hash.
func (o *op) WriteHash(h hash.Hash) { fmt.Fprintf(h, "%s@%p", o.name, o) }

func (o *op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

// SetTraining hears whether the machine was made with gorgonia.EvalMode.
func (o *op) SetTraining(training bool) error {
	o.scope.training = training
	return nil
}

func (o *op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) { return o.shape.Clone(), nil }
func (o *op) Arity() int                                            { return len(o.inputTypes) }
func (o *op) String() string                                        { return o.name }
func (o *op) ReturnsPtr() bool                                      { return false }
func (o *op) CallsExtern() bool                                     { return false }
func (o *op) OverwritesInput() int                                  { return -1 }

// newTiles returns a tensor for a batch in the kernels' layout, and its memory.
func newTiles(tiles, neurons int) (*tensor.Dense, []lanes) {
	memory := make([]lanes, tiles*neurons)
	return tensor.New(tensor.WithShape(len(memory), kernel.Width), tensor.WithBacking(kernel.Floats(memory))), memory
}

// tilesOf returns the memory of a value that newTiles made.
func tilesOf(v gorgonia.Value) []lanes { return kernel.AsLanes(v.(*tensor.Dense).Float32s()) }

// elementsOf returns the n elements of a value from outside this package.
func elementsOf[T float32 | int](v gorgonia.Value, n int) (values []T, err error) {
	if t, ok := v.(tensor.Tensor); ok {
		values, err = tensors.Elements[T](t)
	} else if scalar, ok := v.Data().(T); ok {
		values = []T{scalar}
	}
	if err == nil && len(values) != n {
		err = fmt.Errorf("got %v of shape %v, want %d values of type %T", v.Dtype(), v.Shape(), n, T(0))
	}
	return values, err
}

// opsIn returns this package's ops in a graph, in the order in which they were applied.
func opsIn(g *gorgonia.ExprGraph) (ops []*op) {
	for _, node := range inOrder(g) {
		if o, ok := node.Op().(*op); ok {
			ops = append(ops, o)
		}
	}
	return ops
}

func childrenOf(node *gorgonia.Node) (children gorgonia.Nodes) {
	for all := node.Graph().From(node.ID()); all != nil && all.Next(); {
		children = append(children, all.Node().(*gorgonia.Node))
	}
	return children
}

// stockType returns the name of the type of a node's op, if that is one of Gorgonia's.
func stockType(node *gorgonia.Node) string {
	name, _ := strings.CutPrefix(strings.TrimPrefix(fmt.Sprintf("%T", node.Op()), "*"), "gorgonia.")
	return name
}
