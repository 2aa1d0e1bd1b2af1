package experiment

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/train"
)

// The weight decay is tuned by short trials, each on one of a few folds of the training rows.
const trialFolds, trialSteps, maxTrialEpochs = 3, 3000, 200

// decayFactors are tried on the recipe's weight decay. The first wins a tie.
var decayFactors = []float64{1, 0.25, 4}

// defaultTuning is on for a table so small that the right decay matters, and is quick to find.
func (r *resolver) defaultTuning() any {
	isSmall := r.facts.rows < longTableRows && r.facts.features <= longTableInputs
	isAsUsual := !r.wasAsked("weight-decay") && r.asked.Epochs == 0 && !r.prunes() && !r.planning
	if isSmall && isAsUsual && r.isRegularized() {
		return true
	}
	return nil
}

// tunedConfig returns the training settings for the resolver's data. Tuning sees only its training
// rows, and does not depend on the run's length, so a resumed run finds the same decay again.
func (r *resolver) tunedConfig() (train.Config, error) {
	spec := *r.Spec
	config, err := r.catalog.config(spec)
	if err != nil || !r.TuneDecay {
		return config, err
	}
	folds := foldsOf(r.data.Train, trialFolds)
	if folds == nil {
		r.notes.add("the training rows are too few to tune the weight decay on")
		return config, nil
	}
	r.notes.say("tuning the weight decay in %d short trials", len(decayFactors)*len(folds))
	losses := make([]float64, len(decayFactors))
	for i, factor := range decayFactors {
		for _, fold := range folds {
			loss, err := r.trial(fold, factor*r.WeightDecay)
			if err != nil && r.ctx.Err() != nil {
				return config, fmt.Errorf("interrupted while tuning the weight decay, before this training began: %w", r.ctx.Err())
			} else if err != nil {
				return config, fmt.Errorf("tuning the weight decay: %w", err)
			}
			losses[i] += loss
		}
	}
	spec.WeightDecay *= decayFactors[slices.Index(losses, slices.Min(losses))]
	r.notes.add("chose a weight decay of %.3g, as the best of three on %d folds of the training rows", spec.WeightDecay, trialFolds)
	return r.catalog.config(spec)
}

// trial returns the test loss of a new network after a short training.
func (r *resolver) trial(data datasets.Data, decay float64) (float64, error) {
	quiet, spec := *r, *r.Spec
	quiet.notes = new(notebook)
	spec.WeightDecay, spec.Validation, spec.Patience = decay, 0, 0
	spec.Epochs = max(1, min(trialSteps*r.Batch/data.Train.Len(), maxTrialEpochs))
	config, err := r.catalog.config(spec)
	if err != nil {
		return 0, err
	}
	net, err := quiet.network()
	if err != nil {
		return 0, err
	}
	config.Threads = r.options.Threads
	result, err := train.Fit(r.ctx, net, data, config)
	if err != nil {
		return 0, err
	}
	return result.Test.Loss, nil
}

// foldsOf deals out a set's rows class by class, and gives each copy the fold of its first. It returns nil if a fold stays empty.
func foldsOf(set *datasets.Set, count int) (folds []datasets.Data) {
	rows := lists.Indices(set.Len())
	slices.SortStableFunc(rows, func(a, b int) int { return set.Label(a) - set.Label(b) })
	dealt, foldOf := map[string]int{}, make([]int, set.Len())
	for _, i := range rows {
		key := fingerprintOf(set.Sample(i))
		if _, isCopy := dealt[key]; !isCopy {
			next := len(dealt) % count
			dealt[key] = next
		}
		foldOf[i] = dealt[key]
	}
	for fold := range count {
		rest, err1 := set.Subset(lists.Filter(rows, func(i int) bool { return foldOf[i] != fold }))
		held, err2 := set.Subset(lists.Filter(rows, func(i int) bool { return foldOf[i] == fold }))
		if err1 != nil || err2 != nil {
			return nil
		}
		folds = append(folds, datasets.Data{Train: rest, Test: held})
	}
	return folds
}
