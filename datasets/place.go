package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// placeFor returns the reader of a schema's columns in a sheet. For a model that has dropped
// some, it reads those too where they tell which rows the model has learned from.
func placeFor(s *samples.Schema, sh *sheet, p purpose, o ReadOptions) (*knownReader, error) {
	r := newKnownReader(s, sh, p)
	switch {
	case s.Pixels != nil:
		if err := r.placePixels(o.Target); err != nil {
			return nil, err
		}
		return r, r.arrange()
	case o.PixelMax != 0 && samples.IsFlat(s.Shape):
		return nil, errors.New("--pixel-max does not apply, as the model did not learn from images")
	case o.Target != "" && sh.targets == nil && !strings.EqualFold(o.Target, "last") && !isTarget(s, o.Target):
		return nil, fmt.Errorf("--target is %q, want the model's %q, a .npy file or an array", o.Target, samples.ColumnNames(s.Targets))
	case s.Unnamed && o.Dialect.Header: // which only the user can vouch for
		if err := sh.forgetNames(s); err != nil {
			return nil, err
		}
	}
	if s.Original == nil {
		if err := r.place(); err != nil {
			return nil, err
		}
		return r, r.arrange()
	}
	whole := newKnownReader(s.Whole(), sh, p)
	if whole.place() != nil {
		return r, r.placeKept()
	}
	if p == predicting {
		places := lists.Pick(whole.places, s.Kept)
		if r.placeKept() == nil && !slices.Equal(r.places, places) {
			return nil, fmt.Errorf("the file's %d columns may be all features, or the kept ones and the target: want only the %d kept ones, "+
				"or all columns of the training file", len(sh.names), len(s.Features))
		}
		r.places = places
		return r, nil
	}
	whole.dropped = slices.Repeat([]bool{true}, len(s.Original))
	for _, k := range s.Kept {
		whole.dropped[k] = false
	}
	return whole, nil
}

// forgetNames numbers the columns for a model that learned without names, unless the header has its numbers in another order.
func (s *sheet) forgetNames(model *samples.Schema) error {
	index, features := notation.IndexNames(s.names), samples.ColumnNames(model.Features)
	places := lists.Flat(features, index.Find)
	if len(places) == len(features) && !slices.IsSorted(places) {
		return fmt.Errorf("the columns are %s, want them in the order %s, as the model learned from a file without names",
			suggest.Some(s.names), suggest.Some(features))
	}
	s.note("took the columns by their order, as the model learned from a file without names")
	s.names, s.unnamed = numbered(len(s.names)), true
	return nil
}

func isTarget(s *samples.Schema, name string) bool {
	return notation.FindName(samples.ColumnNames(s.Targets), notation.Clean(name)) >= 0
}

// place finds the columns in the sheet. Without names, it must have exactly the
// features, or exactly what the training file had up to its last used column.
func (r *knownReader) place() error {
	s, sh := r.schema, r.sheet
	if sh.unnamed && !s.Unnamed {
		return fmt.Errorf("the file has no header, want the columns %s as in training; --header takes a first row for one",
			suggest.Some(samples.ColumnNames(r.columns)))
	}
	if s.Unnamed && !sh.unnamed {
		return fmt.Errorf("the file's columns are named %s, want no names as in training; --header takes those of a text by their order",
			suggest.Some(sh.names))
	}
	if s.Unnamed && sh.features() == len(s.Features) && len(r.columns) <= len(sh.names) {
		r.places = lists.Indices(len(r.columns))
		return nil
	}
	for _, c := range r.columns {
		place, err := sh.find(c.Name)
		if err != nil && s.Unnamed {
			return r.mismatch()
		} else if err != nil {
			return err
		}
		r.places = append(r.places, place)
	}
	if last := sh.names[len(sh.names)-1]; s.Unnamed && !slices.Contains(samples.ColumnNames(slices.Concat(s.Features, s.Targets)), last) {
		return r.mismatch()
	}
	return nil
}

func (r *knownReader) mismatch() error {
	if r.purpose != predicting && r.sheet.matrix != nil && r.sheet.targets == nil && r.sheet.features() == len(r.schema.Features) {
		return errors.New("the file has no targets: name their file with --target or, for --test, with --test-target")
	}
	return fmt.Errorf("the file has %d columns without names, want the %d features, or the columns of the training file",
		len(r.sheet.names), len(r.schema.Features))
}

// placeKept is place for a file that lacks some of the columns that the model has dropped. Without names, it must have
// exactly the kept ones, and perhaps the targets, in the order of the training file.
func (r *knownReader) placeKept() error {
	s, sh := r.schema, r.sheet
	all := slices.Concat(s.Features, s.Targets)
	switch {
	case !s.Unnamed || !sh.unnamed || sh.features() == len(s.Features) && len(r.columns) <= len(sh.names):
		return r.place()
	case sh.targets != nil || len(sh.names) != len(all):
		return r.mismatch()
	}
	numbers := lists.Map(all, func(c samples.Column) int {
		number, _ := strconv.Atoi(c.Name)
		return cmp.Or(number, math.MaxInt) // a target from an array of its own comes last
	})
	order := lists.Indices(len(all))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(numbers[a], numbers[b]) })
	r.places = make([]int, len(all))
	for place, k := range order {
		r.places[k] = place
	}
	r.places = r.places[:len(r.columns)]
	return nil
}

func (r *knownReader) noteUnused() {
	unused := slices.Clone(r.sheet.names[:r.sheet.features()])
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
