package graphfile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// readTable reads a table as an edge list or a matrix, by its first rows.
func (c *collector) readTable(t *table.Table) error {
	body := t.Body()
	if width(body) < 2 {
		return errors.New("the file has no row of two or more cells, want an edge list or an adjacency matrix")
	}
	header, hasHeader := c.findHeader(t.Head)
	if c.options.Layout != "matrix" && hasHeader && !c.options.Dialect.NoHeader {
		return c.readEdges(t, header)
	}
	if c.options.Layout != "edges" && c.options.Source == "" && !c.options.Dialect.NoHeader {
		if frame, ok := findLabels(body); ok {
			return c.readMatrix(t, frame)
		}
	}
	body = withoutTitle(body)
	frame := bareFrame(body, c.options.Dialect)
	isMatrix, err := c.isMatrix(body, frame, t.Whole)
	if err != nil {
		return err
	}
	if isMatrix {
		return c.readMatrix(t, frame)
	}
	return c.readBareEdges(t, body)
}

func width(rows []table.Row) (cells int) {
	for _, r := range rows {
		cells = max(cells, len(r.Cells))
	}
	return cells
}

// margin returns the number of empty columns on the left.
func margin(rows []table.Row) int {
	column := 0
	for column < width(rows) && all(rows, column, isEmpty) {
		column++
	}
	return column
}

// all reports whether each row's cell in a column passes a test.
func all(rows []table.Row, column int, test func(string) bool) bool {
	return !slices.ContainsFunc(rows, func(r table.Row) bool { return !test(r.Cell(column)) })
}

// allFrom is like all, for the columns from first on.
func allFrom(rows []table.Row, first int, test func(string) bool) bool {
	for column, end := first, width(rows); column < end; column++ {
		if !all(rows, column, test) {
			return false
		}
	}
	return true
}

func isEmpty(cell string) bool  { return cell == "" }
func isText(cell string) bool   { return cell != "" && !notation.IsNumber(cell) }
func isWeight(cell string) bool { return cell == "" || notation.IsNumber(cell) }

// withoutTitle drops the first rows while they hold one text.
func withoutTitle(rows []table.Row) []table.Row {
	for len(rows) > 1 && rows[0].Filled() == 1 && !allFrom(rows[:1], 0, isWeight) {
		rows = rows[1:]
	}
	return rows
}

// A frame locates a matrix in a table.
type frame struct {
	above  []table.Row // rows that may hold the columns' groups
	header *table.Row  // the columns' names, if there are any
	shift  int         // 1 if the header lacks the corner cell, as R writes it
	names  int         // the column of the rows' names, or -1
	first  int         // the first column of weights
	after  int         // the line after which the rows start
}

// findLabels looks for a matrix with names along both its top and its side.
func findLabels(rows []table.Row) (frame, bool) {
	for h := range min(len(rows)-1, 8) {
		header, below := rows[h], rows[h+1:]
		for names := range min(len(header.Cells), 6) {
			f := frame{above: rows[:h], header: &header, names: names, first: names + 1, after: header.Line}
			if names == 0 && isText(header.Cell(0)) && header.Cell(0) == below[0].Cell(0) && len(below[0].Cells) == len(header.Cells)+1 {
				f.shift = 1
			}
			if f.fits(below) {
				return f, true
			}
		}
	}
	return frame{}, false
}

// fits reports whether rows look like those of the labeled matrix.
func (f frame) fits(rows []table.Row) bool {
	columns, corner := f.header.Cells[f.first-f.shift:], f.header.Cell(f.names-f.shift)
	if len(columns) < 2 || slices.Contains(columns, "") || notation.IsNumber(corner) {
		return false
	}
	var named, known, text, numeric int
	for _, r := range rows {
		name := r.Cell(f.names)
		if name == "" {
			continue
		}
		named++
		if slices.Contains(columns, spelledAs(columns, name)) {
			known++
		}
		if isText(name) {
			text++
		}
		if !slices.ContainsFunc(r.Cells[f.first:min(len(r.Cells), f.first+len(columns))], isText) {
			numeric++
		}
	}
	// The rows name the same neurons as the columns or, under an empty corner, others.
	return 2*named > len(rows) && 2*numeric > named && (2*known > named || corner == "" && text == named && isText(columns[0]))
}

// bareFrame returns where a matrix with names on at most one side would lie.
func bareFrame(rows []table.Row, d Dialect) frame {
	f := frame{names: -1, first: margin(rows), after: rows[0].Line - 1}
	switch {
	case len(rows) > 1 && (d.Header || !d.NoHeader && allFrom(rows[:1], f.first, isText)):
		f.header, f.after = &rows[0], rows[0].Line
	case all(rows, f.first, isText) || d.NoHeader && width(rows)-f.first == len(rows)+1:
		f.names, f.first = f.first, f.first+1
	}
	return f
}

// isMatrix decides about a table without known column names or labels on both sides.
func (c *collector) isMatrix(rows []table.Row, f frame, whole bool) (bool, error) {
	if c.options.Layout != "" || c.options.Source != "" {
		return c.options.Layout == "matrix", nil
	}
	if f.header != nil {
		rows = rows[1:]
	}
	size := width(rows) - f.first
	switch {
	case size > 8 && 2*rows[0].Filled() > size && notation.IsNumber(rows[0].Cell(f.first+2)) && notation.IsNumber(rows[0].Cell(f.first+3)):
		return true, nil // too wide for an edge list; any fault is a matrix's
	case !whole || size != len(rows) || size < 2 || !allFrom(rows, f.first, isWeight):
		return false, nil
	case size > 3 || f.names >= 0 || !all(rows, f.first, isWhole) || !all(rows, f.first+1, isWhole):
		return true, nil
	case size == 3 && !all(rows, f.first+2, func(cell string) bool { return cell != "0" }):
		return true, nil // nobody lists an edge of weight 0
	}
	return false, fmt.Errorf("the %d × %d numbers could be a matrix or an edge list: choose with --layout matrix or --layout edges", size, size)
}
