// Package serve loads a trained model and predicts with it, at a cost that follows its edges.
//
// It links neither Gorgonia nor any reader of data files, so a program stays small, and it builds for js/wasm.
// A program that imports another package's operations can serve those too. A layer that has only Apply needs Gorgonia,
// and so package layers.
//
// Loading rearranges the network: scalings and normalizations fold into the weights, and what no
// output depends on is dropped. The results are those of a layers.Network, up to rounding. A feature whose mean is
// over 32 deviations from zero is centered first, since folding that would lose digits.
//
// Up to six rows go through one at a time, with 32 neurons side by side in the vector registers. More go in tiles of 32
// rows, and so do the sequences and windows of one call. A convolution always takes one image at a time, with
// neighboring pixels side by side. It adds its bias and any residual, and applies ReLU, before it stores a result.
package serve

import (
	"fmt"
	"slices"
	"sync"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/modelfile"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
	"github.com/coppice-ml/coppice/onnx/source"
)

// A Model predicts. Any number of goroutines may use it at once, and each call runs on its caller's alone.
type Model struct {
	signature Signature
	plan      *plan.Plan
	// centers says that some column has an offset. Its rows are then copied into room from the pool.
	centers bool
	room    sync.Pool
	// source is nil unless the model is the graph of an ONNX file, which the runner then runs.
	source *source.Graph
	runner *source.Runner
}

// New returns the model of a graph, whose constants must not change from then on. The signature gets its
// sizes, and whether it has sequences, from the graph.
func New(g *ops.Graph, s Signature) (*Model, error) {
	p, err := plan.New(g, plan.Options{})
	if err != nil {
		return nil, err
	}
	x, y := g.Inputs[0], g.Outputs[0]
	if x.Elem != ops.Float32 || y.Elem != ops.Float32 {
		return nil, fmt.Errorf("the graph takes %v and gives %v, want %s", x.Type, y.Type, ops.Float32)
	}
	s.Inputs, s.Outputs, s.Sequences, s.EveryStep = x.Width(), y.Width(), x.HasTime(), y.HasTime()
	m := &Model{signature: s, plan: p, centers: hasOffsets(s.Table)}
	m.room.New = func() any { return new([]float32) }
	return m, nil
}

// Load reads a model file or a checkpoint. It refuses a damaged one.
func Load(path string) (*Model, error) { return modelfile.Load(path, Unmarshal) }

// Signature returns what the model takes and gives.
func (m *Model) Signature() Signature { return m.signature }

// Inputs returns the number of features in a sample, or in a frame of a sequence.
func (m *Model) Inputs() int { return m.signature.Inputs }

// Outputs returns the number of classes or predicted values.
func (m *Model) Outputs() int { return m.signature.Outputs }

// Schema returns the columns that the model takes from a table. Its Encode turns a record into features.
func (m *Model) Schema() *samples.Schema { return m.signature.Schema() }

// Answer predicts for one record of a table, such as {"width": "1.4", "color": "red"}.
// Keys are matched to the columns that the model learned from, in any letter
// case. A missing key or an unreadable value is an error; further keys are ignored.
func (m *Model) Answer(record map[string]string) (Answer, error) {
	return m.signature.Answer(record, m.PredictInto)
}

// Interpret returns the answer that a row of outputs stands for.
func (m *Model) Interpret(outputs []float32) Answer { return m.signature.Interpret(outputs) }

// Predict returns a row of outputs for each row of features: for a classifier, the probability of each class.
// A row's result does not depend on the other rows. Pixels run from 0 to 1.
//
// If the model takes sequences, a row has any number of frames, one after another. So do its outputs, if they are for each.
// After training on windows, each of those comes from the last [Signature.Lookback] frames.
func (m *Model) Predict(rows [][]float32) ([][]float32, error) {
	s := m.signature
	if s.Sequences {
		return m.predictSequences(rows)
	}
	if i := slices.IndexFunc(rows, func(row []float32) bool { return len(row) != s.Inputs }); i >= 0 {
		return nil, fmt.Errorf("row %d has %d features, want %d", i, len(rows[i]), s.Inputs)
	}
	outputs := make([]float32, len(rows)*s.Outputs)
	if err := m.PredictInto(outputs, slices.Concat(rows...)); err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(outputs, s.Outputs)), nil
}

func (m *Model) predictSequences(rows [][]float32) ([][]float32, error) {
	outputs := make([][]float32, len(rows))
	for i, row := range rows {
		outputs[i] = make([]float32, m.resultsOf(row)*m.Outputs())
		if err := m.check(outputs[i], row); err != nil {
			return nil, fmt.Errorf("sequence %d: %w", i, err)
		}
	}
	if err := m.runSequences(outputs, rows); err != nil {
		return nil, err
	}
	for i := range outputs {
		if err := m.signature.Finish(outputs[i]); err != nil {
			return nil, fmt.Errorf("sequence %d: %w", i, err)
		}
	}
	return outputs, nil
}

// resultsOf returns the number of rows of outputs that some features give.
func (m *Model) resultsOf(features []float32) int {
	if m.signature.Sequences && !m.signature.EveryStep {
		return 1
	}
	return len(features) / m.Inputs()
}

// PredictInto is [Model.Predict] for rows that lie one after another, or for the frames of one sequence.
// It allocates nothing, after a goroutine's first call.
func (m *Model) PredictInto(outputs, features []float32) error {
	if err := m.check(outputs, features); err != nil {
		return err
	}
	if err := m.run(outputs, features); err != nil {
		return err
	}
	return m.signature.Finish(outputs)
}

// check returns an error unless PredictInto takes some arguments.
func (m *Model) check(outputs, features []float32) error {
	s := &m.signature
	if err := s.CheckFeatures(features); err != nil {
		return err
	}
	if err := s.CheckRoom(outputs, m.resultsOf(features)); err != nil {
		return err
	}
	if err := s.Table.CheckMagnitudes(features); err != nil && !s.Table.AcceptUnseen {
		return fmt.Errorf("%w: want a series of such a size, or the schema's AcceptUnseen", err)
	}
	if s.Sequences && len(features) == 0 {
		return fmt.Errorf("the sequence is empty, want some frames of %d values", s.Inputs)
	}
	return nil
}
