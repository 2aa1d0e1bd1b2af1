package experiment

import (
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// needsHead reports whether the model of --start is a classifier for other classes than the data has.
// Classes that are mere numbers stand for any others, if there are as many.
func (r *resolver) needsHead() bool {
	net, classes := r.earlier, r.facts.classes
	if r.builds() || net == nil || classes == nil || net.Loss().Head() == layers.Identity || net.Info.Tokens > 0 {
		return false
	}
	known := net.Info.Classes
	switch {
	case len(classes) != max(net.Outputs(), 2):
		return true
	case net.Info.Schema != nil && r.facts.targets != nil && known != nil:
		return !samples.SameInputs(net.Info.Schema.Targets, r.facts.targets)
	}
	isWord := func(name string) bool { return !notation.IsNumber(name) }
	isNew := func(name string) bool { return isWord(name) && notation.FindName(known, name) < 0 }
	return slices.ContainsFunc(known, isWord) && slices.ContainsFunc(classes, isNew)
}

// started returns the model of --start, with a head for the data's classes and with the recipe's loss.
func (r *resolver) started() (net *layers.Network, err error) {
	if net = r.earlier; r.needsHead() {
		if net, err = net.WithHead(r.data, r.Seed); err != nil {
			return nil, err
		}
		r.noteHead()
	}
	if err := r.changeLoss(net); err != nil {
		return nil, err
	}
	return net, net.Accepts(r.data.Train)
}

func (r *resolver) noteHead() {
	known, classes := r.earlier.Info.Classes, r.facts.classes
	lacking := func(these, those []string) []string {
		return lists.Filter(these, func(name string) bool { return notation.FindName(those, name) < 0 })
	}
	r.notes.add("the data has other classes than the model, which gets a new last layer for those %d", len(classes))
	if added := lacking(classes, known); added != nil {
		r.notes.add("these classes start anew: %s", suggest.Some(added))
	}
	if gone := lacking(known, classes); gone != nil {
		r.notes.add("the model no longer has the classes %s", suggest.Some(gone))
	}
}
