package datasets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/internal/table"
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
		return Data{}, fmt.Errorf("the kind is %q, the test file %q and the test share %v; want a known kind, and a file or a share", o.Kind, o.TestFile, o.TestShare)
	}
	if err := errors.Join(check.Fraction("the test share", o.TestShare), check.Fraction("the validation share", max(o.Validation, 0))); err != nil {
		return Data{}, err
	}
	data := Data{Name: filepath.Base(path)}
	err := readSheet(ctx, path, o.Targets, func(sh *sheet) (err error) {
		s := &survey{sheet: sh, TableOptions: o}
		for _, step := range []func() error{s.chooseColumns, s.read, s.settleFeatures, s.settleTargets} {
			if err := step(); err != nil {
				return err
			}
		}
		column, values := func(c *surveyed) Column { return c.Column }, func(c *surveyed) []float64 { return c.values }
		data.Schema = &Schema{Features: lists.Map(s.features, column), Targets: lists.Map(s.targets, column), Unnamed: sh.unnamed}
		data.Notes = s.notes
		if data.Train, err = data.Schema.set(lists.Map(slices.Concat(s.features, s.targets), values)); err == nil && sh.test != nil && o.TestFile == "" {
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

func (d *Data) split(o TableOptions) (err error) {
	if d.Schema.Fingerprint = d.Train.Fingerprint(); d.Test == nil {
		d.Schema.TestShare = cmp.Or(o.TestShare, 0.2)
		d.Train, d.Test, err = d.Train.splitEvenly(d.Schema.TestShare, 0)
	}
	if err == nil && o.Validation >= 0 {
		d.Train, d.Validation, err = d.Train.splitEvenly(cmp.Or(o.Validation, 0.1), o.Seed+1)
	}
	return err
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

// set makes samples of the values of the schema's features and, if they follow, of its targets.
func (s *Schema) set(columns [][]float64) (*Set, error) {
	rows, width := len(columns[0]), lists.Sum(s.Features, Column.width)
	if rows == 0 {
		return nil, errEmpty
	}
	if err := memory.Check("the table", 4*float64(rows)*float64(width)); err != nil {
		return nil, err
	}
	set := &Set{shape: []int{width}, features: width, values: make([]float32, 0, rows*width), rows: lists.Indices(rows)}
	for i := range rows {
		for k, c := range s.Features {
			set.values = c.appendTo(set.values, columns[k][i])
		}
	}
	targets := columns[len(s.Features):]
	if len(targets) == 1 && s.Targets[0].Categories != nil {
		if classes := s.Targets[0].Categories; len(classes) < 2 {
			return nil, fmt.Errorf("target %q is %q in every row, want at least two classes", s.Targets[0].Name, classes[0])
		}
		set.labels = lists.Map(targets[0], func(v float64) int32 { return int32(v) })
		set.classes, set.outputs = s.Targets[0].Categories, len(s.Targets[0].Categories)
		return set, nil
	}
	for i := range rows * len(targets) {
		set.targets = append(set.targets, float32(targets[i%len(targets)][i/len(targets)]))
	}
	set.outputs = len(targets)
	return set, nil
}

// readSet reads the schema's columns of a sheet, by name, and the line of each row.
func (s *Schema) readSet(sh *sheet, withTargets bool) (_ *Set, lines []int, err error) {
	columns := s.Features
	if withTargets {
		columns = slices.Concat(s.Features, s.Targets)
	}
	places, err := s.places(sh, columns)
	if err != nil {
		return nil, nil, err
	}
	values := make([][]float64, len(columns))
	err = sh.each(func(string) {}, func(row table.Row) error {
		for k, c := range columns {
			value, err := c.parse(row.Cell(places[k]), sh.numbers)
			if values[k] = append(values[k], value); err != nil {
				return fmt.Errorf("column %q: %w", c.Name, err)
			}
		}
		lines = append(lines, row.Line)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	set, err := s.set(values)
	return set, lines, err
}

// places finds columns in a sheet. Without names, it must have exactly the
// features, or exactly what the training file had up to its last used column.
func (s *Schema) places(sh *sheet, columns []Column) (places []int, err error) {
	if s.Unnamed != sh.unnamed {
		return nil, fmt.Errorf("the file's columns are %.40q, want %.40q as in training", sh.names[:min(len(sh.names), 12)], columnNames(columns[:min(len(columns), 12)]))
	}
	if own := len(sh.names) - len(sh.targets); s.Unnamed && own == len(s.Features) && len(columns) <= len(sh.names) {
		return lists.Indices(len(columns)), nil
	}
	for _, c := range columns {
		place, err := sh.find(c.Name)
		if places = append(places, place); err != nil {
			return nil, err
		}
	}
	if last := sh.names[len(sh.names)-1]; s.Unnamed && !slices.Contains(columnNames(slices.Concat(s.Features, s.Targets)), last) {
		return nil, fmt.Errorf("the file has %d columns without names, want the %d features, or the columns of the training file", len(sh.names), len(s.Features))
	}
	return places, nil
}

func (s *Schema) readFile(ctx context.Context, path string, more []string) (set *Set, err error) {
	err = readSheet(ctx, path, slices.Concat(columnNames(s.Features), columnNames(s.Targets), more), func(sh *sheet) error {
		set, _, err = s.readSet(cmp.Or(sh.test, sh), true)
		return err
	})
	return set, err
}

// ReadTest reads the rows of a table to score a model on. Of the file that it was
// trained on, those are only the rows that were held out; heldOut then says so.
// Targets may name the .npy file that has them.
func (s *Schema) ReadTest(ctx context.Context, path string, targets ...string) (set *Set, heldOut bool, err error) {
	if set, err = s.readFile(ctx, path, targets); err != nil || s.TestShare == 0 || set.Fingerprint() != s.Fingerprint {
		return set, false, err
	}
	_, set, err = set.splitEvenly(s.TestShare, 0)
	return set, true, err
}

// ReadRows reads the samples of a table to predict for, and the line of each.
func (s *Schema) ReadRows(ctx context.Context, path string) (rows [][]float32, lines []int, err error) {
	err = readSheet(ctx, path, columnNames(s.Features), func(sh *sheet) (err error) {
		var set *Set
		if set, lines, err = s.readSet(sh, false); err == nil {
			rows = slices.Collect(slices.Chunk(set.values, set.features))
		}
		return err
	})
	return rows, lines, err
}
