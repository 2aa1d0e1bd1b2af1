package samples

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/internal/suggest"
)

// A census has counts for each column of some rows.
type census struct {
	rows                     int
	nonzeros, gaps, unknowns []int
}

// count takes the census of a set, which may be nil.
func (s *Schema) count(set *Set) census {
	n := len(s.Features)
	c := census{nonzeros: make([]int, n), gaps: make([]int, n), unknowns: make([]int, n)}
	if set == nil {
		return c
	}
	steps := set.Steps()
	c.rows = steps.Len()
	for i := range c.rows {
		steps.eachStored(i, func(k int, v float32) {
			switch {
			case isGap(v):
				c.gaps[k]++
			case v == Unknown && s.Features[k].Categories != nil:
				c.unknowns[k]++
			case v != 0:
				c.nonzeros[k]++
			}
		})
	}
	return c
}

// fitFills gives each column of numbers the median of the training rows.
func (s *Schema) fitFills(train *Set) {
	counts, steps := s.count(train), train.Steps()
	var values []float32
	for k := range s.Features {
		c := &s.Features[k]
		if c.Categories != nil {
			continue
		}
		if c.Fill = c.Offset; 2*counts.nonzeros[k] < max(counts.rows-counts.gaps[k], 1) { // most are 0
			continue
		}
		values = values[:0]
		for i := range steps.Len() {
			if v := steps.storedAt(i, k); !isGap(v) {
				values = append(values, v)
			}
		}
		middle := (ranked(values, (len(values)-1)/2) + ranked(values, len(values)/2)) / 2
		shortest, _ := strconv.ParseFloat(strconv.FormatFloat(float64(middle), 'g', -1, 32), 64) // 0.1, not 0.10000000149
		c.Fill += shortest
	}
	s.HasFills = true
}

// ranked returns the value that sorting would put at a place, in linear time. It reorders the values. This is Hoare's selection.
func ranked(values []float32, place int) float32 {
	for low, high := 0, len(values)-1; low < high; {
		pivot, i, j := values[place], low, high
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for pivot < values[j] {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < place {
			low = i
		}
		if place < i {
			high = j
		}
	}
	return values[place]
}

// settleGaps fills the gaps of a table that has just been divided, and notes them. All has the rows
// of its file, and heldOut those of them that are not for training.
func (d *Data) settleGaps(all, heldOut *Set, isNew bool) {
	s := d.Schema
	if s.Pixels != nil {
		return
	}
	if s.Features = slices.Clone(s.Features); !s.HasFills {
		s.fitFills(d.Train)
	}
	for _, set := range []**Set{&d.Train, &d.Validation, &d.Test} {
		*set = (*set).withSteps(func(plain *Set) {
			if plain.slots != nil {
				plain.slots = slotsOf(s.Features)
			}
		})
	}
	counts := s.count(all)
	for k, gaps := range counts.gaps {
		if c := &s.Features[k]; gaps > 0 && c.Gaps == Refused {
			c.Gaps = Filled
		}
	}
	if d.Notes = append(d.Notes, s.describe(counts)...); isNew && heldOut != nil {
		d.Notes = append(d.Notes, s.describeUntrained(d.Train.Steps(), heldOut.Steps())...)
	}
}

// DescribeGaps returns notes that count a set's gaps and unknown categories, and say what they have become.
func (s *Schema) DescribeGaps(set *Set) []string {
	if s.Pixels != nil {
		return nil
	}
	return s.describe(s.count(set))
}

func (s *Schema) describe(counts census) (notes []string) {
	list := func(what string, counts []int, applies func(Column) bool) {
		var parts []string
		for k, c := range s.Features {
			if counts[k] == 0 || !applies(c) {
				continue
			}
			if parts = append(parts, fmt.Sprintf("%d in %q", counts[k], c.Name)); c.Categories == nil {
				parts[len(parts)-1] += fmt.Sprintf(" with %v", c.Fill)
			}
		}
		if parts != nil {
			notes = append(notes, what+": "+suggest.Some(parts))
		}
	}
	list("filled missing numbers with the training rows' median, and set an indicator", counts.gaps,
		func(c Column) bool { return c.Categories == nil && c.Gaps == Flagged })
	list("filled missing numbers with the training rows' median, in columns that had none when the model was made", counts.gaps,
		func(c Column) bool { return c.Categories == nil && c.Gaps != Flagged })
	list("took missing categories for a category of their own", counts.gaps,
		func(c Column) bool { return c.Categories != nil && c.Gaps == Flagged })
	list("took missing categories for none of the known ones, in columns that had none missing when the model was made", counts.gaps,
		func(c Column) bool { return c.Categories != nil && c.Gaps != Flagged })
	list("took categories that training never saw for none of the known ones", counts.unknowns, func(Column) bool { return true })
	return notes
}

// describeUntrained counts the gaps and categories that only held-out rows have.
func (s *Schema) describeUntrained(train, heldOut *Set) []string {
	if train.slots == nil {
		return nil
	}
	// eachMark passes the feature of each category and indicator that a set's samples have.
	eachMark := func(set *Set, put func(column, feature int)) {
		for i := range set.Len() {
			set.eachStored(i, func(k int, v float32) {
				c := &train.slots[k]
				if isGap(v) && c.flagged {
					put(k, c.first+max(c.categories, 1))
				} else if c.categories > 0 && v >= 0 {
					put(k, c.first+int(v))
				}
			})
		}
	}
	seen, counts := make([]bool, train.features), make([]int, len(s.Features))
	eachMark(train, func(_, feature int) { seen[feature] = true })
	eachMark(heldOut, func(column, feature int) {
		if !seen[feature] {
			counts[column]++
		}
	})
	var parts []string
	for k, n := range counts {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d in %q", n, s.Features[k].Name))
		}
	}
	if parts == nil {
		return nil
	}
	return []string{"held-out rows have gaps or categories that no training row has, whose own inputs have no effect: " + suggest.Some(parts)}
}
