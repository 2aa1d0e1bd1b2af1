package datasets

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/internal/table/workbook"
)

// A Dialect settles a table's separator, decimal mark and header.
type Dialect = table.Dialect

// A sheet is a file of rows, whatever its format.
type sheet struct {
	names   []string // of its columns; that of an index column is empty
	unnamed bool
	// targets are the columns that the file itself sets apart as such.
	targets []string
	// kind is what the file says that they are, or empty.
	kind Kind
	// shape is that of one sample of an array.
	shape []int
	// head has the first rows, and rows yields all of them, once.
	head    []table.Row
	rows    iter.Seq2[table.Row, error]
	numbers *notation.Numbers
	// matrix, if not nil, has the numbers of the first columns, so that they need not be spelled out.
	matrix *matrices.Matrix
	// spelled marks the columns of the matrix that only stand for texts, and textual those that the file declares as categories.
	spelled, textual map[int]bool
	// unreadable has the error for using some columns.
	unreadable map[int]error
	// isTyped says that a program wrote the file, with no rows of sums, and endsInTarget that its last column is the usual target.
	isTyped, endsInTarget bool
	// firstIndex is as in [samples.Schema].
	firstIndex *int
	// series, if not nil, gathers which rows belong together in time.
	series *series
	// test is the sheet of test rows that the file brings, or nil.
	test *sheet

	// notes tell of each choice in reading it. Those of leftOut are known at its end.
	notes   []string
	leftOut func() []string
	index   notation.NameIndex
	isBook  bool
}

// An expectation is what a reader knows of a file before it opens it.
type expectation struct {
	Dialect
	// names may be those of columns or arrays. The header is the row with the most of them.
	names []string
	// unnamed says that a first row that could be either is data.
	unnamed bool
	// target, if there is only one, may name a file of targets.
	target string
	// model, if not nil, has the columns that a model knows.
	model *samples.Schema
	// kept, if not nil, has the places of those that it still uses.
	kept []int
	// time, if not nil, says that the rows are to be steps in time.
	time *timing
}

// manyCells are enough for the memory of a file to matter.
const manyCells = 1 << 24

// readSheet passes a file to read.
func readSheet(ctx context.Context, path string, e expectation, read func(*sheet) error) error {
	isLarge := false
	defer func() {
		if isLarge {
			runtime.GC() // and what follows takes that of the matrix
		}
	}()
	return files.Read(path, func(r io.Reader) error {
		content := bufio.NewReader(files.Cancelable(ctx, r))
		s, err := open(files.Format(path, content), path, content, e)
		if err == nil && e.time != nil && s.series == nil {
			err = s.findSeries(e.time)
		}
		if err != nil {
			return err
		}
		if isLarge = s.matrix != nil && s.matrix.Rows*s.matrix.Columns > manyCells; isLarge {
			runtime.GC() // so that the set takes the place of the file's bytes
		}
		for _, part := range []*sheet{s, s.test} {
			if part != nil {
				part.rows = cancelable(ctx, part.rows)
			}
		}
		return read(s)
	})
}

// cancelable returns rows that end in an error once the context is canceled, even if their file has been read.
func cancelable(ctx context.Context, rows iter.Seq2[table.Row, error]) iter.Seq2[table.Row, error] {
	return func(yield func(table.Row, error) bool) {
		for row, err := range rows {
			if !yield(row, cmp.Or(err, ctx.Err())) {
				return
			}
		}
	}
}

func openText(r io.Reader, e expectation) (*sheet, error) {
	t, err := table.Text(r, e.Dialect)
	if err != nil {
		return nil, err
	}
	return openTable(t, e)
}

func openWorkbook(r io.Reader, e expectation) (*sheet, error) {
	t, err := workbook.OnlySheet(r, e.Dialect)
	if err != nil {
		return nil, err
	}
	s, err := openTable(t, e)
	if err == nil {
		s.isBook = true
	}
	return s, err
}

func openTable(t *table.Table, e expectation) (*sheet, error) {
	if len(t.Body()) == 0 {
		return nil, errors.New("the file has no rows")
	}
	s := &sheet{numbers: &t.Numbers}
	first, err := s.findHeader(t, e)
	if err != nil {
		return nil, err
	}
	after := first.Line
	if s.unnamed {
		after--
	}
	s.head, s.rows = slices.DeleteFunc(t.Body(), func(r table.Row) bool { return r.Line <= after }), t.Rows(after)
	s.names, s.leftOut = first.Cells, func() []string { return t.LeftOut(first.Line) }
	switch {
	case len(s.head) == 0:
		return nil, fmt.Errorf("there is no row below the header on line %d; if that line is data, give --no-header", first.Line)
	case s.unnamed:
		widest := slices.Max(lists.Map(s.head, func(r table.Row) int { return len(r.Cells) }))
		s.names = numbered(min(cmp.Or(first.Width, widest), widest)) // the first row may end in gaps
	case hasRowNames(s.head):
		return s, s.findRowNames(first)
	}
	return s, nil
}

