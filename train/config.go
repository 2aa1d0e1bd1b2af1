// Package train fits a network to data: the loop, optimizers, rate schedules,
// callbacks and checkpoints.
//
// One seed gives one result, bit for bit, on a given kernel path: neither the
// number of threads nor stopping and resuming changes it.
package train

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/layers"
)

// Off switches off a setting whose zero value stands for a default.
const Off = -1

// A Config says how to train. The zero value is a good start.
type Config struct {
	// Epochs is the number of passes over the data, 10 by default.
	Epochs int
	// BatchSize is 128 by default, 256 for a recurrent network, and 32 for sequences. Multiples of
	// 32 are the fastest. An epoch's last batch may be short.
	BatchSize int
	// Optimizer, which may be any gorgonia.Solver, is Adam at [DefaultRate] by default.
	Optimizer Optimizer
	// Schedule varies the optimizer's rate. By default it is [Cooldown] for the default
	// optimizer, and [Constant] for one that is given.
	Schedule Schedule
	// ClipNorm scales down any gradient whose norm, over all parameters, is
	// larger. It is 1 by default for a recurrent network, and otherwise [Off].
	ClipNorm float64
	// Validation is the share of the training set that is held out, if the data
	// brings no validation set. It is 0.05 by default, and may be [Off]. A network
	// that has learned from the data before holds out only what it held out then.
	Validation float64

	// Augmentation varies the training images, in another way in each epoch.
	samples.Augmentation

	// Seed decides the validation split, the order of samples, their augmentation, dropout, and the
	// randomness of callbacks.
	Seed uint64
	// Threads limits the cores in use. 0 means all.
	Threads int
	// Callbacks hear of each [Event], in this order.
	Callbacks []Callback

	// Checkpoint names a file that is replaced atomically at the start, after
	// each epoch, every minute, and when the context is canceled.
	Checkpoint string
	// Resume continues from the checkpoint if it exists. Without Resume, an
	// existing one is an error. Epochs may differ from the first run's, which
	// also stretches a schedule from there on.
	Resume bool
}

// SequenceBatch is the default batch size for sequences.
const SequenceBatch = 32

// Defaults returns the numbers that the zero ones of a [Config] stand for.
func Defaults(recurrent bool) Config {
	c := Config{Epochs: 10, BatchSize: 128, ClipNorm: Off, Validation: 0.05}
	if recurrent {
		c.BatchSize, c.ClipNorm = 256, 1
	}
	return c
}

// withDefaults checks the settings and fills in the zero ones.
func (c Config) withDefaults(net *layers.Network) (Config, error) {
	d := Defaults(net.Circuit().IsRecurrent())
	if net.TakesSequences() {
		d.BatchSize = SequenceBatch
	}
	c.Epochs, c.BatchSize = cmp.Or(c.Epochs, d.Epochs), cmp.Or(c.BatchSize, d.BatchSize)
	c.ClipNorm, c.Validation = cmp.Or(c.ClipNorm, d.ClipNorm), cmp.Or(c.Validation, d.Validation)
	if c.Optimizer == nil {
		c.Optimizer = &Adam{}
	}
	return c, c.Check()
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
