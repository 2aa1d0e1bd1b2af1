package table

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/notation"
)

// A Type is what a file declares a column to hold.
type Type int

// The types.
const (
	// Untyped is text that may stand for anything, as in a CSV file.
	Untyped Type = iota
	// Textual is text that stands for no number and no gap.
	Textual
	// Categorical is names, each of which differs from all others.
	Categorical
	// Numeric is numbers or truth values.
	Numeric
	// Date is numbers of days, and TimeOfDay fractions of one.
	Date
	TimeOfDay
	// Unreadable is any other type, such as lists or records.
	Unreadable
)

// HasNumbers reports whether the file stores the values as numbers.
func (t Type) HasNumbers() bool { return t == Numeric || t == Date || t == TimeOfDay }

// A Column is one of a frame.
type Column struct {
	Name string
	Type Type
	Rows int
	// Text spells a cell. It is empty for a gap.
	Text func(row int) string
	// Number is nil unless the type has numbers. It is NaN for a gap.
	Number func(row int) float64
}

// TextColumn returns a column of some texts.
func TextColumn(name string, cells []string) Column {
	return Column{Name: name, Rows: len(cells), Text: func(row int) string { return cells[row] }}
}

// NumberColumn returns a column of so many numbers.
func NumberColumn(name string, rows int, number func(row int) float64) Column {
	text := func(row int) string { return Numeric.Spell(Value{Number: number(row)}) }
	return Column{Name: name, Type: Numeric, Rows: rows, Text: text, Number: number}
}

// A Value is a cell of a typed file. A number has a text too where it would be spelled wrongly without one:
// a truth value, or an integer that has too many digits for a float64.
type Value struct {
	Number float64
	Text   string
}

// Gap returns the missing value of any type.
func Gap() Value { return Value{Number: math.NaN()} }

// Spell returns the text of a value of this type.
func (t Type) Spell(v Value) string {
	switch {
	case v.Text != "" || !t.HasNumbers() || math.IsNaN(v.Number):
		return v.Text
	case t == Date:
		return notation.DateOf(v.Number)
	case math.Abs(v.Number) > 1<<53: // its last digits are lost, and the exponent shows that
		return strconv.FormatFloat(v.Number, 'e', -1, 64)
	}
	return notation.NumberName(v.Number)
}

// A ColumnBuilder gathers the cells of a column.
type ColumnBuilder struct {
	Name string
	Type Type

	rows    int
	numbers []float64
	// text has the cells one after another, and ends says where each stops, up to the last that is not empty.
	text strings.Builder
	ends []uint32
}

// Add adds a cell.
func (b *ColumnBuilder) Add(v Value) error {
	if b.Type.HasNumbers() {
		b.numbers = append(b.numbers, v.Number)
	}
	b.rows++
	if v.Text == "" {
		return nil
	}
	if uint64(b.text.Len()+len(v.Text)) > limit.ColumnBytes {
		return fmt.Errorf("column %q has over 4 GB of text, want less", b.Name)
	}
	for len(b.ends) < b.rows-1 {
		b.ends = append(b.ends, uint32(b.text.Len()))
	}
	b.text.WriteString(v.Text)
	b.ends = append(b.ends, uint32(b.text.Len()))
	return nil
}

// Column returns the cells so far.
func (b *ColumnBuilder) Column() Column {
	t, numbers, text, ends := b.Type, b.numbers, b.text.String(), b.ends
	stored := func(row int) string {
		switch {
		case row >= len(ends):
			return ""
		case row == 0:
			return text[:ends[0]]
		}
		return text[ends[row-1]:ends[row]]
	}
	c := Column{Name: b.Name, Type: t, Rows: b.rows, Text: stored}
	if t.HasNumbers() {
		c.Number = func(row int) float64 { return numbers[row] }
		c.Text = func(row int) string { return t.Spell(Value{numbers[row], stored(row)}) }
	}
	return c
}

// Builders gather the rows of a frame.
type Builders []ColumnBuilder

// Add adds a row, which has a value for each column. Now and then it checks that the rows still fit the memory.
func (all Builders) Add(value func(place int) Value) error {
	for place := range all {
		if err := all[place].Add(value(place)); err != nil {
			return err
		}
	}
	rows := all[0].rows
	if rows&(rows-1) != 0 {
		return nil
	}
	const bytesToRead = 12 // for each cell: its number, and its place in a set
	bytes := float64(rows) * float64(len(all)) * bytesToRead
	for place := range all {
		bytes += float64(all[place].text.Cap() + 4*cap(all[place].ends) + 8*cap(all[place].numbers))
	}
	return memory.Check("the table", bytes)
}

// Frame returns the rows so far.
func (all Builders) Frame() *Frame {
	columns := make([]Column, len(all))
	for place := range all {
		columns[place] = all[place].Column()
	}
	return NewFrame(columns, all[0].rows)
}
