package samples

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A Trend is a target of a forecast that does not keep to one level. A network follows values only within the range
// that it has learned, so a model sees such a target's changes from row to row, and predicts its change.
type Trend struct {
	// Channel is the feature that has the past of the Target. That is -1 for a further channel, which is only seen so.
	Target, Channel int
	// Step is the root mean square of its changes.
	Step float32
	// Relative says that some series are too small for one scaling with the others. The changes then count in units of
	// their recent size, so that a series ten times as large gets a forecast ten times as large.
	Relative bool
}

// A Past is where a forecast's samples have the values of a target so far.
type Past struct {
	Column
	// Place is that among the columns, and Channel that of its first feature.
	Place, Channel int
}

// Miss returns by how much the value in a step's features exceeds its target.
func (p Past) Miss(features []float32, target float32) float64 {
	return float64(features[p.Channel]) + p.Offset - float64(target)
}

// Pasts returns that of each target, or nil unless the schema, which may be nil, is that of a forecast.
func (s *Schema) Pasts() (pasts []Past) {
	if s == nil || !s.Time.IsForecast() || len(s.Features) < len(s.Targets) {
		return nil
	}
	slots := slotsOf(s.Features)
	for place := len(s.Features) - len(s.Targets); place < len(s.Features); place++ {
		pasts = append(pasts, Past{s.Features[place], place, slots[place].first})
	}
	return pasts
}

// Trends returns those of a forecast of amounts, by their channels: the targets whose series differ much in size, or for
// which the test of [kpss] rejects a steady level in series that have most of the training steps. Beside a relative one,
// so is each further channel whose series differ that much.
func (d Data) Trends() (trends []Trend) {
	pasts := d.Schema.Pasts()
	if pasts == nil || d.Schema.IsRecording() || d.Train.Classes() != nil {
		return nil
	}
	for k, past := range pasts {
		if t, isSteady := d.Train.trendOf(k, past.Channel); t.Relative || !isSteady {
			trends = append(trends, t)
		}
	}
	if !slices.ContainsFunc(trends, func(t Trend) bool { return t.Relative }) {
		return trends
	}
	var further []Trend
	for _, place := range slotsOf(d.Schema.Features)[:pasts[0].Place] {
		if place.categories > 0 {
			continue
		}
		if t, _ := d.Train.trendOf(-1, place.first); t.Relative {
			further = append(further, t)
		}
	}
	return append(further, trends...)
}

func (s *Set) trendOf(target, channel int) (_ Trend, isSteady bool) {
	levels := s.valuesBySeries(channel)
	changes := lists.Map(levels, differences)
	lead := lists.Sum(levels, func(values []float64) int {
		if kpss(values) > kpssBound {
			return len(values)
		}
		return -len(values)
	})
	isRelative := hasSmall(changes, rootMeanSquare) || hasSmall(levels, deviation)
	return Trend{target, channel, float32(rootMeanSquare(slices.Concat(changes...))), isRelative}, lead <= 0
}

// hasSmall reports whether some series varies, but by less than a fifth of what all do together.
func hasSmall(series [][]float64, size func([]float64) float64) bool {
	bound := size(slices.Concat(series...)) / 5
	return slices.ContainsFunc(lists.Map(series, size), func(own float64) bool { return own > 0 && own < bound })
}

func differences(values []float64) []float64 {
	return lists.Map(lists.Indices(len(values)-1), func(i int) float64 { return values[i+1] - values[i] })
}

func rootMeanSquare(values []float64) float64 {
	return math.Sqrt(lists.Sum(values, func(v float64) float64 { return v * v }) / float64(len(values)))
}

func deviation(values []float64) float64 { return rootMeanSquare(centered(values)) }

func centered(values []float64) []float64 {
	mean := lists.Sum(values, func(v float64) float64 { return v }) / float64(len(values))
	return lists.Map(values, func(v float64) float64 { return v - mean })
}

// valuesBySeries returns one feature at the scored steps of each series, in the order of time.
func (s *Set) valuesBySeries(feature int) [][]float64 {
	windows := lists.Indices(s.Len())
	slices.SortFunc(windows, func(a, b int) int { return s.span(a).scored - s.span(b).scored })
	return lists.Map(s.bySeries(windows), func(own []int) []float64 {
		steps := s.pick(own).Scored()
		return lists.Map(lists.Indices(steps.Len()), func(i int) float64 { return float64(steps.Sample(i)[feature]) })
	})
}

// kpssBound is what a series with a steady level exceeds once in twenty times.
const kpssBound = 0.463

// kpss returns the statistic of Kwiatkowski, Phillips, Schmidt and Shin 1992 for a steady level, or NaN if all values
// are the same. It takes the lags that Hyndman and Khandakar 2008 do, to choose whether to difference.
func kpss(values []float64) float64 {
	n, values := float64(len(values)), centered(values)
	var sum, squaredSums, variance float64
	for _, v := range values {
		sum += v
		squaredSums, variance = squaredSums+sum*sum, variance+v*v
	}
	lags := int(3 * math.Sqrt(n) / 13)
	for lag := 1; lag <= lags; lag++ {
		for i, v := range values[lag:] {
			variance += 2 * (1 - float64(lag)/float64(lags+1)) * v * values[i]
		}
	}
	return squaredSums / (n * variance)
}

// DescribeTrends returns a note on each kind of those that there is.
func (d Data) DescribeTrends() (notes []string) {
	if d.Schema.Pasts() == nil {
		return nil
	}
	names, inputs := map[bool][]string{}, lists.Flat(d.Schema.Features, Column.Inputs)
	for _, t := range d.Trends() {
		names[t.Relative] = append(names[t.Relative], inputs[t.Channel])
	}
	if plain := names[false]; plain != nil {
		notes = append(notes, suggest.Some(plain)+": the level is not steady, so a built-in model sees the changes from row to row, "+
			"and predicts a change")
	}
	if relative := names[true]; relative != nil {
		notes = append(notes, suggest.Some(relative)+": the series differ in size, so a built-in model sees and predicts changes in units of the "+
			"recent ones, and each series counts alike in training and validation")
	}
	return notes
}
