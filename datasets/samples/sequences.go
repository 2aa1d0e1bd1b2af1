package samples

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/internal/seed"
)

// A Cut says how the steps of some series become samples.
type Cut struct {
	// EveryStep says that each step has its own label or targets. Otherwise those of the last step stand for all.
	EveryStep bool `json:"every_step,omitempty"`
	// Window, unless it is 0, cuts each series into samples of that many steps to train on. Each of them begins
	// with a run-in that is not scored: as many steps from before, as far as there are any. It needs EveryStep.
	// Predictions do not depend on these cuts: see [Set.Lookback].
	Window int `json:"window,omitempty"`
	// Forecast, unless it is 0, says that each step has the targets of the one so many steps later.
	// What is held out is then the end of each series, however many there are.
	Forecast int `json:"forecast,omitempty"`
}

// A timeline has the steps of a set of sequences, as the samples of a plain set, and the spans of
// them that are its samples.
type timeline struct {
	steps     *Set
	spans     []span
	starts    []int // the first step of each series
	window    int
	everyStep bool
	steady    bool // no target changes within a series, so a series' end would give its answer away
	forecasts bool
	longest   int
	moments   []uint64 // of each step, if a table has their times
}

// A span runs from its first step up to its end, and is scored from some step on.
type span struct{ series, first, scored, end int }

// An Extent is the number of a sequence's steps, and how many of them come before the first that is scored.
type Extent struct{ Steps, Unscored int }

// Sequences returns a set of sequences, whose steps are this set's samples: one series after
// another, with the given lengths.
func (s *Set) Sequences(lengths []int, cut Cut) (*Set, error) {
	switch total := lists.Sum(lengths, func(n int) int { return n }); {
	case s.time != nil || s.IsImages() || s.tokens > 0:
		return nil, errors.New("the samples are sequences, images or tokens, want one row of values for each step")
	case total != s.Len() || slices.Min(lengths) < 1:
		return nil, fmt.Errorf("the lengths sum to %d, want at least 1 each, and the %d steps that there are in all",
			total, s.Len())
	case cut.Window < 0 || cut.Window > 0 && !cut.EveryStep:
		return nil, fmt.Errorf("the window is %d, want 0, or more with a label or targets for every step", cut.Window)
	}
	t := &timeline{steps: s.packed(), window: cut.Window, everyStep: cut.EveryStep, steady: len(lengths) > 1}
	t.forecasts = cut.Forecast > 0
	start := 0
	for series, length := range lengths {
		end, window := start+length, min(cmp.Or(cut.Window, length), length)
		for from := start; from < end; from += window {
			sp := span{series, max(start, from-window), from, min(from+window, end)}
			if !cut.EveryStep {
				sp.scored = end - 1
			}
			t.spans, t.longest = append(t.spans, sp), max(t.longest, sp.end-sp.first)
		}
		for step := start + 1; step < end && t.steady; step++ {
			t.steady = s.Label(step) == s.Label(start) && slices.Equal(s.Targets(step), s.Targets(start))
		}
		t.starts, start = append(t.starts, start), end
	}
	return &Set{
		shape:    s.shape,
		features: s.features,
		classes:  s.classes,
		outputs:  s.outputs,
		time:     t,
		rows:     lists.Indices(len(t.spans)),
	}, nil
}

// packed returns the set with its samples stored densely, in their order.
func (s *Set) packed() *Set {
	packed, all := *s, lists.Indices(s.Len())
	if slices.Equal(s.rows, all) && s.sparse == nil && s.whole == nil {
		return s
	}
	packed.rows, packed.values, packed.sparse, packed.whole = all, make([]float32, s.Len()*s.columns()), nil, nil
	for i := range all {
		s.eachStored(i, func(column int, v float32) { packed.values[i*s.columns()+column] = v })
	}
	packed.labels, packed.targets = lists.Pick(s.labels, s.rows), lists.Flat(all, s.AllTargets)
	return &packed
}

// IsSequences reports whether the samples run in time.
func (s *Set) IsSequences() bool { return s.time != nil }

// EveryStep reports whether the samples are sequences with a label or targets for each step.
func (s *Set) EveryStep() bool { return s.time != nil && s.time.everyStep }

// Longest returns a number of steps that no sample exceeds, or 0 if they are no sequences.
func (s *Set) Longest() int {
	if s.time == nil {
		return 0
	}
	return s.time.longest
}

// Lookback returns the number of steps in a window with its run-in, or 0 if the set is not cut into windows.
// A network that learns from the set answers each step from that many.
func (s *Set) Lookback() int {
	if s.time == nil {
		return 0
	}
	return 2 * min(s.time.window, math.MaxInt/2)
}

// Trailing returns sequences that score the same steps in the same order, each as the last of the given number.
// A step with less of its series before it has what there is.
// The number 0, or a set without [Cut.EveryStep], gives the set itself.
func (s *Set) Trailing(steps int) *Set {
	if steps < 1 || !s.EveryStep() {
		return s
	}
	t := *s.time
	t.spans, t.longest = nil, 0
	for i := range s.rows {
		own := s.span(i)
		start := t.starts[own.series]
		for from := own.scored; from < own.end; {
			// The steps that reach back to the start of their series share one sequence.
			first := max(start, from+1-steps)
			end := first + min(steps, own.end-first)
			t.spans = append(t.spans, span{own.series, first, from, end})
			t.longest = max(t.longest, end-first)
			from = end
		}
	}
	trailing := *s
	trailing.time, trailing.rows = &t, lists.Indices(len(t.spans))
	return &trailing
}

func (s *Set) span(i int) span { return s.time.spans[s.rows[i]] }

