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

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A surveyed column is one that is being read for the first time.
type surveyed struct {
	samples.Column
	place    int
	isTarget bool
	// inBulk marks a column of a matrix, whose values stay there.
	inBulk bool
	// undecided marks a column that has had only marks for missing values so far. They count as text until a number comes.
	undecided bool
	// isDeclared marks a column that the file declares to be text. Only an empty cell is then a gap.
	isDeclared bool
	hasValues  bool // numbers or dates, so far

	values []float64      // numbers, or places in Categories; NaN for a gap
	places map[string]int // of each text, or nil for a column of numbers
	tally
}

// A tally sums up the values of a column that are not zero.
type tally struct {
	nonzeros, gaps           int
	low, high, mean, squares float64
	// counted has the number of values that equal their row's number, from 0 and from 1.
	counted [2]int
}

func (t *tally) count(row int, v float64) {
	if math.IsNaN(v) {
		t.gaps++
		return
	} else if v == 0 {
		return
	}
	if t.nonzeros++; t.nonzeros == 1 {
		t.low, t.high = v, v
	}
	step := v - t.mean
	t.mean += step / float64(t.nonzeros)
	t.low, t.high, t.squares = min(t.low, v), max(t.high, v), t.squares+step*(v-t.mean)
	for first := range t.counted {
		if v == float64(row+first) {
			t.counted[first]++
		}
	}
}

// countValues makes the tally of a column that has kept its values.
func (c *surveyed) countValues() {
	for row, v := range c.values {
		c.count(row, v)
	}
}

func (t *tally) isConstant(rows int) bool {
	return t.gaps == 0 && (t.nonzeros == 0 || t.nonzeros == rows && t.low == t.high)
}

func (t *tally) deviation() float64 { return math.Sqrt(t.squares / float64(t.nonzeros)) }

// farOff is the distance from zero, in deviations, at which float32 keeps only three digits of the spread.
const farOff = 1e4

// liesBeyond reports whether values vary, and lie more than so many deviations from zero, as Unix times may.
func (t *tally) liesBeyond(deviations float64, rows int) bool {
	return t.nonzeros+t.gaps == rows && t.low < t.high && math.Abs(t.mean) > deviations*t.deviation()
}

// countsRows reports whether a column is 0, 1, 2 or 1, 2, 3 and so on. In a file
// that is sorted by class, it would give the answer away.
func (c *surveyed) countsRows(rows int) bool {
	fromZero := c.counted[0] == rows-1 && c.nonzeros == rows-1
	return c.places == nil && rows > fewClasses && c.gaps == 0 && (fromZero || c.counted[1] == rows)
}

// quantity matches what is meant as a number, such as "12%", "$3.50" or "1 200".
var quantity = regexp.MustCompile(`^[-+−$€£]* ?\d[\d.,' \x{a0}]*[%$€£]?$`)

// looksNumeric reports whether a cell speaks for a column of numbers.
func (c *surveyed) looksNumeric(cell string) bool {
	_, stored := notation.AsExcelHasIt(cell)
	return notation.IsNumber(cell) || quantity.MatchString(cell) || stored && !c.isTarget
}

func (c *surveyed) isGap(cell string) bool {
	if c.isDeclared {
		return cell == ""
	}
	return notation.IsGap(cell) || c.places == nil && notation.IsNoNumber(cell)
}

func (c *surveyed) add(cell string, numbers *notation.Numbers) (err error) {
	if c.undecided && !notation.IsNoNumber(cell) {
		if c.undecided = false; c.looksNumeric(cell) && c.isTarget && c.values != nil {
			return fmt.Errorf("the number %s follows rows of %q, want classes or numbers; a missing target is an empty cell, or NA",
				cell, c.Categories[0])
		} else if c.looksNumeric(cell) {
			c.places, c.Categories, c.values = nil, nil, slices.Repeat([]float64{math.NaN()}, len(c.values))
		}
	}
	value := math.NaN()
	switch {
	case c.places == nil:
		value, err = samples.Column{}.Parse(cell, numbers)
		if isDate := notation.IsDate(cell); err == nil && !math.IsNaN(value) {
			if c.hasValues && isDate != c.Dates {
				return fmt.Errorf(
					"%q stands in a column that has both dates and plain numbers, want dates such as 2024-08-24 in all rows, or in none",
					cell,
				)
			}
			c.Dates, c.hasValues = isDate, true
		}
	case !c.isGap(cell):
		value, err = c.placeOf(cell)
	}
	c.values = append(c.values, value)
	return err
}

