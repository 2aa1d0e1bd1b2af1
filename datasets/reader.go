package datasets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/memory"
)

// A purpose is what rows are read for. It decides what becomes of gaps and categories that training never saw.
type purpose int

const (
	predicting purpose = iota // they are errors, unless they are accepted
	scoring                   // they are accepted
	holdingOut                // likewise, in a run that has yet to find its fills
	learning                  // gaps are accepted, and a row with a new category may only be held out
)

// A reader turns the columns of a sheet into the samples of a schema.
type reader struct {
	schema  *samples.Schema
	sheet   *sheet
	purpose purpose
	accept  bool
	// places has that of each feature in the sheet, and targetPlaces those of the targets, if they are read.
	places, targetPlaces []int
	// dropped, if not nil, marks the features that only tell which row it is.
	dropped []bool
	// takesClassNumbers lets the labels be the places of the classes, as they are in IDX files.
	takesClassNumbers bool

	// features and targets have the decoded columns. Those that stay in the sheet's matrix are nil.
	features, targets [][]float64
	// unfit is as in [samples.HoldOutOptions].
	unfit map[int]error
}

func newReader(s *samples.Schema, sh *sheet, p purpose) *reader {
	return &reader{schema: s, sheet: sh, purpose: p, unfit: map[int]error{}}
}

// eachRow passes the features of each row, by ascending column. Those that it leaves out are 0.
func (r *reader) eachRow(ctx context.Context, take func(row int, cells []matrices.Cell) error) error {
	featureAt := slices.Repeat([]int{-1}, len(r.sheet.Columns))
	var decoded []int
	for k, values := range r.features {
		if values == nil {
			featureAt[r.places[k]] = k
		} else {
			decoded = append(decoded, k)
		}
	}
	var stored, cells []matrices.Cell
	for row := range r.sheet.Rows {
		cells = cells[:0]
		for _, k := range decoded {
			cells = append(cells, matrices.Cell{Column: k, Value: r.features[k][row]})
		}
		if len(decoded) < len(r.features) {
			stored = r.sheet.Matrix.AppendRow(stored[:0], row)
			for _, cell := range stored {
				if k := featureAt[cell.Column]; k >= 0 {
					cells = append(cells, matrices.Cell{Column: k, Value: cell.Value})
				}
			}
			slices.SortFunc(cells, func(a, b matrices.Cell) int { return a.Column - b.Column })
		}
		if err := cmp.Or(take(row, cells), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// build returns the samples of the decoded columns.
func (r *reader) build(ctx context.Context) (*samples.Builder, error) {
	const cellBytes, rowBytes = 8, 32
	b := samples.NewBuilder(r.schema)
	size := b.Cells(r.sheet.Rows, r.nonzeros)
	if err := memory.Check("the table", float64(size)*cellBytes+float64(r.sheet.Rows)*rowBytes); err != nil {
		return nil, err
	}
	b.Grow(size)
	targets := make([]float64, len(r.targets))
	return b, r.eachRow(ctx, func(row int, cells []matrices.Cell) error {
		for _, cell := range cells {
			value, err := r.checked(row, cell.Column, cell.Value)
			if err != nil {
				return r.sheet.CellError(row, r.places[cell.Column], err)
			}
			b.Put(cell.Column, value)
		}
		for k, values := range r.targets {
			targets[k] = values[row]
		}
		b.End(targets)
		return nil
	})
}

// nonzeros returns a number that the features which are not zero do not exceed.
func (r *reader) nonzeros() (n int) {
	if r.sheet.Matrix != nil {
		n = r.sheet.Matrix.Nonzeros()
	}
	isNonzero := func(value float64) int {
		if value == 0 {
			return 0
		}
		return 1
	}
	return n + lists.Sum(r.features, func(values []float64) int { return lists.Sum(values, isNonzero) })
}

// checked returns the value of feature k in a row, unless it is one that the model may not take.
func (r *reader) checked(row, k int, value float64) (_ float64, err error) {
	c, isGap := &r.schema.Features[k], math.IsNaN(value)
	if r.features[k] == nil && !isGap {
		err = c.CheckNumber(value)
	}
	switch {
	case r.isDropped(k) && err != nil:
		return math.NaN(), nil
	case r.isDropped(k) || err != nil:
		return value, err
	case (isGap || value == samples.Unknown) && c.IsUnseen(value):
		return value, r.admit(row, k, value)
	}
	return value, nil
}

func (r *reader) isDropped(k int) bool { return r.dropped != nil && r.dropped[k] }

// admit decides on a gap or a category that training never saw.
func (r *reader) admit(row, k int, value float64) error {
	c, place := r.schema.Features[k], r.places[k]
	refusal := func() error {
		cell := r.sheet.Columns[place].Text(row)
		return fmt.Errorf("%w; --accept-unseen takes it all the same", c.Refusal(cell, value))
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
	case r.unfit[row] == nil:
		r.unfit[row] = r.sheet.CellError(row, place, refusal())
	}
	return nil
}

// rows returns a finished set with the lines of its samples, as sequences if the rows are steps.
func (r *reader) rows(set *Set) (samples.Rows, error) {
	sh := r.sheet
	rows := samples.Rows{Set: set, Lines: lists.Map(lists.Indices(sh.Rows), sh.Line)}
	if sh.series == nil {
		return rows, nil
	}
	rows.IDs = sh.series.ids
	rows, err := rows.InTime(sh.series.rows, sh.series.clocks, r.schema.Time.Cut)
	if err != nil {
		return rows, err
	}
	return rows, r.followMagnitudes(rows)
}

// followMagnitudes refuses to forecast, or to learn, a series of quite another size than a model's. It may score one.
func (r *reader) followMagnitudes(rows samples.Rows) error {
	other := rows.CheckMagnitudes(r.schema)
	switch {
	case other == nil:
	case !r.accept && (r.purpose == predicting || r.purpose == learning):
		return fmt.Errorf("%w: want a new model that learns from series of both sizes; --accept-unseen takes it all the same", other)
	default:
		r.sheet.Note("%v", other)
	}
	return nil
}
