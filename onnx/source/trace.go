package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A tracer builds the operations of a graph for inputs of some shapes.
type tracer struct {
	source *Graph
	params parameters
	graph  ops.Graph
	// name is that of the nodes that are added next.
	name string
	// isLiteral says that each node of the file keeps operations of its own.
	isLiteral bool
	// nodes has those that have been built.
	nodes []*node

	// values has nil for each that a refused node would have given.
	values map[string]*value
	reads  map[string]int
	// varies marks the values that depend on an input, if only on its shape. learns marks those that depend on weights.
	varies, learns map[string]bool
	obstacles      []error
	// allowance is the number of elements that constants may yet take.
	allowance float64
}

// Constants may have so many elements, and more for each that the file and its inputs have.
const freeElements, perElement = limit.ONNXConstants, limit.ONNXGrowth

func newTracer(g *Graph, params parameters) *tracer {
	t := &tracer{
		source: g, params: params, allowance: freeElements,
		values: map[string]*value{}, reads: map[string]int{}, varies: map[string]bool{}, learns: map[string]bool{},
	}
	for name, c := range g.Constants {
		t.allowance += perElement * elements(c.Shape)
		s := &storage{count: size(c.Shape), known: sync.OnceValue(func() ops.Tensor {
			a := g.array(name, params.values)
			return ops.Tensor{Shape: a.Shape, Floats: a.Floats, Ints: a.Ints}
		})}
		t.values[name] = &value{Strided: ops.Whole(c.Shape...), storage: s, Type: c.Type}
	}
	for _, n := range g.Nodes {
		for _, name := range n.In {
			if !operators[n.Op].readsShape {
				t.reads[name]++
			}
		}
	}
	for _, p := range g.Outputs {
		t.reads[p.Name]++
	}
	return t
}

// A refusal says why a node cannot be built. It travels as a panic, which spares each step of a row a check.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func must(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

// try returns the refusal of some work. A file that was made up may cause another panic, which is an error too.
func try(work func()) error {
	return check.Safely(func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				r, isRefusal := cause.(refusal)
				if !isRefusal {
					panic(cause)
				}
				err = r.error
			}
		}()
		work()
		return nil
	})
}

// input adds one to the graph of operations.
func (t *tracer) input(of Type, shape []int) *value {
	checkShape(append([]int{1}, shape...))
	if size(shape) == 0 {
		return empty(of, shape)
	}
	t.allowance += perElement * elements(shape)
	return computedOf(t.graph.Input(ops.Samples(trimmed(shape, 1)...).WithElem(of.elem())), of, shape)
}

func computedOf(x *ops.Value, of Type, shape []int) *value {
	return &value{Strided: ops.Whole(shape...), storage: &storage{computed: x, count: x.Width()}, Type: of}
}

// run builds all nodes from a value for each input, and returns the outputs. Its error lists each obstacle.
func (t *tracer) run(inputs []*value) ([]*value, error) {
	for i, p := range t.source.Inputs {
		t.values[p.Name], t.varies[p.Name] = inputs[i], true
	}
	for i, n := range t.source.Nodes {
		t.name = n.String()
		if err := try(func() { t.build(i) }); err != nil {
			t.obstacles = append(t.obstacles, obstacle{n, err})
		}
	}
	outputs := make([]*value, len(t.source.Outputs))
	for i, p := range t.source.Outputs {
		v, isKnown := t.values[p.Name]
		if !isKnown || v != nil && v.Type.IsFloat() != p.Type.IsFloat() {
			t.obstacles = append(t.obstacles, fmt.Errorf("no node gives the output %.80q as %s", p.Name, p.Type))
		}
		outputs[i] = v
	}
	t.name = "the outputs"
	return outputs, listed(t.obstacles)
}

