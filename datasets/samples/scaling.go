package samples

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A Scaling has a mean and a standard deviation for each of some values. A deviation
// of 0 marks a feature that never varied, which a network then ignores.
type Scaling struct {
	Mean      []float32 `json:"mean,omitempty"`
	Deviation []float32 `json:"deviation,omitempty"`
}

// A ScalingRule says how a table's columns of numbers are scaled. Categories and indicators stay 0 or 1, or a rare one would be huge.
type ScalingRule string

// The rules of scaling.
const (
	// AutoScaling is MaxScaling for a column that is mostly zero, such as a word's count, and StandardScaling for the others.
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

func spreadsOf(set *Set) []spread {
	spreads := make([]spread, set.features)
	for i := range set.Len() {
		set.eachFeature(i, func(f int, v float32) {
			if v != 0 {
				spreads[f].add(v)
			}
		})
	}
	return spreads
}

func (p spread) isMostlyZero(rows int) bool { return 2*p.count < rows }

// scale returns what a rule subtracts from a feature of a set, and what it divides by.
func (p spread) scale(rule ScalingRule, set *Set) (mean, deviation float32) {
	mean, deviation = p.moments(set.Len())
	mostlyZero := p.isMostlyZero(set.Len())
	switch {
	case deviation == 0:
		return mean, 0
	case rule == NoScaling:
		return 0, 1
	case rule == MaxScaling || rule == AutoScaling && mostlyZero:
		return 0, max(-p.low, p.high)
	case mostlyZero && set.IsSparse():
		return 0, deviation
	}
	return mean, deviation
}

// Scalings returns the scalings of a table's features, by its schema's rule, and of a regression's targets, which are standardized.
// They come from the training rows alone; for sequences, by channel. Other data needs none, and gets zero values.
func (d Data) Scalings() (features, targets Scaling) {
	if d.Schema == nil || d.Schema.Pixels != nil {
		return features, targets
	}
	steps, scored := d.Train.Steps(), d.Train.Scored()
	spreads := spreadsOf(steps)
	for _, c := range d.Schema.Features {
		for k := range c.Width() {
			rule := d.Schema.Scaling
			if c.Categories != nil || k > 0 {
				rule = NoScaling
			}
			mean, deviation := spreads[len(features.Mean)].scale(rule, steps)
			features.Mean, features.Deviation = append(features.Mean, mean), append(features.Deviation, deviation)
		}
	}
	if scored.labels == nil {
		targets = fitScaling(scored.Len(), scored.Targets)
		for k, deviation := range targets.Deviation {
			targets.Deviation[k] = cmp.Or(deviation, 1)
		}
	}
	return features, targets
}

// DescribeScaling returns a note on how a table's numbers are scaled, unless all are standardized.
func (d Data) DescribeScaling() []string {
	s := d.Schema
	if s == nil || s.Pixels != nil {
		return nil
	}
	counts, numbers, mostlyZero := s.count(d.Train), 0, 0
	for k, c := range s.Features {
		if c.Categories != nil {
			continue
		}
		if numbers++; c.Fill != 0 {
			counts.nonzeros[k] += counts.gaps[k]
		}
		if (spread{count: counts.nonzeros[k]}).isMostlyZero(counts.rows) {
			mostlyZero++
		}
	}
	var how string
	switch some := fmt.Sprintf("the %d of %d columns of numbers that are mostly zero", mostlyZero, numbers); {
	case numbers > 0 && s.Scaling == NoScaling:
		how = "left the numbers as they are"
	case numbers > 0 && s.Scaling == MaxScaling:
		how = "divided each column of numbers by its largest magnitude"
	case mostlyZero > 0 && s.Scaling == AutoScaling:
		how = "divided " + some + " by their largest magnitude, and standardized any others"
	case mostlyZero > 0 && d.Train.IsSparse():
		how = "did not center " + some + ", so that zeros stay zeros"
	default:
		return nil
	}
	return []string{fmt.Sprintf("%s (--scaling %s)", how, s.Scaling)}
}

// Pooled returns the scaling for samples that are some equal steps, one after another: each channel has one for all steps.
func (s Scaling) Pooled(steps int) Scaling {
	channels := len(s.Mean) / steps
	pooled := fitScaling(steps, func(step int) []float32 { return row(s.Mean, channels, step) })
	for i, deviation := range s.Deviation {
		pooled.Deviation[i%channels] = float32(math.Hypot(float64(pooled.Deviation[i%channels]), float64(deviation)/math.Sqrt(float64(steps))))
	}
	return Scaling{slices.Repeat(pooled.Mean, steps), slices.Repeat(pooled.Deviation, steps)}
}

func fitScaling(rows int, row func(int) []float32) (s Scaling) {
	spreads := make([]spread, len(row(0)))
	for i := range rows {
		for k, v := range row(i) {
			spreads[k].add(v)
		}
	}
	for _, p := range spreads {
		mean, deviation := p.moments(rows)
		s.Mean, s.Deviation = append(s.Mean, mean), append(s.Deviation, deviation)
	}
	return s
}

// Ignored names the columns whose values have no effect under a scaling of the features.
func (s *Schema) Ignored(features Scaling) (names []string) {
	deviations := features.Deviation
	for _, c := range s.Features {
		if len(deviations) < c.Width() {
			break
		}
		if slices.Max(deviations[:c.Width()]) == 0 {
			names = append(names, c.Name)
		}
		deviations = deviations[c.Width():]
	}
	return names
}
