package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/experiment"
)

func (a *app) evolve() *cobra.Command {
	var spec experiment.EvoSpec
	var folder experiment.Folder
	cmd := &cobra.Command{
		Use:   "evolve",
		Short: "Evolve a sparse agent, and analyze the best one",
		Long: `Evolve a sparse agent, and analyze the best one. Without flags: the maze of
Gerum et al. 2020 with severance, 1000 agents of 16 neurons, 5000 generations.`,
		Example: `  coppice evolve --condition severance --generations 1000 --out runs/maze
  coppice evolve --task cart-pole --generations 30
  coppice evolve --from runs/worm --task cart-pole --population 100 --generations 50`,
		Args: cobra.NoArgs,
	}
	addSettings(cmd, spec.Settings(a.catalog)...)
	folderFlags(cmd.Flags(), &folder)
	cmd.Flags().SortFlags = false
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
		OnEssential: func(tried, edges int) { bar.update("edges tried for being essential", int64(tried), int64(edges)) },
		OnGeneration: func(g evo.Generation, total int) {
			if g.Validated && (g.Number == 1 || g.Number%250 == 0) {
				bar.line("generation %*d/%d  best agent: training %.1f  validation %.1f  sparsity %.2f",
					len(fmt.Sprint(total)), g.Number, total, g.Best.Training, g.Best.Validation, g.Best.Sparsity)
			}
			bar.update("generations", int64(g.Number), int64(total))
		},
	})
	bar.clear()
	if err != nil {
		return withCheckpoint(err, r.Dir)
	}
	beside := func(score, optimum float64) string {
		if optimum == 0 {
			return fmt.Sprintf("%.1f", score)
		}
		return fmt.Sprintf("%.1f, of an optimum of %.1f", score, optimum)
	}
	defer a.warn(r.Warnings)
	return a.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "training score\t%s\n", beside(r.TrainDistance, r.TrainOptimum))
		fmt.Fprintf(w, "validation score\t%s\n", beside(r.ValidationDistance, r.ValidationOptimum))
		if r.Recipe.From+r.Recipe.Graph != "" {
			fmt.Fprintf(w, "input neurons\t%s\n", strings.Join(r.InputNeurons, ", "))
			fmt.Fprintf(w, "output neurons\t%s\n", strings.Join(r.OutputNeurons, ", "))
		}
		fmt.Fprintf(w, "edges\t%d (sparsity %.2f), %.0f%% inhibitory\n", r.Edges, r.Sparsity, 100*r.InhibitoryShare)
		if e := r.Essential; e != nil {
			fmt.Fprintf(w, "essential edges\t%d, which score %.1f and %.1f\n", r.EssentialEdges, e.Training, e.Validation)
		}
		if r.MsPerGeneration > 0 {
			fmt.Fprintf(w, "time\t%.1f ms a generation on %s kernels, to generation %d\n", r.MsPerGeneration, r.Kernel, r.Generations)
		}
		fmt.Fprintf(w, "model and pictures\t%s\n", r.Dir)
	})
}
