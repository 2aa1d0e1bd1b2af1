package samples

import (
	"fmt"
	"math"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Magnitudes are the least and the greatest of some values, without their signs.
type Magnitudes [2]float64

// farOff is the factor beyond which a series is of another size than those that a model has learned.
const farOff = 10

// magnitudesIn returns those of a target's past, in some frames. It allocates nothing.
func (s *Schema) magnitudesIn(frames []float32, target int) Magnitudes {
	width, m := lists.Sum(s.Features, Column.Width), Magnitudes{math.Inf(1), 0}
	fromEnd := len(s.Targets) - target // as an amount without gaps is one feature
	for i := width - fromEnd; i < len(frames); i += width {
		size := math.Abs(float64(frames[i]) + s.Features[len(s.Features)-fromEnd].Offset)
		m = Magnitudes{min(m[0], size), max(m[1], size)}
	}
	return m
}

// frames returns the features of the scored steps, one after another.
func (s *Set) frames() []float32 {
	steps := s.Scored()
	return lists.Flat(lists.Indices(steps.Len()), steps.Sample)
}

// NoteMagnitudes stores those of a forecast's targets in the training rows, besides any of an earlier schema. A new model
// stores none for a relative trend, which takes series of any size.
func (d Data) NoteMagnitudes(earlier *Schema) {
	pasts := d.Schema.Pasts()
	if pasts == nil || d.Train.Classes() != nil {
		return
	}
	all, frames := map[string]Magnitudes{}, d.Train.frames()
	for k, target := range d.Schema.Targets {
		all[target.Name] = d.Schema.magnitudesIn(frames, k)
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

// CheckMagnitudes returns an error if, in the frames of one series, all values of a target lie far from those that a
// forecast has learned. The schema may be nil.
func (s *Schema) CheckMagnitudes(frames []float32) error {
	if s == nil || !s.Time.IsForecast() || len(s.Features) < len(s.Targets) || len(frames) == 0 {
		return nil
	}
	for k, target := range s.Targets {
		learned, isKnown := s.Time.Magnitudes[target.Name]
		if own := s.magnitudesIn(frames, k); isKnown && (own[1]*farOff < learned[0] || own[0] > learned[1]*farOff) {
			return fmt.Errorf("column %q has sizes from %.3g to %.3g, while the model has learned from %.3g to %.3g",
				target.Name, own[0], own[1], learned[0], learned[1])
		}
	}
	return nil
}

// CheckMagnitudes is [Schema.CheckMagnitudes] for each series.
func (r Rows) CheckMagnitudes(s *Schema) error {
	if s.Time.Magnitudes == nil {
		return nil
	}
	for series, windows := range r.bySeries(lists.Indices(r.Len())) {
		if err := s.CheckMagnitudes(r.pick(windows).frames()); err != nil && r.IDs != nil {
			return fmt.Errorf("series %q: %w", r.IDs[series], err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
