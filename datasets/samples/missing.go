package samples

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A target value may be missing, as a neuron is that one animal's recording lacks. It is then NaN, and adds no loss.
// All values of a held-out column count as missing, so that nothing is learned from them.

// FromPartialTargets is [FromTargets] for targets of which some are missing. Those are NaN, and add no loss.
func FromPartialTargets(rows, targets [][]float32) (*Set, error) {
	filled := lists.Map(targets, func(row []float32) []float32 {
		return lists.Map(row, func(v float32) float32 {
			if isGap(v) {
				return 0
			}
			return v
		})
	})
	s, err := FromTargets(rows, filled)
	if err != nil {
		return nil, err
	}
	for i, v := range slices.Concat(targets...) {
		if isGap(v) {
			s.targets[i], s.lacksTargets = gap, true
		}
	}
	return s, nil
}

// LacksTargets reports whether some target values may be missing.
func (s *Set) LacksTargets() bool {
	if s.time != nil {
		return s.time.steps.LacksTargets()
	}
	return s.lacksTargets || s.table != nil && slices.ContainsFunc(s.table.Targets, func(c Column) bool { return c.HeldOut })
}

// Targets returns a copy of the target values of sample i, or nil if the set has labels. A missing one is NaN.
func (s *Set) Targets(i int) []float32 {
	targets := s.AllTargets(i)
	if table := s.Table(); table != nil && len(table.Targets) == len(targets) {
		for k, c := range table.Targets {
			if c.HeldOut {
				targets[k] = gap
			}
		}
	}
	return targets
}

// AllTargets is [Set.Targets] with the values of the held-out columns too.
func (s *Set) AllTargets(i int) []float32 {
	if s.time != nil {
		return s.time.steps.AllTargets(s.span(i).end - 1)
	}
	if s.targets == nil {
		return nil
	}
	return slices.Clone(row(s.targets, s.outputs, s.rows[i]))
}

// WithoutTargets returns the samples of a table with those of its targets held out that a function picks.
// It returns nil if that leaves none.
func (s *Set) WithoutTargets(picks func(Column) bool) *Set {
	own := *s
	if s.time != nil {
		own.time = new(*s.time)
		if own.time.steps = s.time.steps.WithoutTargets(picks); own.time.steps == nil {
			return nil
		}
		return &own
	}
	own.table = new(*s.table)
	own.table.Targets = lists.Map(s.table.Targets, func(c Column) Column {
		c.HeldOut = c.HeldOut || picks(c)
		return c
	})
	if !slices.ContainsFunc(own.table.Targets, func(c Column) bool { return !c.HeldOut }) {
		return nil
	}
	return &own
}

// hideHeldOut marks those columns as missing in a tile of targets.
func (s *Set) hideHeldOut(targets []kernel.Lanes) {
	for k := 0; s.table != nil && k < min(len(targets), len(s.table.Targets)); k++ {
		for lane := 0; s.table.Targets[k].HeldOut && lane < kernel.Width; lane++ {
			targets[k][lane] = gap
		}
	}
}

// targetSpreads sums up the known values of each target in a plain set.
func (s *Set) targetSpreads() []spread {
	spreads := make([]spread, s.outputs)
	for i := range s.Len() {
		for k, v := range s.Targets(i) {
			if !isGap(v) {
				spreads[k].add(v)
			}
		}
	}
	return spreads
}

// Means returns that of each target's known values, which is NaN if it has none.
func (s *Set) Means() []float64 {
	return lists.Map(s.Scored().targetSpreads(), func(p spread) float64 {
		if p.count == 0 {
			return math.NaN()
		}
		return p.mean
	})
}

// Variance returns the mean squared distance of some samples' known target values from
// the means of the whole set: the loss of always predicting those. It is 0 for labels.
func (s *Set) Variance(samples []int) float64 {
	if s.time != nil {
		scored := s.pick(samples).Scored()
		return scored.Variance(lists.Indices(scored.Len()))
	}
	if s.targets == nil {
		return 0
	}
	return s.pick(samples).SquaredError(s.Means())
}

// SquaredError returns the mean one of always predicting some values. It passes over whatever is missing on either side.
func (s *Set) SquaredError(always []float64) float64 {
	var squares, count float64
	for k, p := range s.Scored().targetSpreads() {
		if shift := p.mean - always[k]; !math.IsNaN(shift) {
			squares, count = squares+p.squares+float64(p.count)*shift*shift, count+float64(p.count)
		}
	}
	return squares / max(count, 1)
}

// HoldOutTargets marks the columns that are scored and not learned: those of some neurons, and those that
// have no value in the training rows. The schema of an earlier model, or nil, tells what that has learned.
func (d *Data) HoldOutTargets(neurons []string, like *Schema) error {
	s := d.Schema
	for _, c := range s.Features {
		if slices.Contains(neurons, c.Neuron) && strings.EqualFold(c.Name, c.Neuron) && !s.Time.IsForecast() {
			return fmt.Errorf("--hold-out names %s, whose trace is a stimulus: want it in --target or --ignore too", c.Neuron)
		}
	}
	if neurons == nil && !d.Train.LacksTargets() {
		return nil
	}
	s.Targets = slices.Clone(s.Targets)
	for k := range s.Targets {
		s.Targets[k].HeldOut = false
	}
	means, mayHold := d.Train.Means(), func(k int) bool { return like == nil || like.Targets[k].HeldOut }
	named := lists.Filter(lists.Indices(len(s.Targets)), func(k int) bool { return slices.Contains(neurons, s.Targets[k].Neuron) })
	if neurons != nil && named == nil {
		return fmt.Errorf("--hold-out names %s, want some of the recorded neurons: %s", suggest.Some(neurons), suggest.Some(ColumnNames(s.Targets)))
	}
	for _, k := range named {
		if !mayHold(k) {
			return fmt.Errorf("--hold-out names %s, want neurons that the earlier model has not learned from", s.Targets[k].Neuron)
		}
		s.Targets[k].HeldOut = true
	}
	var unseen []string
	for k, c := range s.Targets {
		if math.IsNaN(means[k]) && !c.HeldOut && mayHold(k) {
			s.Targets[k].HeldOut, unseen = true, append(unseen, c.Name)
		}
	}
	if like != nil {
		d.noteLearned(like)
	}
	if unseen != nil {
		d.Notes = append(d.Notes, fmt.Sprintf("%d targets have no value in the training rows, and so are held out: %s",
			len(unseen), suggest.Some(unseen)))
	}
	if !slices.ContainsFunc(d.Train.Means(), func(mean float64) bool { return !math.IsNaN(mean) }) {
		return fmt.Errorf("all %d targets are held out or have no value in the training rows, want some to learn from", len(s.Targets))
	}
	return nil
}

// NewlyLearned returns the targets that an earlier schema with as many holds out, and this one does not.
func (s *Schema) NewlyLearned(earlier *Schema) []int {
	return lists.Filter(lists.Indices(len(s.Targets)), func(k int) bool { return earlier.Targets[k].HeldOut && !s.Targets[k].HeldOut })
}

// noteLearned tells of those.
func (d *Data) noteLearned(like *Schema) {
	if learned := ColumnNames(lists.Pick(d.Schema.Targets, d.Schema.NewlyLearned(like))); len(learned) > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("the model now learns from %d targets that it has held out so far, as --hold-out does not "+
			"name them again: %s", len(learned), suggest.Some(learned)))
	}
}
