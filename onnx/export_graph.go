package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/onnx/internal/pb"
)

// An exporter writes a graph of operations. It keeps its first error.
//
// A sequence is written one frame at a time, so its term has no axis of time. A term may also have another shape than
// its value, with the same elements. It is reshaped only where an operator needs that.
type exporter struct {
	*writer
	// stored has the constants of floats that are written, and indexLists the lists of integers, by their text.
	stored     map[constantKey]term
	indexLists map[string]string
	// drives has the linear functions without an activation, by the names of their results.
	drives map[string]exportNode
	err    error
}

// A constantKey tells constants apart by their memory. Tied ones share it, and ones that are only equal do not.
type constantKey struct {
	first  *float32
	count  int
	wiring *graph.Wiring
}

func newExporter() *exporter {
	w := &writer{graph: &pb.Graph{Name: new("coppice")}, layer: "input"}
	return &exporter{
		writer: w, stored: map[constantKey]term{}, indexLists: map[string]string{}, drives: map[string]exportNode{},
	}
}

// fail notes an error of the layer that is being written.
func (e *exporter) fail(err error) { e.err = cmp.Or(e.err, fmt.Errorf("layer %q: %w", e.layer, err)) }

// An exportNode is a node that is being written.
type exportNode struct {
	*exporter
	*ops.Node
	// terms has that of each computed input.
	terms []term
}

// write adds a node, whose inputs are among some terms, and adds its outputs to those.
func (e *exporter) write(n *ops.Node, terms map[*ops.Value]term) error {
	row, err := rowFor(n)
	if err != nil {
		return err
	}
	e.layer = n.Name
	for i, y := range row(exportNode{e, n, lists.Map(n.In, func(v *ops.Value) term { return terms[v] })}) {
		terms[n.Out[i]] = y
	}
	return e.err
}

// wholeRun writes a graph whose states, if it has any, are at rest. It returns the first output.
func (e *exporter) wholeRun(g *ops.Graph, x term) (term, error) {
	terms := map[*ops.Value]term{g.Inputs[0]: x}
	for _, state := range g.Inputs[1:] {
		terms[state] = e.zeros(x, state.Width())
	}
	for _, n := range g.For(g.Outputs[0]).Nodes {
		if err := e.write(n, terms); err != nil {
			return term{}, err
		}
	}
	return terms[g.Outputs[0]], nil
}

// input returns a computed input in the shape of its sample or frame.
func (n exportNode) input(i int) term { return n.reshape(n.terms[i], n.In[i].Fixed()...) }

// result returns the node's one output, given the name of a tensor in the shape of its sample or frame.
func (n exportNode) result(name string) term { return term{name, n.Out[0].Fixed()} }

// axisOf returns the number that an axis of a value has in its term.
func axisOf(v *ops.Value, axis int) int {
	if v.HasTime() {
		return axis - 1
	}
	return axis
}

// constant returns the name of a tensor in some shape, with zeros for any absent edges. A tied one is stored once.
func (e *exporter) constant(t ops.Tensor, shape ...int) string {
	if t.Ints != nil {
		return e.tensor(typeInt64, t.Ints, shape)
	}
	key := constantKey{count: len(t.Floats), wiring: t.Wiring}
	if len(t.Floats) > 0 {
		key.first = &t.Floats[0]
	}
	known, ok := e.stored[key]
	if !ok {
		known = term{e.floats(e.cells(t), shape...), shape}
		e.stored[key] = known
	}
	if slices.Equal(known.shape, shape) {
		return known.name
	}
	return e.node("Reshape", []string{known.name, e.indices(shape...)})
}

// cells returns all elements of a tensor, also those of absent edges.
func (e *exporter) cells(t ops.Tensor) []float32 {
	if t.Wiring == nil {
		return t.Floats
	}
	if most := limit.ONNXBytes / bytesOfCell; t.Wiring.Possible() > most {
		e.fail(fmt.Errorf("its full matrix has %d weights, want at most %d in ONNX", t.Wiring.Possible(), most))
		return nil
	}
	cells := make([]float32, t.Wiring.Possible())
	t.EachWeight(func(target, source int, weight float32) { cells[target*t.Shape[1]+source] = weight })
	return cells
}

// vectorOr returns the name of an optional vector. One that is left out has the same number in each place.
func (e *exporter) vectorOr(t ops.Tensor, length int, otherwise float32) string {
	if t.Floats == nil {
		return e.vector(slices.Repeat([]float32{otherwise}, length))
	}
	return e.constant(t, length)
}

// indices returns the name of a list of integers. Equal lists are stored once.
func (e *exporter) indices(list ...int) string {
	key := fmt.Sprint(list)
	if e.indexLists[key] == "" {
		e.indexLists[key] = e.integers(list...)
	}
	return e.indexLists[key]
}

// reshape gives each sample a shape. With one of fewer elements, each sample becomes several.
func (e *exporter) reshape(x term, shape ...int) term {
	if slices.Equal(x.shape, shape) {
		return x
	}
	return term{e.node("Reshape", []string{x.name, e.indices(append([]int{-1}, shape...)...)}), shape}
}

func (e *exporter) flat(x term) term { return e.reshape(x, lists.Product(x.shape)) }

// concat joins terms along an axis, of which the batch is number 0.
func (e *exporter) concat(axis int, parts ...term) term {
	if len(parts) == 1 {
		return parts[0]
	}
	names, shape := lists.Map(parts, func(x term) string { return x.name }), slices.Clone(parts[0].shape)
	shape[axis-1] = lists.Sum(parts, func(x term) int { return x.shape[axis-1] })
	return term{e.node("Concat", names, attribute("axis", axis)), shape}
}

// pick takes some places along an axis. The place -1 gives zeros.
func (e *exporter) pick(x term, axis int, places []int) term {
	if slices.Equal(places, lists.Indices(x.shape[axis-1])) {
		return x
	}
	if slices.Contains(places, -1) { // which to Gather is the last
		rank := len(x.shape) + 1
		pads := make([]int, 2*rank)
		pads[rank+axis] = 1
		x = e.apply("Pad", x, e.indices(pads...))
	}
	shape := slices.Clone(x.shape)
	shape[axis-1] = len(places)
	return term{e.node("Gather", []string{x.name, e.indices(places...)}, attribute("axis", axis)), shape}
}

// stretch takes so many places along an axis, from the first on.
func (e *exporter) stretch(x term, axis, first, count int) term {
	return e.pick(x, axis, lists.Map(lists.Indices(count), func(i int) int { return first + i }))
}

// spread puts each value of a flat term at its place in a wider one, which has zeros elsewhere.
func (e *exporter) spread(x term, places []int, width int) term {
	from := slices.Repeat([]int{-1}, width)
	for i, place := range places {
		from[place] = i
	}
	return e.pick(x, 1, from)
}

// zeros returns so many for each sample of x.
func (e *exporter) zeros(x term, width int) term { return e.spread(e.flat(x), nil, width) }
