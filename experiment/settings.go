package experiment

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// This file declares the settings of a training run. The defaults that take more than a line are in recipe.go.

func (r *resolver) settings() setting.List {
	return slices.Concat(
		r.methodSettings().About(setting.Earlier),
		r.dataSettings().About(setting.Data),
		r.modelSettings().About(setting.Model),
		r.lossSettings().About(setting.Loss),
		r.sizeSettings().About(setting.Pruning),
		r.trainingSettings().About(setting.Training),
		setting.List{setting.Methods(&r.MethodSettings).ThenWith(r.settleMethods)},
	).Keeping(&r.zeros)
}

func (r *resolver) methodSettings() setting.List {
	const ticketOrLottery = "a winning ticket or a lottery"
	return setting.List{
		setting.Of(&r.Start, "start", "train on from this `MODEL` or run, with its layers, weights and columns").Path(),
		setting.Of(&r.Teacher, "teacher", "learn the answers of this `MODEL` or run too").Path().Then(r.loadTeacher),
		setting.Of(&r.Init, "init", "the initializer").OneOf(r.catalog.Initializers.Names()...).
			Chosen("standard; with --from, winning-ticket", r.defaultInit).Only(newModel, r.builds),
		setting.Of(&r.Prune, "prune", "the strategy that takes the network to its budget").Named(r.strategyNames()...).Checked(r.checkStrategy).
			ByDefault(setting.None).Then(r.findMethods).About(setting.Pruning),
		setting.Of(&r.Block, "block", "keep edges in tiles of targets by sources, as in 4x1, or n of each m sources, as in 2:4").Named().
			Checked(r.checkBlock).
			Only("a --prune that scores edges and can keep them in tiles", func() bool { return r.prunes() && !r.traits().OwnSpread && !r.traits().SingleEdges }).
			About(setting.Pruning),
		r.ofMethod(setting.Of(&r.From, "from", "the earlier run `DIR` that a ticket or an implanted structure comes from").Path(),
			"", "a winning ticket or an implantation").Then(r.loadEarlier),
		r.ofMethod(setting.Of(&r.Rewind, "rewind", "the `EPOCH` that weights are rewound to or, for a ticket, last").Named(), "0", ticketOrLottery),
		r.ofMethod(setting.Of(&r.Strength, "strength", "the size of the starting weights").Positive(),
			"the initializer's", "lightning, uniform or an implantation"),
		r.ofMethod(setting.Of(&r.InitDegree, "init-degree", "the mean degree of the initializer's structure").Positive(),
			"the budget; for lightning in a dense model, 22", "lightning, a ticket or an implantation"),
		r.ofMethod(setting.Of(&r.Rounds, "rounds", "lottery: the trainings that share the epochs").Positive(), "5", "a lottery").
			About(setting.Pruning),
	}
}

// checkBlock takes none for no block, as a sweep needs.
func (r *resolver) checkBlock() error {
	if r.Block == setting.None {
		r.Block = ""
		return nil
	}
	_, err := pruning.ParseBlock(r.Block)
	return err
}

const newModel = "a new model, and --start takes one as it is"

