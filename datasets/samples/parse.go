package samples

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/notation"
)

// Unknown is the place of a category that a column does not have.
const Unknown = -1

// Parse returns a cell's number, or the place of its category, which may be [Unknown]. A gap is NaN.
func (c Column) Parse(cell string, numbers *notation.Numbers) (float64, error) {
	if i := slices.Index(c.Categories, cell); i >= 0 {
		return float64(i), nil
	}
	return c.Parser(numbers).Parse(cell)
}

// A Parser reads many cells of one column.
type Parser struct {
	// Respelled tells of each text that was taken for a category of another spelling.
	Respelled []string

	column  Column
	numbers *notation.Numbers
	century notation.Century
	index   notation.NameIndex
	found   map[string]float64
}

// Parser returns one for the column.
func (c Column) Parser(numbers *notation.Numbers) *Parser {
	p := &Parser{column: c, numbers: numbers}
	if c.Categories != nil {
		p.index, p.found = notation.IndexNames(c.Categories), map[string]float64{}
	}
	return p
}

// Parse is [Column.Parse].
func (p *Parser) Parse(cell string) (float64, error) {
	if p.column.Categories == nil {
		return p.number(cell)
	}
	if place, isKnown := p.found[cell]; isKnown {
		return place, nil
	}
	if err := notation.CheckCell(cell); err != nil && !notation.IsGap(cell) {
		return 0, err
	}
	place := p.category(cell)
	p.found[strings.Clone(cell)] = place
	return place, nil
}

// category takes a cell for the one name that it can be a spelling of.
func (p *Parser) category(cell string) float64 {
	names, places := p.column.Categories, p.index.Find(cell)
	isWord := func(name string) bool { return !notation.IsNumber(name) }
	switch {
	case len(places) == 1 && names[places[0]] == cell:
		return float64(places[0])
	case notation.IsGap(cell):
		return math.NaN()
	case len(places) == 1:
		p.Respelled = append(p.Respelled, fmt.Sprintf("%q for %q", cell, names[places[0]]))
		return float64(places[0])
	case notation.IsNoNumber(cell) && !slices.ContainsFunc(names, isWord):
		return math.NaN()
	}
	return Unknown
}

func (p *Parser) number(cell string) (float64, error) {
	c := &p.column
	if notation.IsNoNumber(cell) {
		return math.NaN(), nil
	}
	value, notANumber := p.numbers.Number(cell)
	if notANumber == nil {
		return value, c.CheckNumber(value)
	}
	if value, ok := notation.Truth(cell); ok {
		return value, c.CheckNumber(value)
	}
	if days, ok := notation.TimeOfDay(cell); ok && !c.Dates {
		return days, c.checkOffset(days)
	}
	if days, ok := notation.Date(cell, c.Time); ok {
		return days, cmp.Or(c.CheckDate(days), p.century.Check(cell, days))
	}
	if month, ok := notation.Month(cell); ok && c.Time != "" && !c.Dates {
		return month, nil
	}
	if c.Dates || c.Time != "" && notation.IsValue(cell) && !notation.IsNumber(cell) {
		notANumber = fmt.Errorf("%q cannot be read as a date, want one such as %s", cell, notation.ExampleDate(c.Time))
	}
	return 0, cmp.Or(notation.CheckCell(cell), notANumber)
}

// CheckNumber returns an error for a plain number that is out of range, or may not be in the
// units of the training file.
func (c *Column) CheckNumber(value float64) error {
	if c.Dates { // Excel, R, Stata and MATLAB each count days from another start
		return fmt.Errorf("%v is a plain number, want a date such as %s, as in training",
			value, notation.ExampleDate(c.Time))
	}
	return cmp.Or(notation.CheckRange(value), c.checkOffset(value))
}

// CheckDate returns an error for a date where the training file had numbers that are no days as Excel counts them.
func (c *Column) CheckDate(days float64) error {
	const in1902, in10000 = 1000, 2_958_466
	if !c.Dates && c.Fill != 0 && (c.Fill < in1902 || c.Fill > in10000) {
		return fmt.Errorf("%q is a date, want a number such as %v, as in training", notation.DateOf(days), c.Fill)
	}
	return c.checkOffset(days)
}

func (c *Column) checkOffset(value float64) error {
	if c.Offset != 0 && math.Abs(value-c.Offset) >= math.Abs(c.Offset)/2 {
		return fmt.Errorf("%v is thousands of deviations from the training values, want one near %.7g", value, c.Offset)
	}
	return nil
}
