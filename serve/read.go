package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/modelfile"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// ErrNeedsGorgonia is the error for a model with a layer from another package, which only layers.Load can run.
var ErrNeedsGorgonia = errors.New("its code needs Gorgonia: want layers.Load, in a program that registers it")

// A layer is what a file says of one. Its settings are further keys of the same object.
type layer struct {
	Kind, Name, Activation string
	Inputs, Outputs        int
	NoBias                 bool `json:"no_bias"`
	text                   json.RawMessage
}

// A reader turns the layers of a file into nodes. It keeps its first error, and after that gives zeros.
type reader struct {
	file      *safetensors.File
	signature *Signature
	err       error
}

// Unmarshal is [Load] for a file's content, such as an embedded one.
func Unmarshal(content []byte) (*Model, error) {
	f, err := safetensors.Decode(content)
	if err = cmp.Or(err, kernel.Check()); err != nil {
		return nil, err
	}
	var a struct {
		Signature
		Loss   string
		Layers []json.RawMessage
	}
	if err := modelfile.Architecture(f, &a); err != nil {
		return nil, err
	}
	m := &Model{signature: a.Signature}
	m.signature.Head = cmp.Or(a.Head, Head(modelfile.Heads[a.Loss]))
	// A file has a checksum, so only one that was made up can break a kernel's contract.
	if err := check.Safely(func() error { return m.compile(f, a.Layers) }); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Model) compile(f *safetensors.File, chain []json.RawMessage) (err error) {
	r, first := &reader{file: f, signature: &m.signature}, &node{op: &input{signature: &m.signature}, sealed: true}
	output := r.sequence(first, chain)
	if m.signature.Inputs, m.signature.Outputs = first.width, output.width; len(chain) == 0 {
		return errors.New("the network has no layers, want at least one")
	}
	if err := cmp.Or(r.err, m.signature.Check()); err != nil {
		return err
	}
	m.program, err = newProgram(output)
	return err
}

// ok notes an error, and reports whether there has been none.
func (r *reader) ok(err error) bool {
	r.err = cmp.Or(r.err, err)
	return r.err == nil
}

func (r *reader) sequence(x *node, chain []json.RawMessage) *node {
	for _, text := range chain {
		l := layer{text: text}
		if !r.settings(l, &l) {
			break
		}
		if min(l.Inputs, l.Outputs) < 1 || max(l.Inputs, l.Outputs) > kernel.MaxWidth {
			r.err = fmt.Errorf("the size is %d → %d, want 1 to %d on each side", l.Inputs, l.Outputs, kernel.MaxWidth)
		} else {
			x = cmp.Or(r.layer(x, l), x)
		}
		if r.err != nil {
			r.err = fmt.Errorf("layer %q: %w", l.Name, r.err)
		}
	}
	return x
}

// layer returns the node of a layer's result, or nil after an error.
func (r *reader) layer(x *node, l layer) *node {
	if sizeIsOfWiring := l.Kind == "conv" || l.Kind == "relay" || l.Kind == "recurrent"; !sizeIsOfWiring && !r.takes(x, l.Inputs) {
		return nil
	}
	switch l.Kind {
	case "sparse":
		return r.activate(r.linear(x, r.synapses(l)), l.Activation)
	case "activation":
		return r.activate(x, l.Activation)
	case "dropout":
		return x
	case "scale":
		return r.scale(x, l)
	case "batch-norm":
		return r.standardize(x, r.norm(l.Name, x.width, kernel.NormEpsilon))
	case "layer-norm":
		x = &node{op: layerNorm{}, from: []*node{x}, width: x.width}
		return r.linear(x, diagonal(r.values(l.Name+".gain", x.width), r.values(l.Name+".bias", x.width)))
	case "select":
		return r.selection(x, l)
	case "sequence", "sum", "join":
		return r.group(x, l)
	case "relay":
		return r.relay(x, l)
	case "conv":
		return r.activate(r.conv(x, l), l.Activation)
	case "channel-norm":
		return r.channelNorm(x, l)
	case "pool":
		return r.pool(x, l)
	case "recurrent":
		return r.recurrent(x, l)
	}
	r.err = fmt.Errorf("the kind %q is from another package, and %w", l.Kind, ErrNeedsGorgonia)
	return nil
}

// settings fills in a struct, and reports whether all is well so far.
func (r *reader) settings(l layer, settings any) bool {
	if err := json.Unmarshal(l.text, settings); err != nil {
		return r.ok(fmt.Errorf("the settings are damaged: %w", err))
	}
	return r.err == nil
}

