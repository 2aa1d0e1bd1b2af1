// Package arff reads Weka's Attribute-Relation File Format, with dense or sparse rows.
package arff

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
)

// An Attribute is a column.
type Attribute struct {
	Name string
	// Texts is nil for numbers. Otherwise a value is a place in it.
	Texts []string
	// IsDate says that the texts are dates, such as "2024-08-24 17:30:00", however the file writes them.
	IsDate bool

	isNominal bool
	layout    string // of its dates, if it declares one
	places    map[string]int
}

// A File is what has been read. A missing value is NaN.
type File struct {
	Attributes []Attribute
	Matrix     matrices.Matrix
	// Lines has that of each row.
	Lines []int

	rows   matrices.Builder
	cells  []matrices.Cell
	inData bool
}

// Read reads a file.
func Read(r io.Reader) (*File, error) {
	f, lines := &File{}, table.Scanner(table.Decode(r))
	for line := 1; lines.Scan(); line++ {
		text := strings.TrimSpace(withoutComment(lines.Text()))
		var err error
		switch {
		case text == "":
		case f.inData:
			f.Lines, err = append(f.Lines, line), f.addRow(text)
		default:
			err = f.declare(text)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	if f.Lines == nil {
		return nil, cmp.Or(lines.Err(), errors.New("the file has no rows, want some after @data"))
	}
	f.Matrix = f.rows.Matrix(0, len(f.Attributes))
	return f, lines.Err()
}

// declare takes a line of the header.
func (f *File) declare(text string) error {
	keyword, rest := cutAt(text, " \t")
	switch strings.ToLower(keyword) {
	case "@relation":
		return nil
	case "@data":
		if f.inData = true; f.Attributes == nil {
			return errors.New("@data comes before any @attribute, want it after them")
		}
		return nil
	case "@attribute":
		a, err := parseAttribute(rest)
		f.Attributes = append(f.Attributes, a)
		return err
	}
	return fmt.Errorf("found %.40q, want @relation, @attribute or @data", text)
}

func parseAttribute(text string) (Attribute, error) {
	name, _ := cutAt(text, " \t{")
	a, kind := Attribute{Name: unquote(name), places: map[string]int{}}, strings.TrimSpace(text[len(name):])
	if list, isList := inBraces(kind); isList {
		a.isNominal = true
		for _, category := range split(list) {
			a.place(unquote(category))
		}
		return a, nil
	}
	var err error
	switch word, pattern := cutAt(kind, " \t["); strings.ToLower(word) {
	case "numeric", "real", "integer":
	case "date":
		a.IsDate = true
		a.layout, err = layoutOf(unquote(pattern))
		fallthrough
	case "string":
		a.place("") // which a sparse row has where it says nothing
	default:
		return a, fmt.Errorf("attribute %q has the type %.40q, want numeric, a list of categories, string or date", a.Name, kind)
	}
	return a, err
}

// place returns that of a text, which may be new.
func (a *Attribute) place(text string) int {
	place, known := a.places[text]
	if !known {
		text = strings.Clone(text)
		place, a.places[text], a.Texts = len(a.Texts), len(a.Texts), append(a.Texts, text)
	}
	return place
}

func (a *Attribute) parse(field string) (float64, error) {
	text := unquote(field)
	_, known := a.places[text]
	switch {
	case field == "?" || !known && text == "":
		return math.NaN(), nil
	case a.Texts == nil:
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, fmt.Errorf("attribute %q is %.40q, want a number or ?", a.Name, text)
		}
		return value, nil
	case a.layout != "":
		date, err := time.Parse(a.layout, text)
		if err != nil {
			return 0, fmt.Errorf("attribute %q is %.40q, want a date such as %q", a.Name, text, time.Unix(0, 0).UTC().Format(a.layout))
		}
		text = spellDate(date)
	case a.isNominal && !known:
		return 0, fmt.Errorf("attribute %q is %.40q, want %s", a.Name, text, suggest.OneOf(text, a.Texts))
	}
	return float64(a.place(text)), nil
}

// weighted matches the end of a row with a weight.
var weighted = regexp.MustCompile(`,\s*\{[\d.eE+-]+\}$`)

func (f *File) addRow(text string) error {
	const longestWeight = 32
	if weighted.MatchString(text[max(0, len(text)-longestWeight):]) {
		return errors.New("the row has a weight, want rows without")
	}
	text, isSparse := inBraces(text)
	fields := split(text)
	if !isSparse && len(fields) == len(f.Attributes)+1 && fields[len(fields)-1] == "" { // a comma at the end
		fields = fields[:len(f.Attributes)]
	} else if !isSparse && len(fields) != len(f.Attributes) {
		return fmt.Errorf("the row has %d values, want one for each of the %d attributes, with commas between", len(fields), len(f.Attributes))
	}
	f.cells = f.cells[:0]
	for column, field := range fields {
		if isSparse {
			var index string
			var err error
			index, field = cutAt(field, " \t")
			if column, err = strconv.Atoi(index); err != nil || field == "" || column < 0 || column >= len(f.Attributes) {
				return fmt.Errorf("found %.40q and %.40q, want an index from 0 to %d and a value", index, field, len(f.Attributes)-1)
			}
		}
		value, err := f.Attributes[column].parse(field)
		if err != nil {
			return err
		}
		f.cells = append(f.cells, matrices.Cell{Column: column, Value: value})
	}
	if twice, ok := f.rows.AddRow(f.cells); !ok {
		return fmt.Errorf("the index %d comes twice, want it once", twice)
	}
	return nil
}
