package layers

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/layers/ops"
)

func init() {
	registerWith("operation", func(c Config, s operationSettings) (*Operation, error) {
		op, err := ops.New(s.Op, s.Settings)
		if err != nil {
			return nil, fmt.Errorf("layer %q: %w", c.Name, err)
		}
		return NewOperation(c.Name, op, s.Operands...)
	})
}

type operationSettings struct {
	Op       string          `json:"op"`
	Settings json.RawMessage `json:"op_settings"`
	Operands []Operand       `json:"operands"`
}

// An Operand is one input of an [Operation]. The zero Operand is an optional one that is left out.
type Operand struct {
	// Shape is that of one sample, or of the parameter.
	Shape []int `json:"shape,omitempty"`
	// Param, unless it is empty, makes the operand a parameter of that name, such as "gain", and of some Role.
	Param string `json:"param,omitempty"`
	Role  Role   `json:"role,omitempty"`
}

func (o Operand) isComputed() bool { return o.Param == "" && len(o.Shape) > 0 }

func (o Operand) size() int { return lists.Product(o.Shape) }

// Operation is a layer that is one registered operation of package ops, with one output.
// Its parameters are dense, so they train and are never pruned.
type Operation struct {
	Base
	op       ops.Op
	operands []Operand
	output   []int // the shape of a sample
}

var (
	_ Merger = (*Operation)(nil)
	_ Keeper = (*Operation)(nil)
)

// NewOperation returns the layer of an op. Its parameters start as [NewParam] makes them.
//
// In the op's settings, axis 0 is the batch. Only a Binary of two computed values of one shape takes sequences. A [Step] names a layer for
// each computed operand; given only one input, the layer takes its operands side by side from that. Its parameters have no edges, so
// they are never pruned, and initializers leave them alone.
//
// Compaction drops whole channels, the places along the first axis of the shapes, through Binary, Concat and Function
// if they have no parameters. Any other op keeps its size, unless it is [ops.Uniform]. Strategies that follow paths,
// such as synflow, take a product or a quotient of two computed values for their sum.
func NewOperation(name string, op ops.Op, operands ...Operand) (*Operation, error) {
	l := &Operation{op: op}
	for _, o := range operands {
		o.Shape = slices.Clone(o.Shape)
		l.operands = append(l.operands, o)
	}
	if err := check.Safely(l.infer); err != nil {
		return nil, fmt.Errorf("layer %q: %w", name, err)
	}
	stored := lists.Filter(operands, func(o Operand) bool { return o.Param != "" })
	values := lists.Sum(stored, Operand.size)
	if err := memory.Check(fmt.Sprintf("layer %q", name), 4*float64(values)); err != nil {
		return nil, err
	}
	var params []*Param
	for _, o := range stored {
		params = append(params, NewParam(name+"."+o.Param, o.Role, o.Shape...))
	}
	inputs := lists.Sum(l.computed(), Operand.size)
	l.Base = NewBase(Config{Name: name, Inputs: inputs, Outputs: lists.Product(l.output)}, params...)
	return l, checkName(name)
}

// infer checks the op and its operands, and sets the shape of the output.
func (l *Operation) infer() error {
	if l.op == nil || !slices.Contains(ops.Names(), ops.NameOf(l.op)) {
		return fmt.Errorf("the operation is %T, want one that ops.Register has named", l.op)
	}
	if _, err := json.Marshal(l.op); err != nil {
		return err
	}
	if !slices.ContainsFunc(l.operands, Operand.isComputed) {
		return errors.New("each operand is a parameter or is left out, want one that is computed")
	}
	var g ops.Graph
	in := make([]*ops.Value, len(l.operands))
	for i, o := range l.operands {
		if o.Param == "" && !o.isComputed() {
			continue
		}
		if len(o.Shape) == 0 {
			return fmt.Errorf("the parameter %q has no shape, want one such as [1]", o.Param)
		}
		if err := ops.CheckComputed(ops.Samples(o.Shape...)); err != nil {
			return fmt.Errorf("operand %d: %w", i, err)
		}
		switch {
		case o.isComputed():
			in[i] = g.Input(ops.Samples(o.Shape...))
		case slices.Contains([]Role{Weights, Bias, Gain, Logarithm, Statistic}, o.Role):
			in[i] = ops.NewConstant(ops.Tensor{Shape: o.Shape})
		default:
			return fmt.Errorf("the parameter %q has the role %q, want one such as %q", o.Param, o.Role, Weights)
		}
	}
	out, err := g.Add("", l.op, in...)
	if err != nil {
		return err
	}
	if len(out) != 1 || out[0].Elem != ops.Float32 || out[0].HasTime() {
		return fmt.Errorf("%s has %d outputs, the first %v: want one of float32",
			ops.NameOf(l.op), len(out), out[0].Type)
	}
	l.output = out[0].Fixed()
	return nil
}

