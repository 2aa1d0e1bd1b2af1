package layers

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// Accepts returns an error if the network cannot be trained or scored on a set.
func (n *Network) Accepts(set *samples.Set) error {
	if err := n.fits(set); err != nil {
		return err
	}
	if got, want := set.Shape(), n.inputShape(); !samples.IsFlat(got) && !samples.IsFlat(want) &&
		!samples.SameShape(got, want) {
		return fmt.Errorf("the samples have the shape %v, want %v", got, want)
	}
	return cmp.Or(n.checkTable(set), n.checkClasses(set.Classes()), n.checkMissing(set), checkTargets(n.loss.Head(), set.Scored()))
}

// checkMissing refuses missing targets for a loss that cannot pass over them, and a set that has no others.
func (n *Network) checkMissing(set *samples.Set) error {
	switch {
	case !set.LacksTargets():
	case inTiles(n.loss) == nil || n.loss.Head() == Softmax:
		return fmt.Errorf("some targets are missing, and the loss is %s: want %s, huber or %s, which pass over them",
			LossName(n.loss), SquaredError, BinaryCrossEntropy)
	case !slices.ContainsFunc(set.Means(), func(mean float64) bool { return !math.IsNaN(mean) }):
		return errors.New("all targets are missing or held out, want some that the model learns")
	}
	return nil
}

// checkTable refuses the samples of a table that was not read as the network's own were: with other columns or
// categories, or with test rows that the network has learned from.
func (n *Network) checkTable(set *samples.Set) error {
	const advice = "read the table with TableOptions.Like set to the network's schema"
	known, given := n.Info.Schema, set.Table()
	if known == nil {
		return n.checkNamed(set)
	}
	if known.HasColumns() && given != nil {
		if !samples.SameEncoding(given.Features, known.Features) || !samples.SameEncoding(given.Targets, known.Targets) {
			return errors.New(
				"the table's columns or categories differ from those that the network learned from: " + advice,
			)
		}
	}
	if given != nil && known.Time != nil && given.Time != nil && given.Time.Cut != known.Time.Cut {
		return fmt.Errorf("the series are cut as %+v, want the network's %+v: %s", given.Time.Cut, known.Time.Cut, advice)
	}
	if known.IsTainted(set) {
		return errors.New("the network has learned from rows that the table now holds out: " + advice)
	}
	return nil
}

// checkNamed refuses a table whose classes are words, for a trained network that does not say which of them each output
// stands for. Programs sort words in different ways, and another order would undo what the network has learned.
func (n *Network) checkNamed(set *samples.Set) error {
	isNameless := n.Info.Shape != nil && (n.Info.Classes == nil || arePlaces(n.Info.Classes))
	isWord := func(name string) bool { return !notation.IsValue(name) }
	if !isNameless || !set.Table().HasColumns() || !slices.ContainsFunc(set.Classes(), isWord) {
		return nil
	}
	return fmt.Errorf("the classes are %s, but the model does not say which output stands for which: "+
		"import it with --classes in the order of its outputs or, in Go, call SetClasses", suggest.Some(set.Classes()))
}

// arePlaces reports whether some classes are just the numbers from 0.
func arePlaces(classes []string) bool {
	return classes != nil && slices.Equal(classes, lists.Map(lists.Indices(len(classes)), strconv.Itoa))
}

// checkClasses refuses classes that the network knows in another order. Mere numbers stand for any classes but numbers.
func (n *Network) checkClasses(given []string) error {
	known := n.Info.Classes
	if arePlaces(given) && !slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(known))) {
		return nil
	}
	index := notation.IndexNames(known)
	for i, name := range given {
		if places := index.Find(name); places != nil && i < len(known) && !slices.Contains(places, i) {
			return fmt.Errorf("the class %q is number %d of the samples, want it to be number %d as in the network; "+
				"a table or folder that is read with TableOptions.Like or Classes has that order", name, i, places[0])
		}
	}
	return nil
}
