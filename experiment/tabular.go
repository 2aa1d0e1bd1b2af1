package experiment

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/internal/table"
)

// This file asks the library for the defaults that follow the data.

const defaultTableModel, longTableModel = "mlp-64-32", "mlp-128-64"

// usual describes the run to the library, as far as it is settled. A stored run that lacks one of the
// settings which an MLP or a sparse table gets is from before there was a default for it, and goes on without.
func (r *resolver) usual() defaults.Run {
	f, net := r.facts, r.given()
	run := defaults.Run{
		Data: defaults.Data{
			Rows: f.rows, Features: f.features, Images: f.isImages, Sequences: f.isSeries, Tokens: r.Text,
			Table: r.isTable(), Pictures: r.isPictures(), Recording: f.isRecording,
		},
		Recurrent:   r.model.Recurrent || r.model.Gated || net != nil && net.Circuit().IsRecurrent(),
		Transformer: r.model.Transformer || net != nil && defaults.IsTransformer(net),
		Trained:     !r.builds(), Imported: net != nil && defaults.IsImported(net.Info.Model),
		GivenEpochs: r.asked.Epochs, GivenBatch: r.asked.Batch,
		Adam: r.Optimizer == "adam", Prunes: r.prunes(), Validates: r.Validation > 0,
	}
	if !r.options.Resume {
		run.MLP, run.SparseBatch = r.isMLP(), f.sparseBatch
	}
	return run
}

// isMLP reports whether the run's model is an MLP, or is yet to be chosen and may be one.
func (r *resolver) isMLP() bool {
	name := r.Model
	if net := r.given(); net != nil {
		name = net.Info.Model
	} else if r.Graph != "" || name == "" {
		return r.Graph == ""
	}
	model, err := r.catalog.findModel(name)
	return err == nil && model.IsMLP()
}

// sparesValidation reports whether nothing would be chosen on a validation set. A sweep ranks its runs on one.
func (r *resolver) sparesValidation() bool {
	if !r.isTable() || r.wasAsked("validation") || r.asked.Patience > 0 || r.planning || r.options.Resume {
		return false
	}
	if r.earlier == nil {
		return r.usual().UsesAllRows()
	}
	past := r.earlier.Info.Schema
	hadNone := past != nil && past.History != nil && past.ValidationShare == 0 // so it would take some of the test rows
	return hadNone && (r.usual().UsesAllRows() || r.asked.Epochs > 0)
}

func (r *resolver) tableModel() string {
	if r.usual().WantsLargerModel() {
		return longTableModel
	}
	return defaultTableModel
}

func (r *resolver) defaultDecay() any {
	if decay := r.usual().WeightDecay(); decay > 0 {
		return decay
	}
	return r.optimizer.settings["weight-decay"]
}

func (r *resolver) defaultLasso() any {
	if strength := r.usual().Lasso(); strength > 0 {
		return strength
	}
	return nil
}

// trainsFirstLayer reports whether the flags and the earlier model let the weights change that leave the inputs.
func (r *resolver) trainsFirstLayer() bool {
	first := "hidden1"
	if net := r.given(); net != nil && net.Synapses()[0].Weights().Frozen {
		return false
	} else if net != nil {
		first = net.Synapses()[0].Name()
	} else if r.model.OneLayer() {
		first = "output"
	}
	freezes := func(name string) bool { return name == "weights" || name == first || name == first+".weight" }
	return r.Disturb != "blocked-weights" && !slices.ContainsFunc(table.SplitNames(r.Freeze), freezes)
}
