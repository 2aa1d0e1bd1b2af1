package infer

import (
	"fmt"
	"math"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// few is the number of different values up to which whole numbers may be names, and no list of them is surprising.
const few = 20

// holdsNumbers counts truth values too, and the cells that only a column of numbers has, such as 1,200.50 or inf.
// Reading those gives a more exact error than a doubt would.
func holdsNumbers(c table.Column) bool {
	if c.Type != table.Untyped {
		return c.Type == table.Numeric
	}
	return all(c, func(cell string) bool {
		_, isTruth := notation.Truth(cell)
		return isTruth || notation.IsMeantAsNumber(cell)
	})
}

// numberAt returns a cell's number, or NaN.
func numberAt(c table.Column, row int) float64 {
	if c.Number != nil {
		return c.Number(row)
	}
	if value, ok := notation.Value(c.Text(row)); ok {
		return value
	}
	return math.NaN()
}

// areWhole reports whether a column of numbers has no fraction.
func areWhole(c table.Column) bool {
	for row := range c.Rows {
		if value := numberAt(c, row); value != math.Round(value) && !math.IsNaN(value) {
			return false
		}
	}
	return true
}

func kindOfNumbers(c table.Column) (column.Kind, error) {
	isNamedID := IsIndexName(c.Name) || IsIDName(c.Name)
	if (isNamedID || hasCodes(c)) && areWhole(c) {
		return kindOfNames(c)
	}
	if numbersRows(c) {
		return "", doubt(c, "has another whole number in each row, as a count of the rows would", column.Ignored, column.ID, column.Number)
	}
	return column.Number, checkDecimals(c)
}

// hasCodes reports whether a text has digits that no amount is written with: a leading zero, or
// more than a number keeps.
func hasCodes(c table.Column) bool {
	return c.Type == table.Untyped && firstRow(c, isCode) >= 0
}

func isCode(cell string) bool {
	const mostDigits = 15
	return (len(cell) > 1 && cell[0] == '0' || len(cell) > mostDigits) && notation.IsDigits(cell)
}

// numbersRows reports whether many rows have different whole numbers from 0 to twice their count, which chance does not
// give. Such a column may be a dose, or a count of the rows that gives away the classes of a sorted file.
func numbersRows(c table.Column) bool {
	met := map[float64]bool{}
	for row := range c.Rows {
		value := numberAt(c, row)
		if value != math.Round(value) || value < 0 || value > 2*float64(c.Rows) || met[value] {
			return false
		}
		met[value] = true
	}
	return c.Rows > few
}

// checkDecimals doubts a column of few values among which are such as 1.1 and 1.10, since those may number sections.
func checkDecimals(c table.Column) error {
	const mostSections = 100
	if c.Type != table.Untyped {
		return nil
	}
	trimmed := map[string]string{}
	for _, cell := range spellings(c, mostSections).names {
		bare := strings.TrimRight(cell, "0")
		if value, _ := notation.Value(cell); value == math.Round(value) || strings.ContainsAny(cell, "eE") {
			continue
		}
		if other, met := trimmed[bare]; met {
			cause := fmt.Sprintf("has both %q and %q, which may be one amount or two names", other, cell)
			return doubt(c, cause, column.Number, column.Category)
		}
		trimmed[bare] = cell
	}
	return nil
}
