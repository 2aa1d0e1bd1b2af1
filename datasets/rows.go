package datasets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
)

// ReadOptions say how to read a table for a model, which knows its columns.
type ReadOptions struct {
	Dialect Dialect
	// Target names the .npy file or the array that has the targets or, in a table of
	// images, the column of their labels.
	Target string
	// PixelMax is the value of a white pixel in a table of images. By default it is
	// 1 or 255, whichever the values show.
	PixelMax float64
	// Learned names the data set that the model knows, so that a folder's pictures get its format. See [FormatOf].
	Learned string
}

// checkGrowth refuses, now and then, a table whose rows no longer fit.
func checkGrowth(rows, columns, cellBytes int) error {
	if rows&(rows-1) != 0 {
		return nil
	}
	return memory.Check("the table", 2*float64(rows)*float64(columns*cellBytes))
}

// A knownReader reads the columns of a schema.
type knownReader struct {
	rows    *samples.Builder
	lines   []int
	schema  *samples.Schema
	sheet   *sheet
	columns []samples.Column
	places  []int

	values, sums []float64
}

func (r *knownReader) add(row table.Row) (err error) {
	for k, c := range r.columns {
		if r.values[k], err = c.Parse(row.Cell(r.places[k]), r.sheet.numbers); err != nil {
			return r.sheet.cellError(row, r.places[k], err)
		}
		r.sums[k] += r.values[k]
	}
	r.rows.Add(r.values)
	r.lines = append(r.lines, row.Line)
	return checkGrowth(len(r.lines), len(r.columns), 8)
}

func (r *knownReader) isTotal(row table.Row) bool {
	sums, complete := map[int]float64{}, true
	for k, c := range r.columns {
		if c.Categories == nil {
			sums[r.places[k]] = r.sums[k]
			continue
		}
		_, err := c.Parse(row.Cell(r.places[k]), r.sheet.numbers)
		if err == nil && r.places[k] == 0 { // its name is a category
			return false
		}
		complete = complete && row.Cell(r.places[k]) != ""
	}
	return len(r.lines) > 0 && r.sheet.holdsSums(row, sums, len(r.lines), complete)
}

// readSet reads the schema's columns of a sheet.
func readSet(s *samples.Schema, sh *sheet, withTargets bool, o ReadOptions) (_ samples.Rows, err error) {
	r := &knownReader{rows: samples.NewBuilder(s), schema: s, sheet: sh, columns: s.Features}
	if withTargets {
		r.columns = slices.Concat(s.Features, s.Targets)
	}
	switch {
	case s.Pixels != nil:
		err = r.placePixels(o.Target)
	case o.PixelMax != 0 && samples.IsFlat(s.Shape):
		err = errors.New("--pixel-max does not apply, as the model did not learn from images")
	case o.Target != "" && sh.targets == nil && !strings.EqualFold(o.Target, "last") && notation.FindName(samples.ColumnNames(s.Targets), notation.Clean(o.Target)) < 0:
		err = fmt.Errorf("--target is %q, want the model's %q, a .npy file or an array", o.Target, samples.ColumnNames(s.Targets))
	default:
		err = r.place(o.Dialect.Header)
	}
	if err == nil {
		err = r.arrange()
	}
	if err != nil {
		return samples.Rows{}, err
	}
	r.noteUnused()
	r.values, r.sums = make([]float64, len(r.columns)), make([]float64, len(r.columns))
	if err = sh.readRows(r); err == nil && (s.Pixels != nil || o.PixelMax != 0) {
		err = r.scalePixels(o.PixelMax)
	} else if err == nil && (PictureFormat{Shape: s.Shape}).planes() > 0 && areBytes(r.rows.Values()) {
		sh.note("took the values as they are, while pictures run from 0 to 1; --pixel-max 255 divides them")
	}
	if err != nil {
		return samples.Rows{}, err
	}
	return sequencesFor(s, sh, samples.Rows{Set: r.rows.Set(), Lines: r.lines, Notes: sh.notes}, withTargets)
}

