// Package columnar reads Parquet and Feather files as tables, with the types that they declare.
package columnar

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"unicode/utf8"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/table"
)

// A file is an open Parquet or Feather file.
type file struct {
	names []string
	types []table.Type
	// pandas is what that library has noted of its data frame, or empty.
	pandas string
	// next fills in the values of one row after another, and then returns io.EOF.
	next func(row []table.Value) error
}

var errDamaged = errors.New("the file is damaged, or neither Parquet nor Feather 2")

// guarded calls a library that may panic on a damaged file.
func guarded(call func() error) error {
	var err error
	panicked := check.Safely(func() error { err = call(); return nil }) != nil
	if _, recovered := errors.AsType[runtime.Error](err); panicked || recovered {
		return errDamaged
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return err
}

func open(r io.Reader) (f *file, err error) {
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	open := openFeather
	if bytes.HasPrefix(content, []byte("PAR1")) {
		open = openParquet
	}
	if err := guarded(func() (err error) { f, err = open(bytes.NewReader(content)); return err }); err != nil {
		return nil, err
	}
	if len(f.names) == 0 {
		return nil, errors.New("the file has no columns")
	}
	return f, nil
}

// Read returns all of a file. The index of a data frame comes first, as in the CSV file that pandas would write.
func Read(ctx context.Context, r io.Reader) (*table.Frame, error) {
	f, err := open(r)
	if err != nil {
		return nil, err
	}
	order := f.indexFirst()
	builders, values := make(table.Builders, len(order)), make([]table.Value, len(order))
	for place, stored := range order {
		builders[place].Name, builders[place].Type = notation.Clean(f.names[stored]), f.types[stored]
	}
	for ctx.Err() == nil {
		err := guarded(func() error { return f.next(values) })
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = builders.Add(func(place int) table.Value { return values[order[place]] })
		}
		if err != nil {
			return nil, err
		}
	}
	frame := builders.Frame()
	if ctx.Err() == nil && frame.Rows == 0 {
		return nil, errors.New("the file has no rows")
	}
	return frame, ctx.Err()
}

// indexFirst returns the places of the columns, with those that pandas notes as its index at the front.
func (f *file) indexFirst() []int {
	var noted struct {
		Index []any `json:"index_columns"`
	}
	_ = json.Unmarshal([]byte(f.pandas), &noted) // without such a note, there is no index
	isIndex := func(place int) bool { return slices.Contains(noted.Index, any(f.names[place])) }
	all := lists.Indices(len(f.names))
	return append(lists.Filter(all, isIndex), slices.DeleteFunc(slices.Clone(all), isIndex)...)
}

// Open streams a file as a table of text, whose first line has the names of the columns.
func Open(r io.Reader) (*table.Table, error) {
	f, err := open(r)
	if err != nil {
		return nil, err
	}
	line, values := 0, make([]table.Value, len(f.names))
	t, err := table.New(func() (table.Row, bool, error) {
		line++
		if line == 1 {
			return table.Row{Line: line, Cells: lists.Map(f.names, table.Guard)}, true, nil
		}
		err := guarded(func() error { return f.next(values) })
		if errors.Is(err, io.EOF) {
			return table.Row{}, false, nil
		}
		cells := make([]string, len(values))
		for place, v := range values {
			cells[place] = table.Guard(f.types[place].Spell(v)) // so that no text is taken for a comment
		}
		return table.Row{Line: line, Cells: cells}, err == nil, err
	}, 0, table.Dialect{Decimal: "point", Header: true})
	if err != nil {
		return nil, err
	}
	t.Types = f.types
	return t, nil
}

func number(value float64) table.Value { return table.Value{Number: value} }

// integer keeps the digits of one that a float64 would round.
func integer[T int64 | uint64](value T) table.Value {
	if rounded := float64(value); -notation.ExactLimit < rounded && rounded < notation.ExactLimit {
		return number(rounded)
	}
	return table.Value{Number: float64(value), Text: fmt.Sprint(value)}
}

func truth(value bool) table.Value {
	if value {
		return table.Value{Number: 1, Text: "true"}
	}
	return table.Value{Text: "false"}
}

// text returns bytes as the text that they are or, if they are none, as hexadecimal digits.
func text(content []byte) table.Value {
	if !utf8.Valid(content) {
		return table.Value{Text: hex.EncodeToString(content)}
	}
	return table.Value{Text: notation.Clean(string(content))}
}
