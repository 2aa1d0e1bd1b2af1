package matrices

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/coppice-ml/coppice/internal/files"
)

// The numbers of MathWorks' "MAT-File Format", level 5.
const (
	headerBytes = 128

	miByte, miSingle, miDouble, miMatrix, miCompressed = 2, 7, 9, 14, 15

	sparseClass, lastNumberClass = 5, 15
	complexFlag                  = 0x800
)

// sizes has the bytes of each type of number. Of the whole ones, the types 1, 3, 5 and 12 have a sign.
var sizes = map[uint32]int{1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, miSingle: 4, miDouble: 8, 12: 8, 13: 8}

// An element is a type and its bytes.
type element struct {
	kind uint32
	data []byte
}

// readMATLAB passes over variables that are no real matrices, such as cells and structs.
func readMATLAB(content []byte) (map[string]Matrix, error) {
	if len(content) < headerBytes || string(content[headerBytes-4:headerBytes]) != "\x00\x01IM" {
		return nil, errors.New("the file is not of MATLAB 5 to 7, little-endian: want one from save -v7")
	}
	variables, err := elementsIn(content[headerBytes:])
	all := map[string]Matrix{}
	for i := 0; i < len(variables) && err == nil; i++ {
		err = addVariable(all, variables[i])
	}
	return all, err
}

func elementsIn(content []byte) (all []element, err error) {
	for len(content) >= 8 {
		kind, size := binary.LittleEndian.Uint32(content), int(binary.LittleEndian.Uint32(content[4:]))
		start, end := 8, 8+(size+7)/8*8
		if kind>>16 != 0 { // a small one shares its tag's 8 bytes
			kind, size, start, end = kind&0xffff, int(kind>>16), 4, 8
		} else if kind == miCompressed {
			end = start + size
		}
		if start+size > min(end, len(content)) {
			return nil, errors.New("the file is cut short or damaged")
		}
		all, content = append(all, element{kind, content[start : start+size]}), content[min(end, len(content)):]
	}
	return all, nil
}

func inflated(e element) (element, error) {
	r, err := zlib.NewReader(bytes.NewReader(e.data))
	if err != nil {
		return e, err
	}
	content, err := io.ReadAll(io.LimitReader(r, int64(files.UnpackedLimit(uint64(len(e.data))))+1))
	if err = cmp.Or(err, files.CheckUnpacked(uint64(len(e.data)), uint64(len(content)))); err != nil {
		return e, err
	}
	inner, err := elementsIn(content)
	if len(inner) != 1 {
		return e, cmp.Or(err, errDamaged)
	}
	return inner[0], nil
}

func addVariable(all map[string]Matrix, e element) (err error) {
	if e.kind == miCompressed {
		if e, err = inflated(e); err != nil {
			return err
		}
	}
	parts, err := elementsIn(e.data) // flags, size, name, and then the values
	if e.kind != miMatrix || err != nil || len(parts) < 4 || len(parts[0].data) < 4 {
		return err
	}
	flags, shape, name := binary.LittleEndian.Uint32(parts[0].data), parts[1].numbers(), string(parts[2].data)
	switch class := flags & 0xff; {
	case class < sparseClass || class > lastNumberClass || flags&complexFlag != 0:
	case shape.len != 2 || min(shape.at(0), shape.at(1)) < 1:
	case class != sparseClass:
		values, rows := parts[3].numbers(), int(shape.at(0))
		if float64(values.len) != shape.at(0)*shape.at(1) {
			return errDamaged
		}
		all[name] = Dense(rows, int(shape.at(1)), func(row, column int) float64 { return values.at(column*rows + row) })
	case len(parts) < 6:
		return errDamaged
	default:
		rows, values := parts[3].numbers(), parts[5].numbers()
		columns := expanded(parts[4].numbers(), rows.len)
		if values.len < columns.len && len(parts[5].data) >= columns.len { // MATLAB tags the bytes of a logical matrix as doubles
			values = element{miByte, parts[5].data}.numbers()
		}
		if values.len < columns.len {
			return errDamaged
		}
		all[name], err = sparse(shape, rows, columns, vector{columns.len, values.at})
	}
	return err
}

func (e element) numbers() vector {
	size := sizes[e.kind]
	if size == 0 {
		return vector{}
	}
	return vector{len(e.data) / size, func(i int) float64 {
		var padded [8]byte
		copy(padded[:], e.data[i*size:][:size])
		switch bits, spare := binary.LittleEndian.Uint64(padded[:]), 64-8*size; e.kind {
		case miSingle:
			return float64(math.Float32frombits(uint32(bits)))
		case miDouble:
			return math.Float64frombits(bits)
		case 1, 3, 5, 12:
			return float64(int64(bits<<spare) >> spare)
		default:
			return float64(bits)
		}
	}}
}
