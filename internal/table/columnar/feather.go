package columnar

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/table"
)

// bounded refuses a buffer that a file of some size cannot unpack to. An allocator can only panic.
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

func boundedFor(r interface{ Size() int64 }) ipc.Option {
	return ipc.WithAllocator(bounded{memory.NewGoAllocator(), uint64(r.Size())})
}

func openFeather(r *bytes.Reader) (*file, error) {
	checkFooter(r)
	batches, err := ipc.NewFileReader(r, boundedFor(r))
	if err != nil {
		return nil, err
	}
	f, fields := &file{}, batches.Schema().Fields()
	f.pandas, _ = batches.Schema().Metadata().GetValue("pandas")
	for _, field := range fields {
		f.names, f.types = append(f.names, field.Name), append(f.types, typeOf(field))
	}
	var at, rows int
	columns := make([]func(row int) table.Value, len(fields))
	f.next = func(values []table.Value) error {
		for at == rows {
			batch, err := batches.Read()
			if err != nil {
				return err
			}
			at, rows = 0, int(batch.NumRows())
			for place, field := range fields {
				columns[place] = valuesOf(field, batch.Column(place))
			}
		}
		for place, column := range columns {
			values[place] = column(at)
		}
		at++
		return nil
	}
	return f, nil
}

func typeOf(field arrow.Field) table.Type {
	if t, c := clockOf(field); c != nil {
		return t
	}
	switch t := field.Type.(type) {
	case arrow.ExtensionType:
		return typeOf(arrow.Field{Type: t.StorageType()})
	case *arrow.DictionaryType:
		if typeOf(arrow.Field{Type: t.ValueType}) != table.Unreadable {
			return table.Categorical
		}
	case arrow.BinaryDataType, *arrow.FixedSizeBinaryType, *arrow.NullType:
		return table.Textual
	}
	if id := field.Type.ID(); arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id) || id == arrow.BOOL {
		return table.Numeric
	}
	return table.Unreadable
}

// valuesOf returns the function that gives the values of a column in one batch of rows.
func valuesOf(field arrow.Field, column arrow.Array) func(row int) table.Value {
	value := storedValues(field, column)
	return func(row int) table.Value {
		if value == nil || column.IsNull(row) {
			return table.Gap()
		}
		return value(row)
	}
}

// storedValues is valuesOf for the rows that have a value. It returns nil for a type that has none to read.
func storedValues(field arrow.Field, column arrow.Array) func(row int) table.Value {
	if _, days := clockOf(field); days != nil {
		if column.DataType().(arrow.FixedWidthDataType).BitWidth() == 32 {
			ticks := arrow.GetValues[int32](column.Data(), 1)
			return func(row int) table.Value { return days(int64(ticks[row])) }
		}
		ticks := arrow.GetValues[int64](column.Data(), 1)
		return func(row int) table.Value { return days(ticks[row]) }
	}
	switch a := column.(type) {
	case array.ExtensionArray:
		return storedValues(arrow.Field{Type: a.Storage().DataType()}, a.Storage())
	case *array.Dictionary:
		named := arrow.Field{Type: a.Dictionary().DataType()}
		t, name := typeOf(named), valuesOf(named, a.Dictionary())
		return func(row int) table.Value { return table.Value{Text: t.Spell(name(a.GetValueIndex(row)))} }
	case *array.Boolean:
		return func(row int) table.Value { return truth(a.Value(row)) }
	case interface{ Value(int) string }:
		return func(row int) table.Value { return text([]byte(a.Value(row))) }
	case interface{ Value(int) []byte }:
		return func(row int) table.Value { return text(a.Value(row)) }
	case *array.Int64:
		return func(row int) table.Value { return integer(a.Value(row)) }
	case *array.Uint64:
		return func(row int) table.Value { return integer(a.Value(row)) }
	}
	if value := numbersOf(column); value != nil {
		return func(row int) table.Value { return number(value(row)) }
	}
	return nil
}

// numbersOf returns the values of a column whose type a float64 serves for, or else nil.
func numbersOf(column arrow.Array) func(row int) float64 {
	switch a := column.(type) {
	case *array.Int8:
		return widened(a.Value)
	case *array.Int16:
		return widened(a.Value)
	case *array.Int32:
		return widened(a.Value)
	case *array.Uint8:
		return widened(a.Value)
	case *array.Uint16:
		return widened(a.Value)
	case *array.Uint32:
		return widened(a.Value)
	case *array.Float16:
		return func(row int) float64 { return float64(a.Value(row).Float32()) }
	case *array.Float32:
		return widened(a.Value)
	case *array.Float64:
		return a.Value
	case *array.Decimal32:
		return decimals(a.DataType(), a.Value)
	case *array.Decimal64:
		return decimals(a.DataType(), a.Value)
	case *array.Decimal128:
		return decimals(a.DataType(), a.Value)
	case *array.Decimal256:
		return decimals(a.DataType(), a.Value)
	}
	return nil
}

func widened[T int8 | int16 | int32 | uint8 | uint16 | uint32 | float32](value func(int) T) func(int) float64 {
	return func(row int) float64 { return float64(value(row)) }
}

func decimals[T interface{ ToFloat64(scale int32) float64 }](t arrow.DataType, value func(int) T) func(int) float64 {
	scale := t.(arrow.DecimalType).GetScale()
	return func(row int) float64 { return value(row).ToFloat64(scale) }
}
