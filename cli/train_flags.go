package cli

import (
	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/models"
)

func (a *app) modelFlags(cmd *cobra.Command, s *experiment.Spec) {
	f := cmd.Flags()
	choice(
		cmd,
		&s.Model,
		"model",
		"the architecture (default lenet-300-100; for a table mlp-64-32)",
		append(models.Names(), "mlp-256-64 and the like"),
	)
	choice(cmd, &s.Data, "data", "a CSV, TSV, xlsx, npy or npz table, a folder of IDX files, or a name (default mnist)", datasets.Names())
	f.StringVar(&s.Start, "start", "", "train on from this `MODEL` or run, with its layers, weights and columns")
	budgetFlags(f, &s.Budget, " (default 0.1 for an MLP; for a table 1, unless it is pruned)")
	choice(cmd, &s.Init, "init", "the initializer (default standard)", a.catalog.Initializers.Names())
	f.StringVar(&s.From, "from", "", "the earlier run `DIR` that a ticket or an implanted structure comes from")
	f.StringVar(&s.Rewind, "rewind", "", "the `EPOCH` that a ticket's weights are rewound to, or last (default 0)")
	f.Float64Var(&s.Strength, "strength", 0, "the size of the weights of lightning, structure-implantation or uniform")
	f.Float64Var(&s.InitDegree, "init-degree", 0, "the mean degree of lightning or a ticket (default the budget; for lightning in a dense model, 22)")
	choice(cmd, &s.Activation, "activation", "of the hidden neurons (default the model's)", activations)
	f.Float64Var(&s.Dropout, "dropout", 0, "the share of hidden outputs dropped in training")
}

var activations = []string{"relu", "tanh", "sigmoid", "linear"}

func tableFlags(cmd *cobra.Command, t *experiment.Table) {
	f := cmd.Flags()
	f.StringVar(&t.Targets, "target", "", "table: the `COLUMN` to predict, several with commas, or a .npy file")
	f.StringVar(&t.Ignore, "ignore", "", "table: the `COLUMNS` that are no features, with commas")
	f.BoolVar(&t.Classification, "classification", false, "table: the target's numbers are classes")
	f.BoolVar(&t.Regression, "regression", false, "table: the target's numbers are amounts")
	f.StringVar(&t.Test, "test", "", "table: the `FILE` with the test rows")
	f.Float64Var(&t.TestShare, "test-share", 0, "table: without --test, the share of rows held out (default 0.2)")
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
	choice(
		cmd,
		spread,
		"spread",
		"how layers share the budget; or a density for each, as in 0.01:0.11:1",
		[]string{"global", "uniform", "erdos-renyi"},
	)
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
	f.IntVar(&s.Epochs, "epochs", 0, "passes over the data (default 10; for a table up to 300, with --patience 30)")
	f.IntVar(&s.Batch, "batch", 0, "samples in a step (default 128; recurrent models 256; a small table 32)")
	choice(cmd, &s.Optimizer, "optimizer", "the optimizer (default adam)", a.catalog.Optimizers.Names())
	f.Float64Var(&s.Rate, "rate", 0, "the learning rate (default 0.003; over half full 0.001; sgd and nesterov 0.05)")
	f.Float64Var(&s.Momentum, "momentum", 0, "the momentum, or Adam's β1 (default 0.9; sgd 0)")
	f.Float64Var(&s.WeightDecay, "weight-decay", 0, "L2 decay; for adamw decoupled decay, by default 0.01")
	choice(
		cmd,
		&s.Schedule,
		"schedule",
		"how the rate changes (default constant; for gradual pruning with adam, cosine from 0.003)",
		a.catalog.Schedules.Names(),
	)
	f.IntVar(&s.Warmup, "warmup", 0, "raise the rate from zero over this many steps")
	f.Float64Var(&s.Clip, "clip", 0, "limit the gradient's norm; 0 for no limit (default 1 for recurrent models)")
	f.Float64Var(&s.Validation, "validation", 0, "the share of the training set held out; 0 for none (default 0.05; for a table 0.1)")
	f.IntVar(&s.Patience, "patience", 0, "stop after this many epochs without a lower validation loss, and keep the best")
	f.IntVar(&s.Limit, "limit", 0, "use only `N` samples of the training set and of the test set")
	f.BoolVar(&s.KeepEpochs, "keep-epochs", false, "save the model after each epoch, for --rewind")
	f.Uint64Var(&s.Seed, "seed", 1, "decides all randomness")
}
