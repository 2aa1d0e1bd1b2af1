package columnar

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/table"
)

// A decoder gives the value of a cell that is not missing.
type decoder func(parquet.Value) table.Value

func openParquet(r *bytes.Reader) (*file, error) {
	stored, err := parquet.OpenFile(r, r.Size())
	if err != nil {
		return nil, err
	}
	fields, err := arrowFields(stored)
	if err != nil {
		return nil, err
	}
	f := &file{}
	f.pandas, _ = stored.Lookup("pandas")
	var decoders []decoder
	elements := lists.Filter(stored.Metadata().Schema, func(e format.SchemaElement) bool { return e.Type.Valid })
	for place, path := range stored.Schema().Columns() {
		leaf, _ := stored.Schema().Lookup(path...)
		t, decode := decoderOf(leaf.Node.Type(), elements[place])
		if field, noted := fields[strings.Join(path, ".")]; noted {
			t, decode = refined(field, t, decode)
		}
		if leaf.MaxRepetitionLevel > 0 {
			t = table.Unreadable
			if i := slices.Index(path, "list"); i > 0 {
				path = path[:i]
			}
		}
		f.names, f.types = append(f.names, strings.Join(path, ".")), append(f.types, t)
		decoders = append(decoders, decode)
	}
	f.next = rowsOf(stored, decoders)
	return f, nil
}

func rowsOf(stored *parquet.File, decoders []decoder) func([]table.Value) error {
	const rowsAtOnce = 64
	reader, buffer := parquet.NewReader(stored), make([]parquet.Row, rowsAtOnce)
	var rows []parquet.Row
	return func(values []table.Value) error {
		if len(rows) == 0 {
			n, err := reader.ReadRows(buffer)
			if n == 0 || err != nil && !errors.Is(err, io.EOF) {
				return cmp.Or(err, io.ErrNoProgress)
			}
			rows = buffer[:n]
		}
		for _, v := range rows[0] {
			values[v.Column()] = table.Gap()
			if !v.IsNull() {
				values[v.Column()] = decoders[v.Column()](v)
			}
		}
		rows = rows[1:]
		return nil
	}
}

// arrowFields returns, by name, the types that Arrow's writers note beside Parquet's own.
func arrowFields(stored *parquet.File) (map[string]arrow.Field, error) {
	encoded, found := stored.Lookup("ARROW:schema")
	if !found {
		return nil, nil
	}
	stream, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	checkMessage(stream)
	reader, err := ipc.NewReader(bytes.NewReader(stream), boundedFor(stored))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	fields := map[string]arrow.Field{}
	for _, field := range reader.Schema().Fields() {
		fields[field.Name] = field
	}
	return fields, nil
}

// refined adds what only Arrow's type says: that a column holds categories, or that its integers are durations or periods.
func refined(field arrow.Field, t table.Type, decode decoder) (table.Type, decoder) {
	if field.Type.ID() == arrow.DICTIONARY {
		return table.Categorical, func(v parquet.Value) table.Value { return table.Value{Text: t.Spell(decode(v))} }
	}
	if timed, days := clockOf(field); days != nil && t == table.Numeric {
		return timed, ticking(days)
	}
	return t, decode
}

func ticking(days clock) decoder {
	return func(v parquet.Value) table.Value { return days(whole(v).Int64()) }
}

func decoderOf(t parquet.Type, declared format.SchemaElement) (table.Type, decoder) {
	logical := declared.LogicalType.Value // which the library drops for float16
	if l := t.LogicalType(); l != nil {
		logical = l.Value
	}
	switch l := logical.(type) {
	case *format.DateType:
		return table.Date, ticking(sinceEpoch(day))
	case *format.TimestampType:
		return table.Date, ticking(sinceEpoch(l.Unit.Value.Duration()))
	case *format.TimeType:
		return table.TimeOfDay, ticking(duration(l.Unit.Value.Duration()))
	case *format.EnumType:
		return table.Categorical, func(v parquet.Value) table.Value { return text(v.ByteArray()) }
	case *format.DecimalType:
		return table.Numeric, func(v parquet.Value) table.Value { return decimal(whole(v), int(l.Scale)) }
	case *format.Float16Type:
		return table.Numeric, func(v parquet.Value) table.Value {
			return number(float64(float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray())).Float32()))
		}
	case *format.IntType:
		if !l.IsSigned && t.Kind() == parquet.Int32 {
			return table.Numeric, func(v parquet.Value) table.Value { return number(float64(v.Uint32())) }
		} else if !l.IsSigned {
			return table.Numeric, func(v parquet.Value) table.Value { return integer(v.Uint64()) }
		}
	}
	return plainDecoder(t.Kind())
}

func plainDecoder(kind parquet.Kind) (table.Type, decoder) {
	switch kind {
	case parquet.Boolean:
		return table.Numeric, func(v parquet.Value) table.Value { return truth(v.Boolean()) }
	case parquet.Int32:
		return table.Numeric, func(v parquet.Value) table.Value { return number(float64(v.Int32())) }
	case parquet.Int64:
		return table.Numeric, func(v parquet.Value) table.Value { return integer(v.Int64()) }
	case parquet.Int96:
		return table.Date, sparkTime
	case parquet.Float:
		return table.Numeric, func(v parquet.Value) table.Value { return number(float64(v.Float())) }
	case parquet.Double:
		return table.Numeric, func(v parquet.Value) table.Value { return number(v.Double()) }
	}
	return table.Textual, func(v parquet.Value) table.Value { return text(v.ByteArray()) }
}

// sparkTime reads a time as Spark stores it: nanoseconds, and a Julian day.
func sparkTime(v parquet.Value) table.Value {
	const julianEpoch = 2_440_588
	parts := v.Int96()
	midnight := sinceEpoch(day)(int64(parts[2]) - julianEpoch)
	return number(midnight.Number + duration(time.Nanosecond)(int64(parts[1])<<32|int64(parts[0])).Number)
}

func decimal(digits *big.Int, scale int) table.Value {
	if scale == 0 && digits.IsInt64() {
		return integer(digits.Int64())
	}
	value, _ := digits.Float64()
	return number(value / math.Pow10(scale))
}

// whole returns an integer, which may be stored as bytes: big-endian, in two's complement.
func whole(v parquet.Value) *big.Int {
	switch v.Kind() {
	case parquet.Int32:
		return big.NewInt(int64(v.Int32()))
	case parquet.Int64:
		return big.NewInt(v.Int64())
	}
	content := v.ByteArray()
	n := new(big.Int).SetBytes(content)
	if len(content) > 0 && int8(content[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(content))))
	}
	return n
}