// takes reports whether a node has the width that a layer takes, and all is well so far. The first layer gives the input its width.
func (r *reader) takes(x *node, width int) bool {
	if x.width = cmp.Or(x.width, width); r.err == nil && x.width != width {
		r.err = fmt.Errorf("it takes %d inputs, want the %d values before it", width, x.width)
	}
	return r.err == nil
}

func (r *reader) values(name string, n int) []float32 {
	values, err := modelfile.GetValues(r.file, name, n)
	if !r.ok(err) {
		return make([]float32, n)
	}
	return values
}

// edges returns a wiring and its weights, or nil after an error.
func (r *reader) edges(name string, sources, targets int) (*graph.Wiring, []float32) {
	w, err := modelfile.GetWiring(r.file, name, graph.Shape{Sources: sources, Targets: targets})
	if !r.ok(err) {
		return nil, nil
	}
	return w, r.values(name+".weight", w.Len())
}

// synapses returns a layer's edges and bias.
func (r *reader) synapses(l layer) *linear {
	m := &linear{sources: l.Inputs, rows: make([][]term, l.Outputs), bias: make([]float32, l.Outputs)}
	if !l.NoBias {
		m.bias = r.values(l.Name+".bias", l.Outputs)
	}
	if w, weights := r.edges(l.Name, l.Inputs, l.Outputs); w != nil {
		for i, e := range w.All() {
			m.rows[e.Target] = append(m.rows[e.Target], term{int32(e.Source), weights[i]})
		}
	}
	return m
}

func (r *reader) scale(x *node, l layer) *node {
	var s struct {
		samples.Scaling
		Inverse bool
	}
	if !r.settings(l, &s) || !r.takes(x, len(s.Mean)) || !r.takes(x, len(s.Deviation)) {
		return nil
	}
	if s.Inverse {
		return r.linear(x, diagonal(s.Deviation, s.Mean))
	}
	return r.standardize(x, standard{s.Mean, lists.Map(s.Deviation, kernel.Reciprocal), make([]float32, x.width)})
}

// norm returns what a batch normalization does outside training.
func (r *reader) norm(name string, width int, epsilon float64) standard {
	s := standard{r.values(name+".mean", width), r.values(name+".gain", width), r.values(name+".bias", width)}
	for i, variance := range r.values(name+".variance", width) {
		s.factors[i] /= float32(math.Sqrt(float64(variance) + epsilon))
	}
	return s
}

func (r *reader) selection(x *node, l layer) *node {
	var s struct{ From []int }
	if !r.settings(l, &s) {
		return nil
	}
	if len(s.From) == 0 || slices.Max(s.From) >= x.width {
		r.err = fmt.Errorf("it selects %d values, want some of the %d", len(s.From), x.width)
	}
	return r.linear(x, selection(l.Inputs, s.From))
}

func (r *reader) group(x *node, l layer) *node {
	var s struct{ Layers []json.RawMessage }
	if !r.settings(l, &s) || l.Kind == "sequence" || len(s.Layers) < 2 {
		return r.sequence(x, s.Layers)
	}
	x.sealed = true
	branches := lists.Map(s.Layers, func(text json.RawMessage) *node { return r.sequence(x, []json.RawMessage{text}) })
	if l.Kind == "join" {
		return joined(branches...)
	}
	for _, branch := range branches {
		r.takes(branch, l.Outputs)
	}
	return &node{op: sum{}, from: branches, width: l.Outputs}
}

// relay is a sparse layer whose driven neurons have one more edge, beside a selection of the carried values.
func (r *reader) relay(x *node, l layer) *node {
	var s struct {
		Driven  []int
		Carried int
	}
	if !r.settings(l, &s) || !r.takes(x, l.Inputs+len(s.Driven)+s.Carried) {
		return nil
	}
	m := r.synapses(l)
	m.sources, x.sealed = x.width, true
	for i, neuron := range s.Driven {
		m.rows[neuron] = append(m.rows[neuron], term{int32(l.Inputs + i), 1})
	}
	neurons := r.activate(r.linear(x, m), l.Activation)
	if s.Carried == 0 || r.err != nil {
		return neurons
	}
	return joined(neurons, r.linear(x, selection(x.width, lists.Indices(x.width)[x.width-s.Carried:])))
}
