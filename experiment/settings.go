package experiment

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

// This file declares the settings of a training run. The defaults that take more than a line are in recipe.go.

const noPruning, noNorm = "none", "none"

func (r *resolver) settings() Settings {
	return slices.Concat(r.methodSettings(), r.dataSettings(), r.modelSettings(), r.lossSettings(), r.sizeSettings(), r.trainingSettings()).
		keeping(&r.zeros)
}

func (r *resolver) methodSettings() Settings {
	const ticketOrLottery = "a winning ticket or a lottery"
	return Settings{
		declare(&r.Start, "start", "train on from this `MODEL` or run, with its layers, weights and columns").path(),
		declare(&r.Init, "init", "the initializer").oneOf(r.catalog.Initializers.Names()...).
			chosen("standard; with --from, winning-ticket", r.defaultInit).only(newModel, r.builds),
		declare(&r.Prune, "prune", "the strategy that takes the network to its budget").named(r.strategyNames()...).checked(r.checkStrategy).
			byDefault(noPruning).then(r.findMethods),
		r.ofMethod(declare(&r.From, "from", "the earlier run `DIR` that a ticket or an implanted structure comes from").path(),
			"", "a winning ticket or an implantation").then(r.loadEarlier),
		r.ofMethod(declare(&r.Rewind, "rewind", "the `EPOCH` that weights are rewound to or, for a ticket, last").named(), "0", ticketOrLottery),
		r.ofMethod(declare(&r.Strength, "strength", "the size of the starting weights").positive(),
			"the initializer's", "lightning, uniform or an implantation"),
		r.ofMethod(declare(&r.InitDegree, "init-degree", "the mean degree of the initializer's structure").positive(),
			"the budget; for lightning in a dense model, 22", "lightning, a ticket or an implantation"),
		r.ofMethod(declare(&r.Rounds, "rounds", "lottery: the trainings that share the epochs").positive(), "5", "a lottery"),
	}
}

func (r *resolver) dataSettings() Settings {
	data := declare(&r.Data, "data", "a CSV, TSV, xlsx, npy or npz table, a folder of IDX files, or a name").byDefault("mnist").checked(r.locateData)
	data.Choices, data.IsPath = datasets.Names(), true
	return slices.Concat(
		Settings{data},
		Settings{
			declare(&r.Targets, "target", "table: the `COLUMN` to predict, several with commas, or a .npy file").list(),
			declare(&r.Ignore, "ignore", "table: the `COLUMNS` that are no features, with commas").list(),
			declare(&r.Classification, "classification", "table: the target's numbers are classes"),
			declare(&r.Regression, "regression", "table: the target's numbers are amounts"),
			declare(&r.Test, "test", "table: the `FILE` with the test rows").path(),
			declare(&r.TestShare, "test-share", "table: the share of rows held out to test on").positive().fraction().
				chosen(fmt.Sprint(samples.DefaultTestShare), func() any { return nil }). // known once the file is read
				only("a table, and no --test", func() bool { return r.isTable() && r.Test == "" }),
			PixelSetting(&r.PixelMax),
		}.only("a table as --data", func() bool { return r.isTable() }),
		DialectSettings(
			&r.Table.Dialect,
		).only("a table as --data, or a wiring in a table", func() bool { return r.isTable() || isWiringTable(r.Graph) }),
		Settings{
			declare(&r.Validation, "validation", "the share of the training set held out; 0 for none").fraction().
				chosen("0.05; for a table 0.1; with an earlier model, its own", r.defaultValidation),
			declare(&r.Seed, "seed", "decides all randomness").byDefault(1),
			declare(&r.Limit, "limit", "use only `N` samples of the training set and of the test set").positive().then(r.loadData),
		},
	)
}

const newModel = "a new model, and --start takes one as it is"

