package ops

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
)

// An Op is a struct of settings that defines an operation.
type Op interface {
	// Infer returns the types of the outputs, or an error if the op cannot take inputs of the given ones.
	Infer(in []Type) ([]Type, error)
	// Eval sets each element of the outputs, in plain Go. The inputs have types that Infer has
	// accepted, and must not change.
	Eval(out, in []Tensor)
}

// Differentiable is an op that defines its gradient. One whose kernels are [Reversible] does not need to.
type Differentiable interface {
	// Grad adds to the gradient of each input, given those of the outputs. A gradient that is not wanted has no Floats.
	Grad(dIn, dOut, in, out []Tensor)
}

// A Validator is an op that is not defined for all values of its inputs. Its Eval and Grad get only those that it has
// accepted. Its kernels must check for themselves, and call [Run.Fail].
type Validator interface {
	Validate(in []Tensor) error
}

// A Mixer is an op by which the samples of a batch may affect each other in training, as in batch normalization.
// Such a batch is never cut into parts.
type Mixer interface {
	MixesSamples(n *Node) bool
}

// A Constant has the elements of a value that no node computes. A [Tensor] is one.
type Constant interface {
	// Tensor returns the present elements. Their shape never changes, though their wiring may.
	Tensor() Tensor
}

// A Param is a constant that belongs to a layer, which saves it and may train it.
type Param interface {
	Constant
	Name() string
	// Trains reports whether its gradient is wanted.
	Trains() bool
}

// A Value is an input of a graph, a constant, or an output of a node.
type Value struct {
	Type
	// From is the node that computes it, or nil.
	From *Node
	// Constant is nil unless the value is one, such as a layer's weights. Several nodes may read the same.
	Constant Constant
}

// NewConstant returns the value of a tensor or a parameter.
func NewConstant(c Constant) *Value { return &Value{Type: c.Tensor().Type(), Constant: c} }

// IsComputed reports whether the value is an input of the graph or an output of a node. It may be nil.
func (v *Value) IsComputed() bool { return v != nil && v.Constant == nil }

// Tensor returns the elements of a constant. For any other value, and for nil, it returns the zero Tensor.
func (v *Value) Tensor() Tensor {
	if v == nil || v.Constant == nil {
		return Tensor{}
	}
	return v.Constant.Tensor()
}

// Trains reports whether the value is a parameter whose gradient is wanted. It may be nil.
func (v *Value) Trains() bool {
	if v == nil {
		return false
	}
	p, ok := v.Constant.(Param)
	return ok && p.Trains()
}

// A Node applies an op to some values. An optional input that is left out is nil.
type Node struct {
	Name    string
	Op      Op
	In, Out []*Value
}

// MixesSamples is that of a [Mixer], and false for any other op.
func (n *Node) MixesSamples() bool {
	m, ok := n.Op.(Mixer)
	return ok && m.MixesSamples(n)
}

// Eval runs the op's definition, unless it is a [Validator] that refuses the inputs.
func (n *Node) Eval(out, in []Tensor) error {
	if op, ok := n.Op.(Validator); ok {
		if err := op.Validate(in); err != nil {
			return fmt.Errorf("layer %q: %w", n.Name, err)
		}
	}
	n.Op.Eval(out, in)
	return nil
}

// A Graph has each of its nodes after those that it reads from.
//
// In a network's graph the first input has the features, and the first output the result. Each further input is a
// state, which starts as zeros, and the output in the same place is its next value.
type Graph struct {
	Inputs, Outputs []*Value
	Nodes           []*Node
}

// Input adds an input.
func (g *Graph) Input(t Type) *Value {
	v := &Value{Type: t}
	g.Inputs = append(g.Inputs, v)
	return v
}

// Add adds a node, and returns its outputs. The name is that of its layer, and need not be unique.
func (g *Graph) Add(name string, op Op, in ...*Value) ([]*Value, error) {
	if isA[denseOnly](op) && slices.ContainsFunc(in, func(v *Value) bool { return v.Tensor().Wiring != nil }) {
		return nil, fmt.Errorf("%s is given sparse weights, want a dense constant", NameOf(op))
	}
	types, err := op.Infer(lists.Map(in, typeOf))
	if err != nil {
		return nil, err
	}
	if len(types) == 0 {
		return nil, fmt.Errorf("%s gives no outputs, want one or more", NameOf(op))
	}
	if dropout, ok := op.(Dropout); ok {
		op = dropout.apartFrom(g.Nodes, name)
	}
	n := &Node{Name: name, Op: op, In: slices.Clone(in)}
	for _, t := range types {
		if err := CheckComputed(t); err != nil {
			return nil, err
		}
		n.Out = append(n.Out, &Value{Type: t, From: n})
	}
	g.Nodes = append(g.Nodes, n)
	return n.Out, nil
}

// denseOnly is an op whose constants may have any shape, and must be dense. Infer cannot see that.
type denseOnly interface{ takesOnlyDense() }

