// Package defaults decides how a network trains unless it is told otherwise. Packages models and train ask it
// for what their configs leave open, and the command for its flags. docs/tables.md says how the numbers were chosen.
package defaults

import (
	"cmp"
	"math"
	"strconv"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
)

// The defaults for data that has none of its own.
const (
	usualEpochs, usualBatch, recurrentBatch = 10, 128, 256
	usualValidation                         = 0.05
)

const (
	// Tables and sequences get small batches, and enough epochs for some thousand steps.
	smallRows, smallBatch = 20_000, 32
	steps, patience       = 6000, 30
	minEpochs, maxEpochs  = 20, 300

	// The more rows, the less a model is held back: its weight decay is tableDecay over their number, its lasso
	// one over their root, and its dropout falls likewise beyond fullDropoutRows.
	tableDecay, maxLasso          = 2.0, 0.05
	tableDropout, fullDropoutRows = 0.2, 1000

	// A table is long from longRows on, and wide with more than wideInputs.
	longRows, wideInputs = 2000, 1000
)

// ImportedWarmup and a lower rate spare a model from ONNX. An export folds normalization into
// the weights, and without it, the first steps at the usual rate undo what the model has learned.
// A transformer needs the same warm-up.
const ImportedWarmup = 200

// A Run is what the defaults depend on.
type Run struct {
	Data

	// Recurrent and MLP are kinds of network.
	Recurrent, MLP bool
	// Transformer says that the network has attention.
	Transformer bool
	// Trained says that the network has learned before, and Imported that it comes from ONNX.
	Trained, Imported bool

	// GivenEpochs and GivenBatch are what was asked for, or 0.
	GivenEpochs, GivenBatch int
	// Adam says that the optimizer is the one that a table's weight decay and lasso suit.
	Adam bool
	// Prunes says that a strategy changes the edges, and Validates that there is a validation set.
	Prunes, Validates bool
}

// IsImported reports whether a network's Info.Model is that of a model from ONNX.
func IsImported(model string) bool { return model == "onnx" }

// isNewTableModel reports whether a new MLP learns from the plain rows of a table.
func (r Run) isNewTableModel() bool {
	return r.Table && !r.Sequences && !r.Images && r.MLP && !r.Trained
}

// countsSteps reports whether the length of training follows the size of the data.
func (r Run) countsSteps() bool { return r.Table || r.Sequences }

// UsesAllRows reports whether the run is better off with all of its rows and epochs than with early stopping.
func (r Run) UsesAllRows() bool { return r.isNewTableModel() && r.Rows < smallRows }

// WantsLargerModel reports whether a table has many rows, and not many inputs.
func (r Run) WantsLargerModel() bool {
	return r.isNewTableModel() && r.Rows >= longRows && r.Features <= wideInputs
}

// Validation returns the share of the training set that is held out, if any is.
func (r Run) Validation() float64 {
	if r.Table || r.Pictures {
		return samples.DefaultValidationShare
	}
	return usualValidation
}

// Batch returns the number of samples in a step.
func (r Run) Batch() int {
	switch {
	case r.Sequences || r.Tokens:
		return smallBatch
	case (r.Table || r.Pictures) && r.Rows < smallRows:
		return max(smallBatch, r.SparseBatch)
	case r.Recurrent:
		return max(recurrentBatch, r.SparseBatch)
	}
	return max(usualBatch, r.SparseBatch)
}

// Epochs returns the number of passes over the data.
func (r Run) Epochs() int {
	if !r.countsSteps() {
		return usualEpochs
	}
	batch := cmp.Or(r.GivenBatch, min(r.Batch(), usualBatch))
	return max(minEpochs, min(steps*batch/r.Rows, maxEpochs))
}

// Patience returns that of early stopping, or 0 for none.
func (r Run) Patience() int {
	if r.countsSteps() && r.Validates && r.GivenEpochs == 0 && !r.UsesAllRows() {
		return patience
	}
	return 0
}

// Clip returns the limit of the gradient's norm, or 0 for none.
func (r Run) Clip() float64 {
	if r.Recurrent || r.Transformer {
		return 1
	}
	return 0
}

// Rate returns the learning rate, given the optimizer's usual one.
func (r Run) Rate(usual float64) float64 {
	if r.Imported {
		return rounded(usual / 3)
	}
	if r.Recording { // whose few trials give few steps
		return rounded(usual * 10 / 3)
	}
	return usual
}

// Warmup returns the number of steps over which the rate rises.
func (r Run) Warmup() int {
	if r.Imported || r.Transformer {
		return ImportedWarmup
	}
	return 0
}

// Dropout returns the share of hidden outputs that are dropped.
func (r Run) Dropout() float64 {
	if !r.isNewTableModel() {
		return 0
	}
	return rounded(tableDropout * min(1, fullDropoutRows/float64(r.Rows)))
}

// isRegularized reports whether a run gets a table's weight decay and lasso. A model that trains on gets them
// only if nothing else would end its training in time, since they wear down what other rows taught it.
func (r Run) isRegularized() bool {
	if r.Trained {
		return r.Adam && r.Table && r.MLP && !r.Validates && r.GivenEpochs == 0
	}
	return r.Adam && r.isNewTableModel()
}

// WeightDecay returns Adam's L2 decay.
func (r Run) WeightDecay() float64 {
	if !r.isRegularized() {
		return 0
	}
	return rounded(tableDecay / float64(r.Rows))
}

// TunesDecay reports whether a table is so small that the right decay matters, and is quick to find.
func (r Run) TunesDecay() bool {
	isSmall := r.Rows < longRows && r.Features <= wideInputs
	return isSmall && r.isRegularized() && !r.Trained && r.GivenEpochs == 0 && !r.Prunes
}

// Lasso returns its strength. There is none under pruning, which would take the shrunken first layer before all others.
func (r Run) Lasso() float64 {
	if !r.isRegularized() || r.Prunes {
		return 0
	}
	return rounded(min(maxLasso, 1/math.Sqrt(float64(r.Rows))))
}

// HuberDelta returns the deviation of a set's targets, or 1 if they do not vary.
func HuberDelta(set *samples.Set) float64 {
	return cmp.Or(math.Sqrt(set.Variance(lists.Indices(set.Len()))), 1)
}

// rounded keeps two digits of a computed default, so that it is readable.
func rounded(value float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 2, 64), 64)
	return short
}
