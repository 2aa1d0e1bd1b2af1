package layers

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A placer is a layer that adds itself to a circuit.
type placer interface {
	// place takes the neurons that feed the layer, and returns those of its output.
	place(c *graph.Circuit, in []int) (out []int)
}

// circuitOf returns a layer as a circuit.
func circuitOf(l Layer) *graph.Circuit {
	c := new(graph.Circuit)
	c.Inputs = c.AddNeurons(l.Inputs())
	c.Outputs = placeSteps(c, l, c.Inputs)
	return c
}

// placeSteps is place for any layer.
func placeSteps(c *graph.Circuit, l Layer, inputs []int) (out []int) {
	values, steps := [][]int{inputs}, stepsOf(l)
	for i, st := range steps {
		in := values[st.from[0]]
		if slices.ContainsFunc(steps[i+1:], func(other step) bool { return other.from[0] == st.from[0] }) ||
			slices.ContainsFunc(steps[:i], func(other step) bool { return other.from[0] == st.from[0] }) {
			in = ownCopy(c, st.Layer, in)
		}
		if p, ok := as[placer](st.Layer); st.branches != nil {
			out = st.branches.meet(c, lists.Pick(values, st.from))
		} else if ok {
			out = p.place(c, in)
		} else {
			pass := newForeignPass(st.Layer) // which NewNetwork has seen succeed
			t := &tracer{c, st.Name(), map[*gorgonia.Node][]int{pass.in: in}, st.Params()}
			out = t.output(pass.out, in, kernel.Width, st.Outputs())
		}
		values = append(values, out)
	}
	return out
}

// ownCopy keeps a layer that takes over the neurons that feed it from sharing them with another branch.
func ownCopy(c *graph.Circuit, l Layer, in []int) []int {
	switch l.(type) {
	case *Recurrent, *Relay:
		return c.Sum(l.Name()+"-input", in)
	}
	return in
}

func (g *Group) meet(c *graph.Circuit, branches [][]int) []int {
	if g.how == bySum {
		return c.Sum(g.Name(), branches...)
	}
	return slices.Concat(branches...)
}

// A tracer reads a circuit off a Gorgonia graph. It follows this package's layers, products with
// weights, and stock ops that go value by value. Of any other op, each output may depend on each input.
type tracer struct {
	circuit *graph.Circuit
	name    string
	neurons map[*gorgonia.Node][]int // of one sample; nil if the node does not depend on the input
	params  []*Param
}

// output returns the neurons of the last node, with all weights placed. The graph is for a batch of some size.
func (t *tracer) output(node *gorgonia.Node, in []int, batch, width int) []int {
	out, forward := t.trace(node), node.Graph().ExactSubgraphRoots(node)
	if out == nil {
		out = t.circuit.AddNeurons(width)
	}
	for _, s := range synapsesOf(t.params) {
		if !t.placed(s) { // they are used in some other way, so all may depend on them
			l := s.join(t.circuit, t.circuit.Mix(s.name+"-input", in, s.wiring.Sources()), t.circuit.AddNeurons(s.wiring.Targets()))
			out = t.circuit.Sum(t.name, out, t.circuit.Mix(s.name+"-output", l.Targets, len(out)))
		}
		i, _ := t.circuit.Find(s.name) // which has been placed
		t.circuit.Layers[i].Repeats = (lists.Sum(s.rowsIn(forward), func(n int) int { return n }) + batch - 1) / batch
	}
	return out
}

func (t *tracer) placed(s *Synapses) bool {
	return slices.ContainsFunc(t.circuit.Layers, func(l *graph.Layer) bool { return l.Name == s.name })
}

func (t *tracer) trace(node *gorgonia.Node) []int {
	if neurons, known := t.neurons[node]; known {
		return neurons
	}
	operands := lists.Filter(lists.Map(childrenOf(node), t.trace), func(neurons []int) bool { return neurons != nil })
	t.neurons[node] = nil
	if operands != nil && stockType(node) != "sizeOp" { // which reads only a shape
		t.neurons[node] = t.through(node, operands)
	}
	return t.neurons[node]
}

// through returns a node's neurons, from those of the operands that depend on the input.
func (t *tracer) through(node *gorgonia.Node, operands [][]int) []int {
	c, in, width := t.circuit, operands[0], widthOf(node)
	if o, ok := node.Op().(*op); ok {
		return t.throughOwn(o, operands, width)
	}
	switch kind, x := stockType(node), productWith(node); {
	case x != nil && !t.placed(x.Synapses):
		return x.join(c, t.fit(in, x.wiring.Sources()), c.AddNeurons(width)).Targets
	case kind == "concatOp" && node.Dims() == 2 && len(slices.Concat(operands...)) == width:
		return slices.Concat(operands...)
	case kind != "elemUnaryOp" && kind != "elemBinOp" && kind != "reshapeOp",
		slices.ContainsFunc(operands, func(o []int) bool { return len(o) != width }):
		return c.Mix(t.name, slices.Concat(operands...), width)
	case len(operands) == 2 && !slices.Equal(in, operands[1]):
		return c.Sum(t.name, operands...)
	}
	return in
}

func (t *tracer) throughOwn(o *op, operands [][]int, width int) []int {
	c, in := t.circuit, operands[0]
	switch {
	case o.relayout && o.name == "rows":
		return t.fit(in, width)
	case o.relayout:
		return in
	case o.branches != nil && len(operands) == len(o.branches.parts):
		return o.branches.meet(c, operands)
	case o.branches != nil:
		return c.Mix(t.name, slices.Concat(operands...), o.branches.Outputs())
	case o.layer == nil:
		return c.Mix(t.name, in, len(in))
	case slices.ContainsFunc(synapsesOf(o.params), t.placed): // a second use
		return c.Mix(t.name, in, o.layer.Outputs())
	}
	return o.layer.(placer).place(c, ownCopy(c, o.layer, t.fit(in, o.layer.Inputs())))
}

func (t *tracer) fit(neurons []int, width int) []int {
	if len(neurons) == width {
		return neurons
	}
	return t.circuit.Mix(t.name, neurons, width)
}

// widthOf returns the number of values that a node has for one sample.
func widthOf(node *gorgonia.Node) int {
	if node.Dims() < 2 {
		return 1
	}
	return node.Shape()[1:].TotalSize()
}
