package samples

import (
	"cmp"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A ScalingRule says how a table's columns of numbers are scaled. Categories and indicators stay 0 or 1, or a rare one would be huge.
type ScalingRule string

// The rules of scaling.
const (
	// AutoScaling is StandardScaling, except where the set is sparse or has many columns that are mostly zero, such as
	// the counts of words. Those columns keep their zeros and share one divisor, so that a rare word does not outweigh a common one.
	AutoScaling ScalingRule = "auto"
	// StandardScaling subtracts the mean and divides by the standard deviation.
	// In a sparse set, a column that is mostly zero is only divided, so that its zeros stay.
	StandardScaling ScalingRule = "standard"
	// MaxScaling divides by the largest magnitude.
	MaxScaling ScalingRule = "max"
	// NoScaling leaves the values as they are.
	NoScaling ScalingRule = "none"
)

// ScalingRules lists the rules.
var ScalingRules = []ScalingRule{AutoScaling, StandardScaling, MaxScaling, NoScaling}

// A spread sums up the values of one feature that are not zero.
type spread struct {
	count         int
	mean, squares float64
	low, high     float32
}

// add is Welford's method.
func (p *spread) add(v float32) {
	if p.count++; p.count == 1 {
		p.low, p.high = v, v
	}
	step := float64(v) - p.mean
	p.mean += step / float64(p.count)
	p.squares += step * (float64(v) - p.mean)
	p.low, p.high = min(p.low, v), max(p.high, v)
}

// moments returns the mean and the deviation of so many values, of which the others are zero.
func (p spread) moments(rows int) (mean, deviation float32) {
	share := float64(p.count) / float64(rows)
	deviation = float32(math.Sqrt(p.squares/float64(rows) + share*(1-share)*p.mean*p.mean))
	if deviation < 1e-30 { // its inverse would overflow
		deviation = 0
	}
	return float32(share * p.mean), deviation
}

// typical returns the root mean square of the values that are not zero.
func (p spread) typical() float64 { return math.Sqrt(p.squares/float64(p.count) + p.mean*p.mean) }

// A scaler applies a rule to the features of a table's training rows.
type scaler struct {
	rule    ScalingRule
	set     *Set
	spreads []spread
	// numbers are the features that are neither categories nor indicators, and mostlyZero those of them that are so.
	numbers, mostlyZero []int
	// shared is the divisor that AutoScaling gives to such features, or 0 if it standardizes them.
	shared float64
	// stimuli are the features that go to a neuron of their own, and are no forecast's past.
	stimuli []int
}

const (
	// manyColumns that are mostly zero make a table one of counts, if they are also most of its numbers.
	manyColumns = 100
	// otherUnit is the factor by which a column's values must differ from the others' to get a divisor of their own.
	otherUnit = 30
)

func (d Data) scaler() *scaler {
	set := d.Train.Steps()
	s := &scaler{rule: AutoScaling, set: set, spreads: make([]spread, set.features)}
	for i := range set.Len() {
		set.eachFeature(i, func(f int, v float32) {
			if v != 0 {
				s.spreads[f].add(v)
			}
		})
	}
	if d.Schema == nil {
		s.numbers = lists.Indices(set.features)
	} else {
		s.rule, s.numbers = d.Schema.Scaling, numbersOf(d.Schema.Features)
		s.stimuli = d.Schema.stimuli()
	}
	s.mostlyZero = lists.Filter(s.numbers, func(f int) bool { return s.isMostlyZero(f) && !slices.Contains(s.stimuli, f) })
	if n := len(s.mostlyZero); s.rule == AutoScaling && (set.IsSparse() || n >= manyColumns && 2*n > len(s.numbers)) {
		s.shared = typicalOf(lists.Pick(s.spreads, s.mostlyZero))
	}
	return s
}

// numbersOf returns the features that the columns of numbers become.
func numbersOf(columns []Column) (features []int) {
	for _, c := range slotsOf(columns) {
		if c.categories == 0 {
			features = append(features, c.first)
		}
	}
	return features
}

// isPixels reports whether the samples have several axes and lie from 0 to 1, as images do.
func (s *scaler) isPixels() bool {
	isOutside := func(p spread) bool { return p.low < 0 || p.high > 1 }
	return !IsFlat(s.set.shape) && !slices.ContainsFunc(s.spreads, isOutside)
}

func (s *scaler) scaling() Scaling {
	features := Scaling{make([]float32, len(s.spreads)), make([]float32, len(s.spreads))}
	for f := range s.spreads {
		features.Mean[f], features.Deviation[f] = s.scale(f, NoScaling)
	}
	for _, f := range s.numbers {
		features.Mean[f], features.Deviation[f] = s.scale(f, s.rule)
	}
	if s.rule == AutoScaling {
		s.scaleStimuli(features)
	}
	return features
}

// Stimuli returns the places of the channels that stimulate a neuron, and are no forecast's past.
func (s *Schema) Stimuli() []int {
	if s.Time == nil {
		return nil
	}
	targets := ColumnNames(s.Targets)
	return lists.Marked(lists.Map(s.Features, func(c Column) bool { return c.Neuron != "" && !slices.Contains(targets, c.Name) }))
}

// MarkUntrained marks the stimuli that have one amount in all training rows. The schema of an earlier model, or nil,
// tells which have varied before.
func (d Data) MarkUntrained(like *Schema) {
	places := d.Schema.Stimuli()
	if len(places) == 0 {
		return
	}
	s := d.scaler()
	d.Schema.Features = slices.Clone(d.Schema.Features)
	for i, k := range places {
		p, c := s.spreads[s.stimuli[i]], &d.Schema.Features[k]
		isConstant := p.count == 0 && c.Fill == 0 || p.count == s.set.Len() && p.low == p.high && p.low == float32(c.Fill)
		c.Untrained = isConstant && (like == nil || like.Features[k].Untrained)
	}
}

// stimuli returns the features of those.
func (s *Schema) stimuli() []int {
	return lists.Map(lists.Pick(slotsOf(s.Features), s.Stimuli()), func(place slot) int { return place.first })
}

// scaleStimuli divides each by its largest magnitude, so that 0 stays no stimulus. One that training never gives
// gets the largest of the others, and so still reaches its neuron.
func (s *scaler) scaleStimuli(features Scaling) {
	var widest float32
	for _, p := range lists.Pick(s.spreads, s.stimuli) {
		widest = max(widest, -p.low, p.high)
	}
	for _, f := range s.stimuli {
		features.Mean[f], features.Deviation[f] = 0, cmp.Or(max(-s.spreads[f].low, s.spreads[f].high), widest)
	}
}

func (s *scaler) isMostlyZero(feature int) bool { return 2*s.spreads[feature].count < s.set.Len() }

func isAlike(a, b float64) bool { return a < otherUnit*b && b < otherUnit*a }

// typicalOf returns the root mean square of the values that are not zero, in the features that are like the median one.
func typicalOf(spreads []spread) float64 {
	if spreads = lists.Filter(spreads, func(p spread) bool { return p.count > 0 }); spreads == nil {
		return 0
	}
	median := slices.Sorted(slices.Values(lists.Map(spreads, spread.typical)))[len(spreads)/2]
	spreads = lists.Filter(spreads, func(p spread) bool { return isAlike(p.typical(), median) })
	squares := lists.Sum(spreads, func(p spread) float64 { return float64(p.count) * p.typical() * p.typical() })
	return math.Sqrt(squares / float64(lists.Sum(spreads, func(p spread) int { return p.count })))
}

// scale returns what a rule subtracts from a feature, and what it divides by.
func (s *scaler) scale(feature int, rule ScalingRule) (mean, deviation float32) {
	p := s.spreads[feature]
	switch mean, deviation = p.moments(s.set.Len()); {
	case deviation == 0:
		return mean, 0
	case rule == NoScaling:
		return 0, 1
	case rule == MaxScaling:
		return 0, max(-p.low, p.high)
	case !s.isMostlyZero(feature):
	case s.shared > 0 && isAlike(p.typical(), s.shared):
		return 0, float32(s.shared)
	case s.shared > 0:
		return 0, float32(p.typical())
	case s.set.IsSparse():
		return 0, deviation
	}
	return mean, deviation
}
