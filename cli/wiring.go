package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/files"
)

func (a *app) evolveWiring() *cobra.Command {
	var spec experiment.WiringSpec
	cmd := &cobra.Command{
		Use:   "wiring MODEL",
		Short: "Evolve a wiring that learns well, train it, and compare it with random ones",
		Long: `Evolve a wiring whose fitness is its validation accuracy after a short training, train it
in full, and save it as MODEL. A random search with as many short trainings runs beside it.`,
		Example: `  coppice evolve wiring evolved.safetensors --data fashion-mnist --model mlp-16 --spread 0.02:0.5 --rate 0.01`,
		Args:    cobra.ExactArgs(1),
	}
	addSettings(cmd, spec.Settings(a.catalog)...)
	listFirst(cmd, "data", "target", "model", "density", "edges")
	cmd.Flags().SortFlags = false
	out := newOutputFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := out.check(args[0]); err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Dir(args[0])); err != nil { // now, and not after all the work
			return fmt.Errorf("the folder of %s: %w", args[0], err)
		}
		spec.Trials = args[0] + ".trials.json"
		bar := a.newProgress()
		options := experiment.Options{Threads: a.threads, Finder: bar.finder(), OnNote: bar.note}
		r, err := a.catalog.EvolveWiring(cmd.Context(), spec, options, func(done, trials int) {
			bar.update("short trainings", int64(done), int64(trials))
		})
		if bar.clear(); errors.Is(err, context.Canceled) && files.Exists(spec.Trials) {
			return fmt.Errorf("%w\nThe short trainings are saved in %s. The same command goes on from there", err, spec.Trials)
		} else if err != nil {
			return err
		}
		if err := r.Evolved.Network.Save(args[0]); err != nil {
			return err
		}
		if err := files.Remove(spec.Trials); err != nil {
			return err
		}
		return a.print(r, func(w io.Writer) {
			fmt.Fprintf(w, "wiring of %d edges\tfitness\ttest loss\ttest accuracy\n", r.Edges)
			showWiring(w, fmt.Sprintf("evolved in %d trials", r.Trials), r.Evolved)
			showWiring(w, fmt.Sprintf("best of %d random ones", r.Trials), r.BestRandom)
			showWiring(w, "random", r.Random)
		})
	}
	return cmd
}

func showWiring(w io.Writer, name string, t experiment.TrainedWiring) {
	accuracy := "none"
	if t.TestAccuracy != nil {
		accuracy = fmt.Sprintf("%.2f%%", 100**t.TestAccuracy)
	}
	fmt.Fprintf(w, "%s\t%.4f\t%.4f\t%s\n", name, t.Fitness, t.TestLoss, accuracy)
}
