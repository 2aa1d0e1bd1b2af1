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
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
)

// A Kind says whether a table's target is classes or amounts.
type Kind string

// The kinds. By default text is classes, and so are up to 20 different whole numbers.
const (
	Classification Kind = "classification"
	Regression     Kind = "regression"
)

// TableOptions say what to learn from a table.
type TableOptions struct {
	// Targets names the column to predict, or several for a regression. It may be left out
	// if one is named target, label, class or y. Columns without a header go by their
	// number, from 1, or "last". For a .npy file it may name a second one, of targets.
	Targets []string
	// Ignore names the columns that are no features.
	Ignore []string
	Kind   Kind
	SeriesOptions
	// Dialect settles the separator, the decimal mark and the header.
	Dialect Dialect
	// Like, if not nil, is the schema of a model that is to learn on. Its columns and
	// categories are then used, by name, and no row that it learned from is held out.
	Like *samples.Schema
	// Resumed says that Like is from a checkpoint of this very run, whose split is to stay.
	Resumed bool
	// PixelMax is as in [ReadOptions], for images.
	PixelMax float64
	// Images says that an array of images is to be read as such, with its shape and its pixels from 0 to 1, and not as columns.
	Images bool
	// PictureSize is the height and width that a folder's pictures are scaled to fit. By default it
	// is that of Like, or else their commonest size, with neither side above 64.
	PictureSize [2]int
	// Progress, if not nil, hears how reading pictures goes.
	Progress func(what string, done, total int64)
	// TestFile has the test rows. Otherwise a TestShare of the rows is held out,
	// 0.2 by default, and the same ones whatever the seed.
	TestFile  string
	TestShare float64
	// Validation is the share of the other rows that Seed picks for validation. It
	// is 0.1 by default, and none if it is negative.
	Validation float64
	Seed       uint64
}

