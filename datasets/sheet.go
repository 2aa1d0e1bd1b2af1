package datasets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
)

// A sheet is a file of rows, whatever its format.
type sheet struct {
	names   []string // of its columns; that of an index column is empty
	unnamed bool
	// targets are the columns that the file itself sets apart as such.
	targets []string
	// head has the first rows, and rows yields all of them, once.
	head    []table.Row
	rows    iter.Seq2[table.Row, error]
	numbers *table.Numbers
	// test is the sheet of test rows that the file brings, or nil.
	test *sheet
}

// IsTable reports whether a path names a file that [ReadTable] is for, as opposed to a picture or an IDX file.
func IsTable(path string) bool {
	return slices.Contains([]string{".csv", ".tsv", ".txt", ".tab", ".data", ".dat", ".xlsx", ".npy", ".npz"}, files.Extension(path))
}

// readSheet passes a file to read. The header is the row with the most of the expected names.
func readSheet(ctx context.Context, path string, expected []string, read func(*sheet) error) error {
	return files.Read(path, func(r io.Reader) (err error) {
		var s *sheet
		switch r = files.Cancelable(ctx, r); files.Extension(path) {
		case ".npy":
			s, err = openArray(r, expected, filepath.Dir(path))
		case ".npz":
			s, err = openArchive(r, expected)
		case ".xlsx":
			var book *table.Workbook
			if book, err = table.OpenWorkbook(r); err == nil {
				defer book.Close()
				s, err = openWorkbook(book, expected)
			}
		default:
			var t *table.Table
			if t, err = table.Text(r); err == nil {
				s, err = openTable(t, expected)
			}
		}
		if err != nil {
			return err
		}
		return read(s)
	})
}

func openWorkbook(book *table.Workbook, expected []string) (*sheet, error) {
	var filled []*table.Table
	for _, name := range book.Sheets() {
		t, err := book.Sheet(name)
		if err != nil {
			return nil, err
		}
		if len(t.Body()) > 0 {
			filled = append(filled, t)
		}
	}
	if len(filled) != 1 {
		return nil, fmt.Errorf("%d of the sheets %q have rows, want one: save that one as CSV", len(filled), book.Sheets())
	}
	return openTable(filled[0], expected)
}

func openTable(t *table.Table, expected []string) (*sheet, error) {
	body := t.Body()
	if len(body) == 0 {
		return nil, errors.New("the file has no rows")
	}
	width := len(body[len(body)/2].Cells)
	header, ok := findHeader(t.Head, expected, width)
	s := &sheet{names: header.Cells, unnamed: !ok, numbers: &t.Numbers}
	if s.unnamed {
		s.names, header.Line = numbered(len(header.Cells)), header.Line-1
	}
	s.head, s.rows = slices.DeleteFunc(body, func(r table.Row) bool { return r.Line <= header.Line }), t.Rows(header.Line)
	if len(s.head) == 0 {
		return nil, fmt.Errorf("there is no row below the header on line %d", header.Line)
	}
	if !slices.ContainsFunc(s.head, func(r table.Row) bool { return len(r.Cells) != len(s.names)+1 }) && hasRowNames(s.head) {
		s.names = slices.Insert(s.names, 0, "") // R writes no corner above its row names
	}
	return s, nil
}

// hasRowNames reports whether the first cells are text or a count, and all differ.
func hasRowNames(rows []table.Row) bool {
	seen := map[string]bool{}
	for _, r := range rows {
		if _, err := strconv.Atoi(r.Cell(0)); seen[r.Cell(0)] || err != nil && table.IsNumber(r.Cell(0)) {
			return false
		}
		seen[r.Cell(0)] = true
	}
	return true
}

// findHeader returns the header or, if there is none, the first row of data.
func findHeader(head []table.Row, expected []string, width int) (header table.Row, found bool) {
	most := 0
	for _, row := range head {
		matches := lists.Sum(expected, func(name string) int {
			return map[bool]int{true: 1}[!table.IsNumber(name) && findName(row.Cells, name) >= 0]
		})
		if matches > most && len(row.Cells) >= min(width, 2) {
			header, most = row, matches
		}
	}
	if most > 0 {
		return header, true
	}
	isTitle := func(r table.Row) bool { return r.Comment || r.Filled() < min(width, max(2, (width+1)/2)) }
	first := head[max(0, slices.IndexFunc(head, func(r table.Row) bool { return !isTitle(r) }))]
	cells := slices.DeleteFunc(slices.Clone(first.Cells), func(cell string) bool { return cell == "" })
	counts := len(cells) > 2 && slices.Equal(cells, lists.Map(lists.Indices(len(cells)), strconv.Itoa)) // as pandas names columns
	return first, counts || first.Cell(0) == "" || !slices.ContainsFunc(cells, table.IsNumber)
}

func numbered(n int) []string {
	return lists.Map(lists.Indices(n), func(i int) string { return strconv.Itoa(i + 1) })
}

// find returns the place of a column.
func (s *sheet) find(name string) (int, error) {
	i := findName(s.names, table.Clean(name))
	switch {
	case i < 0 && strings.EqualFold(name, "last"):
		return len(s.names) - 1, nil
	case i < 0 && s.unnamed:
		return 0, fmt.Errorf("there is no column %q: the file has no header, so want a number from 1 to %d, or last", name, len(s.names))
	case i < 0:
		return 0, fmt.Errorf("there is no single column %q, want %s", name, suggest.OneOf(name, s.names))
	case slices.Contains(s.names[i+1:], s.names[i]):
		return 0, fmt.Errorf("two columns are named %q, want each name once", name)
	}
	return i, nil
}

// each calls do with each row of data, and adds the line to its error. A last row of sums is left out.
func (s *sheet) each(note func(string), do func(table.Row) error) error {
	var held *table.Row
	for row, err := range s.rows {
		if err == nil && held != nil {
			err = s.pass(*held, do)
		}
		held = &row
		if err != nil {
			return err
		}
	}
	if table.IsTotal(held.Cell(0)) && !slices.ContainsFunc(s.head[:len(s.head)-1], func(r table.Row) bool { return r.Cell(0) == held.Cell(0) }) {
		note(fmt.Sprintf("left out line %d, as a sum", held.Line))
		return nil
	}
	return s.pass(*held, do)
}

func (s *sheet) pass(row table.Row, do func(table.Row) error) error {
	if len(row.Cells) > len(s.names) {
		return fmt.Errorf(
			"line %d has %d cells, want the header's %d; a cell that holds the separator needs quotes",
			row.Line,
			len(row.Cells),
			len(s.names),
		)
	}
	if err := do(row); err != nil {
		return fmt.Errorf("line %d, %w", row.Line, err)
	}
	return nil
}
