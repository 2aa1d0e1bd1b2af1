package onnx

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/onnx/internal/pb"
	"github.com/coppice-ml/coppice/onnx/internal/protofile"
	"github.com/coppice-ml/coppice/onnx/source"
	"github.com/coppice-ml/coppice/serve"
)

// opsetVersion is that of a network which was not imported. It is ONNX 1.12's.
const opsetVersion = 17

// A Signature says how to call an exported model.
type Signature struct {
	// Input and Output are the names of the tensors, whose first dimension is the batch. Shape is that of a sample.
	Input  string `json:"input"`
	Output string `json:"output"`
	Shape  []int  `json:"shape"`
	// Type is float32, or float64 for a table with a column that needs the digits.
	Type string `json:"type"`
	// Features name a table's values in their order. A category is "column=category", and is 1 or 0.
	Features []string `json:"features,omitempty"`
	Classes  []string `json:"classes,omitempty"`
	// Fills has, for each column of numbers that had gaps in training, the value to give for a gap.
	Fills map[string]float64 `json:"fills,omitempty"`
	// State, unless it is 0, says that the graph takes one step. It is the number of values in its
	// second input, "state", which starts as zeros, and in its second output, "next_state".
	State int `json:"state,omitempty"`
	// Inputs and Outputs list all of an imported graph's. The fields above then describe the first of each.
	Inputs  []source.Port `json:"inputs,omitempty"`
	Outputs []source.Port `json:"outputs,omitempty"`
}

// Export writes a network as a graph that gives what [layers.Network.Predict] does, so with its scaling and any softmax.
// Absent edges become zeros, unless a layer is too large for that. A layer from another package must be a
// [layers.Builder], and an operation from another package [ops.Exportable].
// A network that takes sequences of any length, or has evolved step by step, is written as by [ExportStep].
//
// An imported network is written as the graph that it came from, with its present weights. So the file can take the
// original's place: it has the same inputs and outputs, and adds no scaling and no softmax.
func Export(path string, net *layers.Network) (Signature, error) {
	m, values := net.Source()
	if m != nil && !net.IsQuantized() && (m.Ending == "" || m.Ending == string(net.Loss().Head())) {
		return exportImported(path, net, m, values)
	}
	return export(path, net, net.TakesSequences() || net.Info.Stepwise)
}

// ExportStep writes a recurrent network as a graph that gives what [layers.Simulation.Step] does, for a
// loop of the caller's own, such as that of an agent in its environment. See [Signature.State].
// For a network with a [layers.Info.Lookback], the steps give what [layers.Network.Predict] does.
func ExportStep(path string, net *layers.Network) (Signature, error) { return export(path, net, true) }

func export(path string, net *layers.Network, oneStep bool) (Signature, error) {
	if net.IsQuantized() {
		return Signature{}, layers.ErrQuantized
	}
	m, s, err := encode(net, oneStep)
	if err != nil {
		return s, err
	}
	return s, protofile.Write(path, m)
}

func exportImported(path string, net *layers.Network, m *source.Model, values source.Values) (Signature, error) {
	g, first := m.Filled(values), m.Inputs[0]
	s := Signature{
		Input: first.Name, Output: g.Outputs[0].Name, Shape: m.Shapes[0][min(1, len(m.Shapes[0])):], Type: string(first.Type),
		Classes: net.Info.Classes, Inputs: g.Inputs, Outputs: g.Outputs,
	}
	g.Metadata = metadataOf(net, s)
	for key, value := range m.Metadata {
		g.Metadata[key] = cmp.Or(g.Metadata[key], value)
	}
	return s, protofile.Write(path, protofile.Encode(g))
}