// ReadTable reads CSV, TSV, .xlsx, .npy or .npz, gzipped or not, and splits its
// rows, with each class in the same proportion in each part. The values are as in
// the file: models.For puts the scaling into the network.
//
// The path may also be a folder of pictures, with a subfolder for each class, or with such folders
// named train, test and perhaps val. A picture is then a row, and has its pixels from 0 to 1.
//
// A .ts file gives sequences, and so do others with [SeriesOptions]. Whole series are then held out or, if there
// are fewer than ten with targets that change within them, the last windows of each.
//
// A missing cell is an error. Where a file can be read in two ways, the error says how to choose.
func ReadTable(ctx context.Context, path string, o TableOptions) (Data, error) {
	if err := o.check(); err != nil {
		return Data{}, err
	}
	data, err := readWhole(ctx, path, o)
	if err != nil {
		return Data{}, err
	}
	if o.TestFile != "" {
		test, err := readLabeled(ctx, data.Schema, o.TestFile, o.reading())
		if err != nil {
			return Data{}, err
		}
		data.Test = test.Set
		data.Notes = append(data.Notes, lists.Map(test.Notes, func(note string) string { return "in the test file, " + note })...)
	}
	given, validation := data.Test != nil, data.Validation
	if validation != nil {
		o.Validation = -1
	}
	err = data.HoldOut(samples.HoldOutOptions{Like: o.Like, Resumed: o.Resumed, TestShare: o.TestShare, Validation: o.Validation, Seed: o.Seed})
	if err == nil && validation != nil {
		err = purgeValidation(&data, validation)
	}
	if err == nil && given {
		err = purgeTest(&data, o.Resumed)
	}
	if err != nil {
		return Data{}, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// readWhole puts all rows into Train, but for those that a file or folder sets apart.
func readWhole(ctx context.Context, path string, o TableOptions) (data Data, err error) {
	data.Name = filepath.Base(path)
	if IsPictureFolder(path) {
		err = readPictures(ctx, &data, filepath.Clean(path), o)
		return data, err
	}
	e := expectation{Dialect: o.Dialect, names: o.Targets, time: o.timing()}
	if o.Like != nil {
		e = expect(o.Like, o.reading())
	}
	err = readSheet(ctx, path, e, func(sh *sheet) error { return readData(&data, sh, o) })
	return data, err
}

// purgeValidation takes those of some given samples for validation that the model does not learn from.
func purgeValidation(d *Data, given *Set) error {
	t := d.Schema.Unseen(samples.Rows{Set: given})
	if t.Tainted {
		return errors.New("the model learns or has learned from the validation pictures too: want other ones, or --validation 0")
	}
	if d.Validation = t.Set; t.HeldOut {
		d.Notes = append(d.Notes, fmt.Sprintf("left out %d validation pictures that the model learns or has learned from", given.Len()-t.Len()))
	}
	return nil
}

func (o TableOptions) check() error {
	switch {
	case o.TestFile != "" && o.TestShare != 0:
		return fmt.Errorf("both the test file %s and a test share of %v are given, want one of them", o.TestFile, o.TestShare)
	case !slices.Contains([]Kind{"", Classification, Regression}, o.Kind):
		return fmt.Errorf("the kind is %q, want %s or %s", o.Kind, Classification, Regression)
	case o.PictureSize != [2]int{} && (min(o.PictureSize[0], o.PictureSize[1]) < 1 || max(o.PictureSize[0], o.PictureSize[1]) > maxPictureSide):
		return fmt.Errorf("the picture size is %v, want 1 to %d on each side", o.PictureSize, maxPictureSide)
	case o.PixelMax != 0 && o.Like == nil && !o.Images:
		return errors.New("--pixel-max does not apply without an earlier model of images")
	}
	return errors.Join(o.Dialect.Check(), check.Fraction("the test share", o.TestShare), check.Fraction("the validation share", max(o.Validation, 0)))
}

// reading returns the options for a file whose columns are known.
func (o TableOptions) reading() ReadOptions {
	r := ReadOptions{Dialect: o.Dialect, PixelMax: o.PixelMax}
	if len(o.Targets) == 1 {
		r.Target = o.Targets[0]
	}
	return r
}

// readData puts all rows of a sheet into d.Train, and those that it sets apart into d.Test.
func readData(d *Data, sh *sheet, o TableOptions) (err error) {
	if o.Like != nil {
		err = readLike(d, sh, o)
	} else {
		err = readAnew(d, sh, o)
	}
	if err == nil && o.Like == nil && o.Images && !samples.IsFlat(sh.shape) {
		err = readAsImages(d, sh, o)
	}
	d.Notes = sh.notes
	switch {
	case err != nil || sh.test == nil:
		return err
	case o.TestFile != "":
		d.Notes = append(d.Notes, "left out the test arrays, for the test file")
		return nil
	case o.TestShare != 0:
		return errors.New("the archive has its own test arrays, so --test-share does not apply")
	}
	test, err := readSet(d.Schema, sh.test, true, o.reading())
	d.Test = test.Set
	return err
}

func readAnew(d *Data, sh *sheet, o TableOptions) error {
	s := &survey{sheet: sh, TableOptions: o}
	for _, step := range []func() error{s.chooseColumns, func() error { return sh.readRows(s) }, s.settleTargets, s.settleFeatures} {
		if err := step(); err != nil {
			return err
		}
	}
	column := func(c *surveyed) samples.Column { return c.Column }
	d.Schema = &samples.Schema{Features: lists.Map(s.features, column), Targets: lists.Map(s.targets, column), Unnamed: sh.unnamed}
	rows := samples.NewBuilder(d.Schema)
	columns := slices.Concat(s.features, s.targets)
	values := make([]float64, len(columns))
	for i := range s.count {
		for k, c := range columns {
			values[k] = c.values[i]
		}
		rows.Add(values)
	}
	if d.Train = rows.Set(); sh.series != nil {
		return inTime(d, sh)
	}
	return nil
}

// readAsImages reads an array again, now that its targets are known.
func readAsImages(d *Data, sh *sheet, o TableOptions) error {
	shape, _ := samples.ChannelsFirst(sh.shape)
	o.Like, sh.notes = samples.ImageSchema(shape, nil), nil
	o.Like.Targets = d.Schema.Targets
	return readLike(d, sh, o)
}

func readLike(d *Data, sh *sheet, o TableOptions) error {
	like := o.Like
	if err := o.agreeWith(like); err != nil {
		return err
	}
	d.Schema = &samples.Schema{Features: like.Features, Targets: like.Targets, Unnamed: like.Unnamed, Pixels: like.Pixels, Shape: like.Shape}
	d.Schema.Time = like.Time
	rows, err := readSet(d.Schema, sh, true, o.reading())
	d.Train = rows.Set
	return err
}

// agreeWith refuses the options that an earlier model's columns would override.
func (o TableOptions) agreeWith(like *samples.Schema) error {
	targets, isClasses := samples.ColumnNames(like.Targets), like.Targets[0].Categories != nil
	if len(o.Targets) > 1 && !slices.EqualFunc(o.Targets, targets, strings.EqualFold) {
		return fmt.Errorf("--target is %q, want the earlier model's %q", o.Targets, targets)
	}
	if o.Kind != "" && isClasses != (o.Kind == Classification) {
		return fmt.Errorf("--%s is given, but the earlier model is of the other kind", o.Kind)
	}
	if t := cmp.Or(like.Time, new(samples.Time)); o.Window != 0 && o.Window != t.Window || o.ID != "" && !strings.EqualFold(o.ID, t.ID) {
		return fmt.Errorf("--window is %d and --id is %q, want the earlier model's %d and %q", o.Window, o.ID, t.Window, t.ID)
	}
	for _, name := range o.Ignore {
		if notation.FindName(samples.ColumnNames(like.Features), name) >= 0 {
			return fmt.Errorf("--ignore names %q, but the earlier model takes that column", name)
		}
	}
	return nil
}

// purgeTest takes out of the given test rows those that the model learns from, or has.
func purgeTest(d *Data, resumed bool) error {
	t := d.Schema.Unseen(samples.Rows{Set: d.Test})
	if t.Tainted && !resumed { // a run that has begun may end
		return errors.New("the model learns or has learned from the test rows too, those of --test or of the archive: want other rows to test on")
	}
	d.Test, d.Notes = t.Set, append(d.Notes, t.Notes...)
	return nil
}
