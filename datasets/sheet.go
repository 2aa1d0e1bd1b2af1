package datasets

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"runtime"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/table"
)

// A Dialect settles a table's separator, decimal mark and header.
type Dialect = table.Dialect

// A sheet is a file's rows, with what its format says of how to learn from them.
type sheet struct {
	*table.Frame
	// targets is the number of last columns that the file sets apart as such.
	targets int
	// kind is what the file says that they are, or empty.
	kind Kind
	// endsInTarget says that the last column is the usual target in this format.
	endsInTarget bool
	// shape is that of one sample of an array.
	shape []int
	// firstIndex is as in [samples.Schema].
	firstIndex *int
	// series is nil unless the rows are steps in time.
	series *series
	// test is the sheet of test rows that the file brings, or nil.
	test *sheet
}

// features returns the number of columns that the file does not set apart as targets.
func (s *sheet) features() int { return len(s.Columns) - s.targets }

// An expectation is what a reader knows of a file before it opens it.
type expectation struct {
	Dialect
	// The names of the hint may also be those of arrays.
	table.HeaderHint
	// missing has further marks for a gap.
	missing []string
	// target, if there is only one, may name a file of targets.
	target string
	// model, if not nil, has the columns that a model knows.
	model *samples.Schema
	// kept, if not nil, has the places of those that it still uses.
	kept []int
	// time, if not nil, says that the rows are to be steps in time.
	time *timing
}

func checkWidth(columns int) error {
	if columns > limit.Columns {
		return fmt.Errorf("there are %d columns, want at most %d", columns, limit.Columns)
	}
	return nil
}

// readSheet passes a file to read.
func readSheet(ctx context.Context, path string, e expectation, read func(*sheet) error) error {
	// Collecting garbage lets the set of a large file take the place of its bytes, and what follows that of its cells.
	const manyCells = 1 << 24
	collect := func() {}
	defer func() { collect() }()

	return files.Read(path, func(r io.Reader) error {
		content := bufio.NewReader(files.Cancelable(ctx, r))
		s, err := open(ctx, files.Format(path, content), path, content, e)
		if err == nil {
			err = s.addTargetFile(path, e)
		}
		if err == nil {
			err = s.prepare(e)
		}
		if err != nil {
			return err
		}
		if s.Rows*len(s.Columns) > manyCells {
			collect = runtime.GC
		}
		collect()
		return read(s)
	})
}

// prepare marks the gaps of a sheet that has just been opened, and groups its rows into series.
func (s *sheet) prepare(e expectation) error {
	if err := checkWidth(s.features()); err != nil {
		return err
	}
	s.Blank(e.missing)
	if e.time != nil && s.series == nil {
		if err := s.findSeries(e.time); err != nil {
			return err
		}
	}
	if s.test != nil {
		return s.test.prepare(e)
	}
	return nil
}
