package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Dialect settles what a reader would otherwise work out from a table's first rows.
type Dialect struct {
	// Separator is one character, or comma, semicolon, tab or space.
	Separator string
	// Decimal is the decimal mark: point or comma. The other one may then separate thousands.
	Decimal string
	// Header says that the first row below any title names the columns, and NoHeader that it is data.
	Header, NoHeader bool
}

var characters = map[string]string{"comma": ",", "semicolon": ";", "tab": "\t", `\t`: "\t", "space": " ", "point": ".", "dot": "."}

// character returns the one that a text is or names, or else 0.
func character(text string) rune {
	if named, ok := characters[strings.ToLower(text)]; ok {
		text = named
	}
	if utf8.RuneCountInString(text) != 1 {
		return 0
	}
	return []rune(text)[0]
}

// Check returns an error for a dialect that makes no sense.
func (d Dialect) Check() error {
	separator, mark := character(d.Separator), character(d.Decimal)
	switch {
	case d.Header && d.NoHeader:
		return errors.New("both --header and --no-header are given, want one of them")
	case d.Separator != "" && strings.ContainsRune("\x00\"\r\n\ufffd", separator):
		return fmt.Errorf("--separator is %q, want one character, or comma, semicolon, tab or space", d.Separator)
	case d.Decimal != "" && mark != '.' && mark != ',':
		return fmt.Errorf("--decimal is %q, want point or comma", d.Decimal)
	}
	return nil
}

// DecimalComma reports whether the comma is given as the decimal mark.
func (d Dialect) DecimalComma() bool { return character(d.Decimal) == ',' }

// SplitNames splits a list at commas. A name with a comma in it goes in double quotes.
func SplitNames(list string) []string {
	reader := csv.NewReader(strings.NewReader(list))
	reader.LazyQuotes, reader.TrimLeadingSpace = true, true
	names, _ := reader.Read() // with lazy quotes, only an empty list fails
	return names
}
