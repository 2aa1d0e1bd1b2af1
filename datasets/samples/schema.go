package samples

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A Schema says how the rows of a table become samples. It is saved with a model.
type Schema struct {
	// Features become a sample's values, in this order.
	Features []Column `json:"features,omitempty"`
	// Targets is one column of classes, or the columns of a regression.
	Targets []Column `json:"targets"`
	// Unnamed marks a table without a header. Its columns go by their numbers, from 1.
	Unnamed bool `json:"unnamed,omitempty"`
	// Pixels, if not nil, is the shape of the images that the rows are.
	Pixels []int `json:"pixels,omitempty"`
	// Shape is that of a sample, if the rows are arrays of other values than pixels.
	Shape []int `json:"shape,omitempty"`
	// Time, if not nil, says that the rows are steps in time, whose features are channels.
	Time *Time `json:"time,omitempty"`
	// Nameless says that the model does not know its classes, so that they only have numbers here.
	Nameless bool `json:"-"`

	// Fingerprint is that of all rows of the training file. TestShare and
	// ValidationShare are the parts that were to be held out.
	Fingerprint     string  `json:"fingerprint,omitempty"`
	TestShare       float64 `json:"test_share,omitempty"`
	ValidationShare float64 `json:"validation_share,omitempty"`
	// History has a checksum of each row that the model and its forerunners have met, and
	// whether it was held out. Predicting does not need it.
	History []byte `json:"-"`
	// Repeats is the share of the training file's rows that equal another by chance. It is 0 if equal rows are copies.
	Repeats float64 `json:"repeats,omitempty"`
	// Checksums, of a few training rows, stand for the History in a model of format 1.
	Checksums []uint32 `json:"witnesses,omitempty"`

	recalled history
}

// A Column holds numbers, or one of some categories. As a feature, a column of
// categories becomes a value for each: 1 for the row's, and 0 for the others.
type Column struct {
	Name       string   `json:"name"`
	Categories []string `json:"categories,omitempty"`
	// Constant marks a feature that had one value in all of the first training file.
	Constant bool `json:"constant,omitempty"`
	// Offset is subtracted from a feature before it becomes a float32. It is 0 unless the
	// values lie so far from zero, for their spread, that their digits would be lost.
	Offset float64 `json:"offset,omitempty"`
}

// Width returns the number of values that the column becomes.
func (c Column) Width() int { return max(len(c.Categories), 1) }

// Check returns an error unless the schema fits a network with these inputs and outputs.
// It fills in the columns of pixels, which a file does not list.
func (s *Schema) Check(inputs, outputs int) error {
	if s.Pixels != nil && s.Features == nil {
		s.Features = NumberedColumns(1, inputs)
	}
	if in, out := lists.Sum(s.Features, Column.Width), lists.Sum(s.Targets, Column.Width); in != inputs || out != outputs {
		return fmt.Errorf("the table's columns give %d features and %d outputs, want %d and %d", in, out, inputs, outputs)
	}
	if shape := s.SampleShape(); shape != nil && product(shape) != inputs {
		return fmt.Errorf("the samples have the shape %v, want %d values", shape, inputs)
	}
	if s.Time != nil && (s.Time.Window < 0 || s.Pixels != nil) {
		return fmt.Errorf("the rows are steps in time, with a window of %d: want 0 or more, and no images", s.Time.Window)
	}
	if len(s.Targets) > 1 && slices.ContainsFunc(s.Targets, func(c Column) bool { return c.Categories != nil }) {
		return errors.New("there are several targets, and one has classes; want one with classes, or all with numbers")
	}
	return nil
}

// ColumnNames returns the names of some columns.
func ColumnNames(columns []Column) []string {
	return lists.Map(columns, func(c Column) string { return c.Name })
}

// Encode returns the sample of one record, whose keys are column names in any
// letter case. Numbers have a decimal point. Further keys are ignored.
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
		value, err := c.Parse(notation.Clean(cell), notation.WithPoint())
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		sample = appendValue(sample, len(c.Categories), float32(value-c.Offset))
	}
	return sample, nil
}

var errMissing = errors.New("the cell is empty, want a value: fill it in, or remove its row")

// Parse returns a cell's number, or the place of its category.
func (c Column) Parse(cell string, numbers *notation.Numbers) (float64, error) {
	if cell == "" {
		return 0, errMissing
	}
	if err := notation.CheckCell(cell); err != nil && !slices.Contains(c.Categories, cell) {
		return 0, err
	}
	if value, ok := notation.AsExcelHasIt(cell); ok && c.Categories == nil {
		return value, nil
	} else if c.Categories == nil {
		value, err := numbers.Number(cell)
		return value, cmp.Or(err, notation.CheckRange(value))
	}
	i := notation.FindName(c.Categories, cell)
	if i < 0 && notation.IsNumber(cell) { // 1.0 for 1
		if value, err := numbers.Number(cell); err == nil {
			i = slices.Index(c.Categories, notation.NumberName(value))
		}
	}
	if other, ok := otherTruth[strings.ToLower(cell)]; ok && i < 0 {
		i = notation.FindName(c.Categories, other)
	}
	if i < 0 {
		return 0, fmt.Errorf("%q was not in the training data, want %s", cell, suggest.OneOf(cell, c.Categories))
	}
	return float64(i), nil
}

var otherTruth = map[string]string{"false": "0", "true": "1", "0": "false", "1": "true"}

// appendValue adds to a sample a number or, if there are categories, a 1 among zeros.
func appendValue(sample []float32, categories int, value float32) []float32 {
	if categories == 0 {
		return append(sample, value)
	}
	sample = append(sample, make([]float32, categories)...)
	sample[len(sample)-categories+int(value)] = 1
	return sample
}
