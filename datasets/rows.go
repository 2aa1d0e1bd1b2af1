package datasets

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// ReadOptions say how to read a table for a model, which knows its columns.
type ReadOptions struct {
	Dialect Dialect
	// Target names the file or the array that has the targets or, in a table of
	// images, the column of their labels.
	Target string
	// PixelMax is the value of a white pixel in a table of images. By default it is
	// 1 or 255, whichever the values show. For a folder it is that of the pictures of 16 bits.
	PixelMax float64
	// Learned names the data set that the model knows, so that a folder's pictures get its format. See [FormatOf].
	Learned string
	// AcceptUnseen lets [ReadRows] take a gap or a category that training never saw, as in [samples.Schema].
	// [ReadTest] always does. The notes count them.
	AcceptUnseen bool
}

// A reading is the rows of a sheet, as a schema takes them.
type reading struct {
	samples.Rows
	// unfit is as in [samples.HoldOutOptions].
	unfit map[int]error
}

// readSet reads the schema's columns of a sheet.
func readSet(ctx context.Context, s *samples.Schema, sh *sheet, p purpose, o ReadOptions) (reading, error) {
	r, err := placeFor(s, sh, p, o)
	if err != nil {
		return reading{}, err
	}
	r.accept = o.AcceptUnseen || s.AcceptUnseen
	set, err := r.readKnown(ctx, o.PixelMax)
	if err != nil {
		return reading{}, err
	}
	rows, err := r.rows(set)
	if err != nil {
		return reading{}, err
	}
	if r.dropped != nil {
		rows.Set = s.Narrow(rows.Set)
	}
	if p != predicting {
		if rows.Set, err = r.withGroups(rows.Set); err != nil {
			return reading{}, err
		}
	}
	rows.Notes = sh.Notes
	if p == predicting || p == scoring { // a run tells of them once it has its fills
		rows.Notes = append(rows.Notes, s.DescribeGaps(rows.Set)...)
	}
	return reading{rows, r.unfit}, nil
}

// readKnown returns a sample for each row, once the columns have their places. White is as [ReadOptions].PixelMax.
func (r *reader) readKnown(ctx context.Context, white float64) (*Set, error) {
	sh, s := r.sheet, r.schema
	sh.Numbers.Follow(s.Numbers)
	if err := r.decodeTargets(); err != nil {
		return nil, err
	}
	if err := r.followTime(); err != nil {
		return nil, err
	}
	if err := r.leaveOutUnused(); err != nil {
		return nil, err
	}
	if err := r.decodeFeatures(ctx); err != nil {
		return nil, err
	}
	b, err := r.build(ctx)
	switch {
	case err != nil:
		return nil, err
	case s.Pixels != nil || white != 0:
		err = r.scalePixels(b.Values(), white)
	case PictureFormat{Shape: s.Shape}.planes() > 0 && areBytes(b.Values()):
		sh.Note("took the values as they are, while pictures run from 0 to 1; --pixel-max 255 divides them")
	}
	return b.Set(), err
}

// leaveOutUnused notes the columns that are not the model's, but for its targets.
func (r *reader) leaveOutUnused() error {
	known := notation.IndexNames(append(samples.ColumnNames(r.schema.Targets), r.schema.Groups...))
	unused := lists.Filter(lists.Pick(r.sheet.Names(), r.unused()), func(name string) bool { return known.Find(name) == nil })
	if unused == nil {
		return nil
	}
	r.sheet.Note("left out the columns that the model does not take: %s", suggest.Some(unused))
	return r.refuseNewStimuli(unused)
}

func expect(s *samples.Schema, o ReadOptions) expectation {
	s, kept := s.Whole(), s.Kept
	e := expectation{Dialect: o.Dialect, missing: s.Missing, target: o.Target, model: s, kept: kept}
	e.Unnamed, e.Categories = s.Unnamed, map[string][]string{}
	for _, c := range slices.Concat(s.Features, s.Targets) {
		if c.Categories != nil {
			e.Categories[c.Name] = c.Categories
		}
	}
	if !s.Unnamed {
		e.Names = samples.ColumnNames(slices.Concat(s.Features, s.Targets))
	}
	if s.Time != nil {
		e.time = &timing{Time: *s.Time, channels: len(s.Features)}
	}
	if o.Target != "" {
		e.Names = append(e.Names, o.Target)
	}
	return e
}

// readLabeled reads a file with its targets: of an archive, its test arrays if it has some.
func readLabeled(ctx context.Context, s *samples.Schema, path string, p purpose, o ReadOptions) (samples.Rows, error) {
	if IsPictureFolder(path) {
		return readTestPictures(ctx, s, filepath.Clean(path), o)
	}
	var read reading
	err := readSheet(ctx, path, expect(s, o), func(sh *sheet) (err error) {
		read, err = readSet(ctx, s, cmp.Or(sh.test, sh), p, o)
		return err
	})
	return read.Rows, err
}

// ReadRows reads the samples of a table to predict for.
func ReadRows(ctx context.Context, s *samples.Schema, path string, o ReadOptions) (samples.Rows, error) {
	var read reading
	err := readSheet(ctx, path, expect(s, o), func(sh *sheet) (err error) {
		if sh.test != nil {
			sh.Note("left out the test arrays")
		}
		read, err = readSet(ctx, s, sh, predicting, o)
		return err
	})
	return read.Rows, err
}

// ReadTest reads the rows of a table, or the pictures of a folder, to score a model on, without
// those that it learned from.
func ReadTest(ctx context.Context, s *samples.Schema, path string, o ReadOptions) (samples.Test, error) {
	rows, err := readLabeled(ctx, s, path, scoring, o)
	if err != nil {
		return samples.Test{}, err
	}
	return s.Unseen(rows), nil
}
