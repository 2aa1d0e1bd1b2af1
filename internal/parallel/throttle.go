package parallel

import (
	"slices"
	"time"
)

const (
	// A trial times so many steps on each number of threads, and takes their median.
	trialSteps = 9
	// The trials end at a number that is this much slower than the best, since fewer threads would be slower still.
	hopeless = 1.5
	// Fewer threads must be faster by this factor, so that noise does not take cores away.
	worthwhile = 1.05
	// The choice then holds this many times as long as the trials took.
	holdFactor = 100
)

// A Throttle finds the number of threads on which a repeated step is fastest. The loops of a small network take a few
// microseconds, and many cores need longer than that to meet. It tries the most, half of that and so on down to two,
// and does so again now and then, since pruning changes the step.
type Throttle struct {
	most, threads int
	// In the trials: the times on the present number, the best number so far with its median, and the time spent.
	times         []time.Duration
	best          int
	least, trials time.Duration
	// holds is the time for which the choice still does.
	holds time.Duration
}

// NewThrottle returns one for the threads that a request for n gives.
func NewThrottle(n int) *Throttle { return &Throttle{most: Threads(n), threads: Threads(n)} }

// Threads returns the number for the next step.
func (t *Throttle) Threads() int { return t.threads }

// Took records the time of that step.
func (t *Throttle) Took(step time.Duration) {
	if t.most <= 2 || modeled != nil {
		return
	}
	if t.holds > 0 {
		if t.holds -= step; t.holds <= 0 {
			t.threads = t.most
		}
		return
	}
	if t.times, t.trials = append(t.times, step), t.trials+step; len(t.times) == trialSteps {
		t.endTrial()
	}
}

func (t *Throttle) endTrial() {
	slices.Sort(t.times)
	median := t.times[trialSteps/2]
	t.times = t.times[:0]
	if t.threads == t.most || worthwhile*float64(median) < float64(t.least) {
		t.best, t.least = t.threads, median
	}
	if t.threads > 2 && float64(median) < hopeless*float64(t.least) {
		t.threads = max(2, t.threads/2)
		return
	}
	t.threads, t.holds, t.trials = t.best, max(1, holdFactor*t.trials), 0
}
