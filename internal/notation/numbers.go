package notation

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Numbers reads the numbers of one table, with a decimal point or a decimal comma.
type Numbers struct {
	separator rune
	mark      byte // the decimal mark that the table has shown, or 0
	given     bool // the mark is the user's choice

	doubtful string // the first cell whose mark may separate thousands, while no cell has shown
	hundreds bool   // a whole number of three digits has been seen
}

// NewNumbers returns the reader for a table with some separator, which is 0 if it is no text.
// The decimal mark is the user's choice, or 0 if the table is to show it.
func NewNumbers(separator, mark rune) Numbers {
	return Numbers{separator: separator, mark: byte(mark), given: mark != 0}
}

// WithPoint returns the reader of numbers that must have a decimal point.
func WithPoint() *Numbers { return &Numbers{mark: '.'} }

// IsNumber reports whether a cell is a finite number, in either notation.
func IsNumber(cell string) bool {
	_, ok := parse(cell)
	return ok
}

func parse(cell string) (float64, bool) {
	cell = strings.Replace(strings.Replace(cell, ",", ".", 1), "−", "-", 1)
	v, err := strconv.ParseFloat(cell, 64)
	return v, err == nil && !math.IsNaN(v) && !math.IsInf(v, 0) && !strings.ContainsAny(cell, "xX_")
}

// grouped matches, for each decimal mark, a number whose thousands the other one separates.
var grouped = map[byte]*regexp.Regexp{
	'.': regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`),
	',': regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`),
}

func otherMark(mark byte) byte { return '.' + ',' - mark }

// Number returns the value of a cell. After the last one, ask [Numbers.Settled].
func (n *Numbers) Number(cell string) (float64, error) {
	if other := otherMark(n.mark); n.given && strings.IndexByte(cell, other) >= 0 && grouped[n.mark].MatchString(cell) {
		cell = strings.ReplaceAll(cell, string(other), "")
	}
	v, ok := parse(cell)
	if !ok {
		return 0, notANumber(cell)
	}
	i := strings.IndexAny(cell, ".,")
	if i < 0 {
		n.hundreds = n.hundreds || 100 <= math.Abs(v) && math.Abs(v) < 1000
		return v, nil
	}
	switch mark := cell[i]; {
	case mark == n.mark && n.doubtful == "":
	case mark != n.mark && n.mark != 0:
		return 0, fmt.Errorf("%q has the decimal mark %q, want %q like the other numbers; if one separates thousands, name the other with --decimal",
			cell, mark, n.mark)
	case !grouped[otherMark(mark)].MatchString(cell):
		n.mark, n.doubtful = mark, ""
	case n.mark == 0:
		n.mark, n.doubtful = mark, strings.Clone(cell)
	}
	return v, nil
}

func notANumber(cell string) error {
	if grouped['.'].MatchString(cell) || grouped[','].MatchString(cell) {
		return fmt.Errorf("%q has a thousands separator: name the decimal mark with --decimal point or --decimal comma", cell)
	}
	return fmt.Errorf("%q is not a number, want one such as 12 or 0.5", cell)
}

// Settled returns an error if the table never showed whether a cell such as "1.234"
// is about one or about a thousand. A point is taken for a decimal one, except
// where spreadsheets with decimal commas would write the same file.
func (n *Numbers) Settled() error {
	if n.doubtful == "" || n.mark == '.' && n.separator != ';' && (n.separator != '\t' || !n.hundreds) {
		return nil
	}
	return fmt.Errorf("%q is ambiguous, as its mark may separate thousands: choose with --decimal point or --decimal comma", n.doubtful)
}

// IsSum reports whether a cell holds a sum, as far as a spreadsheet shows its digits.
func IsSum(cell string, sum float64) bool {
	v, ok := parse(cell)
	return ok && math.Abs(v-sum) <= 1e-3*math.Abs(sum)
}

var excelEpoch = time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)

// dateLayouts all take fractions of a second too.
var dateLayouts = []string{
	time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02 15:04Z07:00", time.DateTime + "Z07:00", time.DateTime + "Z0700",
	time.DateTime + "Z07", time.DateTime + " Z0700", time.DateTime + " Z07:00", time.DateTime + " UTC",
}

// IsDate reports whether a cell starts like a date with its year first.
func IsDate(cell string) bool {
	return len(cell) >= len(time.DateOnly) && (cell[4] == '-' || cell[4] == '/') && cell[7] == cell[4]
}

func isClock(cell string) bool {
	return len(cell) >= len(time.TimeOnly) && cell[2] == ':' && cell[5] == ':'
}

// AsExcelHasIt returns the number that a workbook stores for a truth value, a date or a
// time of day, so that a table means the same there and in text.
func AsExcelHasIt(cell string) (value float64, ok bool) {
	if isClock(cell) {
		cell = excelEpoch.Format(time.DateOnly) + " " + cell
	}
	if !IsDate(cell) {
		if strings.EqualFold(cell, "true") {
			return 1, true
		}
		return 0, strings.EqualFold(cell, "false")
	}
	if cell = strings.Replace(cell, "/", "-", 2); len(cell) > len(time.DateOnly) && cell[len(time.DateOnly)] == 'T' {
		cell = strings.Replace(cell, "T", " ", 1)
	}
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, cell); err == nil {
			return (float64(t.Unix()-excelEpoch.Unix()) + float64(t.Nanosecond())/1e9) / (24 * 60 * 60), true
		}
	}
	return 0, false
}

// DateOf is the reverse of [AsExcelHasIt] for a date, to the millisecond.
func DateOf(days float64) string {
	t := time.UnixMilli(excelEpoch.UnixMilli() + int64(math.Round(days*24*60*60*1000))).UTC()
	return strings.TrimSuffix(t.Format(time.DateTime+".999"), " 00:00:00")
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