func (Binary) takesOnlyDense()    {}
func (Where) takesOnlyDense()     {}
func (Repeat) takesOnlyDense()    {}
func (Attention) takesOnlyDense() {}

func typeOf(v *Value) Type {
	if v == nil {
		return Type{}
	}
	return v.Type
}

// MaxElements is the most that a sample of a value has.
const MaxElements = limit.Elements

// CheckComputed returns an error unless a graph's input or a node's output may have a type.
func CheckComputed(t Type) error {
	if !isComputed(t) {
		return fmt.Errorf("a value is %v, want samples or sequences, whose further axes have fixed lengths", t)
	}
	width := 1.0
	for _, length := range t.Fixed() {
		width *= float64(length)
	}
	if width > MaxElements {
		return fmt.Errorf("a value is %v, want at most %d elements for each sample", t, MaxElements)
	}
	return nil
}

// Reads returns how often each value is read. To be an output counts as once.
func (g *Graph) Reads() map[*Value]int {
	reads := map[*Value]int{}
	for _, v := range slices.Concat(g.Outputs, lists.Flat(g.Nodes, func(n *Node) []*Value { return n.In })) {
		reads[v]++
	}
	return reads
}

// For returns the part of the graph that computes some of its values, with all of its inputs.
func (g *Graph) For(outputs ...*Value) *Graph {
	part, isRead := &Graph{Inputs: g.Inputs, Outputs: outputs}, map[*Value]bool{}
	for _, v := range outputs {
		isRead[v] = true
	}
	for _, n := range slices.Backward(g.Nodes) {
		if slices.ContainsFunc(n.Out, func(v *Value) bool { return isRead[v] }) {
			part.Nodes = append(part.Nodes, n)
			for _, v := range n.In {
				isRead[v] = true
			}
		}
	}
	slices.Reverse(part.Nodes)
	return part
}

// After returns the graph that computes the first output from one value, with the states that it has on the way. It reports
// false if that needs another input too.
func (g *Graph) After(x *Value) (*Graph, bool) {
	rest := &Graph{Inputs: []*Value{x}, Nodes: lists.Filter(g.Nodes, func(n *Node) bool { return n != x.From })}
	rest = rest.For(g.Outputs[0])
	for i, state := range g.Inputs[1:] {
		if next := g.Outputs[min(i+1, len(g.Outputs)-1)]; slices.Contains(rest.Nodes, next.From) && slices.Contains(next.From.In, state) {
			rest.Inputs, rest.Outputs = append(rest.Inputs, state), append(rest.Outputs, next)
		}
	}
	for v := range rest.Reads() {
		if v.IsComputed() && !slices.Contains(rest.Inputs, v) && !slices.Contains(rest.Nodes, v.From) {
			return nil, false
		}
	}
	return rest, true
}

// Eval runs each node's definition on a batch, with a tensor for each input. It is slow, and
// serves to check what is not.
func (g *Graph) Eval(in ...Tensor) ([]Tensor, error) {
	samples, frames, err := g.Lengths(in)
	if err != nil {
		return nil, err
	}
	computed := map[*Value]Tensor{}
	for i, v := range g.Inputs {
		computed[v] = in[i]
	}
	tensorOf := func(v *Value) Tensor {
		if v.IsComputed() {
			return computed[v]
		}
		return v.Tensor()
	}
	for _, n := range g.Nodes {
		for _, v := range n.Out {
			computed[v] = NewBuffer(v.Floats(samples, frames)).Tensor(v.Type, samples, frames)
		}
		if err := n.Eval(lists.Map(n.Out, tensorOf), lists.Map(n.In, tensorOf)); err != nil {
			return nil, err
		}
	}
	return lists.Map(g.Outputs, tensorOf), nil
}

// Lengths returns those of the open axes in a tensor for each input, or an error if the tensors do not fit the graph.
func (g *Graph) Lengths(in []Tensor) (samples, frames int, err error) {
	if len(in) != len(g.Inputs) || len(in) == 0 || len(in[0].Shape) == 0 {
		return 0, 0, fmt.Errorf("there are %d inputs, want the graph's %d, each with an axis of samples",
			len(in), len(g.Inputs))
	}
	samples, frames = in[0].Shape[0], 1
	for i, v := range slices.Backward(g.Inputs) {
		if v.HasTime() && len(in[i].Shape) > 1 {
			frames = in[i].Shape[1]
		}
	}
	for i, v := range g.Inputs {
		want, count := v.Shape(samples, frames), len(in[i].Floats)
		if v.Elem == Int64 {
			count = len(in[i].Ints)
		}
		if !slices.Equal(in[i].Shape, want) || count != size(want) {
			return 0, 0, fmt.Errorf("input %d has %d values of %s in the shape %v, want the shape %v",
				i, count, v.Elem, in[i].Shape, want)
		}
	}
	return samples, frames, nil
}
