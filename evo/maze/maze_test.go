package maze_test

import (
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/maze"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func TestEveryMazeCanBeCrossed(t *testing.T) {
	classic, andBack := maze.Classic(), maze.ThereAndBack()
	for i := range 200 {
		if there, back := classic.Maze(i).Optimum(math.MaxInt), andBack.Maze(i).Optimum(math.MaxInt); there != 397 || back != 114 {
			t.Fatalf("maze %d can be walked for %d columns, and for %d there and back; want 397 and 114", i, there, back)
		}
	}
	if _, optimum := classic.Optimum(); math.Abs(optimum-208) > 6 {
		t.Errorf("the mean optimum is %v, want about 208", optimum)
	}
}

// simulate is one agent in one maze, as the paper describes it, in plain loops.
func simulate(m *maze.Maze, l *layers.Recurrent, compass, andBack bool) (distance, activity float64) {
	x, y, heading, returning := 1, 11, 0, false
	dx, dy, out := []int{1, 0, -1, 0}, []int{0, 1, 0, -1}, l.Dynamics().OutputNeurons
	state := make([]float32, 16)
	for range 400 {
		for i, turn := range []int{1, 0, 3} {
			h, free := (heading+turn)%4, 0
			for free < 10 && !m.Wall(x+(free+1)*dx[h], y+(free+1)*dy[h]) {
				free++
			}
			state[i] = float32(free)
		}
		if compass {
			clear(state[3:7])
			state[3+heading] = 1
		}
		next, blocked := make([]float32, 16), state[1] == 0
		for i, e := range l.Wiring().All() {
			next[e.Target] += l.Weights().Values()[i] * state[e.Source]
		}
		for i := range next {
			state[i] = min(max(next[i], 0), 1e9)
			activity += float64(state[i]) / (400 * 16)
		}
		switch ahead, right, left := state[out[0]], state[out[1]], state[out[2]]; {
		case ahead < max(right, left) && right >= left:
			heading = (heading + 3) % 4
		case ahead < max(right, left):
			heading = (heading + 1) % 4
		case !blocked:
			x, y = x+dx[heading], y+dy[heading]
			returning = returning || andBack && x == 58
		}
	}
	if returning {
		return float64(57 + 58 - x), activity
	}
	return float64(x - 1), activity
}

// unbatched hides a world's batched form.
type unbatched struct{ evo.Environment }

func TestTheFastPathAgreesWithAPlainSimulation(t *testing.T) {
	for i, world := range []*maze.World{maze.Classic(), maze.NoCompass(), maze.ThereAndBack()} {
		evolved := Must(evo.Evolve(t.Context(), world, evo.Config{Generations: 25, Population: 100, Sever: 0.01, Seed: 2}))
		var want evo.Outcome
		var roots, activities []float64
		for n := range 110 {
			distance, activity := simulate(world.Maze(n), evolved.Best.Layers()[0].(*layers.Recurrent), i != 1, i == 2)
			if n >= 10 {
				want.Validation += distance / 100
				continue
			}
			want.Training, roots, activities = want.Training+distance/10, append(roots, math.Sqrt(distance)), append(activities, activity)
		}
		for _, root := range roots {
			want.Fitness += root / 10
		}
		want.Fitness = want.Fitness*want.Fitness - slices.Max(activities)
		agrees := func(t *testing.T, got evo.Outcome) {
			t.Helper()
			Near(t, "outcome", []float64{got.Fitness, got.Training, got.Validation}, []float64{want.Fitness, want.Training, want.Validation}, 1e-5)
		}
		agrees(t, evolved.History[24].Best)
		OnEachKernel(t, func(t *testing.T) {
			for _, env := range []evo.Environment{world, unbatched{world}} {
				agrees(t, Must(Must(evo.NewSubject(env, evolved.Best, 0)).Outcome(t.Context())))
			}
		})
		if first := evolved.History[0]; i != 1 && want.Training <= first.Best.Training {
			t.Errorf("%s: the best distance went from %v to %v", world.Task().Name, first.Best.Training, want.Training)
		}
	}
}
