package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
)

// A Model is a graph as a network sees it: as a function from the features of one sample to its outputs.
//
// The features are the elements of the inputs, one input after another, and the outputs likewise. Nothing here changes
// what the graph itself computes, or how it is exported.
type Model struct {
	*Graph `json:"source"`
	// Shapes has that of each input, for one sample.
	Shapes [][]int `json:"shapes"`
	// Rows, unless it is 0, is the fixed batch of a graph that takes each of its rows by itself.
	Rows int `json:"rows,omitempty"`
	// Transposes says that the features are a picture with its channels first, and the input has them last.
	Transposes bool `json:"transposes,omitempty"`
	// Mean and Deviation, unless they are nil, normalize the features, each along ChannelAxis of the input.
	Mean        []float32 `json:"mean,omitempty"`
	Deviation   []float32 `json:"deviation,omitempty"`
	ChannelAxis int       `json:"channel_axis,omitempty"`
	// Ending, unless it is empty, is the "softmax" or "sigmoid" that the graph ends in. That is left to the network's loss.
	Ending string `json:"ending,omitempty"`
}

// Options say what an ONNX file does not.
type Options struct {
	// Regression keeps the outputs as they are. Otherwise a row of two or more
	// is taken for logits, and Predict applies a softmax.
	Regression bool
	// Mean and Deviation, unless they are nil, are what the inputs were normalized
	// with before they met the graph: one number for all, or one for each channel.
	Mean, Deviation []float32
	// Shapes has, by the name of an input with open lengths, its whole shape for one sample, such as 1, 3, 224, 224.
	// Training and Predict take that. The graph's own inputs stay open.
	Shapes map[string][]int
}

// An Import is a model, with the values of its weights and what its outputs mean.
type Import struct {
	*Model
	Values Values
	// Head is "softmax", "sigmoid" or "identity".
	Head string
	// Shape is that of the features, and Width the number of values that a sample gives.
	Shape []int
	Width int
	// Classes and PixelMax are those that an export of Coppice has left, if any.
	Classes  []string
	PixelMax float64
	// Notes tell of each choice made.
	Notes []string
}

func (im *Import) note(format string, args ...any) {
	im.Notes = append(im.Notes, fmt.Sprintf(format, args...))
}

// New makes a model of a file's graph. Its error lists all that stands in the way.
func New(g *Graph, o Options) (*Import, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	im := &Import{Model: &Model{}}
	c, err := im.chooseShapes(g.Tidied(), o.Shapes)
	if err != nil {
		return nil, err
	}
	if c.graph.Outputs == nil || len(c.graph.Inputs) != len(g.Inputs) {
		return nil, errors.New("the graph has no input or output, or one that is empty: want one or more of each")
	}
	if im.Graph, im.Values, err = adopt(c.source, &c.graph); err != nil {
		return nil, err
	}
	if c, err = im.takeRowsApart(c); err != nil {
		return nil, err
	}
	im.Width = lists.Sum(c.outputs, (*value).size)
	if err := cmp.Or(im.chooseFeatures(o), im.chooseHead(c, o)); err != nil {
		return nil, err
	}
	im.readMetadata(o)
	return im, nil
}

// check refuses what no node is needed to see.
func (g *Graph) check() error {
	var obstacles []error
	if g.Opset > lastOpset {
		obstacles = append(obstacles, fmt.Errorf("the opset is %d, want at most %d", g.Opset, lastOpset))
	}
	for _, p := range slices.Concat(g.Inputs, g.Outputs) {
		if p.Type.Bytes() == 0 || len(p.Dims) > limit.ONNXAxes {
			obstacles = append(
				obstacles,
				fmt.Errorf("%.80q is %v, want a tensor of numbers with up to %d axes", p.Name, p, limit.ONNXAxes),
			)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.Constants)) {
		c := g.Constants[name]
		isHeld := len(c.Data) == 0 && c.Type.IsFloat() && len(g.Weights) > 0
		fits := isHeld || float64(len(c.Data)) == elements(c.Shape)*float64(c.Type.Bytes())
		if err := try(func() { checkShape(append([]int{1}, c.Shape...)) }); err != nil || !fits {
			return fmt.Errorf(
				"tensor %.80q has %d bytes, want what fills the shape %v",
				name,
				len(c.Data),
				shortened(c.Shape),
			)
		}
	}
	if obstacles == nil {
		return nil
	}
	for _, n := range g.Tidied().Nodes {
		if err := try(func() { operatorFor(n) }); err != nil {
			obstacles = append(obstacles, obstacle{n, err})
		}
	}
	return listed(obstacles)
}

