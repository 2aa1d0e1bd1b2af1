package datasets

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// findHeader returns a table's header or, if it has none, its first row of data, and sets unnamed.
func (s *sheet) findHeader(t *table.Table, e expectation) (first table.Row, err error) {
	body := t.Body()
	width := len(body[len(body)/2].Cells)
	if header, found := rowWithMost(t.Head, e.names, min(width, 2)); found && !e.NoHeader {
		return header, nil
	}
	isTitle := func(r table.Row) bool {
		return r.Filled() < min(width, max(2, (width+1)/2)) && slices.ContainsFunc(r.Cells, isWord)
	}
	i := max(0, slices.IndexFunc(body, func(r table.Row) bool { return !isTitle(r) }))
	first = body[i]
	if s.unnamed = e.NoHeader; e.Header || e.NoHeader {
		return first, nil
	}
	isHeader, isSure := looksLikeHeader(first, body[i+1:], e.unnamed)
	switch s.unnamed = !isHeader; {
	case !isSure:
		return first, fmt.Errorf("line %d, %.30q, could be a header or data: choose with --header or --no-header",
			first.Line, first.Cells[:min(len(first.Cells), 8)])
	case isHeader:
		s.note("took line %d for the header; --no-header says otherwise", first.Line)
	default:
		s.note("found no header, so columns go by their numbers; --header says otherwise")
	}
	return first, nil
}

// rowWithMost returns the first of the rows that have the most of some names.
func rowWithMost(rows []table.Row, names []string, minCells int) (best table.Row, found bool) {
	wanted, most := notation.IndexNames(slices.DeleteFunc(slices.Clone(names), notation.IsNumber)), 0
	for _, row := range rows {
		has := map[int]bool{}
		for _, cell := range row.Cells {
			if found := wanted.Find(cell); found != nil {
				has[found[0]] = true
			}
		}
		if len(has) > most && len(row.Cells) >= minCells {
			best, most = row, len(has)
		}
	}
	return best, most > 0
}

// isValue reports whether a cell is a number, a date or a truth value.
func isValue(cell string) bool {
	_, stored := notation.AsExcelHasIt(cell)
	return stored || notation.IsNumber(cell)
}

func isWord(cell string) bool { return cell != "" && !isValue(cell) && !missingMark.MatchString(cell) }

// manyRows are enough to tell that a word is none of the few categories below it.
const manyRows = 20

// looksLikeHeader compares a first row with those below it.
func looksLikeHeader(first table.Row, below []table.Row, preferData bool) (isHeader, isSure bool) {
	cells := slices.DeleteFunc(slices.Clone(first.Cells), func(cell string) bool { return cell == "" })
	if len(cells) > 2 && slices.Equal(cells, lists.Map(lists.Indices(len(cells)), strconv.Itoa)) { // as pandas names columns
		return true, true
	}
	var words, recurring, foreign int
	for place, cell := range first.Cells {
		if !isWord(cell) {
			continue
		}
		column := lists.Map(below, func(r table.Row) string { return r.Cell(place) })
		words++
		switch {
		case 2*len(slices.DeleteFunc(slices.Clone(column), isValue)) < len(column): // a word above numbers
			return true, true
		case slices.Contains(column, cell):
			recurring++
		case len(column) >= manyRows && 4*len(slices.Compact(slices.Sorted(slices.Values(column)))) <= len(column):
			foreign++
		}
	}
	if slices.ContainsFunc(cells, isValue) {
		return false, preferData || words == 0 || foreign < words
	}
	if recurring == words || preferData && (recurring > 0 || foreign < words) {
		return false, true
	}
	return true, recurring == 0
}
