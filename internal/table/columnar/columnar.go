// Package columnar reads Parquet and Feather files as tables.
package columnar

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/table"
)

// A source gives the cells of one row after another, and then io.EOF.
type source func() ([]string, error)

// Open returns a file as a table, whose first line has the names of the columns.
func Open(r io.Reader) (*table.Table, error) {
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	open := openFeather
	if bytes.HasPrefix(content, []byte("PAR1")) {
		open = openParquet
	}
	var row table.Row
	var next source
	if err := check.Safely(func() (err error) { row.Cells, next, err = open(bytes.NewReader(content)); return err }); err != nil {
		return nil, fmt.Errorf("the file is damaged, or neither Parquet nor Feather 2: %w", err)
	}
	return table.New(func() (table.Row, bool, error) {
		if row.Line++; row.Line == 1 {
			return row, true, nil
		}
		err := check.Safely(func() (err error) { row.Cells, err = next(); return err })
		if errors.Is(err, io.EOF) {
			return table.Row{}, false, nil
		}
		return row, err == nil, err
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

func openFeather(r *bytes.Reader) (names []string, _ source, err error) {
	file, err := ipc.NewFileReader(r, ipc.WithAllocator(bounded{memory.NewGoAllocator(), uint64(r.Size())}))
	if err != nil {
		return nil, nil, err
	}
	var batch arrow.RecordBatch
	at := 0
	return lists.Map(file.Schema().Fields(), func(f arrow.Field) string { return f.Name }), func() (_ []string, err error) {
		for at++; batch == nil || at >= int(batch.NumRows()); at = 0 {
			if batch, err = file.Read(); err != nil {
				return nil, err
			}
		}
		return lists.Map(batch.Columns(), func(column arrow.Array) string {
			if column.IsNull(at) {
				return ""
			}
			return column.ValueStr(at)
		}), nil
	}, nil
}

// openParquet gives a column that holds lists their last elements.
func openParquet(r *bytes.Reader) (names []string, _ source, err error) {
	file, err := parquet.OpenFile(r, r.Size())
	if err != nil {
		return nil, nil, err
	}
	names = lists.Map(file.Schema().Columns(), func(path []string) string { return strings.Join(path, ".") })
	reader, rows := parquet.NewReader(file), make([]parquet.Row, 1)
	return names, func() ([]string, error) {
		if n, err := reader.ReadRows(rows); n == 0 {
			return nil, cmp.Or(err, io.ErrNoProgress)
		}
		cells := make([]string, len(names))
		for _, v := range rows[0] {
			switch {
			case v.IsNull():
			case v.Kind() == parquet.Double: // which String would round to a float32
				cells[v.Column()] = strconv.FormatFloat(v.Double(), 'g', -1, 64)
			default:
				cells[v.Column()] = v.String()
			}
		}
		return cells, nil
	}, nil
}