// Check returns an error unless the model is whole, as one from a file may not be.
func (m *Model) Check() error {
	if m.Graph == nil || len(m.Inputs) == 0 || len(m.Outputs) == 0 || len(m.Shapes) != len(m.Inputs) {
		return errors.New("the imported graph is damaged: want inputs, a shape for each, and outputs")
	}
	for _, w := range m.Weights {
		isBeyond := func(use Use) bool {
			return use.Check(size(m.Constants[use.Constant].Shape)) != nil || elements(use.Shape) != elements(w.Shape)
		}
		if rank, ok := ranks[w.Role]; !ok || len(w.Shape) != rank || len(w.Uses) == 0 ||
			slices.ContainsFunc(w.Uses, isBeyond) {
			return fmt.Errorf(
				"the imported graph is damaged: %s has the shape %v, want one that fits its uses",
				w.Name(),
				w.Shape,
			)
		}
	}
	return m.check()
}

var ranks = map[Role]int{Matrix: 2, Bias: 1, Gain: 1, Mean: 1, Variance: 1}

// Sample returns the graph of operations for one sample. It reads the given values, and so follows them.
func (m *Model) Sample(values Values) (g *ops.Graph, err error) {
	t := newTracer(m.ofOneRow(), parameters{values: values})
	err = try(func() {
		outputs, err := t.run(m.inputsFrom(t))
		must(err)
		if m.Ending != "" {
			outputs[0] = computedOf(outputs[0].computed.From.In[0], outputs[0].Type, outputs[0].Shape)
		}
		y := t.concat(0, lists.Map(outputs, func(v *value) *value { return t.reshape(t.cast(v, Float32), v.size()) })...)
		g = t.graph.For(t.operand(y, y.size()))
	})
	if err != nil {
		return nil, err
	}
	for _, n := range g.Nodes {
		isRead := func(w Weight) bool { return slices.Contains(n.In, values[w.Name()]) }
		if i := slices.IndexFunc(m.Weights, isRead); i >= 0 {
			n.Name = m.Weights[i].Layer
		}
	}
	return plan.Apply(g, plan.FuseActivation)
}

// inputsFrom adds the features to a graph of operations, and returns the file's inputs.
func (m *Model) inputsFrom(t *tracer) (inputs []*value) {
	t.name = "the features"
	checkShape(m.featureShape())
	t.allowance += perElement * elements(m.featureShape())
	features := computedOf(t.graph.Input(ops.Samples(m.featureShape()...)), Float32, m.featureShape())
	flat, first := t.reshape(features, features.size()), 0
	for i, p := range m.Inputs {
		shape := m.Shapes[i]
		x := t.reshape(flat.slice(0, first, size(shape), 1), shape...)
		if first += x.size(); m.Transposes {
			x = t.reshape(features, 1, shape[3], shape[1], shape[2]).permute(0, 2, 3, 1)
		}
		byChannel := func(given []float32) *value {
			return constantOf(
				Array{Type: Float32, Shape: withLength(withRank(nil, len(shape)), m.ChannelAxis, len(given)), Floats: given},
			)
		}
		if m.Deviation != nil {
			x = t.binary(ops.Divide, t.binary(ops.Subtract, x, byChannel(m.Mean)), byChannel(m.Deviation))
		}
		inputs = append(inputs, t.asInput(x, p.Type))
	}
	return inputs
}

// asInput gives features the type of an input. Ids must be whole already. Bytes are rounded, since they are
// pixels that have been scaled back.
func (t *tracer) asInput(x *value, of Type) *value {
	if of.IsFloat() {
		return x.typed(of)
	}
	if of == "uint8" {
		x = t.function("round", x)
	}
	return t.elementwise(ops.Cast{To: ops.Int64}, of, x)
}

// NamedInputs returns the parts of a sample's features, or nil if the graph has only one input.
func (m *Model) NamedInputs() (all samples.Inputs) {
	for i := 0; i < len(m.Inputs) && len(m.Inputs) > 1; i++ {
		all = append(all, samples.Input{Name: m.Inputs[i].Name, Shape: trimmed(m.Shapes[i], 1)})
	}
	return all
}

func (m *Model) featureShape() []int {
	shape := m.Shapes[0]
	switch {
	case len(m.Shapes) > 1 || len(shape) == 0:
		return []int{lists.Sum(m.Shapes, size)}
	case m.Transposes:
		return []int{shape[3], shape[1], shape[2]}
	case len(shape) > 1 && shape[0] == 1:
		return shape[1:]
	}
	return shape
}

// describeShapes lists those of the inputs that have open lengths beyond their first.
func describeShapes(ports []Port, shapes [][]int) string {
	var parts []string
	for i, p := range ports {
		if len(p.Dims) > 1 && slices.ContainsFunc(p.Dims[1:], func(d Dim) bool { return d.Length == 0 }) {
			parts = append(parts, p.Name+"="+strings.Join(strings.Fields(strings.Trim(fmt.Sprint(shapes[i]), "[]")), "x"))
		}
	}
	return strings.Join(parts, " ")
}
