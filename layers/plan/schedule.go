package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A Schedule has a kernel for each node of a graph, the conversions between their layouts, and a place in memory for each
// value. For training it also has one for each gradient. It allocates none of that memory; [Schedule.Bind] does.
type Schedule struct {
	// Steps are in the order in which they must run.
	Steps []*Step

	goal            Goal
	inputs, outputs []*stored
	// forms has each computed value in each layout that it takes, and first in the one that it is computed in.
	forms    map[*ops.Value][]*stored
	drives   map[*ops.Node]bool
	wishes   wishes
	slots    slots
	backward *backwardPlan // or nil

	// A schedule that serves one sample may stop after its head, which is so many steps. It then has some values in rows,
	// which are handed on.
	head   int
	handed []*stored
}

// A Step runs a node's kernel, or converts a value to another layout. A node that only gives a value another shape needs none.
type Step struct {
	// Node has no Op in a conversion, nor where a constant is repeated for each sample.
	Node   *ops.Node
	Layout ops.Layout
	// Rows is the number of a sample's rows that the kernel takes for samples, and 1 if the node is not folded.
	Rows int

	kernel *ops.Kernel
	// row is the type of the first output as the kernel sees it.
	row ops.Type
	// in has nil for each constant.
	in, out []*stored
}

// A stored value is the elements of one or more values, in one form.
type stored struct {
	form
	floats int
	// source is the step that computes it. For input i of the graph it is -1-i.
	source  int
	isFloat bool
	slot    int
}

// Source returns the number of the step that computes an input, or -1-i if that is input i of the graph.
// For a constant, or an input that is left out, it reports false.
func (s *Step) Source(input int) (step int, ok bool) {
	if s.in[input] == nil {
		return 0, false
	}
	return s.in[input].source, true
}

// A Goal says what a schedule is for.
type Goal struct {
	// Target has the layout of the graph's inputs and outputs. If that is Nonzeros, all but the first input are in Tiles.
	// Samples is the largest batch, and may be any number. The buffers are rounded up to whole tiles.
	ops.Target
	// InputGradient asks for that of the first input. Those of states, and of the parameters that train, need no asking.
	InputGradient bool
}

// Compile returns the schedule of a graph as it is, with no rewrites.
func Compile(g *ops.Graph, goal Goal) (*Schedule, error) {
	s, err := compile(g, goal, new(ops.Graph))
	if err != nil || !goal.Backward {
		return s, err
	}
	s.backward, err = s.planBackward(goal.InputGradient)
	return s, err
}

// compile plans no gradients, so a program that only serves links none of that. It ends the schedule's head before
// some last nodes, and hands on the inputs of those.
func compile(g *ops.Graph, goal Goal, tail *ops.Graph) (*Schedule, error) {
	isNotComputed := func(v *ops.Value) bool { return !v.IsComputed() }
	if len(g.Inputs) == 0 || len(g.Outputs) == 0 || slices.ContainsFunc(g.Outputs, isNotComputed) {
		return nil, errors.New("the graph lacks an input, or an output that is computed: want one or more of each")
	}
	if i := slices.IndexFunc(g.Nodes, isQuantized); i >= 0 && goal.Backward {
		return nil, fmt.Errorf("layer %q: %w", g.Nodes[i].Name, ErrQuantized)
	}
	if goal.Layout == ops.Agents {
		if err := checkAgents(g, goal.Target); err != nil {
			return nil, err
		}
	}
	s := &Schedule{goal: goal, wishes: wishesOf(g, goal), drives: drivesOf(g), forms: map[*ops.Value][]*stored{}}
	for i, v := range g.Inputs {
		if err := ops.CheckComputed(v.Type); err != nil {
			return nil, fmt.Errorf("input %d: %w", i, err)
		}
		layout := s.outerLayout(v)
		if i == 0 && goal.Layout == ops.Nonzeros {
			layout = ops.Nonzeros
		}
		s.inputs = append(s.inputs, s.store(v, form{layout, 1}, -1-i))
	}
	if goal.Layout == ops.Nonzeros && !TakesNonzeros(g) {
		return nil, errors.New("the graph does not begin with nodes that take nonzeros")
	}
	turn := len(g.Nodes) - len(tail.Nodes)
	for _, n := range g.Nodes[:turn] {
		s.add(n)
	}
	s.handed = lists.Map(tail.Inputs, func(v *ops.Value) *stored { return s.convert(v, inRows) })
	s.head = len(s.Steps)
	for _, n := range g.Nodes[turn:] {
		s.add(n)
	}
	s.outputs = lists.Map(g.Outputs, func(v *ops.Value) *stored { return s.convert(v, form{s.outerLayout(v), 1}) })
	s.assignSlots()
	return s, nil
}

