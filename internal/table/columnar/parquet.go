package columnar

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/coppice-ml/coppice/internal/lists"
)

// openParquet gives a column that holds lists their last elements.
func openParquet(r *bytes.Reader) (*File, error) {
	file, err := parquet.OpenFile(r, r.Size())
	if err != nil {
		return nil, err
	}
	f := &File{}
	var spellings []func(parquet.Value) string
	leaves := lists.Filter(file.Metadata().Schema, func(e format.SchemaElement) bool { return e.Type.Valid })
	for place, path := range file.Schema().Columns() {
		leaf, _ := file.Schema().Lookup(path...)
		if leaf.MaxRepetitionLevel > 0 {
			f.Lists = append(f.Lists, place)
			if i := slices.Index(path, "list"); i > 0 {
				path = path[:i]
			}
		}
		f.Names, spellings = append(f.Names, strings.Join(path, ".")), append(spellings, spelling(leaf.Node.Type(), leaves[place]))
	}
	durations, err := durationsOf(file)
	if err != nil {
		return nil, err
	}
	for place, name := range f.Names {
		if t := durations[name]; t != nil {
			spellings[place] = func(v parquet.Value) string { return days(v.Int64(), t) }
		}
	}
	const rowsAtOnce = 64
	reader, buffer := parquet.NewReader(file), make([]parquet.Row, rowsAtOnce)
	var rows []parquet.Row
	f.next = func() ([]string, error) {
		if len(rows) == 0 {
			n, err := reader.ReadRows(buffer)
			if n == 0 || err != nil && !errors.Is(err, io.EOF) {
				return nil, cmp.Or(err, io.ErrNoProgress)
			}
			rows = buffer[:n]
		}
		cells := make([]string, len(f.Names))
		for _, v := range rows[0] {
			if !v.IsNull() {
				cells[v.Column()] = spellings[v.Column()](v)
			}
		}
		rows = rows[1:]
		return cells, nil
	}
	return f, nil
}

// durationsOf returns the columns that are durations, by name. Parquet has no such type, so Arrow's writers add their own schema.
func durationsOf(file *parquet.File) (map[string]*arrow.DurationType, error) {
	encoded, found := file.Lookup("ARROW:schema")
	if !found {
		return nil, nil
	}
	message := base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))
	reader, err := ipc.NewReader(message, ipc.WithAllocator(bounded{memory.NewGoAllocator(), uint64(file.Size())}))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	durations := map[string]*arrow.DurationType{}
	for _, field := range reader.Schema().Fields() {
		durations[field.Name], _ = field.Type.(*arrow.DurationType)
	}
	return durations, nil
}

// spelling returns the function that writes the values of a type as a CSV file would have them.
func spelling(t parquet.Type, declared format.SchemaElement) func(parquet.Value) string {
	logical := declared.LogicalType.Value // which the library drops for float16
	if l := t.LogicalType(); l != nil {
		logical = l.Value
	}
	switch l := logical.(type) {
	case *format.DateType:
		return func(v parquet.Value) string { return epoch().AddDate(0, 0, int(v.Int32())).Format(time.DateOnly) }
	case *format.TimestampType:
		return func(v parquet.Value) string { return instant(v.Int64(), l.Unit).Format(time.RFC3339Nano) }
	case *format.TimeType:
		return func(v parquet.Value) string { return instant(whole(v).Int64(), l.Unit).Format("15:04:05.999999999") }
	case *format.DecimalType:
		return func(v parquet.Value) string { return fmt.Sprintf("%ve%d", whole(v), -l.Scale) }
	case *format.Float16Type:
		return func(v parquet.Value) string {
			return fmt.Sprint(float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray())).Float32())
		}
	case *format.IntType:
		if !l.IsSigned && t.Kind() == parquet.Int32 {
			return func(v parquet.Value) string { return fmt.Sprint(v.Uint32()) }
		} else if !l.IsSigned {
			return func(v parquet.Value) string { return fmt.Sprint(v.Uint64()) }
		}
	}
	if t.Kind() == parquet.Int96 {
		return spellInt96
	}
	return func(v parquet.Value) string { return strings.ToValidUTF8(v.String(), "\ufffd") }
}

func epoch() time.Time { return time.Unix(0, 0).UTC() }

func instant(ticks int64, unit format.TimeUnit) time.Time {
	tick := int64(unit.Value.Duration())
	perSecond := int64(time.Second) / tick
	return time.Unix(ticks/perSecond, ticks%perSecond*tick).UTC()
}

// spellInt96 writes a time as Spark stores it: nanoseconds, and a Julian day.
func spellInt96(v parquet.Value) string {
	const julianEpoch = 2_440_588
	parts := v.Int96()
	day := epoch().AddDate(0, 0, int(parts[2])-julianEpoch)
	return day.Add(time.Duration(parts[1])<<32 | time.Duration(parts[0])).Format(time.RFC3339Nano)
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
