package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestEveryIterationRunsOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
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
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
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
	eventually("a helper outlived its loop", func() bool { return helpers.Load() == 0 })
}
