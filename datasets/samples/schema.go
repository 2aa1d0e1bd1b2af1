package samples

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
)

// A Schema says how the rows of a table become samples. It is saved with a model.
type Schema struct {
	// Features become a sample's values, in this order.
	Features []Column `json:"features,omitempty"`
	// Targets is one column of classes, or the columns of a regression.
	Targets []Column `json:"targets"`
	// Others has the kinds of the training file's other columns: ids, times of a series, and ignored ones.
	Others column.Kinds `json:"others,omitempty"`
	// Groups names the ids among them that the user has declared. Rows that share one stay in one part of any split.
	Groups []string `json:"groups,omitempty"`
	// Missing has the marks for a gap that the user has added to the usual ones.
	Missing []string `json:"missing,omitempty"`
	// Numbers is how the training file writes 1234.5, if not so.
	Numbers notation.Style `json:"numbers,omitempty"`
	// Unnamed marks a table without a header. Its columns go by their numbers, from 1.
	Unnamed bool `json:"unnamed,omitempty"`
	// Pixels, if not nil, is the shape of the images that the rows are.
	Pixels []int `json:"pixels,omitempty"`
	// PixelMax is the value of white in pictures of more than 8 bits, or 0 if the model has learned from none.
	PixelMax float64 `json:"pixel_max,omitempty"`
	// Shape is that of a sample, if the rows are arrays of other values than pixels.
	Shape []int `json:"shape,omitempty"`
	// Inputs, if not nil, divides the features among the arrays that they come from.
	Inputs Inputs `json:"inputs,omitempty"`
	// ChannelsLast says that a flat row has the channels of either shape last, as the input of an imported graph does.
	ChannelsLast bool `json:"channels_last,omitempty"`
	// Time, if not nil, says that the rows are steps in time, whose features are channels.
	Time *Time `json:"time,omitempty"`
	// Nameless says that the model does not know its classes, so that they only have numbers here.
	Nameless bool `json:"-"`
	// Sparse says that the samples are wide and mostly zero, so that sets of them are sparse.
	Sparse bool `json:"sparse,omitempty"`
	// FirstIndex, for a model that learned from an svmlight file, is the index of its first column: 0 or 1.
	FirstIndex *int `json:"first_index,omitempty"`
	// Scaling is the rule of [Data.Scalings]. If it is empty, the rule is StandardScaling.
	Scaling ScalingRule `json:"scaling,omitempty"`

	// HasFills says that each feature of numbers has its Fill.
	HasFills bool `json:"has_fills,omitempty"`
	// AcceptUnseen lets Encode take a gap or a category that training never saw. A missing number is then
	// filled, and a category is none of the known ones. It is not saved. Set it before the schema is shared.
	AcceptUnseen bool `json:"-"`

	// Original has the features from before [Schema.Keep], and Kept the places there of those that are left.
	Original []Column `json:"-"`
	Kept     []int    `json:"kept,omitempty"`
	// Untraced says that the model has learned on from samples in memory, or from a file that had only the kept
	// columns, so that its History is not whole.
	Untraced bool `json:"untraced,omitempty"`

	// Fingerprint is that of all rows of the training file. TestShare and
	// ValidationShare are the parts that were to be held out.
	Fingerprint     string  `json:"fingerprint,omitempty"`
	TestShare       float64 `json:"test_share,omitempty"`
	ValidationShare float64 `json:"validation_share,omitempty"`
	// Folds, unless it is 0, says that the test rows were that Fold, from 0, of so many.
	Folds int `json:"folds,omitempty"`
	Fold  int `json:"fold,omitempty"`
	// History has a checksum of each row that the model and its forerunners have met, and
	// whether it was held out. Predicting does not need it.
	History []byte `json:"-"`
	// Stretch, unless it is 0, is the number of steps in the stretches by which the History knows a table in time.
	Stretch int `json:"stretch,omitempty"`
	// Repeats is the share of the training file's rows that equal another by chance, and are no copies.
	Repeats float64 `json:"repeats,omitempty"`
	// Checksums, of a few training rows, stand for the History in a model of format 1.
	Checksums []uint32 `json:"witnesses,omitempty"`

	recalled history
}

// Columns returns a schema that reads rows in the same way, but knows of no file and no split.
func (s *Schema) Columns() *Schema {
	return &Schema{
		Features: s.Features, Targets: s.Targets, Others: s.Others, Groups: s.Groups, Missing: s.Missing, Numbers: s.Numbers,
		Unnamed: s.Unnamed, Inputs: s.Inputs,
		Pixels: s.Pixels, PixelMax: s.PixelMax, Shape: s.Shape, Time: s.Time, Sparse: s.Sparse,
		FirstIndex: s.FirstIndex, Scaling: s.Scaling, HasFills: s.HasFills, Original: s.Original, Kept: s.Kept,
	}
}

