package samples

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// The shares of a table's rows that are held out by default.
const (
	DefaultTestShare       = 0.2
	DefaultValidationShare = 0.1 // of the rest
)

// A Split is the random share that is held out of a set's samples: of those from the
// end of the split before it, if there is one, up to its own end.
type Split struct {
	End   int     `json:"end"`
	Share float64 `json:"share"`
	Seed  uint64  `json:"seed"`
}

func portion(share float64, n int) int { return int(math.Round(share * float64(n))) }

// Split holds out a random share of the samples, at least one, and returns the
// rest and those.
func (s *Set) Split(share float64, randomSeed uint64) (rest, heldOut *Set, err error) {
	if 0 < share && share < 1 {
		rest, heldOut = s.SplitBy([]Split{{s.Len(), share, randomSeed}})
	}
	if rest == nil {
		return nil, nil, fmt.Errorf("cannot hold out a share of %v of %d samples: want a share above 0 that leaves some", share, s.Len())
	}
	return rest, heldOut, nil
}

// SplitBy returns the samples that some splits leave, and those that they hold out. Either may be nil.
func (s *Set) SplitBy(splits []Split) (rest, heldOut *Set) {
	held, start := make([]bool, s.Len()), 0
	for _, split := range splits {
		if n := split.End - start; n > 0 && split.Share > 0 && start < len(held) {
			for _, i := range seed.Sample(n, max(1, portion(split.Share, n)), seed.Stream(split.Seed, "split")) {
				if start+i < len(held) {
					held[start+i] = true
				}
			}
		}
		start = max(start, split.End)
	}
	return s.pick(placesOf(held, false)), s.pick(placesOf(held, true))
}

func placesOf[T comparable](values []T, want T) []int {
	return slices.DeleteFunc(lists.Indices(len(values)), func(i int) bool { return values[i] != want })
}

// holdOut returns a random share of some samples, with the same share of each class.
func (s *Set) holdOut(samples []int, share float64, randomSeed uint64) (held []int) {
	n := portion(share, len(samples))
	if share > 0 {
		n = max(n, 1)
	}
	return s.draw(samples, n, randomSeed)
}

// draw returns n of some samples, or all if they are fewer, with the same share of each class.
func (s *Set) draw(samples []int, n int, randomSeed uint64) (drawn []int) {
	if s.EveryStep() {
		return s.drawInTime(samples, n, randomSeed)
	}
	order := lists.Pick(samples, seed.Stream(randomSeed, "even split").Perm(len(samples)))
	slices.SortStableFunc(order, func(a, b int) int { return s.Label(a) - s.Label(b) })
	for rank, i := range order {
		if (rank+1)*n/len(order) > rank*n/len(order) {
			drawn = append(drawn, i)
		}
	}
	return drawn
}

// A splitter gives each row of a table its role. A row that a model has met can only
// move toward training, so a held-out row is one that its whole history never saw.
type splitter struct {
	set   *Set
	roles []role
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
}

// HoldOutOptions say how to divide a table. They are as in datasets.TableOptions.
type HoldOutOptions struct {
	Like                  *Schema
	Resumed               bool
	TestShare, Validation float64
	Seed                  uint64
}

