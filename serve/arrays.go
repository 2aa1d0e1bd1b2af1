package serve

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/onnx/source"
)

// An Array is an input or an output of [Model.Run]: a Shape, and Floats or Ints in row-major order.
type Array = source.Array

// A Port has the Name, the Type and the Dims of an input or an output.
type Port = source.Port

// NewImported returns the model of an ONNX file's graph, whose values must not change from then on.
func NewImported(imported *source.Model, values source.Values, s Signature) (*Model, error) {
	g, err := imported.Sample(values)
	if err != nil {
		return nil, err
	}
	s.ChannelsLast, s.Named = imported.Transposes, imported.NamedInputs()
	m, err := New(g, s)
	if err != nil {
		return nil, err
	}
	m.source, m.runner = imported.Graph, source.NewRunner(imported.Graph, values)
	return m, nil
}

// Ports returns the inputs and the outputs of [Model.Run].
func (m *Model) Ports() (inputs, outputs []Port) {
	if m.source != nil {
		return slices.Clone(m.source.Inputs), slices.Clone(m.source.Outputs)
	}
	s := m.signature
	port := func(name string, inTime bool, shape ...int) []Port {
		dims := []source.Dim{{Name: "batch"}}
		if inTime {
			dims = append(dims, source.Dim{Name: "time"})
		}
		fixed := lists.Map(shape, func(length int) source.Dim { return source.Dim{Length: length} })
		return []Port{{Name: name, Type: source.Float32, Dims: append(dims, fixed...)}}
	}
	return port("input", s.Sequences, s.InputShape()...), port("output", s.EveryStep, s.Outputs)
}

// InputShape returns that of a sample or a frame as an array. A picture has an axis of channels.
func (s Signature) InputShape() []int {
	switch {
	case s.Shape == nil || lists.Product(s.Shape) != s.Inputs:
		return []int{s.Inputs}
	case len(s.Shape) == 2 && s.Images:
		return []int{1, s.Shape[0], s.Shape[1]}
	}
	return s.Shape
}

// Run takes an array for each input by its name, and returns one for each output.
//
// A model from ONNX computes what its file does, with no scaling and no softmax but the file's own. The first call with
// some shapes makes a plan for them, and so takes longer. Any other model takes a batch named "input", and gives what
// [Model.Predict] does as "output".
func (m *Model) Run(inputs map[string]Array) (map[string]Array, error) {
	if m.runner != nil {
		return m.runner.Run(inputs)
	}
	ports, _ := m.Ports()
	arrays, err := source.Take(ports, inputs)
	if err != nil {
		return nil, err
	}
	x := arrays[0]
	if len(x.Floats) == 0 {
		return nil, fmt.Errorf("the input has the shape %v, want some samples", x.Shape)
	}
	rows, err := m.Predict(slices.Collect(slices.Chunk(x.Floats, len(x.Floats)/x.Shape[0])))
	if err != nil {
		return nil, err
	}
	y := Array{Type: source.Float32, Shape: []int{len(rows), m.Outputs()}, Floats: slices.Concat(rows...)}
	if m.signature.EveryStep {
		y.Shape = slices.Insert(y.Shape, 1, x.Shape[1])
	}
	return map[string]Array{"output": y}, nil
}
