package experiment

import (
	"fmt"
	"math"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// This file has the defaults for a table. docs/tables.md says how they were chosen.

const (
	// A table gets small batches, and enough epochs for some thousand steps.
	smallTableRows, smallTableBatch = 20_000, 32
	tableSteps, tablePatience       = 6000, 30
	minTableEpochs, maxTableEpochs  = 20, 300

	// A table with many rows, and not many inputs, gets a larger model.
	defaultTableModel, longTableModel = "mlp-64-32", "mlp-128-64"
	longTableRows, longTableInputs    = 2000, 1000

	// The more rows, the less a model is held back: its weight decay is tableDecay over their number, its lasso
	// one over their root, and its dropout falls likewise beyond fullDropoutRows.
	tableDecay, maxTableLasso     = 2.0, 0.05
	tableDropout, fullDropoutRows = 0.2, 1000

	// A sparse table of sparseTableInputs or more gets larger batches.
	sparseTableInputs, maxSparseBatch, minEpochSteps = 10_000, 1024, 50
)

// isTabular reports whether a new run trains a new MLP on the rows of a table. A stored run that lacks one
// of the settings which such a run gets is from before there was a default for it, and goes on without.
func (r *resolver) isTabular() bool {
	if !r.isTable() || r.options.Resume || r.Start+r.Graph != "" || r.facts.isSeries || r.facts.isImages {
		return false
	}
	return r.Model == "" || r.isMLP(r.Model)
}

func (r *resolver) isMLP(name string) bool {
	model, err := r.catalog.findModel(name)
	return err == nil && model.IsMLP()
}

// isSmallTable reports whether the run is better off with all of its rows and epochs than with early stopping.
func (r *resolver) isSmallTable() bool { return r.isTabular() && r.facts.rows < smallTableRows }

// sparesValidation reports whether nothing would be chosen on a validation set. A sweep ranks its runs on one.
func (r *resolver) sparesValidation() bool {
	if !r.isTable() || r.wasAsked("validation") || r.asked.Patience > 0 || r.planning || r.options.Resume {
		return false
	}
	if r.earlier == nil {
		return r.isSmallTable()
	}
	past := r.earlier.Info.Schema
	hadNone := past != nil && past.History != nil && past.ValidationShare == 0 // so it would take some of the test rows
	return hadNone && (r.isSmallTable() || r.asked.Epochs > 0)
}

func (r *resolver) tableModel() string {
	if r.isTabular() && r.facts.rows >= longTableRows && r.facts.features <= longTableInputs {
		return longTableModel
	}
	return defaultTableModel
}

// rounded keeps a computed default readable.
func rounded(value float64) string { return fmt.Sprintf("%.2g", value) }

func (r *resolver) defaultDropout() any {
	if !r.isTabular() {
		return 0
	}
	return rounded(tableDropout * min(1, fullDropoutRows/float64(r.facts.rows)))
}

// isRegularized reports whether a run gets a table's weight decay and lasso, which suit Adam. A model that trains
// on gets them only if nothing else would end its training in time, since they wear down what other rows taught it.
func (r *resolver) isRegularized() bool {
	if !r.isTable() || r.Optimizer != "adam" || r.options.Resume {
		return false
	}
	if r.builds() {
		return r.isTabular()
	}
	return r.isMLP(r.earlier.Info.Model) && r.Validation == 0 && r.asked.Epochs == 0
}

func (r *resolver) defaultDecay() any {
	if !r.isRegularized() {
		return r.optimizer.settings["weight-decay"]
	}
	return rounded(tableDecay / float64(r.facts.rows))
}

// defaultLasso is none under pruning, which would take the shrunken first layer before all others.
func (r *resolver) defaultLasso() any {
	if !r.isRegularized() || r.prunes() {
		return nil
	}
	return rounded(min(maxTableLasso, 1/math.Sqrt(float64(r.facts.rows))))
}

// sparseBatch returns the batch size for a wide, sparse set, or 0 for any other. A step of the optimizer costs by the
// features, and the passes by the values that are not zero, so a batch is to have about as many of those.
func sparseBatch(set *datasets.Set) int {
	if !set.IsSparse() || set.IsSequences() || set.Features() < sparseTableInputs {
		return 0
	}
	var features []int32
	var values []float32
	nonzeros := 1
	for i := range set.Len() {
		features, values = set.AppendNonzeros(features[:0], values[:0], i)
		nonzeros += len(values)
	}
	balanced := math.Round(float64(set.Features()) * float64(set.Len()) / float64(nonzeros) / kernel.Width)
	return kernel.Width * int(min(balanced, maxSparseBatch/kernel.Width, float64(set.Len()/minEpochSteps/kernel.Width)))
}
