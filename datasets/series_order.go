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
	"github.com/coppice-ml/coppice/internal/suggest"
)

// This file puts the rows of each series of a table in the order of their time.

// A clock is a decoded column of the time.
type clock struct {
	place   int
	values  []float64
	isDates bool
	// isHours marks times of day, which start again at midnight.
	isHours bool
	// fineness and hasUnit are as infer.Fineness gives them.
	fineness int
	hasUnit  bool
}

// inferredClock returns the kind of a column of dates or times of day. For any other it is empty.
func (s *sheet) inferredClock(place int) column.Kind {
	if kind, err := infer.Kind(s.Columns[place]); err == nil && kind.Base() == column.Time {
		return kind
	}
	return ""
}

func (s *sheet) decodeClock(place int, kind column.Kind) (clock, error) {
	cells := s.Columns[place]
	c := clock{place: place, isDates: infer.HasDates(cells, kind), isHours: infer.HasHours(cells)}
	c.fineness, c.hasUnit = infer.Fineness(cells, kind)
	var err error
	c.values, err = s.decode(samples.Column{Name: cells.Name, Time: kind, Dates: c.isDates}, place, false)
	if row := slices.IndexFunc(c.values, math.IsNaN); row >= 0 {
		err = s.CellError(row, place, errors.New("the time is missing, want one in each row"))
	}
	if err != nil {
		return c, fmt.Errorf("%w; for a new model, %s keeps the order of the file",
			err, infer.Flag(cells.Name, column.Ignored))
	}
	return c, nil
}

// declareClocks orders a training file by the columns that the user has named as its time, or else by all of that kind.
func (d *declaration) declareClocks(kinds []column.Kind) error {
	sh, t := d.sheet, d.sheet.series
	places := lists.Filter(lists.Indices(len(kinds)), func(place int) bool {
		return kinds[place].Base() == column.Time
	})
	declared := lists.Filter(places, func(place int) bool { return d.given[place] != "" })
	if slices.ContainsFunc(declared, func(place int) bool { return d.given[place] == column.Time }) {
		places = declared
	}
	t.Declared = declared != nil
	if places == nil {
		return sh.keepOrder(lists.Indices(len(kinds)))
	}
	var clocks []clock
	for _, place := range places {
		c, err := sh.decodeClock(place, kinds[place])
		if err != nil {
			return err
		}
		clocks = append(clocks, c)
	}
	slices.SortStableFunc(clocks, func(a, b clock) int {
		return cmp.Or(a.fineness-b.fineness, t.changes(a.values)-t.changes(b.values))
	})
	names := lists.Map(clocks, func(c clock) string { return sh.Columns[c.place].Name })
	t.Clock, t.Distinct = names[0], true
	if len(names) > 1 {
		t.Finer = names[1:]
	}
	sh.Note("the rows run in the order of %s", suggest.Some(names))
	if err := sh.order(clocks); err != nil {
		return err
	}
	if sh.declareSpacing(clocks); len(declared) == len(places) {
		return nil
	}
	return sh.checkAgree(clocks)
}

// changes counts the steps at which a column has another value than before.
func (s *series) changes(values []float64) (n int) {
	for _, rows := range s.rows {
		n += len(slices.Compact(lists.Pick(values, rows))) - 1
	}
	return n
}

// keepOrder takes the rows of a table without a time as they stand, unless one of some columns
// shows them to be newest first.
func (s *sheet) keepOrder(places []int) error {
	if s.series.byLine {
		return nil
	}
	for _, c := range lists.Pick(s.Columns, places) {
		if infer.RunsBackward(c, s.series.rows) {
			return fmt.Errorf("the times in column %q run backward, so each row would see its future: want the rows "+
				"oldest first, or a time that tells all of them apart", c.Name)
		}
	}
	s.Note("no column is the time, so the rows are taken in the order of the file, oldest first")
	return nil
}

// followClocks orders a file as a model's training file was. If it lacks those columns, any other times in it decide.
func (r *reader) followClocks() error {
	sh, names := r.sheet, r.schema.Time.Clocks()
	if sh.series.byLine || names == nil {
		return sh.keepOrder(r.unused())
	}
	kinds := map[int]column.Kind{}
	var places []int
	for _, name := range names {
		if place, err := sh.Find(name); err == nil && !sh.series.isID(place) && !slices.Contains(r.places, place) {
			places, kinds[place] = append(places, place), cmp.Or(r.schema.Others[name], column.Time)
			if kinds[place] == column.Time { // this file's dates may have their year last
				kinds[place] = cmp.Or(sh.inferredClock(place), column.Time)
			}
		}
	}
	hasAll := len(places) == len(names)
	if !hasAll {
		sh.series.Distinct = false
		for _, place := range r.unused() {
			kind, isNew := sh.inferredClock(place), r.schema.Others[sh.Columns[place].Name] == ""
			if kind != "" && kinds[place] == "" && isNew {
				places, kinds[place] = append(places, place), kind
			}
		}
	}
	if places == nil {
		return sh.keepOrder(r.unused())
	}
	var clocks []clock
	for _, place := range places {
		c, err := sh.decodeClock(place, kinds[place])
		if err != nil {
			return err
		}
		clocks = append(clocks, c)
	}
	if err := sh.order(clocks); err != nil || !hasAll {
		return err
	}
	return r.followSpacing(clocks)
}

