package samples

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Scaling has a mean and a standard deviation for each of some values. A deviation
// of 0 marks a feature that never varied, which a network then ignores.
type Scaling struct {
	Mean      []float32 `json:"mean,omitempty"`
	Deviation []float32 `json:"deviation,omitempty"`
}

// Scalings returns the scalings of the features, and of a regression's targets, which are standardized. A table's
// schema has the rule, and data without one gets [AutoScaling]. They come from the training rows alone; for
// sequences, by channel. Images need none and get zero values, as do the features of tensors from 0 to 1.
func (d Data) Scalings() (features, targets Scaling) {
	if d.Train.IsImages() || d.Schema != nil && d.Schema.Pixels != nil {
		return features, targets
	}
	s := d.scaler()
	if d.Schema != nil || !s.isPixels() {
		features = s.scaling()
	}
	if d.Len() > d.Train.Len() { // a feature may vary beyond the preview
		features.Deviation = lists.Map(features.Deviation, func(deviation float32) float32 { return cmp.Or(deviation, 1) })
	}
	if scored := d.Train.Scored(); scored.labels == nil {
		targets = targetScaling(scored.targetSpreads())
	}
	for _, t := range d.Trends() { // so that its changes are of size 1, and add to its last value
		if features.Deviation[t.Channel] = t.Step; t.Relative { // a mean of the large series would round the small ones away
			features.Mean[t.Channel] = 0
		}
		if t.Target < 0 {
			continue
		}
		offset := d.Schema.Pasts()[t.Target].Offset
		targets.Mean[t.Target], targets.Deviation[t.Target] = float32(float64(features.Mean[t.Channel])+offset), t.Step
		features.Mean[t.Channel] = float32(float64(targets.Mean[t.Target]) - offset)
	}
	return features, targets
}

// targetScaling gives a target that has no values the scaling of the one with the median deviation.
func targetScaling(spreads []spread) (s Scaling) {
	known := lists.Filter(spreads, func(p spread) bool { return p.count > 0 })
	slices.SortFunc(known, func(a, b spread) int { return cmp.Compare(a.squares/float64(a.count), b.squares/float64(b.count)) })
	for _, p := range spreads {
		if p.count == 0 && known != nil {
			p = known[len(known)/2]
		}
		mean, deviation := p.moments(max(p.count, 1))
		s.Mean, s.Deviation = append(s.Mean, mean), append(s.Deviation, cmp.Or(deviation, 1))
	}
	return s
}

// DescribeScaling returns a note on how a table's numbers are scaled, unless all are standardized.
func (d Data) DescribeScaling() []string {
	if d.Schema == nil || d.Schema.Pixels != nil {
		return nil
	}
	s := d.scaler()
	var how string
	switch some := fmt.Sprintf("the %d of %d columns of numbers that are mostly zero", len(s.mostlyZero), len(s.numbers)); {
	case s.numbers == nil:
		return nil
	case s.rule == NoScaling:
		how = "left the numbers as they are"
	case s.rule == MaxScaling:
		how = "divided each column of numbers by its largest magnitude"
	case s.shared > 0:
		how = fmt.Sprintf("did not standardize %s, but divided them by %.3g or, if far from that, by their own typical value", some, s.shared)
	case s.mostlyZero != nil && s.set.IsSparse():
		how = "did not center " + some + ", so that zeros stay zeros"
	default:
		return nil
	}
	return []string{fmt.Sprintf("%s (--scaling %s)", how, s.rule)}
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
