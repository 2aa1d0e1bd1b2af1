package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/infer"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
)

// placeFor returns the reader of a schema's columns in a sheet. For a model that has dropped
// some, it reads those too where they tell which rows the model has learned from.
func placeFor(s *samples.Schema, sh *sheet, p purpose, o ReadOptions) (*reader, error) {
	r := newReader(s, sh, p)
	switch {
	case s.Pixels != nil:
		if err := r.placePixels(o.Target); err != nil {
			return nil, err
		}
		return r, r.arrange()
	case o.PixelMax != 0 && samples.IsFlat(s.Shape):
		return nil, errors.New("--pixel-max does not apply, as the model did not learn from images")
	case isBare(s) && o.Dialect.Header:
		return r, r.placeByOrder(o.Target)
	case isBare(s) && !sh.Unnamed:
		return nil, fmt.Errorf("the columns are named %s, but the imported model has no names for its inputs: "+
			"--header takes them by their order", suggest.Some(sh.Names()))
	case o.Target != "" && sh.targets == 0 && !strings.EqualFold(o.Target, "last") && !isTarget(s, o.Target):
		return nil, fmt.Errorf("--target is %q, want the model's %q, a .npy file or an array",
			o.Target, samples.ColumnNames(s.Targets))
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
	whole := newReader(s.Whole(), sh, p)
	if whole.place() != nil {
		return r, r.placeKept()
	}
	if p == predicting {
		places := lists.Pick(whole.places, s.Kept)
		if r.placeKept() == nil && !slices.Equal(r.places, places) {
			return nil, fmt.Errorf(
				"the file's %d columns may be all features, or the kept ones and the target: want only the %d kept ones, "+
					"or all columns of the training file",
				len(sh.Columns),
				len(s.Features),
			)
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

// isBare reports whether a schema is that of an imported model, which takes plain rows and has never met a table.
func isBare(s *samples.Schema) bool {
	return s.HasColumns() && s.Unnamed && s.Fingerprint == "" && s.Time == nil
}

// placeByOrder takes the columns that are neither ids nor the target for the inputs of a model that knows no names.
func (r *reader) placeByOrder(target string) error {
	sh, inputs := r.sheet, len(r.schema.Features)
	names := sh.Names()
	others, targets := lists.Indices(sh.features()), lists.Indices(len(names))[sh.features():]
	if target != "" && sh.targets == 0 {
		place, err := sh.Find(target)
		if err != nil {
			return err
		}
		targets = []int{place}
	}
	if len(targets) == 0 && len(others) > inputs {
		targets = lists.Filter(others, func(place int) bool { return targetName.MatchString(names[place]) })
	}
	others = slices.DeleteFunc(others, func(place int) bool { return slices.Contains(targets, place) })
	if len(others) > inputs {
		others = slices.DeleteFunc(others, func(place int) bool {
			kind, _ := infer.Kind(sh.Columns[place]) // a column in doubt is no id
			return kind == column.ID
		})
	}
	if len(targets) == 0 && len(others) == len(r.wanted()) {
		others, targets = others[:inputs], others[inputs:]
	}
	if len(others) != inputs || r.purpose != predicting && len(targets) != len(r.schema.Targets) {
		return fmt.Errorf(
			"the file has the columns %s, want the model's %d inputs in their order, and besides them only ids "+
				"and the column that --target names",
			suggest.Some(names),
			inputs,
		)
	}
	sh.Note("took these columns for the inputs, in this order, as the model has no names for them: %s",
		suggest.Some(lists.Pick(names, others)))
	r.setPlaces(append(others, targets...))
	return nil
}

// forgetNames numbers the columns for a model that learned without names, unless the header has its
// numbers in another order.
func (s *sheet) forgetNames(model *samples.Schema) error {
	index, features := notation.IndexNames(s.Names()), samples.ColumnNames(model.Features)
	places := lists.Flat(features, index.Find)
	if len(places) == len(features) && !slices.IsSorted(places) {
		return fmt.Errorf("the columns are %s, want them in the order %s, "+
			"as the model learned from a file without names", suggest.Some(s.Names()), suggest.Some(features))
	}
	s.Note("took the columns by their order, as the model learned from a file without names")
	s.Rename(table.Numbered(len(s.Columns)))
	s.Unnamed = true
	return nil
}

func isTarget(s *samples.Schema, name string) bool {
	return notation.FindName(samples.ColumnNames(s.Targets), notation.Clean(name)) >= 0
}

// wanted returns the names of the features, and then of the targets if those are read.
func (r *reader) wanted() []string {
	if r.purpose == predicting {
		return samples.ColumnNames(r.schema.Features)
	}
	return samples.ColumnNames(slices.Concat(r.schema.Features, r.schema.Targets))
}

// setPlaces takes those of the wanted columns.
func (r *reader) setPlaces(places []int) {
	features := len(r.schema.Features)
	r.places, r.targetPlaces = places[:features:features], places[features:len(r.wanted())]
}

// hasOnlyFeatures reports whether a sheet without names has just the features, and any targets
// that are needed set apart.
func (r *reader) hasOnlyFeatures() bool {
	return r.sheet.features() == len(r.schema.Features) && len(r.wanted()) <= len(r.sheet.Columns)
}

// absent is the place of a neuron that a later recording lacks.
const absent = -1

// place finds the columns in the sheet. Without names, it must have exactly the features, or
// what the training file had.
func (r *reader) place() error {
	s, sh := r.schema, r.sheet
	switch {
	case r.purpose != predicting && sh.targets > 0 && sh.targets != len(s.Targets):
		return r.otherTargets()
	case sh.Unnamed && !s.Unnamed:
		return fmt.Errorf("the file has no header, want the columns %s as in training; "+
			"--header takes a first row for one", suggest.Some(r.wanted()))
	case s.Unnamed && !sh.Unnamed:
		return fmt.Errorf("the file's columns are named %s, want no names as in training; "+
			"--header takes those of a text by their order", suggest.Some(sh.Names()))
	case s.Unnamed && r.hasOnlyFeatures() && !s.Time.IsForecast():
		r.setPlaces(lists.Indices(len(r.wanted())))
		return nil
	}
	var places []int
	index := notation.IndexNames(sh.Names())
	for k, name := range r.wanted() {
		place, err := sh.Find(name)
		if k >= len(s.Features) && s.IsRecording() && index.Find(name) == nil {
			place, err = absent, nil
		}
		if err != nil && s.Unnamed {
			return r.mismatch()
		}
		if err != nil {
			return err
		}
		places = append(places, place)
	}
	if s.Unnamed && !r.isAsInTraining() {
		return r.mismatch()
	}
	r.setPlaces(places)
	return r.checkPlaces()
}

// isAsInTraining reports whether a sheet without names can only be the training file's columns, or the first of them.
func (r *reader) isAsInTraining() bool {
	kinds, names := r.schema.Kinds(), r.sheet.Names()
	hasTarget := slices.ContainsFunc(r.schema.Targets, func(c samples.Column) bool {
		return slices.Contains(names, c.Name)
	})
	mayLackTargets := len(names) == len(kinds)-len(r.schema.Targets) && hasTarget && r.purpose == predicting
	return kinds[names[len(names)-1]] != "" && !mayLackTargets
}

// checkPlaces refuses a column that would stand for two features, such as "t" for both "t" and "T".
func (r *reader) checkPlaces() error {
	taken := make(map[int]string, len(r.places))
	for k, place := range r.places {
		name := r.schema.Features[k].Name
		if other, isTaken := taken[place]; isTaken {
			return fmt.Errorf("there is only the column %q, want both %q and %q",
				r.sheet.Columns[place].Name, other, name)
		}
		taken[place] = name
	}
	return nil
}

func (r *reader) otherTargets() error {
	if r.schema.Targets[0].Categories != nil {
		return fmt.Errorf("each sample has %d targets, want one label: of one-hot rows, save their argmax; "+
			"a label for each token needs Go", r.sheet.targets)
	}
	return fmt.Errorf("each sample has %d targets, want the model's %d; a label for each token needs Go", r.sheet.targets, len(r.schema.Targets))
}

func (r *reader) mismatch() error {
	sh := r.sheet
	if r.purpose != predicting && sh.Matrix != nil && sh.targets == 0 && sh.features() == len(r.schema.Features) {
		return errors.New("the file has no targets: name their file with --target or, for --test, with --test-target")
	}
	return fmt.Errorf("the file has %d columns without names, want the %d features, "+
		"or the columns of the training file", len(sh.Columns), len(r.schema.Features))
}

// placeKept is place for a file that lacks some of the columns that the model has dropped. Without names, it must have
// exactly the kept ones, and perhaps the targets, in the order of the training file.
func (r *reader) placeKept() error {
	s, sh := r.schema, r.sheet
	all := slices.Concat(s.Features, s.Targets)
	switch {
	case !s.Unnamed || !sh.Unnamed || r.hasOnlyFeatures():
		return r.place()
	case sh.targets > 0 || len(sh.Columns) != len(all):
		return r.mismatch()
	}
	numbers := lists.Map(all, func(c samples.Column) int {
		number, _ := strconv.Atoi(c.Name)
		return cmp.Or(number, math.MaxInt) // a target from an array of its own comes last
	})
	order := lists.Indices(len(all))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(numbers[a], numbers[b]) })
	places := make([]int, len(all))
	for place, k := range order {
		places[k] = place
	}
	r.setPlaces(places)
	return nil
}

// unused returns the places of the named columns that are neither read nor set apart as targets.
func (r *reader) unused() []int {
	sh := r.sheet
	isUsed := make([]bool, len(sh.Columns))
	for _, place := range slices.Concat(r.places, r.targetPlaces, sh.series.places()) {
		if place != absent {
			isUsed[place] = true
		}
	}
	return lists.Filter(lists.Indices(sh.features()), func(place int) bool {
		return !isUsed[place] && sh.Columns[place].Name != ""
	})
}
