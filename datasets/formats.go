package datasets

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/internal/table/arff"
	"github.com/coppice-ml/coppice/internal/table/columnar"
	"github.com/coppice-ml/coppice/internal/table/svmlight"
)

// open returns the sheet of a file in some format.
func open(format, path string, content io.Reader, e expectation) (*sheet, error) {
	hasLayout := format == files.Text || format == files.Workbook || format == files.TimeSeries
	if !hasLayout && e.Dialect != (Dialect{}) {
		return nil, fmt.Errorf("the format is %s, so --header, --separator and the other flags for text do not apply", format)
	}
	switch format {
	case files.Text:
		return openText(content, e)
	case files.Workbook:
		return openWorkbook(content, e)
	case files.TimeSeries:
		return openTimeSeries(content, e)
	case files.NumPyArray:
		return openArray(content, path, e)
	case files.NumPyArchive:
		return openArchive(content, path, e)
	case files.MATLAB:
		return openMATLAB(content, path, e)
	case files.SVMLight:
		return openSVMLight(content, e)
	case files.ARFF:
		return openARFF(content)
	case files.Columnar:
		return openColumnar(content)
	}
	return nil, fmt.Errorf("the format is %s, which cannot be read as a table: save it as CSV, .xlsx, Parquet or .npz", format)
}

// IsTable reports whether a path names a file that [ReadTable] is for, as opposed to a picture or an IDX file.
func IsTable(path string) (is bool) {
	if files.FormatOfName(path) != files.Text || slices.Contains([]string{".csv", ".tsv", ".txt", ".tab", ".data", ".dat"}, files.Extension(path)) {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	_ = files.Read(path, func(r io.Reader) error { // LIBSVM's files have no extension; a reader will report any error
		is = files.Format(path, bufio.NewReader(r)) == files.SVMLight
		return nil
	})
	return is
}

// openSVMLight opens a file whose rows have as many features as its highest index says, or as a model takes.
func openSVMLight(r io.Reader, e expectation) (*sheet, error) {
	f, err := svmlight.Read(r)
	if err != nil {
		return nil, err
	}
	first, err := firstIndexOf(f, e.model)
	if err != nil {
		return nil, err
	}
	columns := f.Highest + 1 - first
	if e.model != nil {
		columns = len(e.model.Features)
		if err := checkNotRenumbered(f.Highest+1-first, e.kept, first); err != nil {
			return nil, err
		}
	} else if e.target != "" && !strings.EqualFold(e.target, "last") && !targetName.MatchString(e.target) {
		return nil, fmt.Errorf("--target is %q, want none, as each line of an svmlight file starts with its target", e.target)
	}
	labels := &block{rows: len(f.Labels), columns: 1, cell: func(row, _ int) string { return f.Labels[row] }}
	s, err := blockSheet(matrixBlock(f.Matrix(first, max(columns, 1))), labels, f.Lines)
	if err != nil {
		return nil, err
	}
	if s.firstIndex = &first; e.model == nil || e.model.FirstIndex == nil {
		s.note("took the indices to count from %d, so column 1 has the index %[1]d", first)
	}
	if last := first + columns - 1; f.Highest > last {
		s.note("left out the indices above %d, up to %d, which the model does not take", last, f.Highest)
	}
	if f.HasQueries {
		s.note("left out qid, so the rows of a query may be split apart")
	}
	return s, nil
}

// checkNotRenumbered refuses an svmlight file of so few columns that they may be just those that a model has kept.
func checkNotRenumbered(columns int, kept []int, firstIndex int) error {
	if columns <= 0 || columns > len(kept) || kept[len(kept)-1] < len(kept) {
		return nil
	}
	return fmt.Errorf("the indices end at %d, as if the model's %d columns were numbered anew: want the training file's indices; "+
		"if these are, end a line with %d:0", columns-1+firstIndex, len(kept), kept[len(kept)-1]+firstIndex)
}

// firstIndexOf finds out whether a file counts from 0 or from 1. The model may be nil.
func firstIndexOf(f *svmlight.File, model *samples.Schema) (int, error) {
	const advice = `start each file with the line "# Column indices are zero-based", or "one-based"`
	switch {
	case f.FirstIndex != nil && f.Lowest < *f.FirstIndex:
		return 0, errors.New("the file says that its indices are one-based, but has the index 0")
	case f.FirstIndex != nil:
		return *f.FirstIndex, nil
	case model == nil:
		return f.Lowest, nil
	case model.FirstIndex != nil && f.Lowest < *model.FirstIndex:
		return 0, errors.New("the file has the index 0, but the training file was taken to count from 1: " + advice)
	case model.FirstIndex != nil:
		return *model.FirstIndex, nil
	case f.Lowest == 0 || f.Highest == len(model.Features):
		return f.Lowest, nil
	}
	return 0, errors.New("the file does not show whether its indices count from 0 or from 1: " + advice)
}

func openARFF(r io.Reader) (*sheet, error) {
	f, err := arff.Read(r)
	if err != nil {
		return nil, err
	}
	x := matrixBlock(f.Matrix)
	x.cell = func(row, column int) string {
		value, texts := f.Matrix.At(row, column), f.Attributes[column].Texts
		switch {
		case math.IsNaN(value):
			return ""
		case texts != nil:
			return texts[int(value)]
		}
		return spell(value)
	}
	s, err := blockSheet(x, nil, f.Lines)
	if err != nil {
		return nil, err
	}
	s.unnamed, s.endsInTarget, s.textual, s.spelled = false, true, map[int]bool{}, map[int]bool{}
	for place, a := range f.Attributes {
		s.names[place] = a.Name
		if a.Texts != nil && !slices.Equal(a.Texts, []string{"0", "1"}) { // whose places are their numbers
			s.spelled[place], s.textual[place] = true, !a.IsDate
		}
	}
	return s, nil
}

func openColumnar(r io.Reader) (*sheet, error) {
	f, err := columnar.OpenFile(r)
	if err != nil {
		return nil, err
	}
	s := &sheet{names: lists.Map(f.Names, notation.Clean), numbers: notation.WithPoint(), isTyped: true, unreadable: map[int]error{}}
	for _, place := range f.Lists {
		s.unreadable[place] = fmt.Errorf("column %q holds lists, want one value in each row; --ignore leaves it out", s.names[place])
	}
	line := 0
	next := func() (table.Row, error) {
		cells, err := f.Next()
		line++
		return table.Row{Line: line, Cells: lists.Map(cells, notation.Clean)}, err
	}
	for len(s.head) < table.HeadRows && err == nil {
		var row table.Row
		if row, err = next(); err == nil {
			s.head = append(s.head, row)
		}
	}
	if s.head == nil && errors.Is(err, io.EOF) {
		return nil, errors.New("the file has no rows")
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	s.rows = func(yield func(table.Row, error) bool) {
		for _, row := range s.head {
			if !yield(row, nil) {
				return
			}
		}
		for err == nil {
			var row table.Row
			if row, err = next(); errors.Is(err, io.EOF) || !yield(row, err) {
				return
			}
		}
	}
	return s, nil
}
