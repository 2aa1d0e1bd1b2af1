package train

import (
	"errors"
	"math"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// This file has the safeguards for training a network that has learned before.

// checkHistory refuses a table that does not go on from those that a network has learned from.
func checkHistory(net *layers.Network, data samples.Data) error {
	had, has := net.Info.Schema, data.Schema
	if had.HasColumns() && data.Train.IsImages() {
		return errors.New(
			"the network learned from a table, and has the scaling of its columns: want such a table, not images",
		)
	}
	if had == nil || has == nil {
		return nil
	}
	const advice = "read the table with TableOptions.Like set to the network's schema"
	isAlike := samples.SameInputs(had.Features, has.Features) && samples.SameInputs(had.Targets, has.Targets)
	if !isAlike || !had.Time.ReadsLike(has.Time) {
		return errors.New(
			"the table's columns or categories differ from those that the network learned from: " + advice,
		)
	}
	if !has.Continues(had) {
		return errors.New("the network has learned from rows that the table now holds out: " + advice)
	}
	return nil
}

// noteAssumptions tells what a network that has learned before is taken to mean, where it does not say.
func (s *State) noteAssumptions(data samples.Data) {
	net, classes := s.Net, data.Train.Classes()
	if net.IsBinary() && len(classes) == 2 && net.Info.Classes == nil {
		s.note("took the one output for the probability of the class %q, and not of %q", classes[1], classes[0])
	}
	if data.Schema == nil || net.Info.Schema != nil || net.Info.Shape == nil || net.Info.Images && net.Info.Data != "" {
		return
	}
	s.note(
		"the model has no record of the rows that it has learned from, so the test is one only if these are new to it",
	)
	if data.Schema.HasColumns() && !data.Schema.Unnamed {
		s.note("the model does not find its inputs by name, so it is given them in this order: %s",
			suggest.Some(lists.Flat(data.Schema.Features, samples.Column.Inputs)))
	}
	if defaults.IsFreshImport(net) && net.Info.Classes == nil && net.Outputs() > 1 && classes != nil {
		s.note("the model's outputs have no names, so they are taken for these classes, in this order: %s",
			suggest.Some(classes))
	}
}

// scoreStart notes the losses that training is to improve on. A run that prunes is not expected to.
func (s *State) scoreStart() (err error) {
	if !s.wasTrained || has[Pruner](s.config) {
		return nil
	}
	if s.loop.StartLoss, err = s.finiteLoss(s.Validation); err != nil {
		return err
	}
	s.loop.StartTestLoss, err = s.finiteLoss(s.tested)
	return err
}

// finiteLoss returns the network's loss on a set, or 0 if the set is nil or the loss is not finite.
func (s *State) finiteLoss(set *samples.Set) (float64, error) {
	if set == nil {
		return 0, nil
	}
	score, err := s.Net.Evaluate(s.ctx, set)
	if err != nil || math.IsNaN(score.Loss) || math.IsInf(score.Loss, 0) {
		return 0, err
	}
	return score.Loss, nil
}

// warnIfWorse compares the final network with the one that the run was given: on the test set, or else on validation.
func (s *State) warnIfWorse(r *Result) error {
	const clearly = 1.1
	name, set, before := "test", s.tested, s.loop.StartTestLoss
	if set == nil {
		name, set, before = "validation", s.Validation, s.loop.StartLoss
	}
	if before == 0 {
		return nil
	}
	after, err := s.finiteLoss(set)
	if after > clearly*before {
		r.warn("training has made the model worse: its %s loss has risen from %.4g to %.4g", name, before, after)
	}
	return err
}
