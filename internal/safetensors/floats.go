package safetensors

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"
)

// converters read one element of each type that PyTorch keeps weights or masks in.
var converters = map[string]struct {
	size int
	read func([]byte) float32
}{
	"F64":  {8, func(b []byte) float32 { return float32(math.Float64frombits(binary.LittleEndian.Uint64(b))) }},
	"F32":  {4, func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }},
	"F16":  {2, func(b []byte) float32 { return float16.Frombits(binary.LittleEndian.Uint16(b)).Float32() }},
	"BF16": {2, func(b []byte) float32 { return math.Float32frombits(uint32(binary.LittleEndian.Uint16(b)) << 16) }},
	"U8":   {1, func(b []byte) float32 { return float32(b[0]) }},
	"BOOL": {1, func(b []byte) float32 { return float32(b[0]) }},
}

// Floats returns a tensor of any floating-point or mask type as float32, and its shape.
func (f *File) Floats(name string) (values []float32, shape []int, err error) {
	e, ok := f.tensors[name]
	if !ok {
		return nil, nil, fmt.Errorf("tensor %q is missing", name)
	}
	c, ok := converters[e.Dtype]
	if !ok || !e.holds(c.size) {
		return nil, nil, fmt.Errorf("tensor %q is %s of shape %v in %d bytes, want floating-point numbers that fill its shape",
			name, e.Dtype, e.Shape, len(e.data))
	}
	values = make([]float32, 0, len(e.data)/c.size)
	for element := range slices.Chunk(e.data, c.size) {
		values = append(values, c.read(element))
	}
	return values, e.Shape, nil
}
