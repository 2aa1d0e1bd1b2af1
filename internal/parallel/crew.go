package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A crew is the set of helpers that serves one caller at a time.
type crew struct {
	current atomic.Pointer[loop]
	seats   []*atomic.Bool // whether a helper is running, for seats 1 and up
}

// idle holds the crews without a caller, the latest last. A caller that
// runs loop after loop thus meets the same helpers, still spinning.
var idle struct {
	sync.Mutex
	crews []*crew
}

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
		if !taken.Load() && cores.hire() {
			taken.Store(true)
			go c.help(i+1, taken)
		}
	}
}

// help works on the crew's loops until none has come for a while.
func (c *crew) help(seat int, taken *atomic.Bool) {
	defer taken.Store(false)
	defer cores.dismiss()
	var last *loop
	for idleSince := time.Now(); ; {
		for range spins {
			if l := c.current.Load(); l != nil && l != last && seat < len(l.shares) {
				l.work(seat)
				last, idleSince = l, time.Now()
			}
		}
		switch waited := time.Since(idleSince); {
		case waited > patience || cores.crowded():
			return
		case waited > courtesy:
			runtime.Gosched()
		}
	}
}
