package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
)

// A Schema says how the rows of a table become samples. It is saved with a model.
type Schema struct {
	// Features become a sample's values, in this order.
	Features []Column `json:"features"`
	// Targets is one column of classes, or the columns of a regression.
	Targets []Column `json:"targets"`
	// Unnamed marks a table without a header. Its columns go by their numbers, from 1.
	Unnamed bool `json:"unnamed,omitempty"`
	// Fingerprint is that of all rows of the training file, and TestShare the part
	// of them that was held out.
	Fingerprint string  `json:"fingerprint,omitempty"`
	TestShare   float64 `json:"test_share,omitempty"`
	// Witnesses are the checksums of a few training rows.
	Witnesses []uint32 `json:"witnesses,omitempty"`
}

// A Column holds numbers, or one of some categories. As a feature, a column of
// categories becomes a value for each: 1 for the row's, and 0 for the others.
type Column struct {
	Name       string   `json:"name"`
	Categories []string `json:"categories,omitempty"`
}

func (c Column) width() int { return max(len(c.Categories), 1) }

// Check returns an error unless the schema fits a network with these inputs and outputs.
func (s *Schema) Check(inputs, outputs int) error {
	if in, out := lists.Sum(s.Features, Column.width), lists.Sum(s.Targets, Column.width); in != inputs || out != outputs {
		return fmt.Errorf("the table's columns give %d features and %d outputs, want %d and %d", in, out, inputs, outputs)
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
	var sample []float32
	for _, c := range s.Features {
		cell, err := lookUp(record, c.Name)
		if err != nil {
			return nil, err
		}
		value, err := c.parse(table.Clean(cell), table.WithPoint())
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		sample = c.appendTo(sample, value)
	}
	return sample, nil
}

func lookUp(record map[string]string, name string) (string, error) {
	if cell, ok := record[name]; ok {
		return cell, nil
	}
	var found []string
	for key, cell := range record {
		if strings.EqualFold(table.Clean(key), name) {
			found = append(found, cell)
		}
	}
	if len(found) != 1 {
		return "", fmt.Errorf("the record has %d keys for the column %q, want one", len(found), name)
	}
	return found[0], nil
}

var errMissing = errors.New("the cell is empty, want a value: fill it in, or remove its row")

// parse returns a cell's number, or the place of its category.
func (c Column) parse(cell string, numbers *table.Numbers) (float64, error) {
	if cell == "" {
		return 0, errMissing
	}
	if value, ok := asExcelHasIt(cell); ok && c.Categories == nil {
		return value, nil
	} else if c.Categories == nil {
		value, err := numbers.Number(cell)
		return value, cmp.Or(err, checkRange(value))
	}
	i := findName(c.Categories, cell)
	if i < 0 && table.IsNumber(cell) { // 1.0 for 1
		if value, err := numbers.Number(cell); err == nil {
			i = slices.Index(c.Categories, numberName(value))
		}
	}
	if i < 0 {
		i = findName(c.Categories, otherTruth[strings.ToLower(cell)])
	}
	if i < 0 {
		return 0, fmt.Errorf("%q was not in the training data, want %s", cell, suggest.OneOf(cell, c.Categories))
	}
	return float64(i), nil
}

var (
	otherTruth = map[string]string{"false": "0", "true": "1", "0": "false", "1": "true"}
	excelEpoch = time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
)

// asExcelHasIt returns the number that a workbook stores for a truth value or a
// date, so that a table means the same there and in text.
func asExcelHasIt(cell string) (value float64, ok bool) {
	switch {
	case strings.EqualFold(cell, "true"):
		return 1, true
	case len(cell) < len(time.DateOnly) || cell[4] != '-':
		return 0, strings.EqualFold(cell, "false")
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.Parse(layout, cell); err == nil {
			return float64(t.Unix()-excelEpoch.Unix()) / (24 * 60 * 60), true
		}
	}
	return 0, false
}

func checkRange(value float64) error {
	if !(math.Abs(value) <= 1e30) {
		return fmt.Errorf("the value is %v, want a number within ±1e30", value)
	}
	return nil
}

func numberName(value float64) string { return strconv.FormatFloat(value+0, 'f', -1, 64) }

// findName returns the place of a name or, failing that, of the only one that differs in case.
func findName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	alike := func(other string) bool { return strings.EqualFold(other, name) }
	if i := slices.IndexFunc(names, alike); !slices.ContainsFunc(names[i+1:], alike) {
		return i
	}
	return -1
}

func (c Column) appendTo(sample []float32, value float64) []float32 {
	if c.Categories == nil {
		return append(sample, float32(value))
	}
	sample = append(sample, make([]float32, len(c.Categories))...)
	sample[len(sample)-len(c.Categories)+int(value)] = 1
	return sample
}
