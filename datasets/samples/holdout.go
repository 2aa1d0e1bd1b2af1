package samples

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A splitter gives each row of a table its role. A row that a model has met can only
// move toward training, so a held-out row is one that its whole history never saw.
type splitter struct {
	set   *Set
	roles []role
	// labels has those of each row and its copies, where the set has only one of them.
	labels [][]int
}

func (p splitter) assign(rows []int, r role) {
	for _, i := range rows {
		p.roles[i] = r
	}
}

// settle gives a role to a share of the rows that have none. It first releases
// rows that have it, if an earlier run held out a larger share.
func (p splitter) settle(r role, share, earlierShare float64, randomSeed uint64) {
	fresh, had := placesOf(p.roles, unmet), placesOf(p.roles, r)
	if share < earlierShare || share == 0 {
		p.assign(had, unmet)
		p.assign(p.set.holdOut(had, share/cmp.Or(earlierShare, 1), randomSeed), r)
	}
	if len(had) == 0 {
		p.assign(p.set.holdOut(fresh, share, randomSeed), r)
	} else {
		p.assign(p.set.draw(fresh, portion(share, len(fresh)), randomSeed), r)
	}
	p.balance(fresh, r, share, randomSeed)
}

// moveToEnd gives a role to a share of each series' windows that are not tested: the last ones that have that role or
// none. The earlier ones lose it, or a series that has grown would be tested on steps before those that it trains on.
func (p splitter) moveToEnd(r role, share float64) {
	p.assign(placesOf(p.roles, r), unmet)
	for _, series := range p.set.bySeries(lists.Indices(p.set.Len())) {
		end := len(series)
		for end > 0 && p.roles[series[end-1]] == tested {
			end--
		}
		start := end
		for start > 0 && p.roles[series[start-1]] == unmet {
			start--
		}
		if share > 0 && start < end {
			p.assign(p.set.drawEnds(series[start:end], max(1, portion(share, end))), r)
		}
	}
}

// HoldOutOptions say how to divide a table. They are as in datasets.TableOptions.
type HoldOutOptions struct {
	Like                  *Schema
	Resumed               bool
	TestShare, Validation float64
	Seed                  uint64
	Folds, Fold           int
	// Unfit has the rows that may only be held out, each with the error for training on it.
	Unfit map[int]error
}

// HoldOut divides a table's rows, which are in d.Train, and records that in the schema.
func (d *Data) HoldOut(o HoldOutOptions) error {
	s, all := d.Schema, d.Train
	blank := &Schema{Features: s.Features, Pixels: s.Pixels, Original: s.Original, Kept: s.Kept}
	past := cmp.Or(o.Like, blank)
	s.ValidationShare = max(cmp.Or(o.Validation, DefaultValidationShare), 0)
	if d.Test == nil {
		s.TestShare = cmp.Or(o.TestShare, past.TestShare, DefaultTestShare)
	}
	if s.Folds, s.Fold = o.Folds, o.Fold; o.Folds > 0 {
		s.TestShare = 1 / float64(o.Folds)
	}
	s.Untraced = !past.traces(all)
	asFormat1 := o.Resumed && past.History == nil
	if asFormat1 {
		all, past = cmp.Or(past.formerRows(all), all), blank
	}
	if s.Stretch = past.Stretch; s.Stretch == 0 && s.isTableInTime() {
		s.Stretch = s.chooseStretch(all)
	}
	ids, firsts := s.rowIDs(all)
	tracedSchema, traced := s.asTraced(all)
	if o.Resumed && !asFormat1 {
		s.Repeats = past.Repeats
	} else {
		firsts, s.Repeats = tracedSchema.findCopies(traced, firsts)
	}
	if asFormat1 {
		firsts = lists.Indices(all.Len())
	}
	roles, known := past.roles(all)
	p := splitter{set: all, roles: roles}
	switch {
	case o.Resumed && !asFormat1:
		h := decodeHistory(past.History)
		for i, id := range ids {
			roles[i] = cmp.Or(h[id], trained) // it has them all, unless the file has changed
		}
		all.eachID(func(row int, id uint64) { roles[row] = cmp.Or(h[id], roles[row]) })
	case !known && d.Test == nil:
		return errors.New("the earlier model learned from some of these rows, but is too old to tell which: " +
			"want a file of new rows, test rows in --test or, from the old model itself, its own file with new rows only at the end")
	case s.Untraced && d.Test == nil:
		return fmt.Errorf("cannot tell which of these rows the earlier model has learned from, as %s: "+
			"want test rows in --test, or a file with all of its columns", past.whyUntraced())
	default:
		if !known || s.Untraced {
			p.assign(lists.Indices(all.Len()), trained)
		}
		groups, err := d.groupsOf(all, firsts)
		if err != nil {
			return err
		}
		if err := d.divideGroups(p, groups, past, o.Seed); err != nil {
			return err
		}
	}
	for _, i := range slices.Sorted(maps.Keys(o.Unfit)) {
		if i < len(roles) && roles[i] == trained {
			return o.Unfit[i]
		}
	}
	d.Train, d.Validation = all.pick(placesOf(roles, trained)), all.pick(placesOf(roles, validated))
	if tests := placesOf(roles, tested); d.Test == nil && len(tests) > 0 {
		if d.Test = s.beyondLearned(all, roles, tests); d.Test == nil {
			return fmt.Errorf("a forecast %d rows ahead leaves no row to test on after the last target that it learns: "+
				"want a longer series, a larger --test-share or a shorter --forecast", s.Time.Forecast)
		}
	}
	if err := d.checkParts(all); err != nil {
		return err
	}
	d.Test = new(*d.Test)
	d.Test.testOf = s
	h := decodeHistory(past.History)
	for i, id := range ids {
		h[id] = max(h[id], roles[i])
	}
	all.eachID(func(row int, id uint64) { h[id] = max(h[id], roles[row]) })
	if s.isTableInTime() {
		s.noteSteps(h, all, roles)
		d.Notes = append(d.Notes, s.untracedSteps(h, all)...)
	}
	s.History, s.Fingerprint, s.recalled = h.encode(), traced.Fingerprint(), past.recalled
	if past.formerRows(traced) == nil && known {
		s.Checksums = past.Checksums
	}
	d.settleGaps(all, all.pick(append(placesOf(roles, validated), placesOf(roles, tested)...)), o.Like == nil)
	return nil
}

