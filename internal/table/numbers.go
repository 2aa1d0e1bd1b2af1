package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Numbers reads the numbers of one table, with a decimal point or a decimal comma.
type Numbers struct {
	separator rune
	mark      byte // the decimal mark that the table has shown, or 0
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

// grouped matches what may be thousands, with a separator.
var grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)

// Number returns the value of a cell. It refuses one such as "1,234" where the
// table does not show whether that is about one or about a thousand.
func (n *Numbers) Number(cell string) (float64, error) {
	v, ok := parse(cell)
	if !ok {
		return 0, fmt.Errorf("%q is not a number, want one such as 12 or 0.5", cell)
	}
	i := strings.IndexAny(cell, ".,")
	if i < 0 || cell[i] == n.mark {
		return v, nil
	}
	if n.mark != 0 {
		return 0, fmt.Errorf("%q has the decimal mark %q, want %q like the numbers before it, and no thousands separator", cell, cell[i], n.mark)
	}
	if cell[i] == ',' && n.separator != ';' && grouped.MatchString(cell) {
		return 0, fmt.Errorf("%q is ambiguous: write it with a decimal point, or without the thousands separator", cell)
	}
	n.mark = cell[i]
	return v, nil
}
