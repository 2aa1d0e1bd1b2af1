package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// settleFeatures drops the columns that only tell rows apart, and completes the others.
func (s *survey) settleFeatures() error {
	var kept []*surveyed
	var empty, dates, unfit, reasons []string
	for _, c := range s.features {
		if c.places != nil {
			c.settle(s.sheet)
		}
		c.countValues()
		switch reason := c.whyNoCategories(s.count); {
		case c.gaps == s.count:
			empty = append(empty, c.Name)
		case c.places == nil && s.series.tellsTime(c.Name, c.values):
			s.note("left out column %q, as another clock", c.Name)
		case s.isIndexColumn(c):
			s.note("left out column %q, as an index", c.Name)
		case reason != "":
			unfit, reasons = append(unfit, c.Name), append(reasons, reason)
		default:
			if kept = append(kept, c); c.Dates {
				dates = append(dates, c.Name)
			}
			s.complete(c)
		}
	}
	if empty != nil {
		s.note("left out the columns that have no value in any row: %s", suggest.Some(empty))
	}
	if dates != nil {
		s.note("read dates as numbers of days, with the time as a fraction: %s", suggest.Some(dates))
	}
	if s.features = kept; unfit != nil {
		return fmt.Errorf("%s; want numbers or categories, so add to --ignore: %s", strings.Join(reasons, "; "), strings.Join(unfit, ","))
	} else if kept == nil {
		return errors.New("there is no column besides the target, want at least one feature")
	}
	return nil
}

func (s *survey) isIndexColumn(c *surveyed) bool {
	if c.countsRows(s.count) && len(s.features) > 1 && (s.unnamed || s.targets[0].Categories != nil) {
		return true
	}
	if c.inBulk || !idName.MatchString(c.Name) {
		return false
	}
	values := slices.DeleteFunc(slices.Clone(c.values), math.IsNaN)
	slices.Sort(values)
	return 2*len(values) > s.count && !slices.ContainsFunc(values, isFraction) && len(slices.Compact(values)) == len(values)
}

// complete settles how a feature becomes inputs.
func (s *survey) complete(c *surveyed) {
	if c.places == nil && c.liesBeyond(farOff, s.count) {
		c.Offset = c.mean
	}
	if c.Constant = c.isConstant(s.count); c.gaps > 0 {
		c.Gaps = samples.Flagged
	}
	if c.most(otherDate.MatchString) {
		s.note("took the texts of column %q, such as %q, for categories; dates in the form 2024-08-24 would be numbers", c.Name, c.Categories[0])
	}
}

// Samples are sparse if they have at least sparseWidth values, of which at most sparseShare are not zero.
const sparseWidth, sparseShare = 100, 0.1

func (s *survey) isSparse() bool {
	width := lists.Sum(s.features, func(c *surveyed) int { return c.Width() })
	nonzeros := lists.Sum(s.features, func(c *surveyed) int {
		if c.Categories != nil {
			return s.count
		}
		return c.nonzeros + c.gaps
	})
	return s.series == nil && width >= sparseWidth && float64(nonzeros) <= sparseShare*float64(width)*float64(s.count)
}

func (s *survey) schema() *samples.Schema {
	column := func(c *surveyed) samples.Column { return c.Column }
	schema := &samples.Schema{
		Features: lists.Map(s.features, column), Targets: lists.Map(s.targets, column), Unnamed: s.unnamed,
		Sparse: s.isSparse(), FirstIndex: s.firstIndex, Scaling: cmp.Or(s.Scaling, samples.AutoScaling),
	}
	for k, c := range s.features {
		if schema.Sparse && c.nonzeros == 0 { // as zeros are no part of a checksum anyway, the model need not list thousands of them
			schema.Features[k].Constant = false
		}
	}
	return schema
}

// build returns the rows that were surveyed.
func (s *survey) build(schema *samples.Schema) (*Set, error) {
	if s.matrix != nil { // whose values were not kept
		again := *s.sheet
		again.notes, again.series = nil, nil
		r := newKnownReader(schema, &again, holdingOut)
		r.places = lists.Map(slices.Concat(s.features, s.targets), func(c *surveyed) int { return c.place })
		err := r.readAll()
		return r.rows.Set(), err
	}
	rows, targets := samples.NewBuilder(schema), make([]float64, len(s.targets))
	rows.Grow(rows.Cells(s.count, func() int { return lists.Sum(s.features, func(c *surveyed) int { return c.nonzeros + c.gaps }) }))
	for i := range s.count {
		for k, c := range s.features {
			rows.Put(k, c.values[i])
		}
		for k, c := range s.targets {
			targets[k] = c.values[i]
		}
		rows.End(targets)
	}
	return rows.Set(), nil
}

// settleTargets decides between classes and regression, and checks that there is something to learn.
func (s *survey) settleTargets() error {
	if err := s.unlabeled.report(s.sheet, s.count); err != nil {
		return err
	}
	if err := s.settleKind(); err != nil {
		return err
	}
	for _, c := range s.targets {
		if len(c.Categories) == 1 {
			return fmt.Errorf("target %q is %q in every row, want at least two classes", c.Name, c.Categories[0])
		}
		if c.countValues(); c.liesBeyond(10*farOff, s.count) {
			return fmt.Errorf("target %q varies by %.3g around %.6g, which outputs of seven digits cannot follow: subtract a round number from it",
				c.Name, c.deviation(), c.mean)
		}
	}
	return nil
}

func (s *survey) settleKind() error {
	c := s.targets[0]
	if i := slices.IndexFunc(s.targets, func(c *surveyed) bool { return c.places != nil }); i >= 0 && (len(s.targets) > 1 || s.Kind == Regression) {
		return fmt.Errorf("target %q holds text, want numbers for a regression", s.targets[i].Name)
	} else if len(s.targets) > 1 && s.Kind == Classification {
		return fmt.Errorf("there are %d targets, want one column of classes", len(s.targets))
	} else if i >= 0 && s.Kind == "" && len(c.Categories) > fewClasses && c.most(notation.IsDate) {
		return fmt.Errorf("target %q holds dates, want classes or amounts, such as the days since an event; "+
			"--classification makes each a class", c.Name)
	} else if i >= 0 {
		c.settle(s.sheet)
		return nil
	}
	different := slices.Compact(slices.Sorted(slices.Values(c.values)))
	whole := !slices.ContainsFunc(different, isFraction)
	switch {
	case s.Kind == Regression || len(s.targets) > 1 || s.Kind == "" && (!whole || 2*len(different) > len(c.values) && len(different) > 2):
		return nil
	case s.Kind == "" && len(different) > fewClasses:
		return fmt.Errorf("target %q has %d different whole numbers, which may be classes or amounts: choose with --classification or --regression",
			c.Name, len(different))
	case len(different) > maxLabels:
		return fmt.Errorf("target %q has %d classes, want at most %d", c.Name, len(different), maxLabels)
	}
	for i, v := range c.values {
		place, _ := slices.BinarySearch(different, v)
		c.values[i] = float64(place)
	}
	c.Categories = lists.Map(different, notation.NumberName)
	return nil
}