// Extent returns that of sample i of a set of sequences.
func (s *Set) Extent(i int) Extent {
	sp := s.span(i)
	return Extent{sp.end - sp.first, sp.scored - sp.first}
}

// SeriesOf returns the number of the series that a sequence is, or is a window of.
func (s *Set) SeriesOf(i int) int { return s.span(i).series }

// Scored returns a plain set with a sample for each prediction that is scored: for each step of
// sequences with [Cut.EveryStep], for the last one of other sequences, for each token that has a label, and otherwise
// the set itself.
func (s *Set) Scored() *Set {
	if s.tokens > 0 {
		return s.scoredTokens()
	}
	return s.stepsFrom(func(sp span) int { return sp.scored })
}

// Steps returns a plain set with each step of the sequences once, or the set itself if they are none.
func (s *Set) Steps() *Set {
	if s.EveryStep() {
		return s.Scored()
	}
	return s.stepsFrom(func(sp span) int { return sp.first })
}

func (s *Set) stepsFrom(first func(span) int) *Set {
	if s.time == nil {
		return s
	}
	var steps []int
	for i := range s.rows {
		for step := first(s.span(i)); step < s.span(i).end; step++ {
			steps = append(steps, step)
		}
	}
	return s.time.steps.pick(steps)
}

// fillSteps repeats a sequence's last step beyond its end.
func (s *Set) fillSteps(x, targets []kernel.Lanes, samples []int, first int, c parallel.Cut) {
	spans, steps := lists.Map(samples, s.span), make([]int, len(samples))
	longest := slices.Max(lists.Map(spans, func(sp span) int { return sp.end - sp.first }))
	fill := func(x, targets []kernel.Lanes, step int) {
		for k, sp := range spans {
			steps[k] = min(sp.first+step, sp.end-1)
		}
		s.time.steps.FillTile(x, targets, steps)
	}
	frames := max(0, min(longest-first, len(x)/s.features))
	// A layer may work on all frames in place, so what stayed in the others would grow until it overflowed.
	clear(parallel.Slice(x[frames*s.features:], c))
	for frame, end := c.Range(frames); frame < end; frame++ {
		var wanted []kernel.Lanes
		if s.time.everyStep {
			wanted = kernel.Tile(targets, s.outputs, frame)
		}
		fill(kernel.Tile(x, s.features, frame), wanted, first+frame)
	}
	if !s.time.everyStep && targets != nil && c.Index == 0 {
		fill(nil, targets, longest)
	}
}

// manySeries are enough to hold out whole ones.
const manySeries = 10

// drawInTime returns about n of some windows: whole series if there are many or their targets are steady, and
// otherwise the end of each.
func (s *Set) drawInTime(samples []int, n int, randomSeed uint64) (drawn []int) {
	series := s.bySeries(samples)
	if s.time.steady && n > 0 {
		firsts := s.time.steps.pick(lists.Map(series, func(windows []int) int { return s.span(windows[0]).first }))
		count := max(1, portion(float64(n)/float64(len(samples)), len(series)))
		return slices.Concat(lists.Pick(series, firsts.draw(lists.Indices(len(series)), count, randomSeed))...)
	}
	if s.pick(samples).holdsOutEnds() {
		return s.drawEnds(samples, n)
	}
	for _, k := range seed.Stream(randomSeed, "even split").Perm(len(series)) {
		if len(drawn) < n {
			drawn = append(drawn, series[k]...)
		}
	}
	return drawn
}

// holdsOutEnds reports whether the samples are windows, of which the last in each series are to be
// held out. The set may be nil.
func (s *Set) holdsOutEnds() bool {
	if s == nil || !s.EveryStep() || s.time.steady {
		return false
	}
	series := len(s.bySeries(lists.Indices(s.Len())))
	return series < s.Len() && (s.time.forecasts || series < manySeries)
}

// drawEnds returns about n of some windows, from the end of each series. In a forecast, each series gives the same
// share of its own, and at least one, unless that is the first that it has.
func (s *Set) drawEnds(samples []int, n int) (drawn []int) {
	n, passed := min(n, len(samples)), 0
	for _, windows := range s.bySeries(samples) {
		passed += len(windows)
		count := n*passed/len(samples) - len(drawn)
		if s.time.forecasts && n > 0 {
			count = max(1, portion(float64(n)/float64(len(samples)), len(windows)))
			if first := s.span(windows[0]); first.first == first.scored {
				count = min(count, len(windows)-1)
			}
		}
		drawn = append(drawn, windows[len(windows)-count:]...)
	}
	return drawn
}

// bySeries returns some windows, which are in order, with those of each series together.
func (s *Set) bySeries(samples []int) (series [][]int) {
	for k, i := range samples {
		if k == 0 || s.span(i).series != s.span(samples[k-1]).series {
			series = append(series, nil)
		}
		series[len(series)-1] = append(series[len(series)-1], i)
	}
	return series
}

// A Place says where in its file a prediction belongs: its line and, in a sequence with a label for each, its step.
// Both count from 1. Series is the id of its series in a table.
type Place struct {
	Line, Step int
	Series     string
}

// Places returns that of each sample of [Set.Scored].
func (r Rows) Places() (places []Place) {
	if r.time == nil {
		return lists.Map(r.Lines, func(line int) Place { return Place{Line: line} })
	}
	start := 0
	for i := range r.rows {
		sp := r.span(i)
		if i == 0 || sp.series != r.span(i-1).series {
			start = sp.first
		}
		for step := sp.scored; step < sp.end; step++ {
			place := Place{Line: r.Lines[step]}
			if r.time.everyStep {
				place.Step = step - start + 1
			}
			if r.IDs != nil {
				place.Series = r.IDs[sp.series]
			}
			places = append(places, place)
		}
	}
	return places
}
