package notation

import (
	"fmt"
	"strings"
)

// A Style is how a table writes the number 1234.5. It is empty for the plain way, with a point alone.
type Style string

const (
	comma        Style = "1234,5"
	groupedPoint Style = "1,234.5"
	groupedComma Style = "1.234,5"
)

// Style returns that of the numbers so far.
func (n *Numbers) Style() Style {
	switch {
	case n.mark == '.' && n.grouped:
		return groupedPoint
	case n.mark == ',' && n.grouped:
		return groupedComma
	case n.mark == ',':
		return comma
	}
	return ""
}

// Plain spells a number of this style with a decimal point alone. Any other cell stays as it is.
func (s Style) Plain(cell string) (string, error) {
	isGrouped := func(mark byte) bool { return grouped[mark].Regexp().MatchString(cell) }
	switch {
	case s == groupedPoint && isGrouped('.'):
		return strings.ReplaceAll(cell, ",", ""), nil
	case s == groupedComma && isGrouped(','):
		whole := strings.ReplaceAll(cell, ".", "")
		if IsNumber(cell) {
			return "", fmt.Errorf("%q is ambiguous, as the training file has numbers such as %s: want %s or %s",
				cell, s, whole, strings.Replace(cell, ".", ",", 1))
		}
		return strings.Replace(whole, ",", ".", 1), nil
	case (s == comma || s == groupedComma) && IsNumber(cell):
		return strings.Replace(cell, ",", ".", 1), nil
	}
	return cell, nil
}
