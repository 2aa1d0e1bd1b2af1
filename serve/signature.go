package serve

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Signature says what a model takes and gives. Its methods are those that a [Model] and a layers.Network have in common.
type Signature struct {
	// Inputs and Outputs count the values of a sample, or of one frame of a sequence.
	Inputs, Outputs int  `json:"-"`
	Head            Head `json:"head"`
	// Classes, if not nil, has a name for each output. One logistic output may have two,
	// and is then the probability of the second.
	Classes []string `json:"classes"`
	// Shape is that of a sample, and Images says that its values are pixels from 0 to 1.
	Shape  []int `json:"shape"`
	Images bool  `json:"images"`
	// ChannelsLast says that the model is from a file whose input has the channels last. Its features have them first.
	ChannelsLast bool `json:"-"`
	// Named has the parts of the features, if the model is from a file with several inputs.
	Named samples.Inputs `json:"-"`
	// Table has the columns that the model learned from, or is nil for other data.
	Table *samples.Schema `json:"schema"`
	// Sequences says that a sample is any number of frames, and EveryStep that there are outputs for each.
	Sequences, EveryStep bool `json:"-"`
	// Lookback, unless it is 0, is the number of frames that each answer comes from: the last ones, from rest.
	// A frame with fewer before it is answered from those.
	Lookback int `json:"lookback"`
	// Tokens, unless it is 0, is the number that each have their own outputs, one token after another. The head applies
	// to each, and Classes names the outputs of one.
	Tokens int `json:"tokens"`
	// Text says that the model continues a text: its inputs are ids of its classes, and each token predicts the next.
	Text bool `json:"text"`
}

// Check returns an error unless the parts fit together.
func (s Signature) Check() error {
	switch {
	case !slices.Contains([]Head{Softmax, Logistic, Identity}, s.Head):
		return fmt.Errorf("the head is %q, want %s, %s or %s", s.Head, Softmax, Logistic, Identity)
	case s.Tokens < 0 || s.Outputs%max(s.Tokens, 1) != 0 || s.Tokens > 0 && s.Sequences:
		return fmt.Errorf("there are %d tokens, want 0, or a number that divides the %d outputs of a sample",
			s.Tokens, s.Outputs)
	case s.Text && s.Tokens != s.Inputs:
		return fmt.Errorf("there are %d tokens, want one for each of the %d inputs in a model of text", s.Tokens, s.Inputs)
	case s.Classes != nil && len(s.Classes) != s.width() && !s.isBinary():
		return fmt.Errorf("there are %d class names, want one for each of the %d outputs, as Network.SetClasses gives them",
			len(s.Classes), s.width())
	case s.Lookback < 0 || s.Lookback > 0 && !s.EveryStep:
		return fmt.Errorf("the lookback is %d, want 0, or more with outputs for every step", s.Lookback)
	case s.Table != nil && s.isBinary():
		return s.Table.Check(s.Inputs, len(s.Classes))
	case s.Table != nil:
		return s.Table.Check(s.Inputs, s.Outputs)
	}
	return nil
}

// width returns the number of outputs that the head takes together.
func (s Signature) width() int { return s.Outputs / max(s.Tokens, 1) }

func (s Signature) isBinary() bool {
	return s.Head == Logistic && s.Outputs == 1 && len(s.Classes) == 2
}

func (s Signature) classifies() bool {
	return s.Head == Softmax || s.Head == Logistic && s.Classes != nil
}

// Schema returns the columns that the model takes from a table. If it did not learn from one, they have no names.
func (s Signature) Schema() *samples.Schema {
	if s.Table != nil {
		return s.Table
	}
	schema := &samples.Schema{
		Features: samples.NumberedColumns(1, s.Inputs), Targets: samples.NumberedColumns(s.Inputs+1, s.Outputs),
		Unnamed: true, Nameless: s.Classes == nil, ChannelsLast: s.ChannelsLast, Inputs: s.Named,
	}
	switch {
	case s.Images:
		schema.Pixels = s.Shape
	case !s.Sequences && lists.Product(s.Shape) == s.Inputs:
		schema.Shape = s.Shape
	}
	if s.Sequences {
		schema.Time = &samples.Time{Cut: samples.Cut{EveryStep: s.EveryStep}}
	}
	if !s.classifies() && s.Classes == nil {
		return schema
	}
	label := samples.Column{Name: schema.Targets[0].Name, Categories: s.Classes}
	if s.Images {
		label.Name = "label"
	}
	if s.Classes == nil {
		label.Categories = lists.Map(lists.Indices(s.width()), strconv.Itoa)
	}
	schema.Targets = []samples.Column{label}
	return schema
}

