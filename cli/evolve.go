package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/runs"
)

func (a *app) evolve() *cobra.Command {
	var spec experiment.EvoSpec
	var folder experiment.Folder
	cmd := &cobra.Command{
		Use:   "evolve",
		Short: "Evolve a sparse agent, and analyze the best one",
		Long: `Evolve a sparse agent, and analyze the best one. Without flags: the maze of
Gerum et al. 2020 with severance, 1000 agents of 16 neurons, 5000 generations.
With --gym or --env: a small recurrent controller, by sep-cma-es.`,
		Example: `  coppice evolve --condition severance --generations 1000 --out runs/maze
  coppice evolve --gym Acrobot-v1
  coppice evolve --task cart-pole --method pgpe --generations 100 --prune gradual --edges 20
  coppice evolve --from runs/worm --task cart-pole --method open-es --generations 50`,
		Args: cobra.NoArgs,
	}
	addSettings(cmd, spec.Settings(a.catalog)...)
	folderFlags(cmd.Flags(), &folder)
	listFirst(cmd, "task", "gym", "env", "method", "condition", "generations", "population", "from", "graph")
	cmd.Flags().SortFlags = false
	cmd.AddCommand(a.evolveWiring())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.runEvolution(a.interruptible(cmd), spec, folder) }
	return cmd
}

func (a *app) runEvolution(ctx context.Context, spec experiment.EvoSpec, folder experiment.Folder) error {
	if err := checkOwnFolder(folder); err != nil {
		return err
	}
	bar := a.newProgress()
	r, err := a.catalog.Evolve(ctx, spec, experiment.Options{
		Folder: folder, Threads: a.threads, OnNote: bar.note,
		OnEssential: func(tried, edges int) { bar.update("edges tried for removal", int64(tried), int64(edges)) },
		OnGeneration: func(g evo.Generation, total int) {
			if g.Validated && (g.Number == 1 || g.Number%250 == 0 || total < 250) {
				bar.line("generation %*d/%d  training: best %s, mean %s  validation %s  sparsity %.2f", len(fmt.Sprint(total)), g.Number, total,
					score(g.Best.Training), score(g.Mean.Training), score(g.Best.Validation), g.Best.Sparsity)
			}
			bar.update("generations", int64(g.Number), int64(total))
		},
	})
	bar.clear()
	if err != nil {
		return withCheckpoint(err, r.Dir)
	}
	scores := func(o *evo.Outcome) string {
		if r.ValidationEpisodes == 0 {
			return score(o.Training)
		}
		return score(o.Training) + " and " + score(o.Validation)
	}
	defer a.warn(r.Warnings)
	return a.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "training score\t%s\n", beside(r.TrainDistance, r.TrainOptimum))
		if r.ValidationEpisodes > 0 {
			fmt.Fprintf(w, "validation score\t%s\n", beside(r.ValidationDistance, r.ValidationOptimum))
		}
		if r.Start != nil {
			fmt.Fprintf(w, "at the start\t%s\n", scores(r.Start))
		}
		if r.Recipe.From+r.Recipe.Graph != "" && r.InputNeurons != nil {
			fmt.Fprintf(w, "input neurons\t%s\n", strings.Join(r.InputNeurons, ", "))
			fmt.Fprintf(w, "output neurons\t%s\n", strings.Join(r.OutputNeurons, ", "))
		}
		fmt.Fprintf(w, "edges\t%d (sparsity %.2f), %.0f%% inhibitory\n", r.Edges, r.Sparsity, 100*r.InhibitoryShare)
		if r.Essential != nil {
			fmt.Fprintf(w, "essential edges\t%d, which score %s\n", r.EssentialEdges, scores(r.Essential))
		}
		showFront(w, r)
		if r.MsPerGeneration > 0 {
			fmt.Fprintf(w, "time\t%.1f ms a generation on %s kernels, to generation %d\n", r.MsPerGeneration, r.Kernel, r.Generations)
		}
		fmt.Fprintf(w, "model and pictures\t%s\n", r.Dir)
	})
}

// showFront lists the points of the front that no smaller agent matches, and says what reaches the goal.
func showFront(w io.Writer, r experiment.EvoResult) {
	var points []string
	for i, p := range r.Front {
		if !slices.ContainsFunc(r.Front[i+1:], func(q evo.Point) bool { return q.Validation >= p.Validation }) {
			points = append(points, fmt.Sprintf("%d: %s", p.Edges, score(p.Validation)))
		}
	}
	if len(points) > 1 {
		fmt.Fprintf(w, "validation score by edges\t%s\n", strings.Join(points, ", "))
	}
	switch {
	case r.Smallest != nil:
		fmt.Fprintf(w, "goal\t%g, reached with %d edges (%s)\n", *r.Goal, r.Smallest.Edges, runs.SmallestFile)
	case r.Goal != nil && r.ValidationDistance >= *r.Goal:
		fmt.Fprintf(w, "goal\t%g, reached\n", *r.Goal)
	case r.Goal != nil:
		fmt.Fprintf(w, "goal\t%g, not reached\n", *r.Goal)
	}
}

// score writes one with a decimal, or a small one with three digits.
func score(value float64) string {
	if math.Abs(value) < 10 {
		return fmt.Sprintf("%.3g", value)
	}
	return fmt.Sprintf("%.1f", value)
}

func beside(value, optimum float64) string {
	if optimum == 0 {
		return score(value)
	}
	return fmt.Sprintf("%s, of an optimum of %s", score(value), score(optimum))
}
