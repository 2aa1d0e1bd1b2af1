package datasets

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/table"
)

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
			values[k] = append(values[k], value)
			if err != nil {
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
		return nil, fmt.Errorf(
			"the file's columns are %.40q, want %.40q as in training",
			sh.names[:min(len(sh.names), 12)],
			ColumnNames(columns[:min(len(columns), 12)]),
		)
	}
	if own := len(sh.names) - len(sh.targets); s.Unnamed && own == len(s.Features) && len(columns) <= len(sh.names) {
		return lists.Indices(len(columns)), nil
	}
	mismatch := fmt.Errorf(
		"the file has %d columns without names, want the %d features, or the columns of the training file",
		len(sh.names),
		len(s.Features),
	)
	for _, c := range columns {
		place, err := sh.find(c.Name)
		places = append(places, place)
		if err != nil && s.Unnamed {
			return nil, mismatch
		} else if err != nil {
			return nil, err
		}
	}
	if last := sh.names[len(sh.names)-1]; s.Unnamed && !slices.Contains(ColumnNames(slices.Concat(s.Features, s.Targets)), last) {
		return nil, mismatch
	}
	return places, nil
}

func (s *Schema) readFile(ctx context.Context, path string, more []string) (set *Set, err error) {
	err = readSheet(ctx, path, slices.Concat(ColumnNames(s.Features), ColumnNames(s.Targets), more), func(sh *sheet) error {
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
	err = readSheet(ctx, path, ColumnNames(s.Features), func(sh *sheet) (err error) {
		var set *Set
		if set, lines, err = s.readSet(sh, false); err == nil {
			rows = slices.Collect(slices.Chunk(set.values, set.features))
		}
		return err
	})
	return rows, lines, err
}

// witnesses is the number of training rows that a schema can recognize.
const witnesses = 16

func (s *Set) rowHashes() []uint32 {
	return lists.Map(lists.Indices(s.Len()), func(i int) uint32 { return crc32.ChecksumIEEE(appendFloats(nil, s.Sample(i))) })
}

// HasTrainingRows reports whether a set seems to hold most of the rows that the model learned from.
func (s *Schema) HasTrainingRows(set *Set) bool {
	hashes := set.rowHashes()
	return 2*len(slices.DeleteFunc(slices.Clone(s.Witnesses), func(w uint32) bool { return !slices.Contains(hashes, w) })) > len(s.Witnesses)
}
