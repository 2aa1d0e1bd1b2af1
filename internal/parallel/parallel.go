// Package parallel spreads a loop over cores with a delay of well under a
// microsecond, which a training step of a hundred microseconds needs.
//
// Waking a goroutine takes far longer than that, so helpers spin between loops
// and exit when no loop has come for a moment. Nothing has to be closed. The
// caller always works too and never waits for a helper to arrive, so a busy
// machine makes a loop serial rather than slow. When the process gets fewer cores
// than it has threads at work, some helpers stay away for a while.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// patience is how long a helper waits for the next loop before it exits.
	patience = 300 * time.Microsecond
	// courtesy is how long anyone spins before letting other goroutines run.
	courtesy = 50 * time.Microsecond
	// spins is the number of polls between two looks at the clock.
	spins = 512
)

// Threads returns the number of threads that a request for n gives: all that
// Go may use and there are processors for, if n is zero or more than that.
func Threads(n int) int {
	limit := min(runtime.GOMAXPROCS(0), int(processors.Load()))
	if modeled != nil {
		limit = modeled.Cores
	}
	if n <= 0 || n > limit {
		return limit
	}
	return n
}

// For calls do(0) to do(n-1), each once, on at most the given number of threads,
// and returns when all have returned.
//
// Each thread starts on its own stretch of the range, the same stretch in every
// call, so data stays in the cache of the core that last used it. A thread that
// finishes early takes work from the others.
func For(threads, n int, do func(i int)) {
	threads = min(threads, n)
	if threads > 1 && modeled != nil {
		modeled.loop(threads, n, do)
		return
	}
	if threads > 1 {
		threads = min(threads, cores.available())
	}
	if threads <= 1 {
		for i := range n {
			do(i)
		}
		return
	}
	l := newLoop(threads, n, do)
	c := borrowCrew()
	defer c.release()
	c.start(l)
	if l.work(0); !l.spin() {
		l.done.Wait()
	}
}

// A loop is one call of For.
type loop struct {
	do     func(int)
	shares []share
	left   atomic.Int64 // iterations that have not returned yet
	done   sync.WaitGroup
}

func newLoop(threads, n int, do func(i int)) *loop {
	l := &loop{do: do, shares: make([]share, threads)}
	for seat := range l.shares {
		l.shares[seat].next.Store(int64(seat * n / threads))
		l.shares[seat].end = int64((seat + 1) * n / threads)
	}
	l.left.Store(int64(n))
	l.done.Add(1)
	return l
}

// A share is one thread's stretch of a loop. It fills a cache line.
type share struct {
	next atomic.Int64
	end  int64
	_    [48]byte
}

// work runs the seat's own share, then whatever is left of the others.
func (l *loop) work(seat int) {
	var finished int64
	for k := range l.shares {
		s := &l.shares[(seat+k)%len(l.shares)]
		for s.next.Load() < s.end {
			if i := s.next.Add(1) - 1; i < s.end {
				l.do(int(i))
				finished++
			}
		}
	}
	if finished > 0 && l.left.Add(-finished) == 0 {
		l.done.Done()
	}
}

// spin waits for the last iterations, and gives up if they take long: their
// thread may need this very core.
func (l *loop) spin() (done bool) {
	if l.left.Load() == 0 {
		return true
	}
	for start := time.Now(); time.Since(start) < patience; {
		for range spins {
			if l.left.Load() == 0 {
				return true
			}
		}
	}
	return false
}