func signatureOf(net *layers.Network) (s Signature, offsets []float64) {
	s = Signature{Input: "input", Output: "output", Type: "float32", Classes: net.Info.Classes}
	s.Shape = serve.Signature{Inputs: net.Inputs(), Shape: net.Info.Shape, Images: net.Info.Images}.InputShape()
	schema := net.Info.Schema
	if !schema.HasColumns() {
		return s, nil
	}
	s.Features, _ = net.Info.Names()
	for _, c := range schema.Features {
		own := make([]float64, c.Width())
		own[0] = c.Offset // not that of an indicator
		offsets = append(offsets, own...)
		if c.Gaps != samples.Refused && c.Categories == nil {
			if s.Fills == nil {
				s.Fills = map[string]float64{}
			}
			s.Fills[c.Name] = c.Fill
		}
	}
	if !slices.ContainsFunc(schema.Features, func(c samples.Column) bool { return c.Offset != 0 }) {
		return s, nil
	}
	s.Type = "float64"
	return s, offsets
}

var headOperators = map[layers.Head]string{
	layers.Softmax: "Softmax", layers.Logistic: "Sigmoid", layers.Identity: "Identity",
}

func encode(net *layers.Network, oneStep bool) (*pb.Model, Signature, error) {
	s, offsets := signatureOf(net)
	g, err := net.Graph()
	if err == nil && oneStep {
		g, err = g.OneStep()
	}
	if err != nil {
		return nil, s, err
	}
	if inputs := g.Inputs[0].Width(); inputs != net.Inputs() {
		s.Shape, s.Features, s.Fills, s.Type, offsets = []int{inputs}, nil, nil, "float32", nil
	}
	e := newExporter()
	x := e.takeInput(s, offsets)
	var y, next term
	if oneStep {
		y, next, err = e.oneStep(g, x, net.Info.Lookback)
	} else {
		y, err = e.wholeRun(g, x)
	}
	if err != nil {
		return nil, s, err
	}
	e.layer = "head"
	head := headOperators[net.Loss().Head()]
	if tokens := net.Info.Tokens; tokens > 1 {
		y, head = e.apply(head, e.reshape(y, tokens, net.Outputs()/tokens)), headOperators[layers.Identity]
	}
	e.giveOutput(s.Output, head, e.flat(y))
	if oneStep {
		s.State = next.shape[0]
		e.graph.Input = append(e.graph.Input, valueInfo(stateName, typeFloat, next.shape))
		e.giveOutput(nextStateName, "Identity", next)
	}
	dropUnread(e.graph)
	return protofile.NewModel(e.graph, opsetVersion, metadataOf(net, s)), s, nil
}

// takeInput declares the graph's first input, and returns it as float32 less any offsets.
func (e *exporter) takeInput(s Signature, offsets []float64) term {
	x, elem := term{s.Input, s.Shape}, int32(typeFloat)
	if offsets != nil {
		x, elem = e.apply("Sub", x, e.tensor(typeDouble, offsets, s.Shape)), typeDouble
		x.name = e.node("Cast", []string{x.name}, attribute("to", typeFloat))
	}
	e.graph.Input = append(e.graph.Input, valueInfo(s.Input, elem, s.Shape))
	return x
}

// giveOutput applies a last operator to a term, and declares the result under a name.
func (e *exporter) giveOutput(name, operator string, x term) {
	e.apply(operator, x)
	e.graph.Node[len(e.graph.Node)-1].Output[0] = name
	e.graph.Output = append(e.graph.Output, valueInfo(name, typeFloat, x.shape))
}

// metadataOf returns what a file says of a network besides its graph.
func metadataOf(net *layers.Network, s Signature) map[string]string {
	metadata := map[string]string{}
	for key, value := range map[string]any{
		source.ClassesKey: s.Classes, source.FeaturesKey: s.Features, source.FillsKey: s.Fills,
		source.HeadKey: net.Loss().Head(), source.PixelMaxKey: net.Schema().PixelMax,
	} {
		text, _ := json.Marshal(value) // of texts and finite numbers, which cannot fail
		if string(text) != "null" && string(text) != "0" {
			metadata[key] = string(text)
		}
	}
	return metadata
}
