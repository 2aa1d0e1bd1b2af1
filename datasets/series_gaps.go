package datasets

import (
	"fmt"
	"math"
	"slices"
)

// carryForward fills each gap in a forecast's past with the last value of its series, since a model and its baseline
// both start from that. Gaps at the start take the first value, and their rows are not scored.
func (r *reader) carryForward() (err error) {
	for k, past := range r.schema.Pasts() {
		if past.Categories != nil {
			continue
		}
		values, filled := r.features[past.Place], 0
		if values == nil { // it is in the sheet's matrix
			if values, err = r.sheet.decode(past.Column, r.places[past.Place], false); err != nil {
				return err
			}
		}
		for _, rows := range r.sheet.series.whole {
			first := slices.IndexFunc(rows, func(row int) bool { return !math.IsNaN(values[row]) })
			if first < 0 {
				return r.sheet.CellError(rows[0], r.places[past.Place], fmt.Errorf("none of this series' %s has a value, want one that does",
					countRows(len(rows))))
			}
			last := values[rows[first]]
			for step, row := range rows {
				if math.IsNaN(values[row]) {
					values[row], filled = last, filled+1
				}
				if last = values[row]; step < first && r.targets != nil {
					r.targets[k][row] = math.NaN()
				}
			}
		}
		if r.features[past.Place] = values; filled > 0 {
			r.sheet.Note("where %q is missing, in %s, the forecast goes by the last value of its series", past.Name, countRows(filled))
		}
	}
	return nil
}
