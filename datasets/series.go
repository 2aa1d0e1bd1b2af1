package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/infer"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// SeriesOptions say how a file runs in time. A .ts file always does.
type SeriesOptions struct {
	// Sequences reads an array of the shape (samples, steps, channels) as sequences. Steps at the end
	// that are all NaN are padding.
	Sequences bool
	// Steps is the length of that array's axis of time, which may then be its last.
	Steps int
	// ID names the column that tells a table's series apart, or several with commas.
	// With it, or with a Window, a table's rows are steps in time.
	ID string
	// Window is as in [samples.Cut].
	Window int
	// Forecast, unless it is 0, makes the targets channels too, and predicts their values so many rows later. It needs
	// a Window. By default it is 1 if the table has no other channel.
	Forecast int
}

// A timing is what a reader knows of a file's time before it opens it.
type timing struct {
	samples.Time
	steps    int // along an array's axis of time, or 0
	channels int // of a model, or 0 for a new one
}

func (o SeriesOptions) timing() *timing {
	if o == (SeriesOptions{}) {
		return nil
	}
	return &timing{
		Time:  samples.Time{Cut: samples.Cut{Window: o.Window, Forecast: o.Forecast}, ID: o.ID},
		steps: o.Steps,
	}
}

// series says which rows of a sheet belong together in time.
type series struct {
	samples.Time // as the file has it
	// byLine says that each line of the file is a series. Otherwise idPlaces has any columns that tell them apart.
	byLine   bool
	idPlaces []int

	// rows has those of each series, and ids its id, if there is a column of them.
	rows [][]int
	ids  []string
	// whole has the rows of a forecast, with the last ones, which have no target.
	whole [][]int
	// clocks has the decoded columns of the time, and clockPlaces their places.
	clocks      [][]float64
	clockPlaces []int
}

// findSeries takes the rows of a table for steps in time.
func (s *sheet) findSeries(t *timing) error {
	if t.channels == 0 && t.ID == "" && t.Window == 0 {
		return errors.New(
			"the file has one row for each step or sample: for steps in time, want --window, or --id for several series",
		)
	}
	s.series = &series{Time: t.Time}
	if t.ID == "" {
		return nil
	}
	if place, err := s.Find(t.ID); err == nil {
		s.series.idPlaces, s.series.ID = []int{place}, s.Columns[place].Name
		return nil
	}
	for _, name := range table.SplitNames(t.ID) {
		place, err := s.Find(name)
		if err != nil {
			return fmt.Errorf("the series' ids: %w", err)
		}
		s.series.idPlaces = append(s.series.idPlaces, place)
	}
	return nil
}

// isID reports whether a column tells the series apart. The series may be nil.
func (s *series) isID(place int) bool { return s != nil && slices.Contains(s.idPlaces, place) }

// places returns those of the id and the time. The series may be nil.
func (s *series) places() []int {
	if s == nil {
		return nil
	}
	return slices.Concat(s.idPlaces, s.clockPlaces)
}

// group gathers the rows of each series of a table, in the order of the file. A function gives the kind that the user
// has named for a column of ids, if any.
func (s *sheet) group(given func(place int) column.Kind) error {
	t := s.series
	if t.byLine {
		return nil
	}
	spellings := make([][]string, len(t.idPlaces))
	parts, keys, numbers := make([]string, len(t.idPlaces)), make([]string, len(t.idPlaces)), map[string]int{}
	for row := range s.Rows {
		for k, place := range t.idPlaces {
			parts[k] = s.Columns[place].Text(row)
			if parts[k] == "" {
				return s.CellError(row, place, errors.New("the cell is empty, want the id of a series in each row"))
			}
			keys[k] = parts[k]
			if given(place) == column.Merged {
				keys[k] = notation.Fold(parts[k])
			}
		}
		key := strings.Join(keys, "\x00")
		if _, isKnown := numbers[key]; !isKnown {
			numbers[key] = len(t.rows)
			t.rows, t.ids = append(t.rows, nil), append(t.ids, strings.Join(parts, " / "))
			for k, part := range parts {
				spellings[k] = append(spellings[k], part)
			}
		}
		t.rows[numbers[key]] = append(t.rows[numbers[key]], row)
	}
	if t.idPlaces == nil {
		t.ids = nil
	}
	for k, place := range t.idPlaces {
		different := slices.Compact(slices.Sorted(slices.Values(spellings[k])))
		if err := infer.CheckTwins(s.Columns[place], different, column.ID); err != nil && given(place) == "" {
			return err
		} else if err != nil && given(place) == column.ID {
			s.Note("some ids in column %q differ only in their spelling, and each is a series of its own", s.Columns[place].Name)
		}
	}
	return nil
}

// varying returns the first row at which the targets of some series change, or -1.
func (s *series) varying(targets [][]float64) int {
	for _, rows := range s.rows {
		for _, values := range targets {
			known := lists.Filter(rows, func(row int) bool { return !math.IsNaN(values[row]) })
			if i := slices.IndexFunc(known, func(row int) bool { return values[row] != values[known[0]] }); i >= 0 {
				return known[i]
			}
		}
	}
	return -1
}

