package source

import (
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// Narrowed returns the model without the channels and neurons that no output depends on, and its values.
// The graph keeps its inputs and outputs, and its weights their names.
func (m *Model) Narrowed(values Values) (*Model, Values, error) {
	c, err := m.literalCall(values)
	if err != nil {
		return nil, nil, err
	}
	marks := c.graph.Needed(c.constrain)
	kept := func(v *value) [][]int { return keptOf(v, marks[v.computed]) }
	narrow, narrowValues, err := m.edit(&narrower{kept: kept, edited: m.Filled(values), isTaken: m.names()}, c.nodes)
	if err != nil { // a graph may compute with the lengths that have changed, in ways that no row sees
		return m, values, nil
	}
	inputs := (&Model{Graph: m.Graph, Shapes: m.fileShapes()}).trialInputs()
	want, wantErr := NewRunner(m.Graph, values).Run(inputs)
	got, err := NewRunner(narrow.Graph, narrowValues).Run(inputs)
	isSame := func(a, b Array) bool { return areClose(a.Floats, b.Floats) && slices.Equal(a.Ints, b.Ints) }
	if wantErr != nil || err != nil || !maps.EqualFunc(got, want, isSame) {
		return m, values, nil
	}
	return narrow, narrowValues, nil
}

// fileShapes returns those of the inputs, with the whole batch if that is fixed.
func (m *Model) fileShapes() [][]int {
	if m.Rows > 0 {
		return [][]int{withLength(m.Shapes[0], 0, m.Rows)}
	}
	return m.Shapes
}

// literalCall builds the graph with operations of its own for each node.
func (m *Model) literalCall(values Values) (call, error) {
	t := newTracer(m.Graph, parameters{values: values})
	t.isLiteral = true
	return t.call(m.fileShapes())
}

// edit returns the model after some of its nodes have been fitted to the elements that stay.
func (m *Model) edit(w *narrower, nodes []*node) (_ *Model, values Values, err error) {
	edited := *m
	err = try(func() {
		for _, n := range lists.Filter(nodes, (*node).narrows) {
			operators[n.Op].narrow(narrowing{w, n})
		}
		c, err := newTracer(w.edited.Tidied(), parameters{isAdopting: true}).call(m.fileShapes())
		must(err)
		edited.Graph, values, err = adopt(c.source, &c.graph)
		must(err)
		if !slices.EqualFunc(edited.Weights, m.Weights, func(a, b Weight) bool { return a.Name() == b.Name() }) {
			refuse("the graph would have other weights, want the same layers")
		}
	})
	return &edited, values, err
}

// narrows reports whether a node computes, and its row can do with fewer channels. Tied weights keep their size.
func (n *node) narrows() bool {
	isTied := func(name string) bool {
		c, isConstant := n.source.Constants[name]
		return isConstant && len(c.Data) == 0 && n.reads[name] > 1
	}
	return operators[n.Op].narrow != nil && n.computed() != nil && !slices.ContainsFunc(n.In, isTied)
}

// constrain adds the marks that the file needs beyond those of its operations. A tensor can only lose whole sections.
func (c call) constrain(marks map[*ops.Value]ops.Marks) {
	marks[c.graph.Inputs[0]].KeepAll()
	for _, n := range c.nodes {
		for _, v := range slices.Concat(n.in, n.outputs) {
			if v == nil || !slices.Contains(marks[v.computed], false) {
				continue
			}
			if !n.narrows() {
				marks[v.computed].KeepAll()
				continue
			}
			places := []int{v.Offset}
			for axis, kept := range keptOf(v, marks[v.computed]) {
				places = lists.Flat(places, func(place int) []int {
					return lists.Map(kept, func(i int) int { return place + i*v.Strides[axis] })
				})
			}
			for _, place := range places {
				marks[v.computed][place] = true
			}
		}
	}
}

// keptOf returns, for each axis of a value, the places along it that have a marked element.
func keptOf(v *value, marks ops.Marks) [][]int {
	if !slices.Contains(marks, false) {
		return lists.Map(v.Shape, lists.Indices)
	}
	kept, strides := lists.Map(v.Shape, func(length int) []bool { return make([]bool, length) }), ops.Strides(v.Shape)
	for i, place := range v.Places() {
		for axis := 0; axis < v.rank() && marks[place]; axis++ {
			kept[axis][i/strides[axis]%v.Shape[axis]] = true
		}
	}
	return lists.Map(kept, lists.Marked)
}

// A narrower edits a graph for the elements that stay.
type narrower struct {
	// kept returns them, by their places along each axis of a value.
	kept    func(*value) [][]int
	edited  *Graph
	isTaken map[string]bool
}

// A narrowing is a node that is being edited.
type narrowing struct {
	*narrower
	*node
}

// replace gives an input of the node a new constant.
func (n narrowing) replace(input int, v *value) {
	t, name := n.elements(v), freshName(n.isTaken, n.In[input])
	n.edited.Constants[name] = Array{Type: v.Type, Shape: v.Shape, Floats: t.Floats, Ints: t.Ints}.Constant()
	n.edited.Nodes[n.index].In[input] = name
}

// keep leaves some places along the last axes of a constant input. An axis that is broadcast stays as it is.
func (n narrowing) keep(input int, places ...[]int) {
	v := n.optional(input)
	if v == nil || v.isComputed() {
		return
	}
	for back := 1; back <= min(len(places), v.rank()); back++ {
		axis, kept := v.rank()-back, places[len(places)-back]
		if kept != nil && slices.Max(kept) < v.Shape[axis] && !slices.Equal(kept, lists.Indices(v.Shape[axis])) {
			v = n.pick(v, axis, kept)
		}
	}
	if v != n.in[input] {
		n.replace(input, v)
	}
}

func asItIs(narrowing) {}

func narrowElementwise(n narrowing) {
	for input := range n.in {
		n.keep(input, n.kept(n.outputs[0])...)
	}
}

func narrowConv(n narrowing) {
	filters, channels := n.kept(n.outputs[0])[1], n.kept(n.in[0])[1]
	n.keep(1, append([][]int{filters, channels}, make([][]int, n.in[1].rank()-2)...)...)
	n.keep(2, filters)
}

func narrowBatchNorm(n narrowing) {
	for input := range n.in {
		n.keep(input, n.kept(n.outputs[0])[1])
	}
}

func narrowMatMul(n narrowing) {
	if n.in[0].isComputed() && n.in[1].rank() > 1 {
		sources, targets := n.kept(n.in[0]), n.kept(n.outputs[0])
		n.keep(1, sources[len(sources)-1], targets[len(targets)-1])
	}
}

func narrowGemm(n narrowing) {
	sources, targets := n.kept(n.in[0])[1], n.kept(n.outputs[0])[1]
	if n.flag("transB", false) {
		n.keep(1, targets, sources)
	} else {
		n.keep(1, sources, targets)
	}
	n.keep(2, targets)
}

// narrowReshape changes the lengths that a constant shape names. One that is computed can only become a flattening.
func narrowReshape(n narrowing) {
	y, shape := n.outputs[0], n.integers("", 1)
	kept := lists.Map(n.kept(y), func(places []int) int { return len(places) })
	switch {
	case slices.Equal(kept, y.Shape):
	case !n.varies[n.In[1]]:
		for axis, length := range shape {
			if length > 0 {
				shape[axis] = kept[axis]
			}
		}
		n.replace(1, integers(shape, len(shape)))
	case y.rank() == 2 && !n.flag("allowzero", false):
		n.replace(1, integers([]int{-1, kept[1]}, 2))
	}
}
