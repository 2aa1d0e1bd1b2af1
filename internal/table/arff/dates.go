package arff

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// javaFields has the fields of Java's SimpleDateFormat, as Go's time package writes them.
var javaFields = map[string]string{
	"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2", "EEEE": "Monday", "EEE": "Mon",
	"HH": "15", "H": "15", "hh": "03", "h": "3", "a": "PM", "mm": "04", "m": "4", "ss": "05", "s": "5", "SSS": "000",
	"Z": "Z0700", "X": "Z07", "XX": "Z0700", "XXX": "Z07:00", "'T'": "T", "'Z'": "Z",
}

// javaField matches a quotation, a run of one letter, or a letter or digit that no field has.
var javaField = regexp.MustCompile(`'[^']*'|y+|M+|d+|E+|H+|h+|m+|s+|S+|X+|[\pL\d]`)

// layoutOf returns the layout for a declared pattern of dates.
func layoutOf(pattern string) (layout string, err error) {
	layout = javaField.ReplaceAllStringFunc(pattern, func(field string) string {
		if _, known := javaFields[field]; !known {
			err = fmt.Errorf("the date format %q has %s, want fields such as those of yyyy-MM-dd HH:mm:ss", pattern, field)
		}
		return javaFields[field]
	})
	return layout, err
}

// spellDate leaves out the day where a pattern has only the time.
func spellDate(t time.Time) string {
	return strings.TrimPrefix(t.UTC().Format(time.DateTime+".999"), "0000-01-01 ")
}
