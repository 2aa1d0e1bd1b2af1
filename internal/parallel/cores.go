package parallel

import (
	"cmp"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// period is the time between two reviews. It is that of a container's CPU quota, so that each review sees any throttling.
	period = 100 * time.Millisecond
	// After a shortage the limit holds for a period, and after each further one for twice as long, up to this.
	longestHold = 32 * period
	// A shortage is more than this part of a core, and more than this share of all that were wanted.
	leastShortage, leastShare = 0.35, 0.1
)

// A governor keeps the helpers to the cores that the process really gets. Whoever works or spins wants a whole core, so if the
// process has used less time than that, other processes or a quota have the rest. Spinning then only takes from those that work.
type governor struct {
	helpers, limit atomic.Int64 // the latter is of threads, or 0 for none
	due            atomic.Int64 // the time of the next review

	mu sync.Mutex
	// Since the last review: the time in which there was some helper, and that of all helpers together.
	busy, helped      time.Duration
	changed, reviewed time.Duration
	used              time.Duration // by the process, at that review
	hold, heldUntil   time.Duration
}

var (
	cores governor
	epoch = time.Now()
)

// available returns the number of threads that may work at once.
func (g *governor) available() int {
	if now := time.Since(epoch); now > time.Duration(g.due.Load()) && g.mu.TryLock() {
		g.review(now, processTime())
		g.mu.Unlock()
	}
	return g.threads()
}

// processors counts those that the process may run on, however many threads Go is told to use.
var processors atomic.Int64

func init() { processors.Store(int64(runtime.NumCPU())) }

func (g *governor) threads() int { return int(cmp.Or(g.limit.Load(), processors.Load())) }

func (g *governor) crowded() bool { return int(g.helpers.Load()) >= g.threads() }

// hire counts in another helper, if there is a core for it.
func (g *governor) hire() bool {
	if g.helpers.Load()+1 >= int64(min(g.threads(), runtime.GOMAXPROCS(0))) {
		return false
	}
	g.change(1)
	return true
}

func (g *governor) dismiss() { g.change(-1) }

func (g *governor) change(helpers int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.account(time.Since(epoch))
	g.helpers.Add(helpers)
}

func (g *governor) account(now time.Duration) {
	if n := g.helpers.Load(); n > 0 && now > g.changed {
		g.busy, g.helped = g.busy+now-g.changed, g.helped+time.Duration(n)*(now-g.changed)
	}
	g.changed = max(g.changed, now)
}

// review sets the limit from the processor time that the process has used so far, which is 0 if that is not known.
func (g *governor) review(now, used time.Duration) {
	g.account(now)
	alone := now - g.reviewed - g.busy
	if g.busy > alone && used > 0 {
		wanted, got := 1+g.helped.Seconds()/g.busy.Seconds(), (used-g.used-alone).Seconds()/g.busy.Seconds()
		if wanted-got > max(leastShortage, leastShare*wanted) {
			g.hold = min(max(2*g.hold, period), longestHold)
			g.heldUntil = now + g.hold
			g.limit.Store(int64(max(1, min(math.Round(got), math.Ceil(wanted)-1))))
		} else if g.limit.Load() == 0 {
			g.hold /= 2
		}
	}
	if now >= g.heldUntil {
		g.limit.Store(0)
	}
	g.busy, g.helped, g.reviewed, g.used = 0, 0, now, used
	g.due.Store(int64(now + period))
}