func (d *Data) checkParts(all *Set) error {
	if d.Train == nil && all.IsSequences() {
		return fmt.Errorf("%d series are too few to hold some out: want more, --test and --validation 0 or, "+
			"where targets change within them, a smaller --window", all.span(all.Len()-1).series+1)
	} else if d.Train == nil {
		return fmt.Errorf("%d rows are too few to hold some out, want more rows", all.Len())
	} else if d.Test == nil {
		return errors.New(
			"the earlier model has learned from all of these rows, so none is left to test on: want new rows, or test rows in --test",
		)
	}
	return nil
}

// divideGroups gives the rows of a group, each of which names the first, one role.
func (d *Data) divideGroups(p splitter, firsts []int, past *Schema, randomSeed uint64) error {
	for i, first := range firsts {
		p.roles[first] = max(p.roles[first], p.roles[i])
	}
	originals := slices.DeleteFunc(lists.Indices(len(firsts)), func(i int) bool { return firsts[i] != i })
	labels := make([][]int, len(firsts))
	for i, first := range firsts {
		labels[first] = append(labels[first], p.set.Label(i))
	}
	distinct := splitter{p.set.pick(originals), lists.Pick(p.roles, originals), lists.Pick(labels, originals)}
	if err := d.divide(distinct, past, randomSeed); err != nil {
		return err
	}
	for k, i := range originals {
		p.roles[i] = distinct.roles[k]
	}
	for i, first := range firsts {
		p.roles[i] = p.roles[first]
	}
	return nil
}

// divide leaves no row without a role.
func (d *Data) divide(p splitter, past *Schema, randomSeed uint64) error {
	s, met := d.Schema, p.set.Len()-len(placesOf(p.roles, unmet))
	unit := p.set.unit()
	if p.set.ids != nil {
		unit = "groups of rows"
	}
	if met > 0 && !s.Untraced {
		const format = "the earlier model has met %d of the %d %s; only those that it never learned from are held out"
		d.Notes = append(d.Notes, fmt.Sprintf(format, met, p.set.Len(), unit))
	}
	switch {
	case s.Folds > 0:
		fold, err := p.fold(s.Fold, s.Folds)
		if err != nil {
			return err
		}
		p.assign(fold, tested)
		p.settle(validated, s.ValidationShare, past.ValidationShare, randomSeed+1)
	case met > 0 && p.set.holdsOutEnds():
		p.moveToEnd(tested, s.TestShare)
		p.moveToEnd(validated, s.ValidationShare)
	default:
		p.settle(tested, s.TestShare, past.TestShare, 0)
		p.settle(validated, s.ValidationShare, past.ValidationShare, randomSeed+1)
	}
	p.assign(placesOf(p.roles, unmet), trained)

	tests := placesOf(p.roles, tested)
	have, want := len(placesOf(p.roles, validated)), portion(s.ValidationShare, p.set.Len()-len(tests))
	if borrowed := min(want-have, len(tests)/3); 2*have < want && borrowed > 0 {
		p.assign(p.set.draw(tests, borrowed, 0), validated)
		d.Notes = append(
			d.Notes,
			fmt.Sprintf("took %d of the test %s for validation, as the earlier model has learned from the others",
				borrowed, unit))
	} else if 2*have < want {
		p.assign(placesOf(p.roles, validated), trained)
		d.Notes = append(d.Notes, "there is no validation set, as the earlier model has learned from nearly all rows")
	}
	return nil
}
