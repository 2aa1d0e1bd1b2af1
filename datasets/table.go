package datasets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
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
	// number, from 1, or "last". For an array or a sparse matrix it may name a file of targets.
	Targets []string
	// Ignore names the columns that are no features.
	Ignore []string
	// Columns has the kinds of some columns. Those of the others are inferred. A name that ends in * stands
	// for all that start alike.
	Columns column.Kinds
	// Missing has marks for a gap besides the usual ones, such as "-999". The model stores them.
	Missing []string
	Kind    Kind
	// Classes, if not nil, lists them in the order of the network's outputs. By default they are the file's, sorted.
	Classes []string
	// Scaling is the rule for the features. By default it is samples.AutoScaling, or that of Like.
	Scaling samples.ScalingRule
	SeriesOptions
	// Neurons has the names of a wiring's. In a table in time, a target that is named after one is its activity, and by
	// default all such columns are the targets. A channel that is named so, or such as stim_AVAL, goes to its own neuron.
	Neurons []string
	// HeldOut names some of those. Their activity, if the table has it, is scored and not learned from.
	HeldOut []string
	// Dialect settles the separator, the decimal mark and the header.
	Dialect Dialect
	// Like, if not nil, is the schema of a model that is to learn on. Its columns and
	// categories are then used, by name, and no row that it learned from is held out.
	Like *samples.Schema
	// NewClasses lets the data have a class that Like or Classes lacks, or another column of classes as its target. It then
	// has its own classes, as for a new model, and layers.Network.WithHead fits a network to them.
	NewClasses bool
	// Resumed says that Like is from a checkpoint of this very run, whose split is to stay.
	Resumed bool
	// AcceptUnseen lets Like learn on from rows with categories that it does not know, which then count as none of its
	// own. Held-out rows may always have them.
	AcceptUnseen bool
	// PixelMax is as in [ReadOptions], for images.
	PixelMax float64
	// Images says that an array of images is to be read as such, with its shape and its pixels from 0
	// to 1, and not as columns.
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
	// TestTarget names the file of TestFile's targets, where Targets names one for the training rows.
	TestTarget string
	// Folds, unless it is 0, divides the rows into so many parts for cross-validation, each with the same
	// share of each class. The part Fold, from 0, is the test set. The parts are the same whatever the seed.
	Folds, Fold int
	// Validation is the share of the other rows that Seed picks for validation. It
	// is 0.1 by default, and none if it is negative.
	Validation float64
	Seed       uint64
}

// ReadTable reads CSV, TSV, .xlsx, Parquet, Feather, ARFF, svmlight, .mat, .npy or .npz, gzipped or not, and splits its
// rows, with each class in the same proportion in each part. The values are as in
// the file: models.For puts the scaling into the network.
//
// The path may also be a folder of pictures, with a subfolder for each class, or with such folders
// named train, test and perhaps val. A picture is then a row, and has its pixels from 0 to 1.
//
// A .ts file gives sequences, and so do others with [SeriesOptions]. Whole series are then held out or, if there
// are fewer than ten with targets that change within them, the last windows of each.
//
// A missing number is filled with the median of the training rows and gets an indicator, a missing category is one of
// its own, and a row without a target is left out. Where a file can be read in two ways, the error says how to choose.
func ReadTable(ctx context.Context, path string, o TableOptions) (Data, error) {
	if err := o.check(path); err != nil {
		return Data{}, err
	}
	t := &training{TableOptions: o, Data: Data{Name: filepath.Base(path)}}
	if err := t.readWhole(ctx, path); err != nil {
		return Data{}, err
	}
	if err := t.readTestFile(ctx, path); err != nil {
		return Data{}, err
	}
	if err := t.split(); err != nil {
		return Data{}, fmt.Errorf("%s: %w", path, err)
	}
	return t.Data, nil
}

