package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// A purpose is what rows are read for. It decides what becomes of gaps and categories that training never saw.
type purpose int

const (
	predicting purpose = iota // they are errors, unless they are accepted
	scoring                   // they are accepted
	holdingOut                // likewise, in a run that has yet to find its fills
	learning                  // gaps are accepted, and a row with a new category may only be held out
)

// checkGrowth refuses, now and then, a table whose rows no longer fit.
func checkGrowth(rows, columns, cellBytes int) error {
	if rows&(rows-1) != 0 {
		return nil
	}
	return memory.Check("the table", 2*float64(rows)*float64(columns*cellBytes))
}

// A knownReader reads the columns of a schema.
type knownReader struct {
	schema  *samples.Schema
	sheet   *sheet
	purpose purpose
	accept  bool
	// columns are the features and then any targets, and places are theirs in the sheet.
	columns []samples.Column
	places  []int
	// dropped, if not nil, marks the features that only tell which row it is.
	dropped []bool

	// spelled are the features that are read as text. Of the others, featureAt has the one at each place of the matrix, or -1.
	spelled, featureAt []int
	categories         []map[string]float64 // what each text has been found to be

	rows      *samples.Builder
	lines     []int
	unlabeled unlabeled
	unfit     map[int]error
	dotted    string // a class that was written with a dot at its end
	cells     []matrices.Cell
	targets   []float64
	sums      []float64
}

func newKnownReader(s *samples.Schema, sh *sheet, p purpose) *knownReader {
	r := &knownReader{rows: samples.NewBuilder(s), schema: s, sheet: sh, purpose: p, columns: s.Features, unfit: map[int]error{}}
	if p != predicting {
		r.columns = slices.Concat(s.Features, s.Targets)
	}
	return r
}

// prepare follows the placing of the columns.
func (r *knownReader) prepare() error {
	sh, features := r.sheet, r.schema.Features
	r.sums, r.targets = make([]float64, len(r.columns)), make([]float64, len(r.columns)-len(features))
	r.categories, r.featureAt = make([]map[string]float64, len(r.columns)), slices.Repeat([]int{-1}, len(sh.names))
	for k, c := range r.columns {
		if err := sh.unreadable[r.places[k]]; err != nil {
			return err
		}
		if c.Categories != nil {
			r.categories[k] = make(map[string]float64, len(c.Categories))
			for place, category := range c.Categories {
				r.categories[k][category] = float64(place)
			}
		} else if k < len(features) && sh.inBulk(r.places[k]) {
			r.featureAt[r.places[k]] = k
			continue
		}
		if k < len(features) {
			r.spelled = append(r.spelled, k)
		}
	}
	if sh.matrix == nil {
		return nil
	}
	const cellBytes, rowBytes = 8, 32
	cells := r.rows.Cells(sh.matrix.Rows, sh.matrix.Nonzeros)
	if err := memory.Check("the table", float64(cells)*cellBytes+float64(sh.matrix.Rows)*rowBytes); err != nil {
		return err
	}
	r.rows.Grow(cells)
	return nil
}

// parse is Column.Parse, which looks for each text only once.
func (r *knownReader) parse(k int, cell string) (float64, error) {
	value, known := r.categories[k][cell]
	if known {
		return value, nil
	}
	value, err := r.columns[k].Parse(cell, r.sheet.numbers)
	if err == nil && r.categories[k] != nil {
		r.categories[k][strings.Clone(cell)] = value
	}
	return value, err
}

func (r *knownReader) add(row table.Row) error {
	if labeled, err := r.readTargets(row); !labeled {
		return err
	}
	if r.cells = r.cells[:0]; r.sheet.matrix != nil {
		r.cells = slices.DeleteFunc(r.sheet.matrix.AppendRow(r.cells, row.Index), func(c matrices.Cell) bool { return r.featureAt[c.Column] < 0 })
	}
	for i := range r.cells {
		cell := &r.cells[i]
		if cell.Column = r.featureAt[cell.Column]; notation.InRange(cell.Value) && r.columns[cell.Column].CheckScale(cell.Value) == nil {
			continue
		}
		var err error
		if cell.Value, err = r.readFeature(row, cell.Column); err != nil {
			return err
		}
	}
	for _, k := range r.spelled {
		value, err := r.readFeature(row, k)
		if err != nil {
			return err
		}
		r.cells = append(r.cells, matrices.Cell{Column: k, Value: value})
	}
	slices.SortFunc(r.cells, func(a, b matrices.Cell) int { return a.Column - b.Column })
	for _, cell := range r.cells {
		r.rows.Put(cell.Column, cell.Value)
	}
	r.rows.End(r.targets)
	r.lines = append(r.lines, row.Line)
	return checkGrowth(len(r.lines), len(r.spelled), 8)
}

