package datasets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/infer"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
)

// decode returns the values of the column at a place, as [samples.Column.Parse] gives them.
// If it is lenient, a cell that cannot be read is a gap.
func (s *sheet) decode(c samples.Column, place int, lenient bool) ([]float64, error) {
	cells, parser := s.Columns[place], c.Parser(s.Numbers)
	if err := infer.CheckReadable(cells); err != nil && !lenient {
		return nil, err
	}
	read := func(row int) (float64, error) { return parser.Parse(cells.Text(row)) }
	if cells.Type.HasNumbers() && c.Categories == nil {
		check := c.CheckNumber
		if cells.Type == table.Date {
			check = c.CheckDate
		}
		read = func(row int) (float64, error) {
			if value := cells.Number(row); !math.IsNaN(value) {
				return value, check(value)
			}
			return math.NaN(), nil
		}
	}

	values := make([]float64, s.Rows)
	for row := range values {
		value, err := read(row)
		if err == nil && math.IsNaN(value) {
			err = s.CheckReaches(row, place)
		}
		if err != nil && !lenient {
			return nil, s.CellError(row, place, err)
		}
		if err != nil {
			value = math.NaN()
		}
		values[row] = value
	}
	if parser.Respelled != nil && !lenient {
		s.Note("took %s in column %q", suggest.Some(parser.Respelled), c.Name)
	}
	return values, nil
}

// decodeFeatures decodes those that the sheet's matrix does not have as they are.
func (r *reader) decodeFeatures(ctx context.Context) (err error) {
	r.features = make([][]float64, len(r.schema.Features))
	for k, c := range r.schema.Features {
		if c.Categories == nil && r.sheet.InMatrix(r.places[k]) {
			continue
		}
		if r.features[k], err = r.sheet.decode(c, r.places[k], r.isDropped(k)); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return cmp.Or(r.restStimuli(), r.carryForward(), r.sheet.Numbers.Settled())
}

var errNoTarget = errors.New("no row has a target, want some that do")

// decodeTargets also leaves out the rows that lack one. A step of a series stays, and adds no loss for it.
func (r *reader) decodeTargets() error {
	sh := r.sheet
	isUnlabeled := make([]bool, sh.Rows)
	var marks []string
	for k, place := range r.targetPlaces {
		if place == absent {
			r.targets = append(r.targets, slices.Repeat([]float64{math.NaN()}, sh.Rows))
			continue
		}
		target := r.spelledTarget(k)
		values, err := sh.decode(target, place, false)
		if err != nil {
			return err
		}
		for row, value := range values {
			isUnknown := value == samples.Unknown && target.Categories != nil
			if !isUnknown && (!math.IsNaN(value) || sh.series != nil && target.Categories == nil) {
				continue
			}
			cell := sh.Columns[place].Text(row)
			if isUnknown {
				return sh.CellError(row, place, target.Refusal(cell, value))
			}
			if sh.series != nil {
				return sh.CellError(row, place, errors.New("the class is missing, want one in each step, "+
					"since a series cannot do without a step: fill it in, or delete the row, so that its neighbors are one step apart"))
			}
			isUnlabeled[row] = true
			if !slices.Contains(marks, cell) {
				marks = append(marks, cell)
			}
		}
		r.targets = append(r.targets, values)
	}
	return r.dropRows(isUnlabeled, marks)
}

func (r *reader) dropRows(isUnlabeled []bool, marks []string) error {
	sh, unlabeled := r.sheet, lists.Marked(isUnlabeled)
	if unlabeled == nil {
		return nil
	}
	if len(unlabeled) == sh.Rows {
		return errNoTarget
	}
	note := fmt.Sprintf("left out %d of the %d rows, as their target is missing (%q): %s",
		len(unlabeled), sh.Rows, marks, table.Lines(lists.Map(unlabeled, sh.Line)))
	if target := r.schema.Targets[0]; target.Categories != nil && !slices.Equal(marks, []string{""}) {
		note += "; " + infer.Flag(target.Name, column.Category) + " takes such a mark for a class"
	}
	sh.Note("%s", note)
	kept := lists.Filter(lists.Indices(sh.Rows), func(row int) bool { return !isUnlabeled[row] })
	sh.Keep(kept)
	r.targets = lists.Map(r.targets, func(values []float64) []float64 { return lists.Pick(values, kept) })
	return nil
}

// spelledTarget returns target k as the file spells it, which may be by the numbers of its classes.
func (r *reader) spelledTarget(k int) samples.Column {
	target := r.schema.Targets[k]
	if target.Categories == nil || !r.takesClassNumbers {
		return target
	}
	if numbersClasses(target.Categories, infer.Categories(r.sheet.Columns[r.targetPlaces[k]], "")) {
		r.sheet.Note("took the labels for the places, from 0, of the classes %s", suggest.Some(target.Categories))
		target.Categories = lists.Map(lists.Indices(len(target.Categories)), func(i int) string {
			return fmt.Sprint(i)
		})
	}
	return target
}

// numbersClasses reports whether some labels are numbers, and the classes that they stand for are words.
func numbersClasses(classes, labels []string) bool {
	isWord := func(name string) bool { return !notation.IsValue(name) }
	return !slices.ContainsFunc(classes, notation.IsValue) && !slices.ContainsFunc(labels, isWord)
}
