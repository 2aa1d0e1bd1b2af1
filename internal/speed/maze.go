package speed

import (
	"context"
	"math"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/maze"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// mazeGenerations is the length of the maze workload, whatever the config says.
const mazeGenerations = 300

// measureMaze times the severance condition: selection, mutation, 1000 agents in
// ten mazes, and validation. A sample is one agent's walk through one training maze.
func measureMaze(ctx context.Context, c Config) (Result, error) {
	config := maze.Conditions()["severance"]
	config.Generations, config.Threads, config.Seed = mazeGenerations, c.Threads, c.Seed
	evolved, err := evo.Evolve(ctx, maze.Classic(), config)
	if err != nil {
		return Result{}, err
	}
	const walks = 1000 * 10
	rate := math.Round(walks / evolved.PerGeneration.Seconds())
	return Result{
		Workload: "maze", SamplesPerSecond: rate, Min: rate, Max: rate, MsPerGeneration: 1000 * evolved.PerGeneration.Seconds(),
		Edges: 144, Batch: walks, Threads: parallel.Threads(c.Threads), Kernel: kernel.Name(),
	}, nil
}