// findRowNames adds a column to a header that is one cell short, since R writes no corner above its row names.
func (s *sheet) findRowNames(header table.Row) error {
	isLonger := func(r table.Row) bool { return len(r.Cells) == len(s.names)+1 }
	switch {
	case slices.ContainsFunc(s.head, func(r table.Row) bool { return !isLonger(r) && (r.Width == 0 || r.Width != header.Width+1) }):
	case slices.ContainsFunc(s.head, isLonger):
		s.names = slices.Insert(s.names, 0, "")
	default:
		return fmt.Errorf("the rows have one more cell than the header on line %d, and end in an empty one: "+
			"if they start with a row's name, want a separator before the header; if not, want one after it", header.Line)
	}
	return nil
}

// hasRowNames reports whether the first cells are text or a count, and all differ.
func hasRowNames(rows []table.Row) bool {
	seen := map[string]bool{}
	for _, r := range rows {
		if _, err := strconv.Atoi(r.Cell(0)); seen[r.Cell(0)] || err != nil && notation.IsNumber(r.Cell(0)) {
			return false
		}
		seen[r.Cell(0)] = true
	}
	return true
}

func numbered(n int) []string {
	return lists.Map(lists.Indices(n), func(i int) string { return strconv.Itoa(i + 1) })
}

// features returns the number of columns that the file does not set apart as targets.
func (s *sheet) features() int { return len(s.names) - len(s.targets) }

func (s *sheet) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// find returns the place of a column.
func (s *sheet) find(name string) (int, error) {
	if s.index == nil {
		s.index = notation.IndexNames(s.names)
	}
	places := s.index.Find(notation.Clean(name))
	switch {
	case len(places) == 1:
		return places[0], nil
	case len(places) > 1:
		return 0, fmt.Errorf("two columns are named %q, want each name once", name)
	case strings.EqualFold(name, "last"):
		return len(s.names) - 1, nil
	case s.unnamed:
		return 0, fmt.Errorf("there is no column %q: the file has no header, so want a number from 1 to %d, or last", name, len(s.names))
	}
	return 0, fmt.Errorf("there is no column %q, want %s", name, suggest.OneOf(name, s.names))
}

// A rowReader takes in the rows of a sheet.
type rowReader interface {
	add(row table.Row) error
	// isTotal is asked about the last rows, if they are named like sums or means.
	isTotal(row table.Row) bool
}

// readRows passes each row of data to a reader, and adds the line to its error.
func (s *sheet) readRows(r rowReader) error {
	const mostSummaries = 4
	var held []table.Row // the last rows, while they are named like summaries
	for row, err := range s.rows {
		if err != nil {
			return err
		}
		held = append(held, row)
		for len(held) > mostSummaries || len(held) > 0 && (s.isTyped || !isSummary(row)) {
			if err := s.pass(held[0], r); err != nil {
				return err
			}
			held = slices.Delete(held, 0, 1)
		}
	}
	if s.leftOut != nil {
		s.notes = append(s.notes, s.leftOut()...)
	}
	for i, row := range held {
		if r.isTotal(row) {
			s.note("left out %s, as a summary of the others", table.Lines(lists.Map(held[i:], func(r table.Row) int { return r.Line })))
			break
		}
		if err := s.pass(row, r); err != nil {
			return err
		}
	}
	return s.numbers.Settled()
}

var meanName = regexp.MustCompile(`(?i)^(mean|average|avg\.?):?$`)

func isSummary(row table.Row) bool {
	return table.IsTotal(row.Cell(0)) || meanName.MatchString(row.Cell(0))
}

func (s *sheet) pass(row table.Row, r rowReader) error {
	if len(row.Cells) > len(s.names) {
		return fmt.Errorf("line %d has %d cells, want %d like the first; a cell that holds the separator needs quotes, and --separator names it",
			row.Line, len(row.Cells), len(s.names))
	}
	if s.series != nil {
		if place, err := s.series.add(row, s.numbers); err != nil {
			return s.cellError(row, place, err)
		}
	}
	return r.add(row)
}

// cellError adds to an error the place of its cell.
func (s *sheet) cellError(row table.Row, place int, err error) error {
	cell := ""
	if s.isBook {
		cell = fmt.Sprintf(" (cell %s)", workbook.CellName(place, row.Line))
	}
	if s.series != nil && s.series.byLine {
		cell = fmt.Sprintf(", step %d", len(s.series.rows[len(s.series.rows)-1]))
	}
	return fmt.Errorf("line %d, column %q%s: %w", row.Line, s.names[place], cell, err)
}

// holdsSums reports whether a row that is named like one of sums is that. It has the
// sums of most of the given columns of numbers, or else it lacks cells and has no other numbers.
func (s *sheet) holdsSums(row table.Row, sums map[int]float64, rows int, complete bool) bool {
	equal, other := 0, 0
	for place, sum := range sums {
		if meanName.MatchString(row.Cell(0)) {
			sum /= float64(rows)
		}
		switch cell := row.Cell(place); {
		case !notation.IsNumber(cell):
			complete = false
		case !notation.IsSum(cell, sum):
			other++
		case sum != 0:
			equal++
		}
	}
	if equal > other && (rows > 1 || !complete) || other == 0 && !complete {
		return true
	}
	s.note("took line %d for data, as %q does not have the sums or means of the others", row.Line, row.Cell(0))
	return false
}