// checkMissing tells of the targets that the steps lack. Only a target for each step may have gaps.
func (r *reader) checkMissing() error {
	missing := 0
	for k, values := range r.targets {
		if row := slices.IndexFunc(values, math.IsNaN); row >= 0 && !r.schema.Time.EveryStep {
			return r.sheet.CellError(row, r.targetPlaces[k],
				errors.New("the target is missing, want it in each step, since a series has one for all: fill it in"))
		}
		missing += len(lists.Filter(values, math.IsNaN))
	}
	if all := len(r.targets) * r.sheet.Rows; missing > 0 && missing == all {
		return errNoTarget
	} else if missing > 0 {
		r.sheet.Note("%d of the %d target values are missing, and add no loss", missing, all)
	}
	return nil
}

// declareTime settles how the steps of a training file become sequences.
func (d *declaration) declareTime(kinds []column.Kind) error {
	sh, t := d.sheet, d.sheet.series
	if err := d.declareClocks(kinds); err != nil {
		return err
	}
	if d.schema.Features == nil && t.Window > 0 {
		t.Forecast = max(t.Forecast, 1)
	}
	if t.Forecast > 0 {
		d.schema.Features = append(d.schema.Features, d.schema.Targets...)
		d.places = append(d.places, d.targetPlaces...)
	}
	t.EveryStep = t.EveryStep || t.Window > 0 || d.schema.IsRecording() || t.varying(d.targets) >= 0
	d.schema.Time = &t.Time

	lengths, each := lists.Map(t.rows, func(rows []int) int { return len(rows) }), "one target for each series"
	if t.EveryStep {
		each = "a target for each step"
	}
	sh.Note("%d series of %d to %d steps, with %s", len(lengths), slices.Min(lengths), slices.Max(lengths), each)
	return cmp.Or(d.checkMissing(), d.lookAhead())
}

// followTime makes series of a sheet's steps as a model's training file had them.
func (r *reader) followTime() error {
	sh, s, t := r.sheet, r.schema, r.sheet.series
	switch {
	case s.Time == nil && t == nil:
		return nil
	case s.Time == nil:
		return errors.New("the file has sequences, want rows as the model learned from")
	}
	asInTraining := func(place int) column.Kind { return cmp.Or(s.Others[sh.Columns[place].Name], column.ID) }
	if err := sh.group(asInTraining); err != nil {
		return err
	}
	if err := r.followClocks(); err != nil {
		return err
	}
	if err := r.checkMissing(); err != nil {
		return err
	}
	if s.Time.EveryStep {
		return r.lookAhead()
	}
	if row := t.varying(r.targets); row >= 0 {
		return fmt.Errorf("line %d: the target changes within a series, want one for each as in training", sh.Line(row))
	}
	if !t.byLine && t.idPlaces == nil {
		sh.Note("took all rows for one sequence")
	}
	return nil
}

// lookAhead gives each step of a forecast the targets of a later one. The last steps of each series have none,
// and are left out. In a prediction they stay, as their answers are those about the future.
func (r *reader) lookAhead() error {
	t, ahead := r.sheet.series, r.schema.Time.Forecast
	if ahead == 0 {
		return nil
	}
	r.sheet.Note("each row's answer is a forecast of the target %s later, from that row and those before it",
		countRows(ahead))
	if t.whole = slices.Clone(t.rows); r.targets == nil {
		return nil
	}
	long := lists.Filter(lists.Indices(len(t.rows)), func(k int) bool { return len(t.rows[k]) > ahead })
	if long == nil {
		return fmt.Errorf("no series has more than %s, want one that is longer than the forecast", countRows(ahead))
	}
	if short := len(t.rows) - len(long); short > 0 {
		r.sheet.Note("left out %d series of at most %s, which have nothing to forecast", short, countRows(ahead))
	}
	t.rows, t.ids = lists.Pick(t.rows, long), lists.Pick(t.ids, long)
	for k, rows := range t.rows {
		for _, values := range r.targets {
			for step, later := range rows[ahead:] {
				values[rows[step]] = values[later]
			}
		}
		t.rows[k] = rows[:len(rows)-ahead]
	}
	return nil
}

func countRows(n int) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprint(n, " rows")
}

// stepSheet returns the sheet of a file that has a series on each line. The blocks have a row for
// each step, and y may be nil.
func stepSheet(x, y *block, t samples.Time, lengths, lines []int) (*sheet, error) {
	s, err := blockSheet(x, y)
	if err != nil {
		return nil, err
	}
	s.series = &series{Time: t, byLine: true}
	steps, owners := lists.Indices(x.rows), ownersOf(lengths)
	for _, length := range lengths {
		s.series.rows, steps = append(s.series.rows, steps[:length:length]), steps[length:]
	}
	starts := lists.Map(s.series.rows, func(rows []int) int { return rows[0] })
	s.Line = func(row int) int { return lines[owners[row]] }
	s.Locate = func(row, _ int) string { return fmt.Sprint("step ", row-starts[owners[row]]+1) }
	return s, nil
}

// ownersOf returns the series of each step, where they follow one another with some lengths.
func ownersOf(lengths []int) (owners []int) {
	for k, length := range lengths {
		owners = append(owners, slices.Repeat([]int{k}, length)...)
	}
	return owners
}
