// Package svmlight reads the sparse text format of SVMlight and LIBSVM: on each line a label, and pairs such as 12:0.5.
package svmlight

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/matrices"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// A File is what has been read. The columns of its rows are the indices as they stand.
type File struct {
	matrices.Builder
	// Labels has that of each row, which may be empty, and Lines its line.
	Labels []string
	Lines  []int
	// Lowest and Highest are the extremes of the indices. Without any, they are 1 and 0.
	Lowest, Highest int
	// FirstIndex is 0 or 1 if a comment says so, as scikit-learn may write one.
	FirstIndex *int
	// HasQueries says that some row has a qid, which is passed over.
	HasQueries bool

	cells []matrices.Cell
}

var declaration = regexp.MustCompile(`(?i)indices are (zero|one)-based`)

// Read reads a file.
func Read(r io.Reader) (*File, error) {
	f, lines := &File{Lowest: 1}, table.Scanner(table.Decode(r))
	for line := 1; lines.Scan(); line++ {
		text, comment, _ := bytes.Cut(lines.Bytes(), []byte("#"))
		if len(bytes.TrimSpace(text)) > 0 {
			if err := f.addRow(text); err != nil {
				return nil, fmt.Errorf("line %d: %w", line, err)
			}
			f.Lines = append(f.Lines, line)
		} else if m := declaration.FindSubmatch(comment); m != nil {
			f.FirstIndex = new(map[string]int{"zero": 0, "one": 1}[strings.ToLower(string(m[1]))])
		}
	}
	if f.Lines == nil {
		return nil, cmp.Or(lines.Err(), errors.New("the file has no rows"))
	}
	return f, lines.Err()
}

func (f *File) addRow(text []byte) error {
	label, isFirst := "", true
	f.cells = f.cells[:0]
	for word := range bytes.FieldsSeq(text) {
		index, value, isPair := bytes.Cut(word, []byte(":"))
		switch {
		case isFirst && !isPair && bytes.ContainsRune(word, ','):
			return fmt.Errorf("the label is %.40q, want one number or class; several labels for a row cannot be read", word)
		case isFirst && !isPair:
			label = string(word)
		case isPair && string(index) == "qid":
			f.HasQueries = true
		case !f.addCell(index, value):
			return fmt.Errorf("found %.40q, want an index, a colon and a number, as in 12:0.5", word)
		}
		isFirst = false
	}
	if twice, ok := f.AddRow(f.cells); !ok {
		return fmt.Errorf("the index %d comes twice, want it once", twice)
	}
	f.Labels = append(f.Labels, label)
	return nil
}

func (f *File) addCell(index, value []byte) bool {
	column, err := strconv.Atoi(string(index))
	if err != nil || column < 0 || column >= math.MaxInt32 {
		return false
	}
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		if number = math.NaN(); len(value) == 0 || !notation.IsGap(string(value)) {
			return false
		}
	}
	f.cells = append(f.cells, matrices.Cell{Column: column, Value: number})
	f.Lowest, f.Highest = min(f.Lowest, column), max(f.Highest, column)
	return true
}