func (r *resolver) modelSettings() Settings {
	hasHidden := func() bool { return r.builds() && (!r.model.FeedForward || !r.model.OneLayer()) }
	return slices.Concat(
		Settings{declare(&r.Graph, "graph", "train the recurrent network of this wiring `FILE`").path().only(newModel, r.builds)},
		wiringSettings(&r.Options, &r.Graph),
		Settings{
			declare(&r.Model, "model", "the architecture").named(r.catalog.modelNames()...).
				checked(func() error { _, err := r.catalog.findModel(r.Model); return err }).
				chosen(defaultModel+"; for a table "+defaultTableModel, r.defaultModel).only(newModel, r.builds).then(r.findModel),
			declare(&r.Activation, "activation", "of the hidden neurons").named(Activations()...).
				checked(func() error { return layers.Activation(r.Activation).Check() }).chosen("the model's", r.defaultActivation),
			declare(&r.Dropout, "dropout", "the share of hidden outputs dropped in training").fraction().byDefault(0),
			declare(&r.Dale, "dale", "recurrent: keep each neuron excitatory or inhibitory").
				only("a new recurrent or worm model", func() bool { return r.builds() && !r.model.FeedForward }),
			declare(&r.AllEdges, "all-edges", "recurrent: add each edge that the wiring lacks, at weight zero").
				only("a new recurrent or worm model", func() bool { return r.builds() && !r.model.FeedForward }),
		}.only("a new model with hidden neurons", hasHidden),
		Settings{
			declare(&r.Layer, "layer", "MLP: the kind of the hidden layers").
				oneOf(layers.Kinds()...).
				chosen("sparse", func() any { return r.earlierHidden().Layer }),
			declare(&r.Norm, "norm", "MLP: the normalization before each hidden activation").oneOf(noNorm, "batch", "layer").
				chosen(noNorm, func() any { return cmp.Or(r.earlierHidden().Norm, noNorm) }),
			declare(&r.Residual, "residual", "MLP: add its input to each hidden layer that is as wide as the one before").
				chosen("", func() any { return r.earlierHidden().Residual }),
		}.only("a new MLP with hidden layers", func() bool { return hasHidden() && r.model.FeedForward && !r.model.Custom }),
		Settings{
			declare(&r.Null, "null", "replace the wiring by a null model, a new one for each seed").oneOf("none", "degree-preserving", "random").
				byDefault("none").only("the model recurrent, with --graph", func() bool { return r.builds() && r.Model == "recurrent" }),
		},
		Settings{
			declare(&r.Inputs, "inputs", "recurrent: the neurons that take the input: names, groups or prefix*, with commas").list(),
			declare(&r.Outputs, "outputs", "recurrent: the neurons that are read out (default all)").list(),
			declare(&r.Steps, "steps", "recurrent: time steps").positive().byDefault(models.DefaultSteps),
			declare(&r.Sequence, "sequence", "recurrent: feed a sample in parts, one at each step"),
			declare(&r.GraphWeights, "graph-weights", "recurrent: start from the file's weights, not only its structure"),
			declare(&r.SpectralRadius, "spectral-radius", "recurrent: scale the initial weights to this").positive(),
			declare(&r.Reservoir, "reservoir", "recurrent: freeze the recurrent layer, and train the read-out"),
		}.only("a new recurrent model", func() bool { return r.model.Recurrent }),
	)
}

func (r *resolver) lossSettings() Settings {
	lossIs := func(name string) func() bool { return func() bool { return r.Loss == name } }
	return slices.Concat(
		Settings{
			declare(&r.Loss, "loss", "what training lowers").oneOf(lossNames()...).
				chosen("cross-entropy; for amounts squared-error; with an earlier model, its own", r.defaultLoss),
			declare(&r.HuberDelta, "huber-delta", "the miss beyond which the loss grows along a line").positive().
				chosen("the targets' deviation", r.defaultDelta).
				only("--loss huber", lossIs("huber")),
		},
		Settings{
			declare(&r.LabelSmoothing, "label-smoothing", "the share of each target that is spread over all classes").fraction().
				chosen("0", func() any { return r.earlierWeighting().Smoothing }),
			declare(&r.ClassWeights, "class-weights", "how much each class counts, as in 1:5, or by name").named(noWeights, "balanced").
				chosen(noWeights, r.defaultClassWeights),
		}.only("--loss cross-entropy", lossIs(string(layers.CrossEntropy))),
	)
}

func (r *resolver) sizeSettings() Settings {
	budget := r.Budget.Settings().only("--prune when there is --start, and no strategy with a budget of its own", func() bool {
		return (r.builds() || r.prunes()) && !r.hasOwnBudget()
	})
	budget.Find("edges").chosen("", r.defaultEdges)
	budget.Find("mean-degree").chosen("", r.defaultDegree)
	budget.Find("density").chosen("0.1 for an MLP; for a table 1, unless it is pruned", r.defaultDensity).then(r.checkBudget)
	return slices.Concat(
		Settings{SpreadSetting(&r.Spread).chosen("by the strategy", r.defaultSpread).
			only("several layers, and a new MLP or a strategy that prunes edges, not neurons", r.spreads)},
		budget,
		Settings{
			declare(&r.AllowDisconnected, "allow-disconnected", "go on even if no path leads from an input to an output"),
			declare(&r.Compact, "compact", "save the model without the neurons that no longer matter"),
		},
	)
}

