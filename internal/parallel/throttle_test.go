package parallel

import (
	"math/rand/v2"
	"testing"
	"time"
)

// runThrottled returns the share of its best speed that a step reaches, given its speed on each number of threads.
// Each step varies by a tenth, and one in twenty is held up.
func runThrottled(t *Throttle, steps int, speeds map[int]float64) float64 {
	random := rand.New(rand.NewPCG(1, 2))
	var spent, fastest float64
	for _, speed := range speeds {
		fastest = max(fastest, speed)
	}
	for range steps {
		step := 1 / speeds[t.Threads()]
		spent += step
		if step *= 0.95 + random.Float64()/10; random.IntN(20) == 0 {
			step *= 10
		}
		t.Took(time.Duration(step * float64(time.Millisecond)))
	}
	return float64(steps) / fastest / spent
}

// The speeds were measured on 16 cores.
var (
	smallNetwork = map[int]float64{2: 1.7, 4: 1, 8: 1, 16: 1}
	wormNetwork  = map[int]float64{2: 1.8, 4: 3, 8: 4.4, 16: 2.9}
	largeNetwork = map[int]float64{2: 1.9, 4: 3.6, 8: 6.3, 16: 8.7}
)

func TestAThrottleFindsTheFastestNumberOfThreads(t *testing.T) {
	for _, speeds := range []map[int]float64{smallNetwork, wormNetwork, largeNetwork} {
		if share := runThrottled(&Throttle{most: 16, threads: 16}, 10_000, speeds); share < 0.98 {
			t.Errorf("with the speeds %v it reaches %.3f of the best, want 0.98", speeds, share)
		}
	}
}

func TestAThrottleFollowsAStepThatChanges(t *testing.T) {
	throttle := &Throttle{most: 16, threads: 16}
	runThrottled(throttle, 100, largeNetwork)
	if share := runThrottled(throttle, 20_000, smallNetwork); share < 0.95 {
		t.Errorf("it reaches %.3f of the best speed, want 0.95", share)
	}
}
