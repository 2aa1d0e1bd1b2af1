package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

func (a *app) train() *cobra.Command {
	var spec experiment.Spec
	var folder experiment.Folder
	cmd := &cobra.Command{
		Use:   "train",
		Short: "Train a network and score it on the test set",
		Long: `Train a network and score it on the test set. Without flags: LeNet-300-100 with
a fixed random 10% of its edges, on MNIST, for 10 epochs.`,
		Example: `  coppice train --density 0.02 --epochs 30 --out runs/thin
  coppice train --data pumps.csv --target state
  coppice train --prune gradual --density 0.02 --epochs 20
  coppice train --out runs/thin --resume --epochs 40`,
		Args: cobra.NoArgs,
	}
	addSettings(cmd, spec.Settings(a.catalog)...)
	folderFlags(cmd.Flags(), &folder)
	listFirst(cmd, "data", "target", "model", "graph", "start", "init", "prune", "density", "edges", "epochs", "rate", "seed")
	cmd.Flags().SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.runTraining(a.interruptible(cmd), spec, folder) }
	return cmd
}

func (a *app) runTraining(ctx context.Context, spec experiment.Spec, folder experiment.Folder) error {
	if err := checkOwnFolder(folder); err != nil {
		return err
	}
	bar := a.newProgress()
	r, err := a.catalog.Train(ctx, spec, experiment.Options{
		Folder: folder, Threads: a.threads, Finder: bar.finder(), OnNote: bar.note,
		Watchers: []train.Callback{train.Func(bar.watchTraining)},
	})
	bar.clear()
	if err != nil {
		return withCheckpoint(err, r.Dir)
	}
	defer a.warn(r.Warnings)
	return a.print(r, func(w io.Writer) {
		if r.TestAccuracy != nil {
			showAccuracy(w, r.TestAccuracy, r.TestBalancedAccuracy, r.TestAUC)
			fmt.Fprintf(w, "test loss\t%.4f\n", r.TestLoss)
		} else {
			fmt.Fprintf(w, "test RMSE\t%.4g\n", *r.TestRMSE)
		}
		showCorrelations(w, r.TestCorrelation, r.HeldOutCorrelation)
		showBaseline(w, r.LastValue, r.TestRMSE != nil)
		showFolds(w, r.CrossValidation)
		fmt.Fprintf(w, "edges\t%d of %d (%.3g%%)\n", r.Edges, r.Possible, 100*r.Density())
		if r.MultiplyAdds != r.Edges {
			fmt.Fprintf(w, "multiply-adds\t%s\n", workOf(r.Size, r.Recipe.Substeps > 0))
		}
		if r.LargestWeakComponent < 1 {
			fmt.Fprintf(w, "largest weak component\t%.1f%% of the neurons\n", 100*r.LargestWeakComponent)
		}
		if d := r.Disturbance; d != nil {
			fmt.Fprintf(w, "relative gradient RMS\t%.3g for weights, %.3g for biases\n", d.Weights.Gradient, d.Biases.Gradient)
			fmt.Fprintf(w, "relative change RMS\t%.3g for weights, %.3g for biases\n", d.Weights.Change, d.Biases.Change)
		}
		fmt.Fprintf(w, "time\t%.1f s on %s kernels, to epoch %d\n", r.Seconds, r.Kernel, r.Epochs)
		fmt.Fprintf(w, "model\t%s\nlearning curve\t%s\n", r.ModelFile, filepath.Join(r.Dir, runs.CurveFile))
		if r.TestCorrelation != nil {
			fmt.Fprintf(w, "fit\t%s\n", filepath.Join(r.Dir, experiment.FitFile))
		}
	})
}

// showFolds prints the figures of a cross-validation, if there is one.
func showFolds(w io.Writer, cv *evaluation.CrossValidation) {
	if cv == nil {
		return
	}
	show := func(name, format string, scale float64, s *evaluation.Spread) {
		if s != nil {
			fmt.Fprintf(w, "cross-validated %s\t"+format+" ± "+format+" over %d folds\n", name, scale*s.Mean, scale*s.Deviation, s.Folds)
		}
	}
	show("accuracy", "%.2f%%", 100, cv.Accuracy)
	show("balanced accuracy", "%.2f%%", 100, cv.BalancedAccuracy)
	show("AUC", "%.4f", 1, cv.AUC)
	show("RMSE", "%.4g", 1, cv.RMSE)
	show("loss", "%.4g", 1, cv.Loss)
}

// warn prints what is wrong with an outcome, after all else.
func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		a.warnOf(warning)
	}
}

func (a *app) warnOf(warning string) { fmt.Fprintln(a.stderr, "warning:", text(warning)) }

// withCheckpoint adds to the error of a run what is left of that run.
func withCheckpoint(err error, dir string) error {
	switch {
	case dir != "" && errors.Is(err, context.Canceled):
		return fmt.Errorf("%w\nThe checkpoint is saved. Continue with --resume --out %s", err, shellWord(dir))
	case errors.As(err, new(*graph.DisconnectedError)):
		return fmt.Errorf("%w\nRaise the budget, choose a --spread, or go on with --allow-disconnected", err)
	case dir != "" && errors.Is(err, train.ErrDiverged):
		return fmt.Errorf("%w\nThe last checkpoint stays in %s", err, dir)
	}
	return err
}

func (p *progress) watchTraining(event train.Event, s *train.State) error {
	switch event {
	case train.AfterStep:
		p.update("training steps", int64(s.Step), int64(s.Steps()))
	case train.AfterEpoch:
		if e := s.History[s.Epoch-1]; s.Epochs <= 50 || e.Number%10 == 0 || e.Number == 1 {
			p.line("epoch %*d/%d  %s  %d edges  %.2f s", len(fmt.Sprint(s.Epochs)), e.Number, s.Epochs,
				scores(e, s.Train.Label(0) >= 0 || s.Net.Loss().Head() != layers.Identity), e.Edges, e.Seconds)
		}
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes a text for a shell, if need be.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

func scores(e train.Epoch, classifies bool) string {
	line := fmt.Sprintf("loss %.4f", e.Train.Loss)
	if classifies {
		line += fmt.Sprintf("  accuracy %.2f%%", 100*e.Train.Accuracy)
	}
	if e.Validation != nil && classifies {
		line += fmt.Sprintf("  validation %.2f%%", 100*e.Validation.Accuracy)
	} else if e.Validation != nil {
		line += fmt.Sprintf("  validation %.4f", e.Validation.Loss)
	}
	return line
}
