package notation

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/pattern"
)

// A time is a number of days, as in Excel, so that a table means the same in a workbook and in text.
// A time of day without a date is a fraction of one day.

const secondsPerDay = 24 * 60 * 60

var excelEpoch = time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)

// Days returns the number of a time.
func Days(t time.Time) float64 {
	return (float64(t.Unix()-excelEpoch.Unix()) + float64(t.Nanosecond())/1e9) / secondsPerDay
}

// DateOf is the reverse of [Days], to the millisecond.
func DateOf(days float64) string {
	t := time.UnixMilli(excelEpoch.UnixMilli() + int64(math.Round(days*secondsPerDay*1000))).UTC()
	return strings.TrimSuffix(t.Format(time.DateTime+".999"), " 00:00:00")
}

// The layouts take fractions of a second too. In those of days, a hyphen stands for any separator.
var (
	dayLayouts = []string{
		"2006-1-2", "2006-01", "2-Jan-2006", "2-January-2006", "Jan-2-2006", "January-2-2006", "2006-Jan-2",
		"Jan-2006", "January-2006", "2006-Jan", "2006M01",
	}
	yearLastLayouts = map[column.Kind]string{column.DayFirst: "2-1-2006", column.MonthFirst: "1-2-2006"}
	// shortYear matches a date whose year may be its last two digits.
	shortYear = &pattern.Lazy{Source: `^(\d\d?-(?:\d\d?|[A-Za-z]{3})-|[A-Za-z]{3}-)(\d\d)$`}

	hourLayouts = []string{
		"15:04:05", "15:04", "15:04:05Z07:00", "15:04Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04:05 Z0700",
		"15:04:05 Z07:00", "15:04:05 UTC", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM",
	}

	daySeparators = strings.NewReplacer("/", "-", ". ", "-", ".", "-", ", ", "-", " ", "-")
	quarter       = &pattern.Lazy{Source: `^(?:(\d{4})-?Q([1-4])|Q([1-4])-(\d{4}))$`}
	quarterMonths = map[string]string{"1": "01", "2": "04", "3": "07", "4": "10"}
)

// TimeOfDay returns the fraction of a day that a cell such as 17:30 stands for.
func TimeOfDay(cell string) (days float64, ok bool) {
	sinceMidnight, ok := parseHour(cell)
	return sinceMidnight.Seconds() / secondsPerDay, ok
}

func parseHour(text string) (time.Duration, bool) {
	if colon := strings.IndexByte(text, ':'); colon != 1 && colon != 2 {
		return 0, false
	}
	for _, layout := range hourLayouts {
		if t, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			return t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)), true
		}
	}
	return 0, false
}

// Date returns the number of a day, a month or a quarter. A day may have a time and a zone. A date in numbers with its
// year last is read only if the order is column.DayFirst or column.MonthFirst. So is a year of
// two digits, as 1940 to 2039.
func Date(cell string, order column.Kind) (days float64, ok bool) {
	_, isOrdered := yearLastLayouts[order]
	mayHaveYear := HasFullYear(cell) || isOrdered && cell != "" && (isDigit(cell[0]) || isDigit(cell[len(cell)-1]))
	if !mayHaveYear || IsNumber(cell) {
		return 0, false
	}
	day, hour := splitDate(cell)
	var sinceMidnight time.Duration
	if hour != "" {
		if sinceMidnight, ok = parseHour(hour); !ok {
			return 0, false
		}
	}
	midnight, ok := parseDay(daySeparators.Replace(day), order)
	return Days(midnight.Add(sinceMidnight)), ok
}

// IsYear reports whether a number looks like a year of our time.
func IsYear(value float64) bool { return 1800 <= value && value <= 2200 && value == math.Round(value) }

// Month returns the number, from 1, of one that is named in English, such as "May" or "sep".
func Month(cell string) (number float64, ok bool) {
	for _, layout := range []string{"January", "Jan"} {
		if t, err := time.Parse(layout, cell); err == nil {
			return float64(t.Month()), true
		}
	}
	return 0, false
}

// ExampleDate returns a date that [Date] reads in some order.
func ExampleDate(order column.Kind) string {
	switch order {
	case column.DayFirst:
		return "24/08/2024"
	case column.MonthFirst:
		return "08/24/2024"
	}
	return "2024-08-24"
}

// HasFullYear reports whether a cell has four digits in a row. It spares most cells the slow layouts.
func HasFullYear(cell string) bool {
	digits := 0
	for i := 0; i < len(cell) && digits < 4; i++ {
		digits++
		if !isDigit(cell[i]) {
			digits = 0
		}
	}
	return digits == 4
}

// splitDate cuts a cell before its time of day, if it has one.
func splitDate(cell string) (day, hour string) {
	colon := strings.IndexByte(cell, ':')
	if colon < 0 {
		return cell, ""
	}
	start := strings.LastIndexAny(cell[:colon], " T")
	return strings.TrimRight(cell[:max(start, 0)], " ,"), cell[start+1:]
}

func parseDay(text string, order column.Kind) (time.Time, bool) {
	if found := quarter.Regexp().FindStringSubmatch(text); found != nil {
		text = found[1] + found[4] + "-" + quarterMonths[found[2]+found[3]]
	}
	if layout, ok := yearLastLayouts[order]; ok {
		text = withCentury(text)
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	for _, layout := range dayLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

func withCentury(day string) string {
	switch found := shortYear.Regexp().FindStringSubmatch(day); {
	case found == nil:
		return day
	case found[2] < "40":
		return found[1] + "20" + found[2]
	default:
		return found[1] + "19" + found[2]
	}
}

// A Century follows the dates of a column. If it has years of two digits on both sides of 2039, which is followed by
// 1940, then nothing tells their century.
type Century struct{ thirties, forties string }

// Check takes a cell and its number, as [Date] gave it.
func (c *Century) Check(cell string, days float64) error {
	const in1950, in2030 = 18264, 47484
	if in1950 <= days && days < in2030 || HasFullYear(cell) {
		return nil
	}
	if days < in1950 {
		c.forties = cell
	} else {
		c.thirties = cell
	}
	if c.thirties == "" || c.forties == "" {
		return nil
	}
	return fmt.Errorf("%q would be in the 2030s, and %q in the 1940s: want years of four digits", c.thirties, c.forties)
}

// IsValue reports whether a cell is a number, a truth value or a time, as opposed to a name.
func IsValue(cell string) bool {
	_, isTruth := Truth(cell)
	_, isHour := TimeOfDay(cell)
	if isTruth || isHour || IsNumber(cell) {
		return true
	}
	_, isDayFirst := Date(cell, column.DayFirst)
	_, isMonthFirst := Date(cell, column.MonthFirst)
	return isDayFirst || isMonthFirst
}
