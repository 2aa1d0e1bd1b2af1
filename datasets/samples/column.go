package samples

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A Column holds numbers, or one of some categories. As a feature, a column of
// categories becomes a value for each: 1 for the row's, and 0 for the others.
type Column struct {
	Name       string   `json:"name"`
	Categories []string `json:"categories,omitempty"`
	// Constant marks a feature that had one value in all of the first training file.
	Constant bool `json:"constant,omitempty"`
	// Untrained marks a stimulus that has been its Fill in all training rows so far.
	Untrained bool `json:"untrained,omitempty"`
	// Dates marks a feature that had dates in training. Its numbers are days, as in Excel.
	Dates bool `json:"dates,omitempty"`
	// HeldOut marks a target that the model has not learned from. It counts as missing, and has only a correlation.
	HeldOut bool `json:"held_out,omitempty"`
	// Time, for a column of times, is column.Time or else says whether dates start with the day or the month.
	Time column.Kind `json:"time,omitempty"`
	// Offset is subtracted from a feature before it becomes a float32. It is 0 unless the
	// values lie so far from zero, for their spread, that their digits would be lost.
	Offset float64 `json:"offset,omitempty"`
	// Gaps says what a missing value of a feature becomes.
	Gaps GapRule `json:"gaps,omitempty"`
	// Fill stands for a missing number: the median of the training rows. See [Schema.HasFills].
	Fill float64 `json:"fill,omitempty"`
	// Neuron, unless it is empty, is the one that a channel stimulates, or that a target is the activity of.
	Neuron string `json:"neuron,omitempty"`
}

// Kind returns what the column holds.
func (c Column) Kind() column.Kind {
	switch {
	case c.Categories != nil:
		return column.Category
	case c.Time != "":
		return c.Time
	case c.Dates:
		return column.Time
	}
	return column.Number
}

// A GapRule says what becomes of a column's missing values.
type GapRule string

// The rules for gaps.
const (
	// Refused is for a column that had no gaps in training.
	Refused GapRule = ""
	// Flagged gives a column one more input, after its own, which is 1 for a gap. A missing number is also filled.
	Flagged GapRule = "flagged"
	// Filled is Flagged without that input, for a column whose first gaps came when the model had been made.
	Filled GapRule = "filled"
)

// Width returns the number of values that the column becomes.
func (c Column) Width() int {
	if c.Gaps == Flagged {
		return max(len(c.Categories), 1) + 1
	}
	return max(len(c.Categories), 1)
}

// Inputs names the values that the column becomes, such as "site=north" and "site is missing".
func (c Column) Inputs() []string {
	names := lists.Map(c.Categories, func(category string) string { return c.Name + "=" + category })
	if names == nil {
		names = []string{c.Name}
	}
	if c.Gaps == Flagged {
		names = append(names, c.Name+" is missing")
	}
	return names
}

// SameInputs reports whether two lists of columns give a network the same inputs, whatever fills their gaps.
func SameInputs(a, b []Column) bool {
	return SameEncoding(a, b) && slices.EqualFunc(a, b, func(a, b Column) bool { return a.Constant == b.Constant })
}

// SameEncoding is [SameInputs], but for which columns did not vary in training.
func SameEncoding(a, b []Column) bool {
	return slices.EqualFunc(a, b, func(a, b Column) bool {
		return a.Name == b.Name && a.Offset == b.Offset && a.Width() == b.Width() && slices.Equal(a.Categories, b.Categories)
	})
}

// ColumnNames returns the names of some columns.
func ColumnNames(columns []Column) []string {
	return lists.Map(columns, func(c Column) string { return c.Name })
}

// NumberedColumns returns columns of numbers that go by their own numbers.
func NumberedColumns(first, count int) []Column {
	return lists.Map(lists.Indices(count), func(i int) Column { return Column{Name: strconv.Itoa(first + i)} })
}

// IsUnseen reports whether a value from [Column.Parse] is a gap or a category that training never saw.
func (c Column) IsUnseen(value float64) bool {
	return math.IsNaN(value) && c.Gaps == Refused || value == Unknown && c.Categories != nil
}

// Refusal returns the error for a cell whose value is unseen.
func (c Column) Refusal(cell string, value float64) error {
	switch {
	case !math.IsNaN(value) && c.Categories[0] == "0" && !notation.IsValue(cell):
		return fmt.Errorf("%q was not in the training data, want one of the numbers %s; "+
			"import --classes, or SetClasses in Go, names a model's outputs", cell, suggest.Some(c.Categories))
	case !math.IsNaN(value):
		return fmt.Errorf("%q was not in the training data, want %s", cell, suggest.OneOf(cell, c.Categories))
	case cell == "":
		return errors.New("the cell is empty, want a value, as the column had no gaps in training")
	}
	return fmt.Errorf("%q marks a missing value, want a value, as the column had no gaps in training", cell)
}

// A slot says how the stored value of a column becomes features.
type slot struct {
	first, categories int
	flagged           bool
	fill              float32
}

func (c Column) slot(first int) slot {
	return slot{first, len(c.Categories), c.Gaps == Flagged, float32(c.Fill - c.Offset)}
}

func slotsOf(columns []Column) []slot {
	slots, first := make([]slot, len(columns)), 0
	for k, c := range columns {
		slots[k] = c.slot(first)
		first += c.Width()
	}
	return slots
}

func isGap(stored float32) bool { return math.IsNaN(float64(stored)) }

// expand passes the features that a stored value sets, in their order.
func (c *slot) expand(stored float32, put func(feature int, value float32)) {
	switch {
	case isGap(stored):
		if c.categories == 0 {
			put(c.first, c.fill)
		}
		if c.flagged {
			put(c.first+max(c.categories, 1), 1)
		}
	case c.categories == 0:
		put(c.first, stored)
	case stored != Unknown:
		put(c.first+int(stored), 1)
	}
}
