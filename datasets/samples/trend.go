package samples

import (
	"math"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A Trend is a target of a forecast that does not keep to one level. A network follows values only within the range
// that it has learned, so a model sees such a target's changes from row to row, and predicts its change.
type Trend struct {
	// Channel is the feature that has the past of the Target.
	Target, Channel int
	// Step is the root mean square of its changes.
	Step float32
}

// Trends returns those of a forecast of amounts: the targets for which the test of [kpss] rejects a steady level, in
// series that have most of the training steps.
func (d Data) Trends() (trends []Trend) {
	if d.Schema == nil || !d.Schema.Time.IsForecast() || d.Schema.IsRecording() || d.Train.Classes() != nil {
		return nil
	}
	own := slotsOf(d.Schema.Features)[len(d.Schema.Features)-len(d.Schema.Targets):]
	for k, place := range own {
		var lead, changes int
		var squares float64
		for _, values := range d.Train.seriesOf(place.first) {
			if kpss(values) > kpssBound {
				lead += len(values)
			} else {
				lead -= len(values)
			}
			for i, v := range values[1:] {
				squares, changes = squares+(v-values[i])*(v-values[i]), changes+1
			}
		}
		if lead > 0 {
			trends = append(trends, Trend{k, place.first, float32(math.Sqrt(squares / float64(changes)))})
		}
	}
	return trends
}

// seriesOf returns one feature at the scored steps of each series, in the order of time.
func (s *Set) seriesOf(feature int) [][]float64 {
	isScored := make([]bool, s.time.steps.Len())
	for i := range s.rows {
		for step := s.span(i).scored; step < s.span(i).end; step++ {
			isScored[step] = true
		}
	}
	all, series := make([][]float64, len(s.time.starts)), 0
	for _, step := range lists.Marked(isScored) {
		for series+1 < len(all) && s.time.starts[series+1] <= step {
			series++
		}
		all[series] = append(all[series], float64(s.time.steps.Sample(step)[feature]))
	}
	return lists.Filter(all, func(values []float64) bool { return values != nil })
}

// kpssBound is what a series with a steady level exceeds once in twenty times.
const kpssBound = 0.463

// kpss returns the statistic of Kwiatkowski, Phillips, Schmidt and Shin 1992 for a steady level, or NaN if all values
// are the same. It takes the lags that Hyndman and Khandakar 2008 do, to choose whether to difference.
func kpss(values []float64) float64 {
	n := float64(len(values))
	mean := lists.Sum(values, func(v float64) float64 { return v }) / n
	var sum, squaredSums, variance float64
	for _, v := range values {
		sum += v - mean
		squaredSums, variance = squaredSums+sum*sum, variance+(v-mean)*(v-mean)
	}
	lags := int(3 * math.Sqrt(n) / 13)
	for lag := 1; lag <= lags; lag++ {
		for i, v := range values[lag:] {
			variance += 2 * (1 - float64(lag)/float64(lags+1)) * (v - mean) * (values[i] - mean)
		}
	}
	return squaredSums / (n * variance)
}

// DescribeTrends returns a note on those, if there are any.
func (d Data) DescribeTrends() []string {
	names := lists.Map(d.Trends(), func(t Trend) string { return d.Schema.Targets[t.Target].Name })
	if len(names) == 0 {
		return nil
	}
	return []string{suggest.Some(names) + ": the level is not steady, so the model sees the changes from row to row, and predicts a change"}
}
