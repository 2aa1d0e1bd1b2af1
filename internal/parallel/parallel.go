// Package parallel spreads a loop over cores with a delay of well under a
// microsecond, which a training step of a hundred microseconds needs.
//
// Waking a goroutine takes far longer than that, so helpers spin between loops
// and exit when no loop has come for a moment. Nothing has to be closed. The
// caller always works too and never waits for a helper to arrive, so a busy
// machine makes a loop serial rather than slow.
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
	// stall is a wait that is too long to be for work, and calm a time without one
	// that makes up for one.
	stall = time.Millisecond
	calm  = 30 * time.Millisecond
	// spins is the number of polls between two looks at the clock.
	spins = 512
)

// Threads returns the number of threads that a request for n gives: all that
// Go may use if n is zero or more than that.
func Threads(n int) int {
	limit := runtime.GOMAXPROCS(0)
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
	if threads > 1 {
		c := borrowCrew()
		defer c.release()
		if start := time.Now(); start.After(c.restsUntil) {
			c.run(start, threads, n, do)
			return
		}
	}
	for i := range n {
		do(i)
	}
}

func (c *crew) run(start time.Time, threads, n int, do func(i int)) {
	l := &loop{do: do, shares: make([]share, threads)}
	for seat := range l.shares {
		l.shares[seat].next.Store(int64(seat * n / threads))
		l.shares[seat].end = int64((seat + 1) * n / threads)
	}
	l.left.Store(int64(n))
	l.done.Add(1)
	c.start(l)
	own := l.work(0)
	worked := time.Since(start)
	if !l.spin() {
		l.done.Wait()
		if waited := time.Since(start) - worked; waited > stall && waited > 2*worked/time.Duration(max(own, 1)) {
			c.noteStall(start)
		}
	}
}

// noteStall hears that a helper lost its core in the middle of a loop. When that
// keeps happening, the crew rests, ever longer: on a busy machine its caller is
// faster alone.
func (c *crew) noteStall(loopStart time.Time) {
	c.stalls = min(max(c.stalls-int(loopStart.Sub(c.restsUntil)/calm), 0)+1, 8)
	c.restsUntil = time.Now()
	if c.stalls > 2 {
		c.restsUntil = c.restsUntil.Add(calm / 2 << (c.stalls - 3))
	}
}

// A loop is one call of For.
type loop struct {
	do     func(int)
	shares []share
	left   atomic.Int64 // iterations that have not returned yet
	done   sync.WaitGroup
}

// A share is one thread's stretch of a loop. It fills a cache line.
type share struct {
	next atomic.Int64
	end  int64
	_    [48]byte
}

// work runs the seat's own share, then whatever is left of the others.
func (l *loop) work(seat int) (finished int64) {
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
	return finished
}

// spin waits for the last iterations, and gives up if they take long: their
// thread may need this very core.
func (l *loop) spin() (done bool) {
	for start := time.Now(); time.Since(start) < patience; {
		for range spins {
			if l.left.Load() == 0 {
				return true
			}
		}
	}
	return false
}

// A crew is the set of helpers that serves one caller at a time.
type crew struct {
	current atomic.Pointer[loop]
	seats   []*atomic.Bool // whether a helper is running, for seats 1 and up

	stalls     int // the recent ones
	restsUntil time.Time
}

var (
	// idle holds the crews without a caller, the latest last. A caller that
	// runs loop after loop thus meets the same helpers, still spinning.
	idle struct {
		sync.Mutex
		crews []*crew
	}
	// helpers counts the running helpers of all crews.
	helpers atomic.Int64
)

func borrowCrew() *crew {
	idle.Lock()
	defer idle.Unlock()
	last := len(idle.crews) - 1
	if last < 0 {
		return new(crew)
	}
	c := idle.crews[last]
	idle.crews = idle.crews[:last]
	return c
}

func (c *crew) release() {
	c.current.Store(nil)
	idle.Lock()
	defer idle.Unlock()
	idle.crews = append(idle.crews, c)
}

// start publishes a loop and fills its empty seats, as far as there are cores.
func (c *crew) start(l *loop) {
	c.current.Store(l)
	for len(c.seats) < len(l.shares)-1 {
		c.seats = append(c.seats, new(atomic.Bool))
	}
	for i, taken := range c.seats[:len(l.shares)-1] {
		if !taken.Load() && helpers.Load() < int64(runtime.GOMAXPROCS(0)-1) {
			taken.Store(true)
			helpers.Add(1)
			go c.help(i+1, taken)
		}
	}
}

// help works on the crew's loops until none has come for a while.
func (c *crew) help(seat int, taken *atomic.Bool) {
	defer taken.Store(false)
	defer helpers.Add(-1)
	var last *loop
	for idleSince := time.Now(); ; {
		for range spins {
			if l := c.current.Load(); l != nil && l != last && seat < len(l.shares) {
				l.work(seat)
				last, idleSince = l, time.Now()
			}
		}
		switch waited := time.Since(idleSince); {
		case waited > patience:
			return
		case waited > courtesy:
			runtime.Gosched()
		}
	}
}
