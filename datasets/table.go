package datasets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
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
	// Like, if not nil, is the schema of a model that is to learn on. Its columns and
	// categories are then used, by name.
	Like *Schema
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
// A missing cell is an error. Where a file can be read in two ways, the error says how to choose.
func ReadTable(ctx context.Context, path string, o TableOptions) (Data, error) {
	if o.TestFile != "" && o.TestShare != 0 || !slices.Contains([]Kind{"", Classification, Regression}, o.Kind) {
		return Data{}, fmt.Errorf(
			"the kind is %q, the test file %q and the test share %v; want a known kind, and a file or a share",
			o.Kind,
			o.TestFile,
			o.TestShare,
		)
	}
	if err := errors.Join(check.Fraction("the test share", o.TestShare), check.Fraction("the validation share", max(o.Validation, 0))); err != nil {
		return Data{}, err
	}
	data, expected := Data{Name: filepath.Base(path)}, o.Targets
	if o.Like != nil {
		expected = slices.Concat(expected, ColumnNames(o.Like.Features), ColumnNames(o.Like.Targets))
	}
	err := readSheet(ctx, path, expected, func(sh *sheet) (err error) {
		if o.Like != nil {
			err = data.readLike(sh, o)
		} else {
			err = data.readAnew(sh, o)
		}
		if err == nil && sh.test != nil && o.TestFile == "" {
			data.Test, _, err = data.Schema.readSet(sh.test, true)
		}
		return err
	})
	if err == nil && o.TestFile != "" {
		data.Test, err = data.Schema.readFile(ctx, o.TestFile, o.Targets)
	}
	if err != nil {
		return Data{}, err
	}
	if err := data.split(o); err != nil {
		return Data{}, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func (d *Data) readAnew(sh *sheet, o TableOptions) (err error) {
	s := &survey{sheet: sh, TableOptions: o}
	for _, step := range []func() error{s.chooseColumns, s.read, s.settleTargets, s.settleFeatures} {
		if err := step(); err != nil {
			return err
		}
	}
	column, values := func(c *surveyed) Column { return c.Column }, func(c *surveyed) []float64 { return c.values }
	d.Schema, d.Notes = &Schema{Features: lists.Map(s.features, column), Targets: lists.Map(s.targets, column), Unnamed: sh.unnamed}, s.notes
	d.Train, err = d.Schema.set(lists.Map(slices.Concat(s.features, s.targets), values))
	return err
}

func (d *Data) readLike(sh *sheet, o TableOptions) (err error) {
	if names := ColumnNames(o.Like.Targets); o.Targets != nil && !o.Like.Unnamed && !slices.EqualFunc(o.Targets, names, strings.EqualFold) {
		return fmt.Errorf("--target is %q, want the earlier model's %q", o.Targets, names)
	}
	d.Schema = &Schema{Features: o.Like.Features, Targets: o.Like.Targets, Unnamed: o.Like.Unnamed}
	d.Train, _, err = d.Schema.readSet(sh, true)
	return err
}

func (d *Data) split(o TableOptions) (err error) {
	d.Schema.Fingerprint = d.Train.Fingerprint()
	if d.Test == nil {
		d.Schema.TestShare = cmp.Or(o.TestShare, 0.2)
		d.Train, d.Test, err = d.Train.splitEvenly(d.Schema.TestShare, 0)
	}
	if err == nil && o.Validation >= 0 {
		d.Train, d.Validation, err = d.Train.splitEvenly(cmp.Or(o.Validation, 0.1), o.Seed+1)
	}
	if err != nil {
		return err
	}
	hashes := d.Train.rowHashes()
	slices.Sort(hashes)
	d.Schema.Witnesses = slices.Clone(hashes[:min(len(hashes), witnesses)])
	if d.Schema.TestShare == 0 && d.Schema.HasTrainingRows(d.Test) {
		d.Notes = append(d.Notes, "most of the training rows are among the test rows too, so the test score is too good")
	}
	return nil
}

// splitEvenly is Split with the same share of each class.
func (s *Set) splitEvenly(share float64, randomSeed uint64) (rest, heldOut *Set, err error) {
	order, n := seed.Stream(randomSeed, "even split").Perm(s.Len()), max(1, int(math.Round(share*float64(s.Len()))))
	if n >= s.Len() {
		return nil, nil, fmt.Errorf("%d rows are too few to hold out a share of %v, want more rows", s.Len(), share)
	}
	slices.SortStableFunc(order, func(a, b int) int { return s.Label(a) - s.Label(b) })
	var parts [2][]int
	for rank, i := range order {
		held := (rank+1)*n/s.Len() - rank*n/s.Len()
		parts[held] = append(parts[held], i)
	}
	slices.Sort(parts[0])
	slices.Sort(parts[1])
	rest, restErr := s.Subset(parts[0])
	heldOut, err = s.Subset(parts[1])
	return rest, heldOut, errors.Join(restErr, err)
}
