package maze

import (
	"math"
	"slices"
	"sync"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/seed"
)

// The numbers of mazes. The paper validates on ten, whose mean is noisy.
const training, validation = 10, 100

// A World is a task on fixed mazes, the same for every seed. It is an evo.Environment.
type World struct {
	name             string
	width            int
	compass, andBack bool
	first            *Maze
	grids            [training + validation]func() *kernel.Grid
	fresh            *recentGrids
}

// recentGrids keeps those of fresh mazes, which all tiles of a generation ask for.
type recentGrids struct {
	sync.Mutex
	grids map[int]func() *kernel.Grid
}

func (w *World) grid(number int) *kernel.Grid {
	if number < len(w.grids) {
		return w.grids[number]()
	}
	const most = 256
	w.fresh.Lock()
	grid, ok := w.fresh.grids[number]
	if !ok {
		if len(w.fresh.grids) == most {
			clear(w.fresh.grids)
		}
		grid = sync.OnceValue(func() *kernel.Grid { return w.Maze(number).grid() })
		w.fresh.grids[number] = grid
	}
	w.fresh.Unlock()
	return grid()
}

func newWorld(w World) *World {
	w.first, w.fresh = w.Maze(0), &recentGrids{grids: map[int]func() *kernel.Grid{}}
	for i := range w.grids {
		w.grids[i] = sync.OnceValue(func() *kernel.Grid { return w.Maze(i).grid() })
	}
	return &w
}

// Classic returns the paper's task: to get as far as possible through 400 columns.
func Classic() *World { return newWorld(World{name: "maze", width: 400, compass: true}) }

// NoCompass returns the paper's task without the four inputs for the heading,
// so that an agent has to remember its turns.
func NoCompass() *World { return newWorld(World{name: "maze-no-compass", width: 400}) }

// ThereAndBack returns the task of reaching the end of a maze of 60 columns and
// then its start. No input says which of the two is the goal.
func ThereAndBack() *World {
	return newWorld(World{name: "maze-there-and-back", width: 60, compass: true, andBack: true})
}

// Conditions returns the six conditions of the paper's table 1, by name.
func Conditions() map[string]evo.Config {
	return map[string]evo.Config{
		"control":               {},
		"severance":             {Sever: 0.01, Reconnect: 0.01},
		"severance-low":         {Sever: 0.001, Reconnect: 0.001},
		"severance-no-mutation": {Sever: 0.01, Reconnect: 0.01, Rate: evo.Off},
		"severance-reward":      {Sever: 0.01, Reconnect: 0.01, SparsityReward: 0.1},
		"reward":                {SparsityReward: 0.1},
	}
}

// Task implements evo.Environment. A score is the distance in columns. The
// fitness is the squared mean root of the distances, less the highest activity.
func (w *World) Task() evo.Task {
	inputs := []string{"free left", "free ahead", "free right"}
	if w.compass {
		inputs = append(inputs, "east", "north", "west", "south")
	}
	return evo.Task{
		Name: w.name, Inputs: inputs, Outputs: []string{"go ahead", "turn right", "turn left"},
		Steps: Steps, Training: training, Validation: validation, Endless: true,
		Fitness: func(distances, activities []float64) float64 {
			var root float64
			for _, d := range distances {
				root += math.Sqrt(d) / float64(len(distances))
			}
			return root*root - slices.Max(activities)
		},
	}
}

// Maze returns the maze of an episode. Numbers beyond the task's give further mazes.
func (w *World) Maze(number int) *Maze {
	return generate(w.width, w.andBack, seed.Stream(0, "maze", number))
}

// Optimum returns the mean distance of the best possible actions, on the
// training mazes and on the validation mazes.
func (w *World) Optimum() (onTraining, onValidation float64) {
	var sums [2]float64
	for i := range w.grids {
		sums[min(i/training, 1)] += float64(w.Maze(i).Optimum(Steps))
	}
	return sums[0] / training, sums[1] / validation
}

// Episode implements evo.Environment.
func (w *World) Episode(number int) evo.Episode { return w.Walk(number) }

// A Walk is an evo.Episode that records its path.
type Walk struct {
	Maze *Maze
	// Path has the first pose, and the one after each step.
	Path []Pose
}

// Walk starts a walk through one of the mazes.
func (w *World) Walk(number int) *Walk { return &Walk{w.Maze(number), []Pose{start}} }

func (w *Walk) pose() Pose { return w.Path[len(w.Path)-1] }

// Observe implements evo.Episode.
func (w *Walk) Observe(inputs []float32) {
	clear(inputs)
	for i, free := range w.Maze.look(w.pose()) {
		inputs[i] = float32(free)
	}
	if compass := inputs[3:]; len(compass) > 0 {
		compass[w.pose().Heading] = 1
	}
}

// Act implements evo.Episode. The largest output wins, and of equal ones the first.
func (w *Walk) Act(outputs []float32) (done bool, err error) {
	next := []Pose{w.Maze.ahead(w.pose()), w.pose().turned(-1), w.pose().turned(1)}
	w.Path = append(w.Path, next[max(0, slices.Index(outputs, slices.Max(outputs)))])
	return false, nil
}

// Score implements evo.Episode.
func (w *Walk) Score() float64 { return float64(w.Maze.distance(w.pose())) }

// Batch implements evo.Batcher.
func (w *World) Batch(numbers [evo.BatchEpisodes]int) evo.Batch {
	var grids [evo.BatchEpisodes]*kernel.Grid
	for g, number := range numbers {
		grids[g] = w.grid(number)
	}
	return batch{kernel.NewWalkers(grids, w.first.state(start)), w.first}
}

type batch struct {
	walkers *kernel.Walkers
	maze    *Maze // all mazes of a world number their states and score their poses alike
}

func (b batch) Observe(inputs []evo.Values) { b.walkers.Sense(inputs) }

func (b batch) Act(outputs []evo.Values) error {
	b.walkers.Move(outputs)
	return nil
}

func (b batch) Scores(scores *[evo.BatchEpisodes][evo.BatchAgents]float64) {
	for g := range scores {
		for k := range scores[g] {
			scores[g][k] = float64(b.maze.distance(b.maze.pose(b.walkers.State(g, k))))
		}
	}
}