func (r *resolver) modelSettings() setting.List {
	hasHidden := func() bool { return r.builds() && (!r.model.FeedForward || !r.model.OneLayer()) }
	return slices.Concat(
		r.wiringSettings(),
		setting.List{
			setting.Of(&r.Model, "model", "the architecture").Named(r.catalog.modelNames()...).
				Checked(func() error { _, err := r.catalog.findModel(r.Model); return err }).
				Chosen(defaultModel+"; for a table "+defaultTableModel+", or with many rows "+longTableModel+
					"; for pictures "+defaultPictureModel+"; for sequences "+defaultSeriesModel+"; for a text "+textModel, r.defaultModel).
				Only(newModel, r.builds).Then(r.findModel),
			setting.Of(&r.Activation, "activation", "of the hidden neurons").Named(setting.Activations()...).
				Checked(func() error { return layers.Activation(r.Activation).Check() }).Chosen("the model's", r.defaultActivation),
			setting.Of(&r.Dropout, "dropout", "the share of hidden outputs dropped in training").Fraction().
				Chosen("0; for a table up to 0.2, by its rows", func() any { return r.usual().Dropout() }),
			r.wired().settings().Find("dale").Chosen("on for a recording whose neurons have signs", r.defaultDale).
				Only("a new recurrent or worm model", func() bool { return r.builds() && !r.model.FeedForward }),
			setting.Of(&r.AllEdges, "all-edges", "add each edge that the wiring lacks, at weight zero").About(setting.Recurrent).
				Only("a new recurrent or worm model", func() bool { return r.builds() && !r.model.FeedForward }),
		}.Only("a new model with hidden neurons", hasHidden),
		setting.List{
			setting.Of(&r.Layer, "layer", "MLP: the kind of the hidden layers").
				OneOf(layers.Kinds()...).
				Chosen("sparse", func() any { return r.earlierHidden().Layer }),
			setting.Of(&r.Norm, "norm", "MLP: the normalization before each hidden activation").OneOf(setting.None, "batch", "layer").
				Chosen(setting.None, func() any { return cmp.Or(r.earlierHidden().Norm, setting.None) }),
			setting.Of(&r.Residual, "residual", "MLP: add its input to each hidden layer that is as wide as the one before").
				Chosen("", func() any { return r.earlierHidden().Residual }),
		}.Only("a new MLP with hidden layers", func() bool { return hasHidden() && r.model.IsMLP() }),
		r.timeSettings().About(setting.Recurrent),
		r.recurrentSettings().About(setting.Recurrent),
	)
}

func (r *resolver) lossSettings() setting.List {
	lossIs := func(name string) func() bool { return func() bool { return r.Loss == name } }
	return slices.Concat(
		setting.List{
			setting.Of(&r.Loss, "loss", "what training lowers").OneOf(lossNames()...).
				Chosen("cross-entropy; for amounts squared-error; with an earlier model, its own", r.defaultLoss),
			setting.Of(&r.HuberDelta, "huber-delta", "the miss beyond which the loss grows along a line").Positive().
				Chosen("the targets' deviation", r.defaultDelta).
				Only("--loss huber", lossIs("huber")),
		},
		setting.List{
			setting.Of(&r.LabelSmoothing, "label-smoothing", "the share of each target that is spread over all classes").Fraction().
				Chosen("0", func() any { return r.earlierWeighting().Smoothing }),
			setting.Of(&r.ClassWeights, "class-weights", "how much each class counts, as in 1:5, or by name").Named(setting.None, "balanced").
				Chosen(setting.None, r.defaultClassWeights),
		}.Only("--loss cross-entropy", lossIs(string(layers.CrossEntropy))),
	)
}

func (r *resolver) sizeSettings() setting.List {
	budget := r.Budget.Settings().Only("--prune when there is --start, and no pattern such as 2:4, which is its own budget", func() bool {
		return (r.builds() || r.prunes()) && !r.hasOwnBudget()
	})
	budget.Find("edges").Chosen("", r.defaultEdges)
	budget.Find("mean-degree").Chosen("", r.defaultDegree)
	budget.Find("density").Chosen("0.1 for a feed-forward model; for a table 1, unless it is pruned", r.defaultDensity).Then(r.checkBudget)
	return slices.Concat(
		setting.List{setting.Spread(&r.Spread).Chosen("by the strategy", r.defaultSpread).
			Only("several layers, no pattern such as 2:4, and a new feed-forward model or a strategy that prunes edges, not neurons", r.spreads)},
		budget,
		setting.List{
			setting.Of(&r.MoveEdges, "move-edges", "an initializer that chooses edges also decides how the layers share them").
				Chosen("on without --spread", func() any { return !r.wasAsked("spread") || r.checkpoint != nil }).
				Only("a new feed-forward model that starts sparse, and an initializer that chooses edges", r.mayMoveEdges),
			setting.Of(&r.AllowDisconnected, "allow-disconnected", "go on even if no path leads from an input to an output"),
			setting.Of(&r.Compact, "compact", "save the model without the neurons, and a table's columns, that no longer matter").
				Only("no --block and no pattern, whose tiles it would shift", func() bool { return !r.hasTiles() }),
		},
	)
}

