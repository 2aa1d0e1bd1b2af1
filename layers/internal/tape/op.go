// Package tape puts a graph of operations into a Gorgonia graph, with one Gorgonia op for each step of its schedule, and
// runs Gorgonia's tape machine. It also guards against the stock ops that give wrong results.
//
// Gorgonia passes signals, and the planner holds the values. Values between two steps share memory, so they stay in
// the workspace, and the ops hand each other a scalar that says when one is ready. That sharing fixes the order, so
// each op also waits for the one before it. Where branches meet, the planner adds up their gradients. Parameters and
// their gradients are ordinary tensors, and Gorgonia sums those of tied weights. A rewired layer only points its node
// at new memory.
//
// In a graph with stock ops no node is overwritten, since the tape machine overlooks that Reshape shares memory.
// machine.go reads one private field to run the tape without a thread switch, and falls back to RunAll if that field
// is gone.
package tape

import (
	"fmt"
	"hash"
	"hash/fnv"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/check"
)

// An Op makes a Gorgonia operation of two functions. Each instance is applied
// once. It refills and returns a buffer of its own, which a later stock op may
// overwrite.
type Op struct {
	Name  string
	Scope *Scope
	// Shape is that of the result, and nil for a scalar.
	Shape   tensor.Shape
	Compute func(inputs []gorgonia.Value) (gorgonia.Value, error)

	// Diff returns the gradient nodes of the first inputs, of which so many are Differentiable.
	Differentiable int
	Diff           func(inputs gorgonia.Nodes, output, grad *gorgonia.Node) (gorgonia.Nodes, error)

	// Meaning says what the op stands for, to those who read a graph. It may be nil.
	Meaning any

	inputTypes []hm.Type
	lisp       *gradientTape // once a LispMachine has asked for gradients
}

var (
	_ gorgonia.SDOp        = (*Op)(nil)
	_ gorgonia.TrainModeOp = (*Op)(nil)
)

// Apply adds the op to the graph of its inputs.
func (o *Op) Apply(inputs ...*gorgonia.Node) (*gorgonia.Node, error) {
	for _, n := range inputs {
		o.inputTypes = append(o.inputTypes, n.Type())
	}
	return gorgonia.ApplyOp(o, inputs...)
}

// Type implements gorgonia.Op.
func (o *Op) Type() hm.Type {
	var result hm.Type = gorgonia.TensorType{Dims: len(o.Shape), Of: tensor.Float32}
	if len(o.Shape) == 0 {
		result = tensor.Float32
	}
	return hm.NewFnType(append(o.inputTypes[:o.Arity():o.Arity()], result)...)
}

// Do implements gorgonia.Op. It may run on a goroutine of Gorgonia's, where no caller could recover a panic.
func (o *Op) Do(inputs ...gorgonia.Value) (output gorgonia.Value, err error) {
	err = check.Safely(func() (err error) {
		output, err = o.Compute(inputs)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Name, err)
	}
	if t, ok := output.(*tensor.Dense); ok && (!o.Scope.Owned || o.Scope.Mixed) {
		// A new header, as stock ops may reshape the last one, and unbinding a graph empties it.
		return tensor.New(tensor.WithShape(t.Shape()...), tensor.WithBacking(t.Float32s())), nil
	}
	return output, nil
}

// DiffWRT implements gorgonia.SDOp.
func (o *Op) DiffWRT(inputs int) []bool {
	wrt := make([]bool, inputs)
	for i := range o.Differentiable {
		wrt[i] = true
	}
	return wrt
}

// SymDiff implements gorgonia.SDOp.
func (o *Op) SymDiff(inputs gorgonia.Nodes, output, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	if o.Diff == nil {
		return nil, fmt.Errorf("%s has no gradient", o.Name)
	}
	grads, err := o.Diff(inputs, output, grad)
	return append(grads, make(gorgonia.Nodes, len(inputs)-len(grads))...), err
}

// WriteHash implements gorgonia.Op. It includes the address, since Gorgonia merges ops of equal hash.
func (o *Op) WriteHash(h hash.Hash) { fmt.Fprintf(h, "%s@%p", o.Name, o) }

// Hashcode implements gorgonia.Op.
func (o *Op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

// SetTraining hears whether the machine was made with gorgonia.EvalMode.
func (o *Op) SetTraining(training bool) error {
	o.Scope.Training = training
	return nil
}

// InferShape implements gorgonia.Op.
func (o *Op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) { return o.Shape.Clone(), nil }

// Arity implements gorgonia.Op.
func (o *Op) Arity() int { return len(o.inputTypes) }

func (o *Op) String() string { return o.Name }

// ReturnsPtr implements gorgonia.Op.
func (o *Op) ReturnsPtr() bool { return false }

// CallsExtern implements gorgonia.Op.
func (o *Op) CallsExtern() bool { return false }

// OverwritesInput implements gorgonia.Op.
func (o *Op) OverwritesInput() int { return -1 }
