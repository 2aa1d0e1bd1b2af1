package parallel

import (
	"slices"
	"time"
)

// handOver is about what it takes to start a loop on another core and to hear that it is done.
const handOver = time.Microsecond

// A Model estimates how a program would run on more cores than there are. It runs each loop on one, times its
// iterations, and deals those out. It knows nothing of caches or of the bandwidth of memory.
type Model struct {
	Cores int
	// Shared is the time in loops that have several threads, and Saved the part of it that the cores would take off.
	Shared, Saved time.Duration

	depth int
	// longest has the longest iteration without a loop of its own, in each step and in the present one.
	longest []time.Duration
}

var modeled *Model

// Start makes all loops count for the model until stop is called. Only one goroutine may run loops meanwhile.
func (m *Model) Start() (stop func()) {
	m.Reset()
	modeled = m
	return func() { modeled = nil }
}

// Reset forgets what has run so far.
func (m *Model) Reset() { *m = Model{Cores: m.Cores, longest: []time.Duration{0}} }

// EndStep ends one of the program's repeating steps.
func (m *Model) EndStep() { m.longest = append(m.longest, 0) }

// LongestPiece returns the longest iteration of a step, as the median over the steps.
func (m *Model) LongestPiece() time.Duration {
	return slices.Sorted(slices.Values(m.longest))[len(m.longest)/2]
}

func (m *Model) loop(threads, n int, do func(i int)) {
	ends, start, savedBefore := make([]time.Duration, threads), time.Now(), m.Saved
	m.depth++
	for i, before := 0, start; i < n; i++ {
		saved := m.Saved
		do(i)
		now := time.Now()
		if last := &m.longest[len(m.longest)-1]; m.Saved == saved {
			*last = max(*last, now.Sub(before))
		}
		ends[slices.Index(ends, slices.Min(ends))] += now.Sub(before) - (m.Saved - saved)
		before = now
	}
	spent := time.Since(start)
	m.Saved = savedBefore + spent - slices.Max(ends) - handOver
	if m.depth--; m.depth == 0 {
		m.Shared += spent
	}
}
