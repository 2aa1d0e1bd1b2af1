package source

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// WithClasses returns the classifier with other outputs, and its values. Each new class is a copy of the old one at its
// place in from. The graph then gives logits, or ends in a softmax if it had any ending.
func (m *Model) WithClasses(values Values, from []int) (*Model, Values, error) {
	c, err := m.literalCall(values)
	if err != nil {
		return nil, nil, err
	}
	head, axes, err := c.head()
	if err != nil {
		return nil, nil, err
	}
	kept := func(v *value) [][]int {
		places := lists.Map(v.Shape, lists.Indices)
		if axis, ok := axes[v]; ok {
			places[axis] = from
		}
		return places
	}
	w := &narrower{kept: kept, edited: m.Filled(values), isTaken: m.names()}
	w.edited.Outputs, w.edited.Metadata = slices.Clone(m.Outputs), maps.Clone(m.Metadata)
	delete(w.edited.Metadata, ClassesKey)
	delete(w.edited.Metadata, HeadKey)
	if port, axis := &w.edited.Outputs[0], axes[c.outputs[0]]; port.Dims != nil {
		port.Dims = slices.Clone(port.Dims)
		port.Dims[axis] = Dim{Length: len(from)}
	}
	for _, n := range head {
		if own := &w.edited.Nodes[n.index]; n.Op == "Sigmoid" && m.Ending == sigmoidHead {
			const integer = 2 // ONNX's number for the type of the attribute
			own.Op, own.Attributes = "Softmax", map[string]Attribute{"axis": {Kind: integer, Ints: []int64{int64(axes[n.outputs[0]])}}}
		}
	}
	edited, editedValues, err := m.edit(w, head)
	if err != nil {
		return nil, nil, err
	}
	if edited.Ending != "" {
		edited.Ending = softmaxHead
	}
	return edited, editedValues, nil
}

// head returns the nodes from the last product to the output, and the axis of the classes in the values between them.
func (c call) head() (nodes []*node, axes map[*value]int, err error) {
	if len(c.outputs) != 1 {
		return nil, nil, fmt.Errorf("the graph has the outputs %q, want one, which has the classes", Names(c.source.Outputs))
	}
	v := c.outputs[0]
	results := []*value{v}
	for v.maker("Gemm", "MatMul", "Conv") == nil {
		n := v.from
		if n == nil || len(n.computed()) != 1 || !n.narrows() && v.maker("Softmax", "LogSoftmax", "Identity", "Dropout") == nil {
			return nil, nil, errors.New("the output does not come from one product: want the graph to end in a Gemm, " +
				"MatMul or Conv, and after that only in what treats all classes alike")
		}
		v = n.computed()[0]
		results = append(results, v)
	}
	if !v.from.narrows() || v.from.in[1].isComputed() {
		return nil, nil, fmt.Errorf("%s has no weights to itself, want some that no other node reads", v.from.Node)
	}
	axes, axis := map[*value]int{}, v.rank()-1
	if v.from.Op == "Conv" {
		axis = 1
	}
	for _, result := range slices.Backward(results) {
		if axis = followAxis(v, result, axis); axis < 0 {
			return nil, nil, fmt.Errorf("%s gives the shape %v, want one with an axis for the classes", result.from.Node, result.Shape)
		}
		v, nodes = result, append(nodes, result.from)
		axes[v], axes[v.from.outputs[0]] = axis, axis
	}
	return nodes, axes, nil
}

// computed returns the inputs of a node that depend on the elements of the model's.
func (n *node) computed() []*value {
	return lists.Filter(n.in, func(v *value) bool { return v != nil && v.isComputed() })
}

// followAxis returns the axis of a node's result y that is some axis of its input x, or -1 if that is not clear.
func followAxis(x, y *value, axis int) int {
	alike := lists.Filter(lists.Indices(y.rank()), func(a int) bool { return y.Shape[a] == x.Shape[axis] })
	switch {
	case len(alike) == 1 && y.rank() > 1:
		return alike[0]
	case slices.Contains(alike, axis) && y.from.Op != "Transpose" && (y.rank() == x.rank() || axis == 1):
		return axis
	}
	return -1
}

// Tokens returns the number of those that the graph gives logits for, each of which has its own in a row.
func (m *Model) Tokens(values Values) (int, error) {
	c, err := newTracer(m.ofOneRow(), parameters{values: values}).call(m.Shapes)
	if err != nil {
		return 0, err
	}
	y := c.outputs[0]
	if len(c.outputs) > 1 || y.rank() < 2 || !y.isComputed() {
		return 0, fmt.Errorf("the graph has the outputs %q, want one, with an axis of tokens and then one of classes", Names(m.Outputs))
	}
	for v := y; v.from != nil && len(v.from.computed()) == 1 && v.maker("Gemm", "MatMul", "Conv") == nil; v = v.from.computed()[0] {
		if v.from.Op == "Softmax" {
			return 0, fmt.Errorf("the graph ends in %s, want logits for each token: export it without that", v.from.Node)
		}
	}
	return y.size() / y.Shape[y.rank()-1], nil
}
