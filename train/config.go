// Package train fits a network to data: the loop, optimizers, rate schedules,
// callbacks and checkpoints.
//
// One seed gives one result, bit for bit, on a given kernel path: neither the
// number of threads nor stopping and resuming changes it.
package train

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
)

// Off switches off a setting whose zero value stands for a default.
const Off = -1

// A Config says how to train. What it leaves zero is chosen by the data and the network, as coppice train
// chooses it, and [Result.Recipe] has the outcome. Numbers in memory count as a table.
type Config struct {
	// Epochs is the number of passes over the data, 10 by default. A table or sequences get 20 to 300, for about 6,000
	// steps, and with a validation set then also [EarlyStopping]; but not a new MLP on a small table.
	Epochs int
	// BatchSize is 128 by default, 256 for a recurrent network, 32 for sequences, tokens and a small table or folder, and
	// more for a wide, sparse table. Multiples of 32 are the fastest. An epoch's last batch may be short.
	BatchSize int
	// Optimizer, which may be any gorgonia.Solver, is Adam at [DefaultRate] by default. For an MLP on a table, that
	// default comes with a weight decay and a [Lasso]. A model from ONNX gets a third of any default rate.
	Optimizer Optimizer
	// Schedule varies the optimizer's rate. By default it is [Cooldown] for the default optimizer,
	// and [Constant] for one that is given; for a transformer or a model from ONNX, after a [Warmup] of 200 steps.
	Schedule Schedule
	// ClipNorm scales down any gradient whose norm, over all parameters, is
	// larger. It is 1 by default for a recurrent network or a transformer, and otherwise [Off].
	ClipNorm float64
	// Validation is the share of the training set that is held out, if the data brings no validation set. It is 0.05
	// by default, 0.1 for a table, and may be [Off]. Unless a callback needs one, none is held out for a new MLP on a
	// small table, or of what datasets.ReadTable has split. A network that has learned from the data before holds out
	// what it held out then, and that share of any samples that were added at the end.
	Validation float64

	// Augmentation varies the training images, in another way in each epoch.
	samples.Augmentation

	// Teacher, if not nil, is a network whose answers are learned besides the labels. The reported losses are the labels'.
	Teacher *Teacher

	// Seed decides the validation split, the order of samples, their augmentation, dropout, and the
	// randomness of callbacks.
	Seed uint64
	// Threads limits the cores in use. 0 means all. A run takes fewer if its steps are faster so.
	Threads int
	// Callbacks hear of each [Event], in this order.
	Callbacks []Callback

	// Checkpoint names a file that is replaced atomically at the start, after
	// each epoch, every minute, and when the context is canceled.
	Checkpoint string
	// Resume continues from the checkpoint if it exists. Without Resume, an
	// existing one is an error. What the config leaves zero is as in the first run.
	// Epochs may differ, which also stretches a schedule from there on.
	Resume bool
}

// Check returns the error that [Fit] would give for a setting that is out of range.
func (c Config) Check() error {
	errs := []error{
		check.NotNegative("the number of epochs", c.Epochs),
		check.NotNegative("the batch size", c.BatchSize),
		check.NotNegative("the crop", c.Crop),
		check.NotNegative("the number of threads", c.Threads),
	}
	if c.ClipNorm != Off {
		errs = append(errs, check.NotNegative("the clipping norm", c.ClipNorm))
	}
	if c.Validation != Off {
		errs = append(errs, check.Fraction("the validation share", c.Validation))
	}
	if i := slices.IndexFunc(c.Callbacks, func(cb Callback) bool { return cb == nil }); i >= 0 {
		errs = append(errs, fmt.Errorf("callback %d is nil", i))
	}
	if c.Resume && c.Checkpoint == "" {
		errs = append(errs, errors.New("there is no checkpoint to resume from: Checkpoint is empty, want a path"))
	}
	if c.Optimizer != nil {
		_, _, err := ruleOf(c.Optimizer)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
