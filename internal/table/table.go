// Package table reads tables as people save them: text with any usual separator,
// or a sheet of an Excel workbook.
package table

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A Row is a line that is not blank. Its cells are trimmed, and it does not end
// in empty ones.
type Row struct {
	Line  int // from 1
	Cells []string
	// Comment marks a line that starts with # or %, which Cells leave out.
	Comment bool
}

// Cell returns a cell, which is empty beyond the row's end and for a negative column.
func (r Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// Filled returns the number of cells that are not empty.
func (r Row) Filled() int {
	return len(slices.DeleteFunc(slices.Clone(r.Cells), func(cell string) bool { return cell == "" }))
}

// Clean trims a text, and writes its accents in one way.
func Clean(text string) string { return norm.NFC.String(strings.TrimSpace(text)) }

var total = regexp.MustCompile(`(?i)^((grand |row |column )?(totals?|sums?)|all):?$`)

// IsTotal reports whether a cell is what spreadsheets, R and pandas call a margin of sums.
func IsTotal(cell string) bool { return total.MatchString(cell) }

// A Table streams rows. Its first rows are at hand for telling what it holds.
type Table struct {
	// Head has the first rows, comments included. Whole says that those are all.
	Head  []Row
	Whole bool
	Numbers

	next func() (row Row, ok bool, err error)
}

// headRows is the number of rows, besides comments, in a full Head.
const headRows = 64

func newTable(next func() (Row, bool, error), separator rune) (*Table, error) {
	t := &Table{Numbers: Numbers{separator: separator}}
	t.next = func() (Row, bool, error) {
		for {
			row, ok, err := next()
			row.clean()
			if !ok || err != nil || len(row.Cells) > 0 {
				return row, ok, err
			}
		}
	}
	for rows := 0; rows < headRows; {
		row, ok, err := t.next()
		if err != nil {
			return nil, err
		}
		t.Whole = !ok
		if t.Whole {
			break
		}
		t.Head = append(t.Head, row)
		if !row.Comment {
			rows++
		}
	}
	return t, nil
}

func (r *Row) clean() {
	if first := strings.TrimSpace(r.Cell(0)); first != "" && isMark(first[0]) && (len(r.Cells) == 1 || looksLikeComment(first)) {
		r.Comment, r.Cells[0] = true, strings.TrimLeft(first, "#%")
		if r.Cells[0] == "" {
			r.Cells = r.Cells[1:]
		}
	}
	for i, cell := range r.Cells {
		cell = Clean(cell)
		if rest, guarded := strings.CutPrefix(cell, "'"); guarded && needsGuard(rest) {
			cell = rest
		}
		r.Cells[i] = cell
	}
	for len(r.Cells) > 0 && r.Cells[len(r.Cells)-1] == "" {
		r.Cells = r.Cells[:len(r.Cells)-1]
	}
}

func isMark(c byte) bool { return c == '#' || c == '%' }

// looksLikeComment tells "# note" from a name such as "#12".
func looksLikeComment(cell string) bool {
	rest := strings.TrimLeft(cell, "#%")
	return rest != cell && (rest == "" || rest[0] == ' ')
}

// Rows yields the rows after the given line, without comments. It can run once.
func (t *Table) Rows(afterLine int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for _, row := range t.Head {
			if row.Line > afterLine && !row.Comment && !yield(row, nil) {
				return
			}
		}
		for !t.Whole {
			row, ok, err := t.next()
			if err != nil {
				yield(Row{}, err)
			}
			if err != nil || !ok || !row.Comment && !yield(row, nil) {
				return
			}
		}
	}
}

// Body returns the rows of Head that are not comments.
func (t *Table) Body() []Row {
	return slices.DeleteFunc(slices.Clone(t.Head), func(r Row) bool { return r.Comment })
}

// Guard returns a text as a cell that a spreadsheet will not run as a formula.
// Reading undoes it.
func Guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "'")
	return text != "" && (strings.ContainsRune("=+-@\t\r", rune(text[0])) && !IsNumber(text) || looksLikeComment(text))
}
