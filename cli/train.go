package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/models"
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
  coppice train --prune gradual --density 0.02 --epochs 20
  coppice train --out runs/thin --resume --epochs 40`,
		Args: cobra.NoArgs,
	}
	a.modelFlags(cmd, &spec)
	a.pruningFlags(cmd, &spec)
	a.trainingFlags(cmd, &spec)
	folderFlags(cmd.Flags(), &folder)
	recurrentFlags(cmd, &spec)
	cmd.Flags().SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := resumeSpec(cmd.Flags(), folder, &spec, experiment.ReadSpec); err != nil {
			return err
		}
		if err := checkZeros(cmd.Flags()); err != nil {
			return err
		}
		return a.runTraining(cmd.Context(), spec, folder)
	}
	return cmd
}

func (a *app) modelFlags(cmd *cobra.Command, s *experiment.Spec) {
	f := cmd.Flags()
	choice(cmd, &s.Model, "model", "the architecture (default lenet-300-100)", append(models.Names(), "mlp-256-64 and the like"))
	choice(cmd, &s.Data, "data", "a folder of IDX files, or a name (default mnist)", datasets.Names())
	budgetFlags(f, &s.Budget, " (default 0.1 for an MLP)")
	choice(cmd, &s.Init, "init", "the initializer (default standard)", a.catalog.Initializers.Names())
	f.StringVar(&s.From, "from", "", "the earlier run `DIR` that a ticket or an implanted structure comes from")
	f.StringVar(&s.Rewind, "rewind", "", "the `EPOCH` that a ticket's weights are rewound to, or last (default 0)")
	f.Float64Var(&s.Strength, "strength", 0, "the size of the weights of lightning, structure-implantation or uniform")
	f.Float64Var(&s.InitDegree, "init-degree", 0, "the mean degree of lightning or a ticket (default the budget; if that is dense, 22)")
	choice(cmd, &s.Activation, "activation", "of the hidden neurons (default the model's)", []string{"relu", "tanh", "sigmoid", "linear"})
	f.Float64Var(&s.Dropout, "dropout", 0, "the share of hidden outputs dropped in training")
}

func (a *app) pruningFlags(cmd *cobra.Command, s *experiment.Spec) {
	f := cmd.Flags()
	choice(cmd, &s.Prune, "prune", "the strategy that takes the network to its budget", a.catalog.Strategies.Names())
	spreadFlag(cmd, &s.Spread)
	f.IntVar(&s.Rounds, "rounds", 0, "lottery: the trainings that share the epochs (default 5)")
	f.BoolVar(&s.AllowDisconnected, "allow-disconnected", false, "go on even if no path leads from an input to an output")
	f.BoolVar(&s.Compact, "compact", false, "save the model without the neurons that no longer matter")
	f.StringVar(&s.Freeze, "freeze", "", "do not train these: weights, biases, layers or parameters such as output.bias, with commas")
	choice(cmd, &s.Disturb, "disturb", "add --noise before each step; blocked values are not trained", experiment.Disturbances())
	f.Float64Var(&s.Noise, "noise", 0, "the deviation of the noise of --disturb")
}

func spreadFlag(cmd *cobra.Command, spread *string) {
	choice(cmd, spread, "spread", "how layers share the budget; or a density for each, as in 0.01:0.11:1", []string{"global", "uniform", "erdos-renyi"})
}

func recurrentFlags(cmd *cobra.Command, s *experiment.Spec) {
	f := cmd.Flags()
	f.StringVar(&s.Graph, "graph", "", "train the recurrent network of this wiring `FILE`")
	wiringFlags(cmd, &s.Options)
	f.StringVar(&s.Inputs, "inputs", "", "recurrent: the neurons that take the input: names, groups or prefix*, with commas")
	f.StringVar(&s.Outputs, "outputs", "", "recurrent: the neurons that are read out (default all)")
	f.IntVar(&s.Steps, "steps", 0, "recurrent: time steps (default 25)")
	f.BoolVar(&s.Sequence, "sequence", false, "recurrent: feed a sample in parts, one at each step")
	f.BoolVar(&s.GraphWeights, "graph-weights", false, "recurrent: start from the file's weights, not only its structure")
	f.Float64Var(&s.SpectralRadius, "spectral-radius", 0, "recurrent: scale the initial weights to this")
	f.BoolVar(&s.Reservoir, "reservoir", false, "recurrent: freeze the recurrent layer, and train the read-out")
	f.BoolVar(&s.Dale, "dale", false, "recurrent: keep each neuron excitatory or inhibitory")
}

func (a *app) trainingFlags(cmd *cobra.Command, s *experiment.Spec) {
	f := cmd.Flags()
	f.IntVar(&s.Epochs, "epochs", 0, "passes over the data (default 10)")
	f.IntVar(&s.Batch, "batch", 0, "samples in a step (default 128; recurrent models 256)")
	choice(cmd, &s.Optimizer, "optimizer", "the optimizer (default adam)", a.catalog.Optimizers.Names())
	f.Float64Var(&s.Rate, "rate", 0, "the learning rate (default 0.003; over half full 0.001; sgd and nesterov 0.05)")
	f.Float64Var(&s.Momentum, "momentum", 0, "the momentum, or Adam's β1 (default 0.9; sgd 0)")
	f.Float64Var(&s.WeightDecay, "weight-decay", 0, "L2 decay; for adamw decoupled decay, by default 0.01")
	choice(cmd, &s.Schedule, "schedule", "how the rate changes (default constant; for gradual pruning with adam, cosine from 0.003)", a.catalog.Schedules.Names())
	f.IntVar(&s.Warmup, "warmup", 0, "raise the rate from zero over this many steps")
	f.Float64Var(&s.Clip, "clip", 0, "limit the gradient's norm; 0 for no limit (default 1 for recurrent models)")
	f.Float64Var(&s.Validation, "validation", 0, "the share of the training set held out; 0 for none (default 0.05)")
	f.IntVar(&s.Patience, "patience", 0, "stop after this many epochs without a lower validation loss, and keep the best")
	f.IntVar(&s.Limit, "limit", 0, "use only the first `N` samples of the training set and of the test set")
	f.BoolVar(&s.KeepEpochs, "keep-epochs", false, "save the model after each epoch, for --rewind")
	f.Uint64Var(&s.Seed, "seed", 1, "decides all randomness")
}

func (a *app) runTraining(ctx context.Context, spec experiment.Spec, folder experiment.Folder) error {
	bar := a.newProgress()
	r, err := a.catalog.Train(ctx, spec, experiment.Options{
		Folder: folder, Threads: a.threads, Finder: bar.finder(), OnGraph: bar.showGraph,
		Watchers: []train.Callback{train.Func(bar.watchTraining)},
	})
	bar.clear()
	if err != nil {
		return withCheckpoint(err, r.Dir)
	}
	return a.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "test accuracy\t%.2f%%\ntest loss\t%.4f\n", 100*r.TestAccuracy, r.TestLoss)
		fmt.Fprintf(w, "edges\t%d of %d (%.3g%%)\n", r.Edges, r.Possible, 100*r.Density())
		if r.LargestWeakComponent < 1 {
			fmt.Fprintf(w, "largest weak component\t%.1f%% of the neurons\n", 100*r.LargestWeakComponent)
		}
		if d := r.Disturbance; d != nil {
			fmt.Fprintf(w, "relative gradient RMS\t%.3g for weights, %.3g for biases\n", d.Weights.Gradient, d.Biases.Gradient)
			fmt.Fprintf(w, "relative change RMS\t%.3g for weights, %.3g for biases\n", d.Weights.Change, d.Biases.Change)
		}
		fmt.Fprintf(w, "time\t%.1f s on %s kernels, to epoch %d\n", r.Seconds, r.Kernel, r.Epochs)
		fmt.Fprintf(w, "model\t%s\nlearning curve\t%s\n", r.ModelFile, filepath.Join(r.Dir, experiment.CurveFile))
	})
}

// withCheckpoint adds to the error of a run what is left of that run.
func withCheckpoint(err error, dir string) error {
	switch {
	case dir != "" && errors.Is(err, context.Canceled):
		return fmt.Errorf("%w\nThe checkpoint is saved. Continue with --resume --out %q", err, dir)
	case errors.As(err, new(*graph.DisconnectedError)):
		return fmt.Errorf("%w\nRaise the budget, choose a --spread, or go on with --allow-disconnected", err)
	case errors.Is(err, train.ErrDiverged):
		return fmt.Errorf("%w\nThe last good checkpoint stays in %s", err, dir)
	}
	return err
}

func (p *progress) watchTraining(event train.Event, s *train.State) error {
	switch event {
	case train.AfterStep:
		p.update("training steps", int64(s.Step), int64(s.Steps()))
	case train.AfterEpoch:
		e, validation := s.History[s.Epoch-1], ""
		if e.Validation != nil {
			validation = fmt.Sprintf("  validation %.2f%%", 100*e.Validation.Accuracy)
		}
		p.line("epoch %*d/%d  loss %.4f  accuracy %.2f%%%s  %d edges  %.2f s",
			len(fmt.Sprint(s.Epochs)), e.Number, s.Epochs, e.Train.Loss, 100*e.Train.Accuracy, validation, e.Edges, e.Seconds)
	}
	return nil
}

func (p *progress) showGraph(g *graph.Graph, s graphfile.Summary) {
	p.line("wiring: %d neurons and %d edges from %d records; %d left out, %d repeats summed", g.Len(), g.Wiring.Len(), s.Records, s.Skipped, s.Repeats)
	for _, note := range s.Notes {
		p.line("wiring: %s", text(note))
	}
}
