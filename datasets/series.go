package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// SeriesOptions say how a file runs in time. A .ts file always does.
type SeriesOptions struct {
	// Sequences reads an array of the shape (samples, steps, channels) as sequences. Steps at the end that are all NaN are padding.
	Sequences bool
	// Steps is the length of that array's axis of time, which may then be its last.
	Steps int
	// ID names the column that tells a table's series apart. With it, or with a Window, a table's rows are steps in time.
	ID string
	// Window is as in [samples.Cut].
	Window int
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
	return &timing{Time: samples.Time{Cut: samples.Cut{Window: o.Window}, ID: o.ID}, steps: o.Steps}
}

// series gathers the rows of each series, as a sheet is read.
type series struct {
	samples.Time // as the file has it
	// byLine says that each line of the file is a series. Otherwise the id and the clock are at these places, or -1.
	byLine    bool
	id, clock int

	numbers map[string]int
	rows    [][]int
	times   []float64 // of each row, if there is a clock
	lines   []int
}

var clockName = regexp.MustCompile(`(?i)^((?-i:t)|time|date|date.?time|time.?stamp|(time.?)?step|frame)([ _(\[]+(m?s|sec|seconds|min|h|utc)\W*)?$`)

// findSeries takes the rows of a table for steps in time.
func (s *sheet) findSeries(t *timing) (err error) {
	if t.channels == 0 && t.ID == "" && t.Window == 0 {
		return errors.New("the file has one row for each step or sample: for steps in time, want --window, or --id for several series")
	}
	s.series = &series{Time: t.Time, id: -1, clock: slices.IndexFunc(s.names, clockName.MatchString)}
	if t.ID != "" {
		if s.series.id, err = s.find(t.ID); err != nil {
			return fmt.Errorf("the series' ids: %w", err)
		}
		s.series.ID = s.names[s.series.id]
	}
	if t.channels > 0 {
		s.series.clock = notation.FindName(s.names, cmp.Or(t.Clock, "\x00"))
	}
	if s.series.clock == s.series.id {
		s.series.clock = -1
	}
	if s.test != nil {
		return s.test.findSeries(t)
	}
	return nil
}

// add takes a row into its series. With an error it returns the place of the cell.
func (s *series) add(row table.Row, numbers *notation.Numbers) (place int, err error) {
	id := row.Cell(s.id)
	if s.byLine {
		id = strconv.Itoa(row.Line)
	} else if s.id >= 0 && id == "" {
		return s.id, errors.New("the cell is empty, want the id of a series in each row")
	}
	n, known := s.numbers[id]
	if !known {
		if s.numbers == nil {
			s.numbers = map[string]int{}
		}
		n, s.numbers[id], s.rows = len(s.rows), len(s.rows), append(s.rows, nil)
	}
	s.rows[n], s.lines = append(s.rows[n], len(s.lines)), append(s.lines, row.Line)
	if s.byLine || s.clock < 0 {
		return 0, nil
	}
	time, err := samples.Column{}.Parse(row.Cell(s.clock), numbers)
	if math.IsNaN(time) {
		err = errors.New("the time is missing")
	}
	if err != nil {
		return s.clock, fmt.Errorf("%w; write times as numbers or as 2015-02-04 17:51:00, or leave the column out with --ignore", err)
	}
	if rows := s.rows[n]; len(rows) > 1 && time < s.times[rows[len(rows)-2]] {
		return s.clock, fmt.Errorf("the time goes back to %s: want the rows in time order, and --id for several series", row.Cell(s.clock))
	}
	s.times = append(s.times, time)
	return 0, nil
}

func (s *series) lengths() []int { return lists.Map(s.rows, func(r []int) int { return len(r) }) }

// cut returns the rows that were read as sequences.
func (s *series) cut(rows samples.Rows, cut samples.Cut) (samples.Rows, error) {
	if rows.Lines = s.lines; s.id >= 0 {
		rows.IDs = slices.SortedFunc(maps.Keys(s.numbers), func(a, b string) int { return s.numbers[a] - s.numbers[b] })
	}
	return rows.InTime(slices.Concat(s.rows...), s.lengths(), s.times, cut)
}

// tellsTime reports whether a column is named like a clock, and never goes back within a series. The series may be nil.
func (s *series) tellsTime(name string, values []float64) bool {
	return s != nil && clockName.MatchString(name) &&
		!slices.ContainsFunc(s.rows, func(rows []int) bool { return !slices.IsSorted(lists.Pick(values, rows)) })
}

// varying returns the line at which the label or targets of some series first change, or 0.
func (s *series) varying(steps *Set) int {
	for _, rows := range s.rows {
		differs := func(i int) bool {
			return steps.Label(i) != steps.Label(rows[0]) || !slices.Equal(steps.Targets(i), steps.Targets(rows[0]))
		}
		if i := slices.IndexFunc(rows, differs); i >= 0 {
			return s.lines[rows[i]]
		}
	}
	return 0
}

// inTime makes sequences of the steps of a training file, and notes how.
func inTime(d *Data, sh *sheet) error {
	s := sh.series
	s.EveryStep = s.EveryStep || s.Window > 0 || s.varying(d.Train) > 0
	if !s.byLine && s.clock >= 0 {
		s.Clock = sh.names[s.clock]
		sh.note("took column %q for the time, which is no channel; each row is one step, however far apart they are", s.Clock)
	}
	rows, err := s.cut(samples.Rows{Set: d.Train}, s.Cut)
	if err != nil {
		return err
	}
	d.Train, d.Schema.Time = rows.Set, &s.Time
	lengths, each := s.lengths(), "one target for each series"
	if s.EveryStep {
		each = "a target for each step"
	}
	sh.note("%d series of %d to %d steps, with %s", len(lengths), slices.Min(lengths), slices.Max(lengths), each)
	if s.Window > 0 {
		sh.note("cut them into %d windows of %d steps, each after a run-in of as many that is not scored", d.Train.Len(), s.Window)
	}
	return nil
}

// sequencesFor makes sequences of the steps that were read for a model.
func sequencesFor(schema *samples.Schema, sh *sheet, rows samples.Rows, withTargets bool) (samples.Rows, error) {
	switch s := sh.series; {
	case schema.Time == nil && s == nil:
		return rows, nil
	case schema.Time == nil:
		return rows, errors.New("the file has sequences, want rows as the model learned from")
	case withTargets && !schema.Time.EveryStep && s.varying(rows.Set) > 0:
		return rows, fmt.Errorf("line %d: the target changes within a series, want one for each as in training", s.varying(rows.Set))
	case !s.byLine && s.id < 0 && !schema.Time.EveryStep:
		rows.Notes = append(rows.Notes, "took all rows for one sequence")
	}
	return sh.series.cut(rows, schema.Time.Cut)
}

// stepSheet returns the sheet of a file that has a series on each line. Its channels go by their numbers.
func stepSheet(t samples.Time, channels, targets int, rows iter.Seq2[table.Row, error]) *sheet {
	s := &sheet{unnamed: true, numbers: notation.WithPoint(), rows: rows, series: &series{Time: t, byLine: true, id: -1, clock: -1}}
	s.targets = targetNames(targets)
	s.names = append(numbered(channels), s.targets...)
	for row, err := range rows {
		if err != nil || len(s.head) == table.HeadRows {
			break
		}
		s.head = append(s.head, row)
	}
	return s
}
