package samples

import (
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Magnitudes are the least and the greatest of some values, without their signs.
type Magnitudes [2]float64

// farOff is the factor beyond which a series is of another size than those that a model has learned.
const farOff = 10

func magnitudesOf(values []float64, past Past) Magnitudes {
	sizes := lists.Map(values, func(v float64) float64 { return math.Abs(v + past.Offset) })
	return Magnitudes{slices.Min(sizes), slices.Max(sizes)}
}

// NoteMagnitudes stores those of a forecast's targets in the training rows, besides any of an earlier schema. A new model
// stores none for a relative trend, which takes series of any size.
func (d Data) NoteMagnitudes(earlier *Schema) {
	pasts := d.Schema.Pasts()
	if pasts == nil || d.Train.Classes() != nil {
		return
	}
	all := map[string]Magnitudes{}
	for _, past := range pasts {
		all[past.Name] = magnitudesOf(slices.Concat(d.Train.valuesBySeries(past.Channel)...), past)
	}
	if earlier == nil {
		for _, t := range lists.Filter(d.Trends(), func(t Trend) bool { return t.Relative && t.Target >= 0 }) {
			delete(all, pasts[t.Target].Name)
		}
	} else {
		own := all
		all = map[string]Magnitudes{}
		for name, before := range earlier.Time.Magnitudes {
			all[name] = Magnitudes{min(before[0], own[name][0]), max(before[1], own[name][1])}
		}
	}
	d.Schema.Time = new(*d.Schema.Time)
	d.Schema.Time.Magnitudes = all
}

// OtherMagnitude describes a series whose values all lie far from those that a forecast has learned. Without any it is empty.
func (s *Schema) OtherMagnitude(rows Rows) string {
	for _, past := range s.Pasts() {
		learned, isKnown := s.Time.Magnitudes[past.Name]
		if !isKnown {
			continue
		}
		for series, values := range rows.valuesBySeries(past.Channel) {
			own, whose := magnitudesOf(values, past), ""
			if own[1]*farOff >= learned[0] && own[0] <= learned[1]*farOff {
				continue
			}
			if rows.IDs != nil {
				whose = fmt.Sprintf(" of series %q", rows.IDs[series])
			}
			return fmt.Sprintf("the values%s in column %q have sizes from %.3g to %.3g, while the model has learned from %.3g to %.3g",
				whose, past.Name, own[0], own[1], learned[0], learned[1])
		}
	}
	return ""
}
