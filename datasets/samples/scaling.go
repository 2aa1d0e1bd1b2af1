package samples

import (
	"cmp"
	"math"
	"slices"
)

// A Scaling has a mean and a standard deviation for each of some values. A deviation
// of 0 marks a feature that never varied, which a network then ignores.
type Scaling struct {
	Mean      []float32 `json:"mean,omitempty"`
	Deviation []float32 `json:"deviation,omitempty"`
}

// Scalings returns the scalings of a table's features and, for a regression, its
// targets, from the training rows alone; for sequences, by channel. Other data needs none, and gets zero values.
func (d Data) Scalings() (features, targets Scaling) {
	if d.Schema == nil || d.Schema.Pixels != nil {
		return features, targets
	}
	steps, scored := d.Train.Steps(), d.Train.Scored()
	stored := fitScaling(steps.Len(), steps.stored)
	for k, c := range d.Schema.Features {
		if c.Categories == nil {
			features.Mean, features.Deviation = append(features.Mean, stored.Mean[k]), append(features.Deviation, stored.Deviation[k])
			continue
		}
		varies := make([]float32, c.Width()) // categories stay 0 or 1, or a rare one would be huge
		for i := 0; i < steps.Len() && stored.Deviation[k] > 0; i++ {
			varies[int(steps.stored(i)[k])] = 1
		}
		features.Mean, features.Deviation = append(features.Mean, make([]float32, c.Width())...), append(features.Deviation, varies...)
	}
	if scored.labels == nil {
		targets = fitScaling(scored.Len(), scored.Targets)
		for k, deviation := range targets.Deviation {
			targets.Deviation[k] = cmp.Or(deviation, 1)
		}
	}
	return features, targets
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

// fitScaling is Welford's method.
func fitScaling(rows int, row func(int) []float32) (s Scaling) {
	width := len(row(0))
	means, squares := make([]float64, width), make([]float64, width)
	for i := range rows {
		for k, v := range row(i) {
			step := float64(v) - means[k]
			means[k] += step / float64(i+1)
			squares[k] += step * (float64(v) - means[k])
		}
	}
	for k, mean := range means {
		deviation := float32(math.Sqrt(squares[k] / float64(rows)))
		if deviation < 1e-30 { // its inverse would overflow
			deviation = 0
		}
		s.Mean, s.Deviation = append(s.Mean, float32(mean)), append(s.Deviation, deviation)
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