// ErrQuantized is the error for what only a network in floats can do.
var ErrQuantized = errors.New("the model is quantized, and only predicts: want the one that it was made from")

func isQuantized(n *ops.Node) bool {
	return slices.ContainsFunc(n.In, func(v *ops.Value) bool { return v.Tensor().Quantizer != nil })
}

// TakesNonzeros reports whether a graph's first input may have that layout: if one node after another takes it, up to
// one that gives tiles.
func TakesNonzeros(g *ops.Graph) bool {
	x, reads := g.Inputs[0], g.Reads()
	for _, n := range g.Nodes {
		if !slices.Contains(n.In, x) {
			continue
		}
		k := kernelOf(n, ops.Target{Layout: ops.Nonzeros, Samples: ops.Lanes, Frames: 1})
		if k == nil || reads[x] > 1 || x.HasTime() || !x.IsFlat() {
			return false
		}
		if k.EndsInTiles {
			return true
		}
		x = n.Out[0]
	}
	return false
}

// outerLayout returns that of an input or output of the graph.
func (s *Schedule) outerLayout(v *ops.Value) ops.Layout {
	if s.goal.Layout == ops.Rows || v.Elem != ops.Float32 {
		return ops.Rows
	}
	if s.goal.Layout == ops.Agents {
		return ops.Agents
	}
	return ops.Tiles
}

func (s *Schedule) store(v *ops.Value, f form, source int) *stored {
	own := &stored{form: f, source: source, isFloat: v.Elem == ops.Float32}
	if f.layout != ops.Nonzeros {
		own.floats = s.goal.room(f.layout, f.rows) * (v.Floats(1, s.goal.Frames) / f.rows)
	}
	s.forms[v] = append(s.forms[v], own)
	return own
}

// add adds the step of a node, after those that convert its inputs.
func (s *Schedule) add(n *ops.Node) {
	c, k := s.choose(n)
	if k.Sharing == ops.View {
		s.forms[n.Out[0]] = []*stored{s.view(n.In[0], c.layout)}
		return
	}
	n = s.withRepeats(n, c.Fold)
	step := &Step{
		Node: n, Layout: c.layout, Rows: c.Rows,
		kernel: foldKernel(k, c), row: c.Out[0].Type, in: make([]*stored, len(n.In)),
	}
	for i, v := range n.In {
		if v.IsComputed() {
			step.in[i] = s.convert(v, c.formOf(v))
		}
	}
	if c.layout == ops.Nonzeros && k.EndsInTiles {
		c.layout = ops.Tiles
	}
	step.out = lists.Map(n.Out, func(v *ops.Value) *stored { return s.store(v, c.formOf(v), len(s.Steps)) })
	if k.KeepsState {
		step.in[1].floats, step.out[1].floats = 0, 0
	}
	s.Steps = append(s.Steps, step)
}

// view returns the memory of a value for a node that leaves its elements as they are. Only planes depend on the shape.
func (s *Schedule) view(x *ops.Value, l ops.Layout) *stored {
	first := s.forms[x][0]
	if first.layout == ops.Planes && l != ops.Planes {
		return s.convert(x, form{ops.Tiles, first.rows})
	}
	return first
}

// OutputSource is [Step.Source] for an output of the graph.
func (s *Schedule) OutputSource(output int) int { return s.outputs[output].source }

// Bytes returns about how much memory a workspace takes, with its gradients if it has some, and without the constants.
func (s *Schedule) Bytes() float64 {
	floats := s.slots.floats() + float64(s.scratch())
	floats += lists.Sum(s.Steps, func(step *Step) float64 { return float64(step.kernel.Holds) })
	if s.backward != nil {
		floats += s.backward.slots.floats()
	}
	return 4 * floats
}

func (s *Schedule) scratch() (floats int) {
	for _, step := range s.Steps {
		floats = max(floats, step.kernel.Scratch)
	}
	return floats
}

// Load has all kernels take in the present constants.
func (s *Schedule) Load(threads int) {
	for _, step := range s.Steps {
		step.Load(threads)
	}
}

// Load has the step's kernel take in the present constants.
func (s *Step) Load(threads int) {
	if s.kernel.Load != nil {
		s.kernel.Load(threads)
	}
}
