package samples

import (
	"reflect"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Time says how the rows of a file, which are steps in time, become sequences.
type Time struct {
	Cut
	// ID names the column that tells the series of a table apart, and Clock the one with the time. Each may be empty.
	ID    string `json:"id,omitempty"`
	Clock string `json:"clock,omitempty"`
	// Finer names further columns of the time, such as the hour of a day. They order the rows whose Clock is equal.
	Finer []string `json:"finer,omitempty"`
	// Spacing, unless it is 0, is the time from most rows of the training file to the next. For dates it is in days.
	Spacing float64 `json:"spacing,omitempty"`
	// Magnitudes has, by name, those in the training rows of the targets that a forecast takes in one fixed unit.
	Magnitudes map[string]Magnitudes `json:"magnitudes,omitempty"`
	// Distinct says that a time may not repeat within a series.
	Distinct bool `json:"distinct,omitempty"`
	// Declared says that the user has named the time, so that rows in any order are sorted by it.
	Declared bool `json:"declared,omitempty"`
	// ChannelsFirst says that the training file was an array of the shape (samples, channels, steps).
	ChannelsFirst bool `json:"channels_first,omitempty"`
}

// IsForecast reports whether the targets are channels too, and are predicted for a later step. The time may be nil.
func (t *Time) IsForecast() bool { return t != nil && t.Forecast > 0 }

// ReadsLike reports whether two make the same sequences of a file, whatever its spacing and its values. Each may be nil.
func (t *Time) ReadsLike(other *Time) bool {
	if t == nil || other == nil {
		return t == other
	}
	own := *t
	own.Spacing, own.Magnitudes = other.Spacing, other.Magnitudes
	return reflect.DeepEqual(own, *other)
}

// Clocks returns the names of all columns of the time, from the coarsest on.
func (t Time) Clocks() []string {
	if t.Clock == "" {
		return nil
	}
	return append([]string{t.Clock}, t.Finer...)
}

// InTime returns the rows as sequences. Each series lists its rows in the order of time, and Lines then has that of
// each step. Each clock, if there are any, has a value for each row.
func (r Rows) InTime(series [][]int, clocks [][]float64, cut Cut) (_ Rows, err error) {
	order := lists.Flat(series, func(rows []int) []int { return rows })
	lengths := lists.Map(series, func(rows []int) int { return len(rows) })
	if r.Set, err = r.pick(order).Sequences(lengths, cut); err != nil {
		return r, err
	}
	r.Lines = lists.Pick(r.Lines, order)
	for k := 0; clocks != nil && k < len(series); k++ {
		id := ""
		if r.IDs != nil {
			id = r.IDs[k]
		}
		for _, row := range series[k] {
			time := lists.Map(clocks, func(clock []float64) float64 { return clock[row] })
			r.time.moments = append(r.time.moments, momentOf(id, time))
		}
	}
	return r, nil
}

// beyondLearned returns some samples of a set to test on, given the roles of all, or nil if none is left. A forecast
// has learned targets from beyond its last training row, and the rows before the last of those are not scored.
func (s *Schema) beyondLearned(set *Set, roles []role, samples []int) *Set {
	if !s.Time.IsForecast() || !set.EveryStep() {
		return set.pick(samples)
	}
	isKnown := make([]bool, set.time.steps.Len())
	for i, r := range roles {
		sp := set.span(i)
		end := len(isKnown)
		if sp.series+1 < len(set.time.starts) {
			end = set.time.starts[sp.series+1]
		}
		for step := sp.end; r > tested && step < min(sp.end+s.Time.Forecast-1, end); step++ {
			isKnown[step] = true
		}
	}
	own, t := *set, *set.time
	own.time, t.spans = &t, slices.Clone(t.spans)
	return own.pick(lists.Filter(samples, func(i int) bool {
		sp := &t.spans[set.rows[i]]
		for sp.scored < sp.end && isKnown[sp.scored] {
			sp.scored++
		}
		return sp.scored < sp.end
	}))
}
