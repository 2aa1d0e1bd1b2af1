package samples

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Evened returns the sets that a forecast learns from, with the series of some channels brought to one size: that at
// which their last values miss their targets by as much as those of all series did. A model of relative trends answers
// such series as it does the true ones, and each then counts alike in its loss. The schema and validation may be nil.
func (s *Schema) Evened(channels []int, train, validation *Set) (_, _ *Set) {
	if channels == nil {
		return train, validation
	}
	if validation != nil && !slices.Equal(validation.time.starts, train.time.starts) { // of another table
		train, _ = s.Evened(channels, train, nil)
		validation, _ = s.Evened(channels, validation, nil)
		return train, validation
	}
	for k, past := range s.Pasts() {
		if !slices.Contains(channels, past.Channel) {
			continue
		}
		factors := evenFactors(k, past, train, validation)
		train, validation = train.resized(k, past, factors), validation.resized(k, past, factors)
	}
	return train, validation
}

// evenFactors returns what each series of some sets, which are parts of one table or nil, is to be multiplied by.
func evenFactors(target int, past Past, sets ...*Set) []float64 {
	misses := make([][]float64, len(sets[0].time.starts))
	for _, set := range lists.Filter(sets, func(set *Set) bool { return set != nil }) {
		for i := range set.Len() {
			sp, steps := set.span(i), set.time.steps
			for step := sp.scored; step < sp.end; step++ {
				if miss := past.Miss(steps.Sample(step), steps.Targets(step)[target]); !math.IsNaN(miss) {
					misses[sp.series] = append(misses[sp.series], miss)
				}
			}
		}
	}
	common := rootMeanSquare(slices.Concat(misses...))
	return lists.Map(misses, func(own []float64) float64 {
		if size := rootMeanSquare(own); size > 0 {
			return common / size
		}
		return 1
	})
}

// resized returns the set, which may be nil, with a target and its past multiplied by the factor of each series.
func (s *Set) resized(target int, past Past, factors []float64) *Set {
	if s == nil {
		return nil
	}
	return s.withSteps(func(steps *Set) {
		steps.values, steps.targets = slices.Clone(steps.values), slices.Clone(steps.targets)
		ends := append(slices.Clone(s.time.starts[1:]), steps.Len())
		for series, factor := range factors {
			for step := s.time.starts[series]; step < ends[series]; step++ {
				value, wanted := &row(steps.values, steps.columns(), step)[past.Place], &row(steps.targets, steps.outputs, step)[target]
				*value, *wanted = float32(factor*float64(*value)), float32(past.Offset+factor*(float64(*wanted)-past.Offset))
			}
		}
	})
}