func (o TableOptions) check(path string) error {
	switch {
	case o.TestFile != "" && o.TestShare != 0:
		return fmt.Errorf("both the test file %s and a test share of %v are given, want one of them",
			o.TestFile, o.TestShare)
	case o.TestTarget != "" && o.TestFile == "":
		return fmt.Errorf("--test-target is %s, want --test with it", o.TestTarget)
	case o.Scaling != "" && !slices.Contains(samples.ScalingRules, o.Scaling):
		return fmt.Errorf("the scaling is %q, want one of %q", o.Scaling, samples.ScalingRules)
	case !slices.Contains([]Kind{"", Classification, Regression}, o.Kind):
		return fmt.Errorf("the kind is %q, want %s or %s", o.Kind, Classification, Regression)
	case o.PictureSize != [2]int{} && (min(o.PictureSize[0], o.PictureSize[1]) < 1 || max(o.PictureSize[0], o.PictureSize[1]) > maxPictureSide):
		return fmt.Errorf("the picture size is %v, want 1 to %d on each side", o.PictureSize, maxPictureSide)
	case o.Forecast < 0 || o.Forecast > 0 && o.Window == 0 && o.Like == nil:
		return fmt.Errorf("--forecast is %d and --window is %d, want at least 1 for each", o.Forecast, o.Window)
	case o.PixelMax != 0 && o.Like == nil && !o.Images && !IsPictureFolder(path):
		return errors.New("--pixel-max does not apply without an earlier model of images")
	}
	return errors.Join(o.checkFolds(), o.Dialect.Check(), o.Columns.Check(),
		check.Fraction("the test share", o.TestShare), check.Fraction("the validation share", max(o.Validation, 0)))
}

func (o TableOptions) checkFolds() error {
	switch {
	case o.Folds == 0 && o.Fold == 0:
	case o.Folds < 2 || o.Fold < 0 || o.Fold >= o.Folds:
		return fmt.Errorf("the fold is %d of %d, want at least 2 folds, and one from 0 to the last", o.Fold, o.Folds)
	case o.Resumed: // the checkpoint has the split
	case o.TestFile != "" || o.TestShare != 0:
		return errors.New("both folds and a test file or test share are given, want one of them")
	case o.Like != nil:
		return errors.New(
			"there are folds, but the earlier model may have learned from any of them: want a new model for each fold",
		)
	}
	return nil
}

// reading returns the options for a file whose columns are known.
func (o TableOptions) reading() ReadOptions {
	r := ReadOptions{Dialect: o.Dialect, PixelMax: o.PixelMax, AcceptUnseen: o.AcceptUnseen}
	if len(o.Targets) == 1 {
		r.Target = o.Targets[0]
	}
	return r
}

// agreeWith refuses the options that an earlier model's columns would override.
func (o TableOptions) agreeWith(like *samples.Schema) error {
	targets, isClasses := samples.ColumnNames(like.Targets), like.Targets[0].Categories != nil
	if len(o.Targets) > 1 && !slices.EqualFunc(o.Targets, targets, strings.EqualFold) {
		return fmt.Errorf("--target is %q, want the earlier model's %q", o.Targets, targets)
	}
	if o.Kind != "" && isClasses != (o.Kind == Classification) {
		return fmt.Errorf("--%s is given, but the earlier model is of the other kind; an imported one gets classes from import --classes", o.Kind)
	}
	t := cmp.Or(like.Time, new(samples.Time))
	if o.Window != 0 && o.Window != t.Window {
		return fmt.Errorf("--window is %d, want the earlier model's %d", o.Window, t.Window)
	}
	if o.ID != "" && !strings.EqualFold(o.ID, t.ID) {
		return fmt.Errorf("--id is %q, want the earlier model's %q", o.ID, t.ID)
	}
	if o.Classes != nil && !slices.Equal(o.Classes, like.Targets[0].Categories) {
		return fmt.Errorf("the classes are %q, want the earlier model's %q", o.Classes, like.Targets[0].Categories)
	}
	if o.Forecast != 0 && o.Forecast != t.Forecast {
		return fmt.Errorf("--forecast is %d, want the earlier model's %d", o.Forecast, t.Forecast)
	}
	if o.Missing != nil && !slices.Equal(o.Missing, like.Missing) {
		return fmt.Errorf("--missing is %q, want the earlier model's %q", o.Missing, like.Missing)
	}
	if had := cmp.Or(like.Scaling, samples.StandardScaling); o.Scaling != "" && o.Scaling != had && !o.Resumed {
		return fmt.Errorf("--scaling is %s, want the earlier model's %s", o.Scaling, had)
	}
	return o.agreeWithKinds(like)
}

func (o TableOptions) agreeWithKinds(like *samples.Schema) error {
	features := samples.ColumnNames(like.Features)
	for _, name := range o.Ignore {
		if notation.FindName(features, name) >= 0 {
			return fmt.Errorf("--ignore names %q, but the earlier model takes that column", name)
		}
	}
	for _, name := range o.Columns.Names() {
		kind, k := o.Columns[name], notation.FindName(features, name)
		if o.Resumed || k < 0 || kind.Base() == like.Features[k].Kind().Base() {
			continue
		}
		return fmt.Errorf("--column gives %q the kind %s, want the earlier model's %s",
			name, kind, like.Features[k].Kind())
	}
	return nil
}
