package workbook

import (
	"cmp"
	"slices"

	"github.com/xuri/excelize/v2"
)

// A span is a cell that is merged with some below it. Its value counts for each of their rows, as it does for a reader.
type span struct {
	column, last int
	value        string
}

// spans has those of a sheet by their first line, and the ones that reach the present line.
type spans struct {
	starting map[int][]span
	open     []span
}

func (w *Workbook) merged(sheet string) (*spans, error) {
	s := &spans{starting: map[int][]span{}}
	if !w.hasMerged {
		return s, nil
	}
	all, err := w.file.GetMergeCells(sheet, true)
	for _, m := range all {
		column, first, startErr := excelize.CellNameToCoordinates(m.GetStartAxis())
		_, last, endErr := excelize.CellNameToCoordinates(m.GetEndAxis())
		if err = cmp.Or(err, startErr, endErr); last > first {
			s.starting[first] = append(s.starting[first], span{column: column - 1, last: last})
		}
	}
	return s, err
}

// fill takes the lines in order, and returns each with the values of the spans that cover it. An empty one stays so.
func (s *spans) fill(line int, cells []string) []string {
	s.open = slices.DeleteFunc(s.open, func(o span) bool { return o.last < line })
	for _, o := range s.open {
		if len(cells) > 0 {
			cells = append(cells, make([]string, max(0, o.column+1-len(cells)))...)
			cells[o.column] = o.value
		}
	}
	for _, o := range s.starting[line] {
		if o.column < len(cells) {
			o.value = cells[o.column]
			s.open = append(s.open, o)
		}
	}
	return cells
}
