package datasets

import (
	"math"
	"slices"
)

// A Scaling has a mean and a standard deviation for each of some values.
type Scaling struct {
	Mean      []float32 `json:"mean,omitempty"`
	Deviation []float32 `json:"deviation,omitempty"`
}

// Scalings returns the scalings of a table's features and, for a regression, its
// targets, from the training rows alone. Other data needs none, and gets zero values.
func (d Data) Scalings() (features, targets Scaling) {
	if d.Schema == nil {
		return features, targets
	}
	features = fitScaling(d.Train.Len(), d.Train.Sample)
	at := 0
	for _, c := range d.Schema.Features {
		if c.Categories != nil { // they stay 0 or 1, or a rare one would be huge
			clear(features.Mean[at:][:c.width()])
			copy(features.Deviation[at:], slices.Repeat([]float32{1}, c.width()))
		}
		at += c.width()
	}
	if d.Train.labels == nil {
		targets = fitScaling(d.Train.Len(), d.Train.Targets)
	}
	return features, targets
}

// fitScaling is Welford's method. A value that never varies gets the deviation 1.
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
		if deviation < 1e-30 {
			deviation = 1
		}
		s.Mean, s.Deviation = append(s.Mean, float32(mean)), append(s.Deviation, deviation)
	}
	return s
}