// A timeOrder has the clocks of a table, from the coarsest on.
type timeOrder []clock

func (o timeOrder) compare(a, b int) int {
	for _, c := range o {
		if order := cmp.Compare(c.values[a], c.values[b]); order != 0 {
			return order
		}
	}
	return 0
}

func (o timeOrder) isBackward(rows []int) bool {
	return o.compare(rows[0], rows[len(rows)-1]) > 0 &&
		slices.IsSortedFunc(rows, func(a, b int) int { return o.compare(b, a) })
}

// isOneTime reports whether the clocks are a single column, or a day and its hour.
func (o timeOrder) isOneTime() bool {
	return len(o) == 1 || len(o) == 2 && o[0].isDates && o[1].isHours
}

// order sorts each series by its clocks.
func (s *sheet) order(o timeOrder) error {
	t := s.series
	t.clocks = lists.Map(o, func(c clock) []float64 { return c.values })
	t.clockPlaces = lists.Map(o, func(c clock) int { return c.place })
	moved := 0
	for k, rows := range t.rows {
		sorted := slices.Clone(rows)
		if o.isBackward(rows) {
			slices.Reverse(sorted)
		}
		slices.SortStableFunc(sorted, o.compare)
		if err := cmp.Or(s.checkDistinct(o, rows, sorted), s.checkOrder(o, rows, sorted)); err != nil {
			return err
		}
		if !slices.Equal(sorted, rows) {
			t.rows[k], moved = sorted, moved+1
		}
	}
	if moved > 0 {
		s.Note("put the rows of %d series in the order of their time", moved)
	}
	return nil
}

// timeAt spells the time of a row.
func (s *sheet) timeAt(o timeOrder, row int) string {
	return strings.Join(lists.Map(o, func(c clock) string { return s.Columns[c.place].Text(row) }), " ")
}

// checkDistinct refuses a time that a series has twice, as it would if it were two.
func (s *sheet) checkDistinct(o timeOrder, rows, sorted []int) error {
	for i := 1; i < len(sorted) && s.series.Distinct; i++ {
		if o.compare(sorted[i-1], sorted[i]) != 0 {
			continue
		}
		cells := s.Columns[o[0].place]
		want := "--id with the columns that tell several series apart, or --column NAME=time for each column of a finer time"
		if slices.Equal(rows, sorted) {
			want += ", or " + infer.Flag(cells.Name, column.Ignored) + " if the rows are one series, oldest first"
		}
		cause := fmt.Errorf("the time %s is that of line %d too: unless one of them is to be deleted, "+
			"want in training %s", s.timeAt(o, sorted[i]), s.Line(sorted[i-1]), want)
		return s.CellError(sorted[i], o[0].place, cause)
	}
	return nil
}

// checkOrder refuses rows in no order, unless it is sure that they are one series. They might be
// several, one after another.
func (s *sheet) checkOrder(o timeOrder, rows, sorted []int) error {
	t := s.series
	if slices.Equal(rows, sorted) || o.isBackward(rows) {
		return nil
	}
	hasUnits := !slices.ContainsFunc(o, func(c clock) bool { return !c.hasUnit })
	if t.Declared && (len(o) == 1 || hasUnits) {
		return nil
	}
	if o.isOneTime() && !o[0].isHours && (infer.AreEven(o.steps(sorted)) || t.idPlaces != nil && o[0].isDates) {
		return nil
	}
	i := 1
	for o.compare(rows[i-1], rows[i]) <= 0 {
		i++
	}
	cells := s.Columns[o[0].place]
	return s.CellError(rows[i], o[0].place, fmt.Errorf(
		"the time goes back to %s: want each series sorted by its time; or in training --id for several series, "+
			"or %s to sort the rows, or %s to keep the order of the file",
		s.timeAt(o, rows[i]), infer.Flag(cells.Name, column.Time), infer.Flag(cells.Name, column.Ignored)))
}

// checkAgree refuses a further clock that goes back where the first goes on. A time of day may.
func (s *sheet) checkAgree(o timeOrder) error {
	for _, c := range o[1:] {
		goesBack := func(rows []int) bool { return !slices.IsSortedFunc(rows, timeOrder{c}.compare) }
		if !c.isHours && slices.ContainsFunc(s.series.rows, goesBack) {
			first, other := s.Columns[o[0].place].Name, s.Columns[c.place].Name
			return fmt.Errorf("columns %q and %q both hold times, and give different orders: choose with %s or %s",
				first, other, infer.Flag(other, column.Ignored), infer.Flag(first, column.Ignored))
		}
	}
	return nil
}