// HoldOut divides a table's rows, which are in d.Train, and records that in the schema.
func (d *Data) HoldOut(o HoldOutOptions) error {
	s, all, blank := d.Schema, d.Train, &Schema{Features: d.Schema.Features, Pixels: d.Schema.Pixels}
	past := cmp.Or(o.Like, blank)
	s.ValidationShare = max(cmp.Or(o.Validation, DefaultValidationShare), 0)
	if d.Test == nil {
		s.TestShare = cmp.Or(o.TestShare, past.TestShare, DefaultTestShare)
	}
	asFormat1 := o.Resumed && past.History == nil
	if asFormat1 {
		all, past = cmp.Or(past.formerRows(all), all), blank
	}
	ids, firsts := s.rowIDs(all)
	s.Repeats = chanceRepeats(all, firsts)
	if asFormat1 || s.Repeats > 0 {
		firsts = lists.Indices(all.Len())
	}
	roles, known := past.roles(all)
	p := splitter{all, roles}
	switch {
	case o.Resumed && !asFormat1:
		h := decodeHistory(past.History)
		for i, id := range ids {
			roles[i] = cmp.Or(h[id], trained) // it has them all, unless the file has changed
		}
	case !known && d.Test == nil:
		return errors.New("the earlier model learned from some of these rows, but is too old to tell which: " +
			"want a file of new rows, test rows in --test or, from the old model itself, its own file with new rows only at the end")
	default:
		if !known {
			p.assign(lists.Indices(all.Len()), trained)
		}
		d.divideCopies(p, firsts, past, o.Seed)
	}
	d.Train, d.Validation = all.pick(placesOf(roles, trained)), all.pick(placesOf(roles, validated))
	d.Test = cmp.Or(d.Test, all.pick(placesOf(roles, tested)))
	if d.Train == nil && all.IsSequences() {
		return fmt.Errorf(
			"%d series are too few to hold some out: want more, --test and --validation 0 or, where targets change within them, a smaller --window",
			all.span(all.Len()-1).series+1,
		)
	} else if d.Train == nil {
		return fmt.Errorf("%d rows are too few to hold some out, want more rows", all.Len())
	} else if d.Test == nil {
		return errors.New("the earlier model has learned from all of these rows, so none is left to test on: want new rows, or test rows in --test")
	}
	h := decodeHistory(past.History)
	for i, id := range ids {
		h[id] = max(h[id], roles[i])
	}
	s.History, s.Fingerprint, s.recalled = h.encode(), all.Fingerprint(), past.recalled
	if past.formerRows(all) == nil && known {
		s.Checksums = past.Checksums
	}
	return nil
}

// divideCopies gives the copies of a row, each of which names the first, one role.
func (d *Data) divideCopies(p splitter, firsts []int, past *Schema, randomSeed uint64) {
	for i, first := range firsts {
		p.roles[first] = max(p.roles[first], p.roles[i])
	}
	originals := slices.DeleteFunc(lists.Indices(len(firsts)), func(i int) bool { return firsts[i] != i })
	if copies := len(firsts) - len(originals); copies > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("%d rows repeat the features of another, and stay in one part of the split with it", copies))
	}
	distinct := splitter{p.set.pick(originals), lists.Pick(p.roles, originals)}
	d.divide(distinct, past, randomSeed)
	for k, i := range originals {
		p.roles[i] = distinct.roles[k]
	}
	for i, first := range firsts {
		p.roles[i] = p.roles[first]
	}
}

// divide leaves no row without a role.
func (d *Data) divide(p splitter, past *Schema, randomSeed uint64) {
	s, met := d.Schema, p.set.Len()-len(placesOf(p.roles, unmet))
	if met > 0 {
		note := fmt.Sprintf("the earlier model has met %d of the %d rows; only rows that it never learned from are held out", met, p.set.Len())
		d.Notes = append(d.Notes, note)
	}
	p.settle(tested, s.TestShare, past.TestShare, 0)
	p.settle(validated, s.ValidationShare, past.ValidationShare, randomSeed+1)
	p.assign(placesOf(p.roles, unmet), trained)

	tests := placesOf(p.roles, tested)
	have, want := len(placesOf(p.roles, validated)), portion(s.ValidationShare, p.set.Len()-len(tests))
	if borrowed := min(want-have, len(tests)/3); 2*have < want && borrowed > 0 {
		p.assign(p.set.draw(tests, borrowed, 0), validated)
		d.Notes = append(d.Notes, fmt.Sprintf("took %d of the test rows for validation, as the earlier model has learned from the others", borrowed))
	} else if 2*have < want {
		p.assign(placesOf(p.roles, validated), trained)
		d.Notes = append(d.Notes, "there is no validation set, as the earlier model has learned from nearly all rows")
	}
}
