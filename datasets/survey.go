package datasets

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// The limits of a table.
const (
	maxColumns    = 1 << 22
	maxCategories = 100_000 // of a feature
	maxLabels     = 10_000  // of a target
	// fewClasses is the number of different whole numbers up to which a target is taken for classes.
	fewClasses = 20
)

// A survey reads a training file, and finds out what its columns are.
type survey struct {
	*sheet
	TableOptions
	features, targets []*surveyed
	// parsed are the columns that are read as text, and bulk has the others by their places.
	parsed, bulk []*surveyed
	cells        []matrices.Cell
	count        int // of the rows so far
	unlabeled    unlabeled
}

var (
	indexName   = regexp.MustCompile(`^(|Unnamed: \d+|\.\.\.1|__index_level_\d+__)$`)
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
		if len(names) != 1 && s.endsInTarget {
			names = s.names[len(s.names)-1:]
		}
		if len(names) != 1 && s.matrix != nil && s.unnamed {
			return fmt.Errorf("the targets are not named: want --target with their file, or with a column from 1 to %d", len(s.names))
		} else if len(names) != 1 {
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
			s.targets = append(s.targets, s.newColumn(place, true))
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
		case indexName.MatchString(name) && (place < 2 || strings.HasPrefix(name, "__index")) && s.isIndex(place):
			s.note("left out column %d, as an index", place+1)
		case name == "" || seen[name]:
			return fmt.Errorf("column %d is named %q, want a name that no other column has", place+1, name)
		default:
			s.features, seen[name] = append(s.features, s.newColumn(place, false)), true
		}
	}
	s.bulk = make([]*surveyed, len(s.names))
	for _, c := range slices.Concat(s.features, s.targets) {
		if err := s.unreadable[c.place]; err != nil {
			return err
		} else if c.inBulk {
			s.bulk[c.place] = c
		} else {
			s.parsed = append(s.parsed, c)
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

// newColumn takes a column for numbers unless most of its first cells are words.
// So a number that is spelled oddly gives an error, and not a category.
func (s *survey) newColumn(place int, isTarget bool) *surveyed {
	c := &surveyed{Column: samples.Column{Name: s.names[place]}, place: place, isTarget: isTarget}
	needsValues := isTarget || s.series != nil || !s.unnamed && idName.MatchString(c.Name)
	if c.inBulk = s.inBulk(place) && !needsValues; s.inBulk(place) {
		return c
	}
	var numbers, words, others int
	for _, row := range s.head {
		cell := row.Cell(place)
		if c.looksNumeric(cell) {
			numbers++
		} else if cell != "" && !notation.IsGap(cell) && !missingMark.MatchString(cell) {
			words++
		}
		if !notation.IsNumber(cell) && !notation.IsNoNumber(cell) {
			others++
		}
	}
	c.isDeclared = s.textual[place]
	c.undecided = numbers+words+others == 0 && !c.isDeclared
	if words > numbers || c.undecided || c.isDeclared || isTarget && s.Kind == Classification && others > 0 {
		c.places = map[string]int{}
	}
	return c
}

func (s *survey) add(row table.Row) error {
	for _, c := range s.targets {
		if c.isGap(row.Cell(c.place)) {
			return s.unlabeled.add(s.sheet, row, c.place)
		}
	}
	for _, c := range s.parsed {
		err := c.add(row.Cell(c.place), s.numbers)
		if err == nil && math.IsNaN(c.values[s.count]) {
			err = row.CheckReaches(c.place)
		} else if err != nil && c.places == nil && !c.isTarget {
			err = fmt.Errorf("%w; --ignore leaves a column out", err)
		}
		if err != nil {
			return s.cellError(row, c.place, err)
		}
	}
	if s.matrix != nil {
		s.cells = s.matrix.AppendRow(s.cells[:0], row.Index)
	}
	for _, cell := range s.cells {
		c := s.bulk[cell.Column]
		if c == nil {
			continue
		}
		if !notation.InRange(cell.Value) && !math.IsNaN(cell.Value) {
			return s.cellError(row, c.place, notation.CheckRange(cell.Value))
		}
		c.count(s.count, cell.Value)
	}
	s.count++
	return checkGrowth(s.count, len(s.parsed), 16)
}

func (s *survey) isTotal(row table.Row) bool {
	sums, complete := map[int]float64{}, true
	for _, c := range slices.Concat(s.features, s.targets) {
		if c.places == nil {
			sums[c.place] = floats.Sum(slices.DeleteFunc(slices.Clone(c.values), math.IsNaN))
		} else if _, known := c.places[row.Cell(0)]; known && c.place == 0 {
			return false
		}
		complete = complete && row.Cell(c.place) != ""
	}
	return s.count > 0 && s.holdsSums(row, sums, s.count, complete)
}