// placeOf returns the place of a category, which may be new.
func (c *surveyed) placeOf(cell string) (float64, error) {
	if place, ok := c.places[cell]; ok {
		return float64(place), nil
	}
	place := len(c.Categories)
	switch {
	case c.isTarget && cell == c.Name && len(c.values) > 0:
		return 0, errors.New("the header is repeated, want it once; if the first line is data, give --no-header")
	case c.isTarget && place == maxLabels:
		return 0, fmt.Errorf("there are over %d different texts, want classes", maxLabels)
	case place == maxCategories:
		return 0, fmt.Errorf("there are over %d different texts, want categories; leave the column out with --ignore", maxCategories)
	}
	cell = strings.Clone(cell) // or it would keep its whole line alive
	c.places[cell], c.Categories = place, append(c.Categories, cell)
	return float64(place), notation.CheckCell(cell)
}

// settle sorts a column's categories, and joins those that differ only in letter
// case, other than single letters, under their commonest spelling.
func (c *surveyed) settle(sh *sheet) {
	counts, spelling := make([]int, len(c.Categories)), map[string]string{}
	for _, v := range c.values {
		if !math.IsNaN(v) {
			counts[int(v)]++
		}
	}
	key := func(text string) string {
		if utf8.RuneCountInString(text) == 1 {
			return text
		}
		return strings.ToLower(text)
	}
	byCount := func(a, b string) int { return cmp.Or(counts[c.places[b]]-counts[c.places[a]], cmp.Compare(a, b)) }
	var joined []string
	for _, text := range slices.SortedFunc(maps.Keys(c.places), byCount) {
		if usual, ok := spelling[key(text)]; ok {
			joined = append(joined, fmt.Sprintf("%q for %q", text, usual))
		} else {
			spelling[key(text)] = text
		}
	}
	if joined != nil {
		sh.note("took %s in column %q", suggest.Some(joined), c.Name)
	}
	keys := slices.Sorted(maps.Keys(spelling))
	moved := lists.Map(c.Categories, func(text string) int { i, _ := slices.BinarySearch(keys, key(text)); return i })
	for i, v := range c.values {
		if !math.IsNaN(v) {
			c.values[i] = float64(moved[int(v)])
		}
	}
	c.Categories = lists.Map(keys, func(k string) string { return spelling[k] })
	rare := slices.DeleteFunc(slices.Clone(c.Categories), func(text string) bool { return counts[c.places[text]] > 1 })
	if 0 < len(rare) && len(rare) <= 5 {
		sh.note("column %q has %q in one row only; is that misspelled?", c.Name, rare)
	}
}

// otherDate matches a day or a time of day that is not read as a number.
var otherDate = regexp.MustCompile(`^(\d{1,4}[-/. ](\d\d?|\pL{3,9})[-/. ]\d{1,4}\b|\pL{3,9}\.? \d\d?,? \d{4}|\d\d?:\d\d)`)

// most reports whether most of a column's categories are of some kind.
func (c *surveyed) most(are func(string) bool) bool {
	return 2*len(lists.Filter(c.Categories, are)) > len(c.Categories)
}

func isProse(text string) bool {
	const mostWords = 5
	return strings.Count(text, " ") >= mostWords
}

// whyNoCategories says what a column's texts are, if they cannot serve as categories.
func (c *surveyed) whyNoCategories(rows int) string {
	const manyTexts = 1000
	different := len(c.Categories)
	nearlyUnique := different > fewClasses && 2*different > rows
	if !nearlyUnique && different <= manyTexts {
		return ""
	}
	count := fmt.Sprintf("column %q has %d different texts in %d rows", c.Name, different, rows)
	switch {
	case c.most(otherDate.MatchString):
		return fmt.Sprintf("%s, which look like dates or times: write %q in the form 2024-08-24 17:30:00", count, c.Categories[0])
	case c.most(isProse):
		return count + ", which look like free text"
	case nearlyUnique:
		return count
	}
	return ""
}