func (r *resolver) trainingSettings() Settings {
	ofOptimizer := func(s *Setting, help, needs string) *Setting { return readBy(s, help, needs, &r.optimizer) }
	return Settings{
		declare(&r.Batch, "batch", "samples in a step").positive().chosen("128; recurrent models 256; a small table 32", r.defaultBatch),
		declare(&r.Epochs, "epochs", "passes over the data").positive().chosen("10; for a table 20 to 300", r.defaultEpochs).extensible(),
		declare(&r.Patience, "patience", "stop after this many epochs without a lower validation loss, and keep the best; 0 for never").
			notNegative().chosen("0; for a table without --epochs, 30", r.defaultPatience).extensible().
			only("a validation set", func() bool { return r.Validation > 0 || r.Patience == 0 }),
		declare(&r.Optimizer, "optimizer", "the optimizer").oneOf(r.catalog.Optimizers.Names()...).byDefault("adam").then(r.findOptimizer),
		ofOptimizer(declare(&r.Rate, "rate", "the learning rate").positive(), fmt.Sprint(train.DefaultRate, "; sgd and nesterov ", sgdRate),
			"an optimizer that takes it"),
		ofOptimizer(declare(&r.Momentum, "momentum", "the momentum, or Adam's β1").fraction(), "0.9; sgd 0", "an optimizer with momentum"),
		ofOptimizer(declare(&r.WeightDecay, "weight-decay", "L2 decay; for adamw, decoupled decay").notNegative(), "0; adamw 0.01",
			"an optimizer that takes it"),
		declare(&r.Schedule, "schedule", "how the rate changes").oneOf(r.catalog.Schedules.Names()...).byDefault("cooldown"),
		declare(&r.Warmup, "warmup", "raise the rate from zero over this many steps").notNegative().byDefault(0),
		declare(&r.Clip, "clip", "limit the gradient's norm; 0 for no limit").notNegative().
			chosen("0; recurrent models 1", func() any { return max(r.usual().ClipNorm, 0) }),
		declare(&r.Freeze, "freeze", "do not train these: weights, biases, layers or parameters such as output.bias, with commas").list(),
		declare(&r.Disturb, "disturb", "add --noise before each step; blocked values are not trained").
			oneOf("weights", "biases", "blocked-weights", "blocked-biases"),
		declare(&r.Noise, "noise", "the deviation of the noise of --disturb").positive().only("--disturb", func() bool { return r.Disturb != "" }),
		declare(&r.KeepEpochs, "keep-epochs", "save the model after each epoch, for --rewind"),
	}
}

// Activations returns the names to offer for an activation.
func Activations() []string {
	return []string{"relu", "leaky-relu", "gelu", "tanh", "sigmoid", "linear"}
}

// SpreadSetting declares how layers share a budget. See [ParseSpread].
func SpreadSetting(spread *string) *Setting {
	return declare(spread, "spread", "how layers share the budget; or a density for each, as in 0.01:0.11:1").
		named("global", "uniform", "erdos-renyi").checked(func() error { _, err := ParseSpread(*spread); return err })
}

// PixelSetting declares the range of the pixels in a table of images.
func PixelSetting(white *float64) *Setting {
	return declare(white, "pixel-max", "table of images: the value of white (default 1 or 255, as the values show)").positive()
}

// DialectSettings declares how a table is written.
func DialectSettings(d *datasets.Dialect) Settings {
	check := func() error { return d.Check() }
	return Settings{
		declare(&d.Header, "header", "table: the first row, below any title, names the columns").checked(check),
		declare(&d.NoHeader, "no-header", "table: the first row is data"),
		declare(&d.Separator, "separator", "table: the `CHARACTER` between cells, or comma, semicolon, tab or space").list().checked(check),
		declare(&d.Decimal, "decimal", "table: the decimal `MARK`, point or comma; the other may separate thousands").list().checked(check),
	}
}

// WiringSettings declares how to read a wiring file.
func WiringSettings(o *graphfile.Options) Settings {
	return slices.Concat(wiringSettings(o, new(string)), DialectSettings(&o.Dialect))
}

func wiringSettings(o *graphfile.Options, path *string) Settings {
	return slices.Concat(
		Settings{
			declare(&o.Sheet, "sheet", "wiring file: the sheet of a workbook").
				only("a workbook as --graph", func() bool { return files.FormatOfName(*path) == files.Workbook }),
			declare(&o.Synapses, "synapses", "wiring file: the type to keep").oneOf("chemical", "electrical", "all").byDefault("chemical"),
			declare(&o.Undirected, "undirected", "wiring file: each edge runs both ways"),
			declare(&o.Weight, "weight-column", "wiring file: the name or number of the weights' column, or none"),
		}.only("a wiring file as --graph", func() bool { return *path != "" && !isModel(*path) }),
		Settings{
			declare(&o.Source, "source-column", "wiring file: the name or number of the sources' column"),
			declare(&o.Target, "target-column", "wiring file: the name or number of the targets' column"),
			declare(&o.Layout, "layout", "wiring file: for a table that could be either").oneOf("edges", "matrix"),
		}.only("a table as --graph", func() bool { return isWiringTable(*path) }),
	)
}

func isWiringTable(path string) bool {
	format := files.FormatOfName(path)
	return path != "" && !isModel(path) && (format == files.Text || format == files.Workbook)
}
