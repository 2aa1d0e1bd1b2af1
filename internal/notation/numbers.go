package notation

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/pattern"
)

// Numbers reads the numbers of one table, with a decimal point or a decimal comma.
type Numbers struct {
	separator rune
	mark      byte // the decimal mark that the table has shown, or 0
	given     bool // the mark is the user's choice

	doubtful string // the first cell whose mark may separate thousands, while no cell has shown
	hundreds bool   // a whole number of three digits has been seen
	grouped  bool   // thousands have been separated
	earlier  Style  // that of the file that the model learned from
}

// NewNumbers returns the reader for a table with some separator, which is 0 if it is no text.
// The decimal mark is the user's choice, or 0 if the table is to show it.
func NewNumbers(separator, mark rune) Numbers {
	return Numbers{separator: separator, mark: byte(mark), given: mark != 0}
}

// WithPoint returns the reader of numbers that must have a decimal point.
func WithPoint() *Numbers { return &Numbers{mark: '.'} }

// Follow says that the table comes after one of some style.
func (n *Numbers) Follow(earlier Style) { n.earlier = earlier }

// IsNumber reports whether a cell is a finite number, in either notation.
func IsNumber(cell string) bool {
	_, ok := Value(cell)
	return ok
}

// Value returns a cell's number, whichever decimal mark it has. It is for a first look at a table, whose mark is not
// yet known.
func Value(cell string) (value float64, ok bool) {
	if value, ok := shortDecimal(cell); ok {
		return value, true
	}
	if cell == "" || !isDigit(cell[len(cell)-1]) && cell[len(cell)-1] != '.' && cell[len(cell)-1] != ',' {
		return 0, false
	}
	cell = strings.Replace(strings.Replace(cell, ",", ".", 1), "−", "-", 1)
	v, err := strconv.ParseFloat(cell, 64)
	return v, err == nil && !strings.ContainsAny(cell, "xX_")
}

// shortDecimal reads the usual cell, such as -12.5, several times faster than strconv does. Up to 15 digits and a power
// of ten are both exact in a float64, so their quotient is rounded as strconv would round it.
func shortDecimal(cell string) (value float64, ok bool) {
	const mostDigits = 15
	digits, isNegative := strings.CutPrefix(cell, "-")
	if digits == "" || len(digits) > mostDigits || !isDigit(digits[0]) {
		return 0, false
	}
	whole, decimals := 0.0, -1
	for i := range len(digits) {
		switch c := digits[i]; {
		case isDigit(c):
			whole = 10*whole + float64(c-'0')
		case (c == '.' || c == ',') && decimals < 0:
			decimals = len(digits) - i - 1
		default:
			return 0, false
		}
	}
	if isNegative {
		whole = -whole
	}
	return whole / math.Pow10(max(decimals, 0)), true
}

// grouped matches, for each decimal mark, a number whose thousands the other one separates.
var grouped = map[byte]*pattern.Lazy{
	'.': {Source: `^[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`},
	',': {Source: `^[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`},
}

var infinity = &pattern.Lazy{Source: `(?i)^[-+]?inf(inity)?$`}

// IsMeantAsNumber is [IsNumber], but for cells too that only a column of numbers has: one with thousands separators,
// infinity, or a spreadsheet's error.
func IsMeantAsNumber(cell string) bool {
	return IsNumber(cell) || grouped['.'].Regexp().MatchString(cell) || grouped[','].Regexp().MatchString(cell) ||
		infinity.Regexp().MatchString(cell) || CheckCell(cell) != nil
}

func otherMark(mark byte) byte { return '.' + ',' - mark }

// Number returns the value of a cell. After the last one, ask [Numbers.Settled].
func (n *Numbers) Number(cell string) (float64, error) {
	if other := otherMark(n.mark); n.given && strings.IndexByte(cell, other) >= 0 && grouped[n.mark].Regexp().MatchString(cell) {
		cell, n.grouped = strings.ReplaceAll(cell, string(other), ""), true
	}
	v, ok := Value(cell)
	if !ok {
		return 0, notANumber(cell)
	}
	i := max(strings.IndexByte(cell, '.'), strings.IndexByte(cell, ',')) // a number has one of them at most
	if i < 0 {
		n.hundreds = n.hundreds || 100 <= math.Abs(v) && math.Abs(v) < 1000
		return v, nil
	}
	switch mark := cell[i]; {
	case mark == n.mark && n.doubtful == "":
	case mark != n.mark && n.mark != 0:
		return 0, fmt.Errorf("%q has the decimal mark %q, want %q like the other numbers; "+
			"if one separates thousands, name the other with --decimal", cell, mark, n.mark)
	case !grouped[otherMark(mark)].Regexp().MatchString(cell):
		n.mark, n.doubtful = mark, ""
	case n.mark == 0:
		n.mark, n.doubtful = mark, strings.Clone(cell)
	}
	return v, nil
}

func notANumber(cell string) error {
	if grouped['.'].Regexp().MatchString(cell) || grouped[','].Regexp().MatchString(cell) {
		return fmt.Errorf("%q has a thousands separator: name the decimal mark with --decimal point or --decimal comma",
			cell)
	}
	return fmt.Errorf("%q is not a number, want one such as 12 or 0.5", cell)
}

// Settled returns an error if the table never showed whether a cell such as "1.234"
// is about one or about a thousand. A point is taken for a decimal one, except
// where spreadsheets with decimal commas would write the same file, and after a file whose points did separate thousands.
func (n *Numbers) Settled() error {
	mayGroup := n.separator == ';' || n.separator == '\t' && n.hundreds || n.earlier == groupedComma
	if n.doubtful == "" || n.mark == '.' && !mayGroup {
		return nil
	}
	return fmt.Errorf("%q is ambiguous, as its mark may separate thousands: "+
		"choose with --decimal point or --decimal comma", n.doubtful)
}

// IsSum reports whether a cell holds a sum, as far as a spreadsheet shows its digits.
func IsSum(cell string, sum float64) bool {
	v, ok := Value(cell)
	return ok && math.Abs(v-sum) <= 1e-3*math.Abs(sum)
}

// Truth returns 1 for true and 0 for false, in any letter case.
func Truth(cell string) (value float64, ok bool) {
	if strings.EqualFold(cell, "true") {
		return 1, true
	}
	return 0, strings.EqualFold(cell, "false")
}

// InRange reports whether a value is a number that float32 arithmetic will not overflow on.
func InRange(value float64) bool { return math.Abs(value) <= 1e30 }

// CheckRange refuses a number that float32 arithmetic would overflow on.
func CheckRange(value float64) error {
	if !InRange(value) {
		return fmt.Errorf("the value is %v, want a number within ±1e30", value)
	}
	return nil
}