// IsRecording reports whether the targets are the activity of neurons. The schema may be nil.
func (s *Schema) IsRecording() bool {
	return s != nil && len(s.Targets) > 0 && s.Targets[0].Neuron != ""
}

// Kinds returns that of each column of the training file.
func (s *Schema) Kinds() column.Kinds {
	kinds := column.Kinds{}
	maps.Copy(kinds, s.Others)
	for _, c := range slices.Concat(s.Whole().Features, s.Targets) {
		kinds[c.Name] = c.Kind()
	}
	return kinds
}

// Check returns an error unless the schema fits a network with these inputs and outputs.
// It fills in the columns of pixels, which a file does not list.
func (s *Schema) Check(inputs, outputs int) error {
	if s.Pixels != nil && s.Features == nil {
		s.Features = NumberedColumns(1, inputs)
	}
	in, out := lists.Sum(s.Features, Column.Width), lists.Sum(s.Targets, Column.Width)
	if in != inputs || out != outputs {
		return fmt.Errorf("the table's columns give %d features and %d outputs, want %d and %d",
			in, out, inputs, outputs)
	}
	if shape := s.SampleShape(); shape != nil && lists.Product(shape) != inputs {
		return fmt.Errorf("the samples have the shape %v, want %d values", shape, inputs)
	}
	if s.Inputs != nil && s.Inputs.Size() != inputs {
		return fmt.Errorf("the samples have the parts %v, want %d values", s.Inputs, inputs)
	}
	if s.Time != nil && (s.Time.Window < 0 || s.Time.Forecast < 0 || s.Pixels != nil) {
		return fmt.Errorf("the rows are steps in time, with a window of %d: want 0 or more, and no images",
			s.Time.Window)
	}
	if len(s.Targets) > 1 && slices.ContainsFunc(s.Targets, func(c Column) bool { return c.Categories != nil }) {
		return errors.New("there are several targets, and one has classes; want one with classes, or all with numbers")
	}
	for _, c := range s.Features {
		if c.Gaps != Refused && c.Gaps != Flagged && c.Gaps != Filled {
			return fmt.Errorf("the gaps of column %q are %q, want %s or %s", c.Name, c.Gaps, Flagged, Filled)
		}
	}
	return s.checkKept()
}

// Encode returns the sample of one record, whose keys are column names in any
// letter case. Numbers have a decimal point, or are written as in the training file. Further keys are ignored.
// A missing value is an empty text or a mark such as NA, and its key must still be there.
func (s *Schema) Encode(record map[string]string) ([]float32, error) {
	if s.Pixels != nil {
		return nil, errors.New("the model takes images, whose pixels have no names")
	}
	var sample []float32
	var keys []string
	var index notation.NameIndex
	for _, c := range s.Features {
		cell, ok := record[c.Name]
		if !ok {
			if index == nil {
				keys = slices.Collect(maps.Keys(record))
				index = notation.IndexNames(lists.Map(keys, notation.Clean))
			}
			found := index.Find(c.Name)
			if len(found) != 1 {
				return nil, fmt.Errorf("the record has %d keys for the column %q, want one", len(found), c.Name)
			}
			cell = record[keys[found[0]]]
		}
		value, err := s.parse(c, notation.Clean(cell))
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		place := c.slot(len(sample))
		sample = append(sample, make([]float32, c.Width())...)
		place.expand(float32(value-c.Offset), func(feature int, v float32) { sample[feature] = v })
	}
	return sample, nil
}

// CheckFill returns an error for a missing number that the schema has no value for, as in a model
// from before there were fills.
func (s *Schema) CheckFill(c Column, value float64) error {
	if math.IsNaN(value) && c.Categories == nil && !s.HasFills {
		return errors.New(
			"the value is missing, and the model stores none to fill it with: want a value, or train the model on",
		)
	}
	return nil
}

// parse is Column.Parse with the schema's rule for what training never saw.
func (s *Schema) parse(c Column, cell string) (float64, error) {
	if s.Missing != nil && notation.IsAmong(cell, s.Missing) {
		cell = ""
	}
	if c.Categories == nil {
		var err error
		if cell, err = s.Numbers.Plain(cell); err != nil {
			return 0, err
		}
	}
	value, err := c.Parse(cell, notation.WithPoint())
	switch {
	case err != nil || !c.IsUnseen(value):
		return value, err
	case s.AcceptUnseen:
		return value, s.CheckFill(c, value)
	}
	return 0, c.Refusal(cell, value)
}