// build adds the operations of a node. If an input is missing, it only checks what it can without that.
func (t *tracer) build(index int) {
	n := &node{tracer: t, Node: t.source.Nodes[index], index: index}
	for _, name := range n.Out {
		t.values[name] = nil
	}
	row := operatorFor(n.Node)
	if !n.takeInputs() {
		return
	}
	n.outputs = make([]*value, max(len(n.Out), 1))
	if y := n.recognize(); y != nil {
		n.outputs[0] = y
	} else {
		n.outputs[0] = row.build(n)
	}
	t.nodes = append(t.nodes, n)
	isAnyOf := func(marks map[string]bool) bool {
		return slices.ContainsFunc(n.In, func(name string) bool { return marks[name] })
	}
	varies, learns := isAnyOf(t.varies), n.hasWeights || isAnyOf(t.learns) && !row.readsShape
	for i, name := range n.Out {
		if name == "" || n.outputs[i] == nil && t.reads[name] == 0 {
			continue
		}
		if n.outputs[i] == nil {
			refuse("its output %d is read, which Coppice does not give", i+1)
		}
		y := *n.outputs[i]
		y.from, y.slot, y.isShared = n, nil, y.isShared || t.reads[name] > 1
		t.values[name], t.varies[name], t.learns[name] = &y, varies, learns
	}
}

// add adds an op, and returns its first output.
func (t *tracer) add(op ops.Op, in ...*ops.Value) *ops.Value { return t.addAll(op, in...)[0] }

func (t *tracer) addAll(op ops.Op, in ...*ops.Value) []*ops.Value {
	out, err := t.graph.Add(t.name, op, in...)
	must(err)
	return out
}

// apply returns the output of an op, as a value of some type and shape.
func (t *tracer) apply(op ops.Op, of Type, shape []int, in ...*ops.Value) *value {
	return t.result(t.add(op, in...), of, shape)
}

// result returns an op's output as a value. If all that the op reads is known, it computes that now.
func (t *tracer) result(y *ops.Value, of Type, shape []int) *value {
	if y.Width() != size(shape) {
		refuse("its result has the shape %v, want %v", y.Fixed(), shape)
	}
	in := make([]ops.Tensor, len(y.From.In))
	for i, v := range y.From.In {
		if in[i] = v.Tensor(); !v.IsComputed() {
			continue
		}
		if v.From == nil || v.From.Op != (ops.Repeat{}) {
			return computedOf(y, of, shape)
		}
		in[i] = v.From.In[1].Tensor()
		in[i].Shape = v.Shape(1, 1)
	}
	out := lists.Map(y.From.Out, func(v *ops.Value) ops.Tensor {
		t.spend(v.Fixed())
		return ops.NewBuffer(v.Floats(1, 1)).Tensor(v.Type, 1, 1)
	})
	must(y.From.Eval(out, in))
	known := out[slices.Index(y.From.Out, y)]
	return constantOf(Array{Type: of, Shape: shape, Floats: known.Floats, Ints: known.Ints})
}

// spend counts the elements of a new constant against the allowance.
func (t *tracer) spend(shape []int) {
	checkShape(append([]int{1}, shape...))
	if t.allowance -= elements(shape); t.allowance < 0 {
		t.allowance += elements(shape)
		refuse("a constant of the shape %v is too large for a file of this size", shape)
	}
	must(memory.Check("a constant", 8*elements(shape)))
}

// An obstacle is the refusal of a node.
type obstacle struct {
	node Node
	error
}

func (o obstacle) Error() string { return fmt.Sprint(o.node, ": ", o.error) }

// listed returns one error for some, with a line for each. Nodes that fail alike share theirs.
func listed(obstacles []error) error {
	const most = 40
	var lines, kinds []string
	others := map[string]int{}
	for _, err := range obstacles {
		kind := err.Error()
		if o := (obstacle{}); errors.As(err, &o) {
			kind = fmt.Sprint(o.node.Op, o.error)
		}
		if others[kind]++; others[kind] == 1 {
			lines, kinds = append(lines, err.Error()), append(kinds, kind)
		}
	}
	for i, kind := range kinds {
		if others[kind] > 1 {
			lines[i] += fmt.Sprintf(" (and in %d more)", others[kind]-1)
		}
	}
	switch {
	case len(lines) == 0:
		return nil
	case len(lines) == 1:
		return errors.New(lines[0])
	}
	return fmt.Errorf("there are %d obstacles:\n  %s", len(lines), strings.Join(lines[:min(len(lines), most)], "\n  "))
}
