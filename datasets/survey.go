package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// The limits of a table.
const (
	maxColumns    = 1 << 20
	maxCategories = 1000   // of a feature
	maxLabels     = 10_000 // of a target
	// fewClasses is the number of different whole numbers up to which a target is taken for classes.
	fewClasses = 20
)

// A surveyed column is one that is being read for the first time.
type surveyed struct {
	samples.Column
	place  int
	limit  int            // of its categories
	values []float64      // numbers, or places in Categories
	places map[string]int // of each text, or nil for a column of numbers
}

// A survey reads a training file, and finds out what its columns are.
type survey struct {
	*sheet
	TableOptions
	features, targets []*surveyed
	count             int // of the rows so far
}

var (
	indexName   = regexp.MustCompile(`^(|Unnamed: \d+|\.\.\.1)$`)
	idName      = regexp.MustCompile(`(?i:^(index|level_0|row|row[._]?(names?|id|number)|no\.?|nr\.?|#)$|(^|[_ .-])id$|^id[_ .-])|[a-z]I[dD]$`)
	targetName  = regexp.MustCompile(`(?i)^(target|label|class|y)$`)
	missingMark = regexp.MustCompile(`(?i)^(#?n/?a|nan|null|none|\?|-+|\.|[-+]?inf(inity)?)$`)
)

// chooseColumns decides what is a target, a feature, or neither.
func (s *survey) chooseColumns() error {
	if len(s.names) > maxColumns {
		return fmt.Errorf("there are %d columns, want at most %d", len(s.names), maxColumns)
	}
	names := s.Targets
	if s.Kind = cmp.Or(s.Kind, s.kind); s.sheet.targets != nil {
		names = s.sheet.targets
	} else if names == nil {
		names = slices.DeleteFunc(slices.Clone(s.names), func(name string) bool { return !targetName.MatchString(name) })
		if len(names) != 1 {
			return fmt.Errorf("the column to predict is not named: choose it with --target from %.40q", s.names[max(0, len(s.names)-30):])
		}
		s.note("took column %q for the target", names[0])
	}
	taken, seen := make([]bool, len(s.names)), map[string]bool{}
	for i, name := range slices.Concat(names, s.Ignore) {
		place, err := s.find(name)
		if err == nil && taken[place] {
			err = fmt.Errorf("column %q is named twice in --target and --ignore, want it once", name)
		}
		if err != nil {
			return err
		}
		taken[place] = true
		if i < len(names) {
			s.targets = append(s.targets, s.newColumn(place, maxLabels))
		}
	}
	if s.series != nil && s.series.clock >= 0 && taken[s.series.clock] {
		s.series.clock = -1
	}
	for place, name := range s.names {
		switch {
		case taken[place] || s.series != nil && (place == s.series.id || place == s.series.clock):
		case indexName.MatchString(name) && s.isBlank(place):
			s.note("left out column %d, which has no name and starts empty", place+1)
		case indexName.MatchString(name) && place < 2 && s.isIndex(place):
			s.note("left out column %d, as an index", place+1)
		case name == "" || seen[name]:
			return fmt.Errorf("column %d is named %q, want a name that no other column has", place+1, name)
		default:
			s.features, seen[name] = append(s.features, s.newColumn(place, maxCategories)), true
		}
	}
	return nil
}

func (s *survey) isBlank(place int) bool {
	return !slices.ContainsFunc(s.head, func(r table.Row) bool { return r.Cell(place) != "" })
}

// isIndex reports whether a column starts without fractions, which no index has.
func (s *survey) isIndex(place int) bool {
	return !slices.ContainsFunc(s.head, func(r table.Row) bool {
		value, err := notation.WithPoint().Number(strings.Replace(r.Cell(place), ",", ".", 1))
		return err == nil && isFraction(value)
	})
}

func isFraction(value float64) bool { return value != math.Round(value) }

// quantity matches what is meant as a number, such as "12%", "$3.50" or "1 200".
var quantity = regexp.MustCompile(`^[-+−$€£]* ?\d[\d.,' \x{a0}]*[%$€£]?$`)

// newColumn takes a column for numbers unless most of its first cells are words.
// So a number that is spelled oddly gives an error, and not a category.
func (s *survey) newColumn(place, limit int) *surveyed {
	c, balance := &surveyed{Column: samples.Column{Name: s.names[place]}, place: place, limit: limit}, 0
	for _, row := range s.head {
		cell := row.Cell(place)
		if _, stored := notation.AsExcelHasIt(cell); notation.IsNumber(cell) || quantity.MatchString(cell) || stored && limit == maxCategories {
			balance++
		} else if cell != "" && !missingMark.MatchString(cell) {
			balance--
		}
	}
	if balance < 0 ||
		limit == maxLabels && s.Kind == Classification &&
			slices.ContainsFunc(s.head, func(r table.Row) bool { return !notation.IsNumber(r.Cell(place)) }) {
		c.places = map[string]int{}
	}
	return c
}

func (s *survey) add(row table.Row) error {
	for _, columns := range [][]*surveyed{s.features, s.targets} {
		for _, c := range columns {
			if err := c.add(row.Cell(c.place), s.numbers); err != nil {
				return s.cellError(row, c.place, err)
			}
		}
	}
	s.count++
	return checkGrowth(s.count, len(s.features), 16)
}

func (s *survey) isTotal(row table.Row) bool {
	sums, complete := map[int]float64{}, true
	for _, c := range slices.Concat(s.features, s.targets) {
		if c.places == nil {
			sums[c.place] = floats.Sum(c.values)
		} else if _, known := c.places[row.Cell(0)]; known && c.place == 0 {
			return false
		}
		complete = complete && row.Cell(c.place) != ""
	}
	return s.count > 0 && s.holdsSums(row, sums, s.count, complete)
}