// place finds the columns in the sheet. Without names, it must have exactly the
// features, or exactly what the training file had up to its last used column.
func (r *knownReader) place(hasHeader bool) error {
	s, sh := r.schema, r.sheet
	if s.Unnamed && hasHeader { // which only the user can vouch for
		sh.names, sh.unnamed = numbered(len(sh.names)), true
	}
	if s.Unnamed != sh.unnamed {
		return fmt.Errorf("the file's columns are %.40q, want %.40q as in training",
			sh.names[:min(len(sh.names), 12)], samples.ColumnNames(r.columns[:min(len(r.columns), 12)]))
	}
	if own := len(sh.names) - len(sh.targets); s.Unnamed && own == len(s.Features) && len(r.columns) <= len(sh.names) {
		r.places = lists.Indices(len(r.columns))
		return nil
	}
	mismatch := fmt.Errorf("the file has %d columns without names, want the %d features, or the columns of the training file",
		len(sh.names), len(s.Features))
	for _, c := range r.columns {
		place, err := sh.find(c.Name)
		if err != nil && s.Unnamed {
			return mismatch
		} else if err != nil {
			return err
		}
		r.places = append(r.places, place)
	}
	if last := sh.names[len(sh.names)-1]; s.Unnamed && !slices.Contains(samples.ColumnNames(slices.Concat(s.Features, s.Targets)), last) {
		return mismatch
	}
	return nil
}

func (r *knownReader) noteUnused() {
	unused := slices.Clone(r.sheet.names[:len(r.sheet.names)-len(r.sheet.targets)])
	used := r.places
	if s := r.sheet.series; s != nil {
		used = append([]int{s.id, s.clock}, used...)
	}
	for _, place := range used {
		if 0 <= place && place < len(unused) {
			unused[place] = ""
		}
	}
	if unused = slices.DeleteFunc(unused, func(name string) bool { return name == "" }); len(unused) > 0 {
		r.sheet.note("left out the columns that the model does not take: %s", suggest.Some(unused))
	}
}

func expect(s *samples.Schema, o ReadOptions) expectation {
	e := expectation{Dialect: o.Dialect, unnamed: s.Unnamed}
	if !s.Unnamed {
		e.names = samples.ColumnNames(slices.Concat(s.Features, s.Targets))
	}
	if s.Time != nil {
		e.time = &timing{Time: *s.Time, channels: len(s.Features)}
	}
	if o.Target != "" {
		e.names = append(e.names, o.Target)
	}
	return e
}

// readLabeled reads a file with its targets: of an archive, its test arrays if it has some.
func readLabeled(ctx context.Context, s *samples.Schema, path string, o ReadOptions) (rows samples.Rows, err error) {
	if IsPictureFolder(path) {
		return readTestPictures(ctx, s, filepath.Clean(path), o.Learned)
	}
	err = readSheet(ctx, path, expect(s, o), func(sh *sheet) error {
		rows, err = readSet(s, cmp.Or(sh.test, sh), true, o)
		return err
	})
	return rows, err
}

// ReadRows reads the samples of a table to predict for.
func ReadRows(ctx context.Context, s *samples.Schema, path string, o ReadOptions) (rows samples.Rows, err error) {
	err = readSheet(ctx, path, expect(s, o), func(sh *sheet) error {
		if sh.test != nil {
			sh.note("left out the test arrays")
		}
		rows, err = readSet(s, sh, false, o)
		return err
	})
	return rows, err
}

// ReadTest reads the rows of a table, or the pictures of a folder, to score a model on, without those that it learned from.
func ReadTest(ctx context.Context, s *samples.Schema, path string, o ReadOptions) (samples.Test, error) {
	rows, err := readLabeled(ctx, s, path, o)
	if err != nil {
		return samples.Test{}, err
	}
	return s.Unseen(rows), nil
}