func (r *knownReader) readFeature(row table.Row, k int) (float64, error) {
	c, cell := &r.columns[k], row.Cell(r.places[k])
	value, err := r.parse(k, cell)
	if err == nil && math.IsNaN(value) {
		err = row.CheckReaches(r.places[k])
	} else if err == nil {
		r.sums[k] += value
	}
	switch {
	case r.dropped != nil && r.dropped[k] && err != nil:
		return math.NaN(), nil
	case r.dropped != nil && r.dropped[k]:
	case err == nil && c.IsUnseen(value):
		err = r.admit(row, k, value)
	}
	if err != nil {
		return 0, r.sheet.cellError(row, r.places[k], err)
	}
	return value, nil
}

// admit decides on a gap or a category that training never saw.
func (r *knownReader) admit(row table.Row, k int, value float64) error {
	c := r.columns[k]
	refusal := func() error {
		return fmt.Errorf("%w; --accept-unseen takes it all the same", c.Refusal(row.Cell(r.places[k]), value))
	}
	switch {
	case r.schema.Pixels != nil:
		return errors.New("the pixel is missing, want a value")
	case r.purpose == predicting && !r.accept:
		return cmp.Or(r.schema.CheckFill(c, value), refusal())
	case r.purpose == predicting || r.purpose == scoring:
		return r.schema.CheckFill(c, value)
	case r.purpose == holdingOut || r.accept || math.IsNaN(value):
	case r.sheet.series != nil:
		return refusal()
	case r.unfit[len(r.lines)] == nil:
		r.unfit[len(r.lines)] = r.sheet.cellError(row, r.places[k], refusal())
	}
	return nil
}

// readTargets reports whether a row has the targets that it needs.
func (r *knownReader) readTargets(row table.Row) (labeled bool, err error) {
	for i := range r.targets {
		k := len(r.schema.Features) + i
		if r.targets[i], err = r.readTarget(k, row.Cell(r.places[k])); err != nil {
			return false, r.sheet.cellError(row, r.places[k], err)
		}
		if math.IsNaN(r.targets[i]) {
			return false, r.unlabeled.add(r.sheet, row, r.places[k])
		}
	}
	for i, value := range r.targets {
		r.sums[len(r.schema.Features)+i] += value
	}
	return true, nil
}

func (r *knownReader) readTarget(k int, cell string) (float64, error) {
	value, err := r.parse(k, cell)
	if err != nil || r.columns[k].Categories == nil || value != samples.Unknown {
		return value, err
	}
	if bare, dotted := strings.CutSuffix(cell, "."); dotted { // as C4.5's files end their lines
		if value, err := r.parse(k, bare); err == nil && value >= 0 {
			r.dotted = cmp.Or(r.dotted, cell)
			return value, nil
		}
	}
	return 0, r.columns[k].Refusal(cell, value)
}

func (r *knownReader) isTotal(row table.Row) bool {
	sums, complete := map[int]float64{}, true
	for k, c := range r.columns {
		if c.Categories == nil {
			sums[r.places[k]] = r.sums[k]
			continue
		}
		value, err := r.parse(k, row.Cell(r.places[k]))
		if err == nil && value >= 0 && r.places[k] == 0 { // its name is a category
			return false
		}
		complete = complete && row.Cell(r.places[k]) != ""
	}
	return len(r.lines) > 0 && r.sheet.holdsSums(row, sums, len(r.lines), complete)
}

// finish tells what became of the rows.
func (r *knownReader) finish() error {
	if r.dotted != "" {
		r.sheet.note("took classes that end in a dot, such as %q, for those without it", r.dotted)
	}
	return r.unlabeled.report(r.sheet, len(r.lines))
}
