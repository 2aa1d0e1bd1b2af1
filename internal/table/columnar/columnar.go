// Package columnar reads Parquet and Feather files as tables.
package columnar

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/table"
)

// A File is an open Parquet or Feather file.
type File struct {
	Names []string
	// Lists has the places of the columns that hold lists.
	Lists []int

	next func() ([]string, error)
}

// OpenFile opens a file.
func OpenFile(r io.Reader) (f *File, err error) {
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	open := openFeather
	if bytes.HasPrefix(content, []byte("PAR1")) {
		open = openParquet
	}
	if err := check.Safely(func() (err error) { f, err = open(bytes.NewReader(content)); return err }); err != nil {
		return nil, fmt.Errorf("the file is damaged, or neither Parquet nor Feather 2: %w", err)
	}
	return f, nil
}

// Next gives the cells of one row after another, and then io.EOF. A missing value is empty.
func (f *File) Next() (cells []string, err error) {
	err = check.Safely(func() (err error) { cells, err = f.next(); return err })
	return cells, err
}

// Open returns a file as a table, whose first line has the names of the columns.
func Open(r io.Reader) (*table.Table, error) {
	f, err := OpenFile(r)
	if err != nil {
		return nil, err
	}
	line := 0
	return table.New(func() (table.Row, bool, error) {
		if line++; line == 1 {
			return table.Row{Line: line, Cells: f.Names}, true, nil
		}
		cells, err := f.Next()
		if errors.Is(err, io.EOF) {
			return table.Row{}, false, nil
		}
		return table.Row{Line: line, Cells: cells}, err == nil, err
	}, 0, table.Dialect{Decimal: "point"})
}

// bounded refuses a buffer that a file of some size cannot unpack to. An allocator can only panic, which [Open] recovers from.
type bounded struct {
	memory.Allocator
	packed uint64
}

func (b bounded) Allocate(size int) []byte {
	if err := files.CheckUnpacked(b.packed, uint64(size)); err != nil {
		panic(err)
	}
	return b.Allocator.Allocate(size)
}

// days writes a duration as a workbook has it, so that its unit does not matter.
func days(ticks int64, t *arrow.DurationType) string {
	return fmt.Sprint(float64(ticks) / float64(24*time.Hour/t.Unit.Multiplier()))
}

func openFeather(r *bytes.Reader) (*File, error) {
	file, err := ipc.NewFileReader(r, ipc.WithAllocator(bounded{memory.NewGoAllocator(), uint64(r.Size())}))
	if err != nil {
		return nil, err
	}
	f := &File{}
	for place, field := range file.Schema().Fields() {
		f.Names = append(f.Names, field.Name)
		if _, isNested := field.Type.(arrow.NestedType); isNested {
			f.Lists = append(f.Lists, place)
		}
	}
	var batch arrow.RecordBatch
	at := 0
	f.next = func() (_ []string, err error) {
		for at++; batch == nil || at >= int(batch.NumRows()); at = 0 {
			if batch, err = file.Read(); err != nil {
				return nil, err
			}
		}
		return lists.Map(batch.Columns(), func(column arrow.Array) string {
			if column.IsNull(at) {
				return ""
			}
			if durations, ok := column.(*array.Duration); ok {
				return days(int64(durations.Value(at)), durations.DataType().(*arrow.DurationType))
			}
			return column.ValueStr(at)
		}), nil
	}
	return f, nil
}
