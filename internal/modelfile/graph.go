package modelfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A Graph is what a file says of a graph of operations. Its values are numbered from 0: the inputs, then
// the outputs of each node.
type Graph struct {
	Inputs  []input `json:"inputs"`
	Nodes   []node  `json:"nodes"`
	Outputs []int   `json:"outputs"`
}

type input struct {
	Shape []int `json:"shape"`
	// Time says that the shape is that of each frame of a sequence.
	Time bool `json:"time,omitempty"`
	// Integers says that the elements are int64, and not float32.
	Integers bool `json:"integers,omitempty"`
}

type node struct {
	Name     string          `json:"name"`
	Op       string          `json:"op"`
	Settings json.RawMessage `json:"settings"`
	// In has nil for an input that is left out.
	In []*operand `json:"in"`
}

// An operand is a computed value, or a constant in the file's tensors.
type operand struct {
	Value  *int   `json:"value,omitempty"`
	Tensor string `json:"tensor,omitempty"`
	Shape  []int  `json:"shape,omitempty"`
	// Form is empty for dense floats.
	Form string `json:"form,omitempty"`
}

// The further forms of a constant.
const (
	sparseForm  = "sparse"
	integerForm = "integers"
)

const (
	weightSuffix = ".weight"
	// constantPrefix starts the name of a constant that is no parameter.
	constantPrefix = "graph/"
)

// PutGraph describes a graph whose parameters the file has under their names. It stores the other constants.
func PutGraph(f *safetensors.File, g *ops.Graph) (*Graph, error) {
	numbers := map[*ops.Value]int{}
	for i, v := range slices.Concat(g.Inputs, lists.Flat(g.Nodes, func(n *ops.Node) []*ops.Value { return n.Out })) {
		numbers[v] = i
	}
	stored := &Graph{
		Inputs:  lists.Map(g.Inputs, func(v *ops.Value) input { return input{v.Fixed(), v.HasTime(), v.Elem == ops.Int64} }),
		Outputs: lists.Map(g.Outputs, func(v *ops.Value) int { return numbers[v] }),
	}
	for i, n := range g.Nodes {
		settings, err := json.Marshal(n.Op)
		if err != nil {
			return nil, fmt.Errorf("layer %q: the settings of the operation %s: %w", n.Name, ops.NameOf(n.Op), err)
		}
		own := node{Name: n.Name, Op: ops.NameOf(n.Op), Settings: settings, In: make([]*operand, len(n.In))}
		for k, v := range n.In {
			if v.IsComputed() {
				own.In[k] = &operand{Value: new(numbers[v])}
			} else if v != nil {
				if own.In[k], err = putConstant(f, v, fmt.Sprintf("%s%d.%d", constantPrefix, i, k)); err != nil {
					return nil, fmt.Errorf("layer %q: %w", n.Name, err)
				}
			}
		}
		stored.Nodes = append(stored.Nodes, own)
	}
	return stored, nil
}

// putConstant stores one under some name, unless it is a parameter.
func putConstant(f *safetensors.File, v *ops.Value, name string) (*operand, error) {
	t := v.Tensor()
	o := &operand{Tensor: name, Shape: t.Shape}
	if t.Wiring != nil {
		o.Tensor, o.Form = name+weightSuffix, sparseForm
	}
	p, isParam := v.Constant.(ops.Param)
	switch {
	case isParam:
		o.Tensor = p.Name()
	case t.Wiring != nil:
		PutMatrix(f, name, t)
	case t.Ints == nil:
		safetensors.Put(f, name, t.Floats)
	case slices.ContainsFunc(t.Ints, func(i int64) bool { return i < math.MinInt32 || i > math.MaxInt32 }):
		return nil, errors.New("a constant has an integer beyond 32 bits, want smaller ones")
	default:
		o.Form = integerForm
		safetensors.Put(f, name, lists.Map(t.Ints, func(i int64) int32 { return int32(i) }))
	}
	if !isParam && t.Wiring == nil { // such as a mask, which may hold infinities
		return o, nil
	}
	return o, CheckFinite(o.Tensor, t.Floats)
}

// Get returns the graph, with its constants from a file.
func (g *Graph) Get(f *safetensors.File) (*ops.Graph, error) {
	var b ops.Builder
	var values []*ops.Value
	numbered := func(i int) *ops.Value {
		if i < 0 || i >= len(values) {
			b.OK(fmt.Errorf("the graph reads value %d, want one of the %d so far", i, len(values)))
			return nil
		}
		return values[i]
	}
	for _, in := range g.Inputs {
		t := ops.Samples(in.Shape...)
		if in.Time {
			t = ops.Sequences(in.Shape...)
		}
		if in.Integers {
			t.Elem = ops.Int64
		}
		b.OK(ops.CheckComputed(t))
		values = append(values, b.Graph.Input(t))
	}
	for _, n := range g.Nodes {
		op, err := ops.New(n.Op, n.Settings)
		in := make([]*ops.Value, len(n.In))
		for i := 0; err == nil && i < len(in); i++ {
			if o := n.In[i]; o != nil && o.Value != nil {
				in[i] = numbered(*o.Value)
			} else if o != nil {
				in[i], err = o.constant(f)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("layer %q: %w", n.Name, err)
		}
		b.Name = n.Name
		values = append(values, b.AddAll(op, in...)...)
	}
	b.Graph.Outputs = lists.Map(g.Outputs, numbered)
	return &b.Graph, b.Err()
}

func (o *operand) constant(f *safetensors.File) (*ops.Value, error) {
	if slices.ContainsFunc(o.Shape, func(length int) bool { return length < 1 }) {
		return nil, fmt.Errorf("%s has the shape %v, want lengths above 0", o.Tensor, o.Shape)
	}
	switch {
	case o.Form == sparseForm && len(o.Shape) == 2:
		return getMatrix(f, strings.TrimSuffix(o.Tensor, weightSuffix), o.Shape[1], o.Shape[0])
	case o.Form == integerForm:
		values, err := safetensors.Get[int32](f, o.Tensor, ops.Tensor{Shape: o.Shape}.Type().Width())
		return ops.NewConstant(ops.Tensor{Shape: o.Shape, Ints: lists.Map(values, func(i int32) int64 { return int64(i) })}), err
	case o.Form == "":
		values, err := safetensors.Get[float32](f, o.Tensor, ops.Tensor{Shape: o.Shape}.Type().Width())
		if err == nil && !strings.HasPrefix(o.Tensor, constantPrefix) {
			err = CheckFinite(o.Tensor, values)
		}
		return ops.NewConstant(ops.Dense(values, o.Shape...)), err
	}
	return nil, fmt.Errorf("%s has the form %q and the shape %v, want dense floats, integers or a sparse matrix", o.Tensor, o.Form, o.Shape)
}

// getMatrix returns the edges and weights of some name.
func getMatrix(f *safetensors.File, name string, sources, targets int) (*ops.Value, error) {
	w, err := GetWiring(f, name, graph.Shape{Sources: sources, Targets: targets})
	if err != nil {
		return nil, err
	}
	t, err := GetWeights(f, name, ops.Sparse(w, nil))
	return ops.NewConstant(t), err
}