func (r *resolver) trainingSettings() setting.List {
	ofOptimizer := func(s *setting.Setting, help, needs string) *setting.Setting {
		return readBy(s, help, needs, &r.optimizer)
	}
	rate := ofOptimizer(setting.Of(&r.Rate, "rate", "the learning rate").Positive(), "", "an optimizer that takes it").
		Chosen(fmt.Sprint(train.DefaultRate, "; sgd and nesterov ", sgdRate, "; for a model from ONNX a third of that; for a recording 0.01"), r.defaultRate)
	steps := setting.List{
		setting.Of(&r.Batch, "batch", "samples in a step").
			Positive().
			Chosen("128; recurrent models 256; a small table or folder, sequences and text, 32; a wide, sparse table up to 1024",
				func() any { return r.usual().Batch() }),
		setting.Of(&r.Epochs, "epochs", "passes over the data").
			Positive().
			Chosen("10; for a table or sequences 20 to 300", func() any { return r.usual().Epochs() }).
			Extensible(),
		setting.Of(&r.Patience, "patience", "stop after this many epochs without a lower validation loss, and keep the best; 0 for never").
			NotNegative().
			Chosen("0; for a large table without --epochs, 30", func() any { return r.usual().Patience() }).Extensible().
			Only("a validation set, and no --ridge", func() bool { return !r.Ridge && (r.Validation > 0 || r.Patience == 0) }),
		setting.Of(&r.Optimizer, "optimizer", "the optimizer").OneOf(r.catalog.Optimizers.Names()...).ByDefault("adam").Then(r.findOptimizer),
		rate,
		ofOptimizer(setting.Of(&r.Momentum, "momentum", "the momentum, or Adam's β1").Fraction(), "0.9; sgd 0", "an optimizer with momentum"),
		ofOptimizer(setting.Of(&r.WeightDecay, "weight-decay", "L2 decay; for adamw, decoupled decay").NotNegative(), "",
			"an optimizer that takes it").Chosen("0; adamw 0.01; adam on a table, 2 over its rows", r.defaultDecay),
		setting.Of(&r.TuneDecay, "tune-decay", "table: also try a quarter of the weight decay and four times it, on folds of the training rows").
			Chosen("on for a small table without --weight-decay, --epochs or --prune", r.defaultTuning).
			Only("a table, a new model and a weight decay", func() bool { return r.isTable() && r.Start+r.From == "" && r.WeightDecay > 0 }),
		setting.Of(&r.Lasso, "lasso", "table: how strongly each input's weights are drawn to zero together").NotNegative().
			Chosen("0; adam without pruning up to 0.05, by the rows", r.defaultLasso).
			Only("a table, and a feed-forward model whose first layer trains", func() bool {
				isOff := r.Lasso == 0 && r.wasAsked("lasso")
				return r.isTable() && r.isFeedForward() && (isOff || r.trainsFirstLayer())
			}),
		setting.Of(&r.Schedule, "schedule", "how the rate changes").OneOf(r.catalog.Schedules.Names()...).ByDefault("cooldown"),
		setting.Of(&r.Warmup, "warmup", "raise the rate from zero over this many steps").NotNegative().
			Chosen(fmt.Sprint("0; for a transformer or a model from ONNX ", defaults.ImportedWarmup),
				func() any { return r.usual().Warmup() }),
		setting.Of(&r.Clip, "clip", "limit the gradient's norm; 0 for no limit").NotNegative().
			Chosen("0; recurrent models and transformers 1", func() any { return r.usual().Clip() }),
		setting.Of(&r.Freeze, "freeze", "do not train these: weights, biases, layers or parameters such as output.bias, with commas").WithCommas(),
		setting.Of(&r.Disturb, "disturb", "add --noise before each step; blocked values are not trained").
			OneOf("weights", "biases", "blocked-weights", "blocked-biases"),
		setting.Of(&r.Noise, "noise", "the deviation of the noise of --disturb").Positive().Only("--disturb", func() bool { return r.Disturb != "" }),
		setting.Of(&r.KeepEpochs, "keep-epochs", "save the model after each epoch, for --rewind").
			Then(r.checkKeptEpochs),
	}
	return steps.Only("gradient steps, which --ridge does without", func() bool { return !r.Ridge })
}