// Op returns the operation.
func (l *Operation) Op() ops.Op { return l.op }

// Apply implements [Layer].
func (l *Operation) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

func (l *Operation) settings() any {
	settings, _ := json.Marshal(l.op) // which infer has tried
	return operationSettings{ops.NameOf(l.op), settings, l.operands}
}

func (l *Operation) computed() []Operand { return lists.Filter(l.operands, Operand.isComputed) }

// Widths implements [Merger].
func (l *Operation) Widths() []int { return lists.Map(l.computed(), Operand.size) }

// Build implements [Builder].
func (l *Operation) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	if len(l.Widths()) == 1 {
		return l.Merge(b, x)
	}
	x = b.Flatten(x)
	return l.Merge(b, b.AddAll(ops.Split{Axis: x.LastAxis(), Lengths: l.Widths()}, x)...)
}

// Merge implements [Merger].
func (l *Operation) Merge(b *ops.Builder, in ...*ops.Value) *ops.Value {
	if b.Err() != nil {
		return nil
	}
	_, isBinary := l.op.(ops.Binary)
	isPlain := isBinary && len(in) == 2 && slices.Equal(l.operands[0].Shape, l.operands[1].Shape)
	if !isPlain && slices.ContainsFunc(in, (*ops.Value).HasTime) { // whose axes have other numbers
		b.OK(fmt.Errorf("layer %q is given sequences, want samples for an Operation", l.Name()))
		return nil
	}
	values, params := make([]*ops.Value, len(l.operands)), l.params
	for i, o := range l.operands {
		if o.isComputed() {
			values[i], in = b.Reshape(in[0], o.Shape...), in[1:]
		} else if o.Param != "" {
			values[i], params = params[0].Value(), params[1:]
		}
	}
	return b.Add(l.op, values...)
}

// dropsChannels reports whether the layer can do with fewer places along the first axis of its values.
func (l *Operation) dropsChannels() bool {
	op, ok := l.op.(ops.Uniform)
	return ok && op.TakesAnyChannels() && len(l.params) == 0
}

// Keep implements [Keeper]. The layer keeps whole channels if its op is [ops.Uniform], and otherwise all.
func (l *Operation) Keep(in, out ops.Marks) {
	if !l.dropsChannels() {
		in.KeepAll()
		out.KeepAll()
		return
	}
	for _, o := range l.computed() {
		keepWholeChannels(in[:o.size()], o.Shape[0])
		in = in[o.size():]
	}
	keepWholeChannels(out, l.output[0])
}

func keepWholeChannels(m ops.Marks, channels int) {
	m.KeepOne()
	for channel := range slices.Chunk(m, len(m)/channels) {
		if slices.Contains(channel, true) {
			channel.KeepAll()
		}
	}
}

// Shrink implements [Shrinker].
func (l *Operation) Shrink(in, _ []int) (Layer, error) {
	if !l.dropsChannels() {
		return l, nil
	}
	operands, end := slices.Clone(l.operands), 0
	for i, o := range operands {
		if !o.isComputed() {
			continue
		}
		end += o.size()
		kept, _ := slices.BinarySearch(in, end)
		channel := o.size() / o.Shape[0]
		operands[i].Shape = append([]int{kept / channel}, o.Shape[1:]...)
		in = in[kept:]
	}
	return NewOperation(l.Name(), l.op, operands...)
}