// unknown matches the marks for a missing value that no category would be named.
var unknown = regexp.MustCompile(`^(#?N/A|NA|NaN|nan|NULL|null|<NA>|\?)$`)

func (c *surveyed) add(cell string, numbers *notation.Numbers) error {
	if c.places == nil || cell == "" {
		value, err := samples.Column{}.Parse(cell, numbers)
		c.values = append(c.values, value)
		return err
	}
	place, ok := c.places[cell]
	if !ok {
		if err := notation.CheckCell(cell); err != nil {
			return err
		}
		if c.limit == maxLabels && unknown.MatchString(cell) {
			return fmt.Errorf("%q marks a missing value, want a class: remove the row, or rename the class", cell)
		} else if cell == c.Name && len(c.values) > 0 && c.limit == maxLabels {
			return errors.New("the header is repeated, want it once; if the first line is data, give --no-header")
		}
		place = len(c.Categories)
		if place == c.limit {
			return fmt.Errorf("there are over %d different texts, want categories; leave the column out with --ignore", c.limit)
		}
		cell = strings.Clone(cell) // or it would keep its whole line alive
		c.places[cell], c.Categories = place, append(c.Categories, cell)
	}
	c.values = append(c.values, float64(place))
	return nil
}

// settle sorts a column's categories, and joins those that differ only in letter
// case, other than single letters, under their commonest spelling.
func (s *survey) settle(c *surveyed) {
	counts, spelling := make([]int, len(c.Categories)), map[string]string{}
	for _, v := range c.values {
		counts[int(v)]++
	}
	key := func(text string) string {
		if utf8.RuneCountInString(text) == 1 {
			return text
		}
		return strings.ToLower(text)
	}
	for _, text := range slices.SortedFunc(maps.Keys(c.places), func(a, b string) int { return cmp.Or(counts[c.places[b]]-counts[c.places[a]], cmp.Compare(a, b)) }) {
		if usual, ok := spelling[key(text)]; ok {
			s.note("took %q for %q in column %q", text, usual, c.Name)
		} else {
			spelling[key(text)] = text
		}
	}
	keys := slices.Sorted(maps.Keys(spelling))
	moved := lists.Map(c.Categories, func(text string) int { i, _ := slices.BinarySearch(keys, key(text)); return i })
	for i, v := range c.values {
		c.values[i] = float64(moved[int(v)])
	}
	c.Categories = lists.Map(keys, func(k string) string { return spelling[k] })
	rare := slices.DeleteFunc(slices.Clone(c.Categories), func(text string) bool { return counts[c.places[text]] > 1 })
	if 0 < len(rare) && len(rare) <= 5 {
		s.note("column %q has %q in one row only; is that misspelled?", c.Name, rare)
	}
}

// settleFeatures drops the columns that only tell rows apart.
func (s *survey) settleFeatures() error {
	var kept []*surveyed
	for _, c := range s.features {
		if c.places != nil {
			s.settle(c)
		}
		rows, different := len(c.values), len(c.Categories)
		isID := idName.MatchString(c.Name) && !slices.ContainsFunc(c.values, isFraction)
		if isID {
			different = len(slices.Compact(slices.Sorted(slices.Values(c.values))))
		}
		switch {
		case c.places == nil && s.series.tellsTime(c.Name, c.values):
			s.note("left out column %q, as another clock", c.Name)
		case isID && different == rows || c.countsRows() && len(s.features) > 1 && (s.unnamed || s.targets[0].Categories != nil):
			s.note("left out column %q, as an index", c.Name)
		case len(c.Categories) > fewClasses && 2*different > rows:
			return fmt.Errorf("column %q has %d different texts in %d rows, want categories; leave it out with --ignore", c.Name, different, rows)
		default:
			if c.places == nil && needsOffset(c.values) {
				c.Offset = slices.Sorted(slices.Values(c.values))[rows/2]
			}
			c.Constant = slices.Min(c.values) == slices.Max(c.values)
			kept = append(kept, c)
		}
	}
	s.features = kept
	if kept == nil {
		return errors.New("there is no column besides the target, want at least one feature")
	}
	return nil
}

// farOff is the distance from zero, in deviations, at which float32 keeps only three digits of the spread.
const farOff = 1e4

// needsOffset reports whether values lie too far from zero for float32, as Unix times may.
func needsOffset(values []float64) bool {
	mean, deviation := stat.PopMeanStdDev(values, nil)
	return slices.Min(values) < slices.Max(values) && math.Abs(mean) > farOff*deviation
}

// countsRows reports whether a column is 0, 1, 2 or 1, 2, 3 and so on. In a file
// that is sorted by class, it would give the answer away.
func (c *surveyed) countsRows() bool {
	for i, v := range c.values {
		if v != c.values[0]+float64(i) {
			return false
		}
	}
	return c.places == nil && len(c.values) > fewClasses && (c.values[0] == 0 || c.values[0] == 1)
}

// settleTargets decides between classes and regression, and checks that there is something to learn.
func (s *survey) settleTargets() error {
	if err := s.settleKind(); err != nil {
		return err
	}
	for _, c := range s.targets {
		if len(c.Categories) == 1 {
			return fmt.Errorf("target %q is %q in every row, want at least two classes", c.Name, c.Categories[0])
		}
		if mean, deviation := stat.PopMeanStdDev(c.values, nil); needsOffset(c.values) && math.Abs(mean) > 10*farOff*deviation {
			return fmt.Errorf("target %q varies by %.3g around %.6g, which outputs of seven digits cannot follow: subtract a round number from it",
				c.Name, deviation, mean)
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
	} else if i >= 0 {
		s.settle(c)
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