// maxPixel leaves room for noise on an image, and none for pixels from 0 to 255.
const maxPixel = 16

// CheckFeatures returns an error unless the values are some rows or frames that the model can take.
func (s Signature) CheckFeatures(features []float32) error {
	if len(features)%s.Inputs != 0 {
		return fmt.Errorf("there are %d features, want a multiple of %d", len(features), s.Inputs)
	}
	if largest := kernel.Largest(features); largest <= maxPixel || !s.Images && largest <= math.MaxFloat32 {
		return nil
	}
	if err := check.Finite(features, s.Inputs); err != nil {
		return fmt.Errorf("features: %w", err)
	}
	if i := slices.IndexFunc(features, func(v float32) bool { return v > maxPixel }); i >= 0 {
		return fmt.Errorf("features: row %d, column %d is %v, want a pixel from 0 to 1", i/s.Inputs, i%s.Inputs, features[i])
	}
	return nil
}

// CheckRoom returns an error unless the outputs have room for just the given rows.
func (s Signature) CheckRoom(outputs []float32, rows int) error {
	if len(outputs) != rows*s.Outputs {
		return fmt.Errorf("there is room for %d outputs, want %d for each of the %d rows", len(outputs), s.Outputs, rows)
	}
	return nil
}

// Center subtracts a column's offset from the features that still have it, where each feature has the given number
// of values. An offset is thousands of deviations from zero, so there is no doubt which those are.
func (s Signature) Center(x []float32, each int) {
	if s.Table == nil {
		return
	}
	for i := range s.Table.Features {
		c := &s.Table.Features[i]
		for k := 0; c.Offset != 0 && k < each; k++ {
			if v := float64(x[k]); math.Abs(v-c.Offset) < math.Abs(v) {
				x[k] = float32(v - c.Offset)
			}
		}
		x = x[c.Width()*each:]
	}
}

// Finish applies the head to rows of the last layer's values. It returns an error if any has overflowed.
func (s Signature) Finish(outputs []float32) error {
	if err := check.Finite(outputs, s.Outputs); err != nil {
		return fmt.Errorf("the network overflows: output %w", err)
	}
	s.Head.apply(outputs, s.width())
	return nil
}

// An Answer is a prediction for one sample.
type Answer struct {
	// Label names the likeliest class, and Probability is its own. A regression has neither.
	Label       string  `json:"label,omitempty"`
	Probability float32 `json:"probability,omitempty"`
	// Outputs has each class's probability, or each target's value. A binary model has only the second class's.
	Outputs []float32 `json:"outputs"`
}

// Answer encodes a record of a table, and interprets what a function predicts for it.
func (s Signature) Answer(record map[string]string, predictInto func(outputs, features []float32) error) (Answer, error) {
	switch {
	case s.Table == nil:
		return Answer{}, errors.New("the network did not learn from a table, so its inputs have no names: use Predict")
	case s.Sequences:
		return Answer{}, errors.New("the network takes sequences, and a record is only one step: use Predict")
	}
	features, err := s.Table.Encode(record)
	if err != nil {
		return Answer{}, err
	}
	outputs := make([]float32, s.Outputs)
	if err := predictInto(outputs, features); err != nil {
		return Answer{}, err
	}
	return s.Interpret(outputs), nil
}

// Interpret returns the answer that a row of outputs stands for. If it has those of several tokens, that is the last one's.
func (s Signature) Interpret(outputs []float32) Answer {
	if s.Tokens > 1 && len(outputs) == s.Outputs {
		outputs = outputs[len(outputs)-s.width():]
	}
	a := Answer{Outputs: outputs}
	if !s.classifies() || len(outputs) == 0 {
		return a
	}
	if s.isBinary() {
		outputs = []float32{1 - outputs[0], outputs[0]}
	}
	a.Probability = slices.Max(outputs)
	switch class := slices.Index(outputs, a.Probability); {
	case 0 <= class && class < len(s.Classes):
		a.Label = s.Classes[class]
	case 0 <= class && s.Table != nil && len(s.Table.Targets) == len(outputs): // soft targets
		a.Label = s.Table.Targets[class].Name
	default:
		a.Label = strconv.Itoa(class)
	}
	return a
}
