package parallel

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// pretend makes it seem that there are n processors.
func pretend(t *testing.T, n int) {
	procs, before := runtime.GOMAXPROCS(n), processors.Swap(int64(n))
	t.Cleanup(func() { runtime.GOMAXPROCS(procs); processors.Store(before) })
}

func TestEveryIterationRunsOnce(t *testing.T) {
	pretend(t, 5)
	var callers sync.WaitGroup
	for threads := range 7 {
		callers.Go(func() {
			for n := range 60 {
				calls := make([]int, n*3)
				For(threads, n, func(i int) {
					For(2, 3, func(j int) { calls[i*3+j]++ })
				})
				for i, c := range calls {
					if c != 1 {
						t.Errorf("%d threads, %d iterations: iteration %d ran %d times", threads, n, i, c)
					}
				}
			}
		})
	}
	callers.Wait()
}

func TestHelpersJoinAndLeave(t *testing.T) {
	pretend(t, 2)
	eventually := func(what string, holds func() bool) {
		for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal(what)
			}
		}
	}
	eventually("two iterations never overlapped", func() bool {
		var running atomic.Int32
		var overlapped atomic.Bool
		For(2, 2, func(int) {
			if running.Add(1) == 2 {
				overlapped.Store(true)
			}
			time.Sleep(5 * time.Millisecond)
			running.Add(-1)
		})
		return overlapped.Load()
	})
	eventually("a helper outlived its loop", func() bool { return cores.helpers.Load() == 0 })
}

func TestHelpersKeepToTheCoresThatTheProcessGets(t *testing.T) {
	pretend(t, 8)
	var g governor
	var now, used time.Duration
	// run lets all threads spin for some periods on a machine that grants some cores, and returns their mean number.
	run := func(periods int, granted float64) (threads float64) {
		for range periods {
			g.helpers.Store(int64(g.threads() - 1))
			threads += float64(g.threads()) / float64(periods)
			now, used = now+period, used+time.Duration(min(granted, float64(g.threads()))*float64(period))
			g.review(now, used)
		}
		return threads
	}
	for _, granted := range []float64{8, 7.5, 3, 1, 0.5, 8} {
		run(40, granted)
		if got, want := run(100, granted), max(1, math.Round(granted)); got < want-0.01 || got > want+0.3 {
			t.Errorf("with %v cores there are %.2f threads, want about %v", granted, got, want)
		}
	}
}

func TestAModelDealsOutTheIterations(t *testing.T) {
	const unit = 20 * time.Millisecond
	m := Model{Cores: 4}
	defer m.Start()()
	start := time.Now()
	For(2, 2, func(int) { For(Threads(0), 4, func(int) { time.Sleep(unit) }) })
	if spent := time.Since(start); m.Saved < 6*unit || spent-m.Saved < unit || m.Shared < 8*unit || m.LongestPiece() < unit {
		t.Errorf("eight iterations of %v took %v, and the model has %+v: want all but one saved", unit, spent, m)
	}
}
