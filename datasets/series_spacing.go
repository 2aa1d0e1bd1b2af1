package datasets

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/coppice-ml/coppice/internal/lists"
)

// This file looks at how far apart the rows of a series are. A model takes each for one step, so it suits one spacing.

// The largest ratios of two spacings that count as the same. Within a file, a clock may jitter. Between files, they
// may differ as months do.
const jitter, alike = 1.25, 1.11

// spacings returns the sorted times from each row to the next, or nil if the clocks do not add up to one time.
func (o timeOrder) spacings(series [][]int) (all []float64) {
	if !o.isOneTime() {
		return nil
	}
	return slices.Sorted(slices.Values(lists.Flat(series, o.steps)))
}

// steps returns the time from each of some sorted rows to the next.
func (o timeOrder) steps(rows []int) []float64 {
	return lists.Map(lists.Indices(len(rows)-1), func(i int) float64 {
		return lists.Sum(o, func(c clock) float64 { return c.values[rows[i+1]] - c.values[rows[i]] })
	})
}

func countAlike(spacings []float64, usual, ratio float64) int {
	return len(lists.Filter(spacings, func(s float64) bool { return s <= ratio*usual && usual <= ratio*s }))
}

// spell returns a spacing with its unit, if the clocks have one.
func (o timeOrder) spell(spacing float64) string {
	switch {
	case !o[0].isDates && !o[0].isHours:
		return fmt.Sprintf("%.4g", spacing)
	case spacing < 2:
		return (time.Duration(math.Round(spacing*24*3600*1000)) * time.Millisecond).String()
	}
	return fmt.Sprintf("%.4g days", spacing)
}

// declareSpacing stores that of a training file, if three quarters of its rows have it.
func (s *sheet) declareSpacing(o timeOrder) {
	all := o.spacings(s.series.rows)
	if len(all) == 0 {
		return
	}
	usual := all[len(all)/2]
	if 4*countAlike(all, usual, jitter) >= 3*len(all) {
		s.series.Spacing = usual
	}
	s.noteUneven(o, all, usual)
}

func (s *sheet) noteUneven(o timeOrder, all []float64, usual float64) {
	if even := countAlike(all, usual, jitter); even < len(all) {
		s.Note("the rows are from %s to %s apart, and %d of %d are not about %s after the last, yet each is one step",
			o.spell(all[0]), o.spell(all[len(all)-1]), len(all)-even, len(all), o.spell(usual))
	}
}

// otherSpacing describes the rows, of all series or else of one, of which under a quarter have the usual spacing. Without any it is empty.
func (s *sheet) otherSpacing(o timeOrder, usual float64) string {
	const leastSteps = 4 // fewer may be those around a holiday
	describe := func(whose string, series ...[]int) string {
		all := o.spacings(series)
		if len(all) < leastSteps || 4*countAlike(all, usual, alike) >= len(all) {
			return ""
		}
		return fmt.Sprintf("the rows%s are %s apart", whose, o.spell(all[len(all)/2]))
	}
	other := describe("", s.series.rows...)
	for i := 0; other == "" && i < len(s.series.ids); i++ {
		other = describe(fmt.Sprintf(" of series %q", s.series.ids[i]), s.series.rows[i])
	}
	return other
}

// followSpacing refuses to predict for rows that are not as far apart as those of training.
func (r *reader) followSpacing(o timeOrder) error {
	usual := r.schema.Time.Spacing
	if usual == 0 {
		return nil
	}
	other := r.sheet.otherSpacing(o, usual)
	if other == "" {
		r.sheet.noteUneven(o, o.spacings(r.sheet.series.rows), usual)
		return nil
	}
	facts := fmt.Sprintf("%s, while the model has learned from steps of %s", other, o.spell(usual))
	if r.purpose == predicting && !r.accept {
		return fmt.Errorf("%s: want the rows resampled to that; --accept-unseen takes each for one step all the same", facts)
	}
	if r.sheet.Note("%s: it takes each for one step all the same", facts); r.purpose == learning {
		r.schema.Time = new(*r.schema.Time)
		r.schema.Time.Spacing = 0
	}
	return nil
}
