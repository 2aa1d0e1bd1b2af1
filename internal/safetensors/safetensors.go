// Package safetensors reads and writes the safetensors format, with a checksum
// in the metadata that covers the whole file.
//
// A file is the length of its header in 8 little-endian bytes, the header in
// JSON, and the tensors' bytes. The checksum is the SHA-256 of the file with the
// checksum's own 64 digits set to "0".
package safetensors

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/limit"
)

const (
	metadataKey = "__metadata__"
	checksumKey = "sha256"
)

// A File is a set of named tensors and texts.
type File struct {
	Metadata map[string]string
	tensors  map[string]*entry
}

type entry struct {
	Dtype   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"`
	data    []byte
}

// New returns an empty file.
func New() *File { return &File{map[string]string{}, map[string]*entry{}} }

// Names returns the names of the tensors, sorted.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.tensors)) }

// Has reports whether there is a tensor of that name.
func (f *File) Has(name string) bool { return f.tensors[name] != nil }

type element interface{ float32 | int32 | byte | int8 }

func dtypeOf[T element]() (name string, size int) {
	switch any(T(0)).(type) {
	case float32:
		return "F32", 4
	case int32:
		return "I32", 4
	case int8:
		return "I8", 1
	}
	return "U8", 1
}

// Put adds a copy of the values as a tensor, a vector unless a shape is given.
func Put[T element](f *File, name string, values []T, shape ...int) {
	if shape == nil {
		shape = []int{len(values)}
	}
	dtype, _ := dtypeOf[T]()
	data, _ := binary.Append(nil, binary.LittleEndian, values) // cannot fail on these types
	f.tensors[name] = &entry{Dtype: dtype, Shape: shape, data: data}
}

// AnyLength makes [Get] accept a tensor of any size.
const AnyLength = -1

// Get returns a copy of a tensor's values, which must number length.
func Get[T element](f *File, name string, length int) ([]T, error) {
	e, ok := f.tensors[name]
	dtype, size := dtypeOf[T]()
	switch {
	case !ok:
		return nil, fmt.Errorf("tensor %q is missing", name)
	case e.Dtype != dtype:
		return nil, fmt.Errorf("tensor %q has type %s, want %s", name, e.Dtype, dtype)
	case !e.holds(size):
		return nil, fmt.Errorf("tensor %q has %d bytes, which do not fit its shape %v", name, len(e.data), e.Shape)
	case length != AnyLength && len(e.data)/size != length:
		return nil, fmt.Errorf("tensor %q has %d values, want %d", name, len(e.data)/size, length)
	}
	values := make([]T, len(e.data)/size)
	_, err := binary.Decode(e.data, binary.LittleEndian, values)
	return values, err
}

// holds reports whether the data is as long as the shape says.
func (e *entry) holds(elementSize int) bool {
	size := float64(elementSize) // cannot overflow
	for _, n := range e.Shape {
		size *= float64(n)
	}
	return size == float64(len(e.data))
}

var blankChecksum = strings.Repeat("0", 2*sha256.Size)

// Encode returns the file's bytes. Equal files give equal bytes.
func (f *File) Encode() ([]byte, error) {
	metadata := maps.Clone(f.Metadata)
	metadata[checksumKey] = blankChecksum
	header, names, size := map[string]any{metadataKey: metadata}, f.Names(), 0
	// Bytes go last, which keeps the wider types aligned.
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(f.tensors[a].Dtype, f.tensors[b].Dtype) })
	for _, name := range names {
		e := f.tensors[name]
		e.Offsets = [2]int{size, size + len(e.data)}
		header[name], size = e, e.Offsets[1]
	}
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	text = append(text, bytes.Repeat([]byte{' '}, -len(text)&7)...)
	if len(text) > limit.SafetensorsHeader {
		return nil, fmt.Errorf("the header takes %d bytes, want at most %d", len(text), limit.SafetensorsHeader)
	}
	out := binary.LittleEndian.AppendUint64(make([]byte, 0, 8+len(text)+size), uint64(len(text)))
	out = append(out, text...)
	for _, name := range names {
		out = append(out, f.tensors[name].data...)
	}
	place, sum := checksum(out, blankChecksum)
	copy(out[place:], sum)
	return out, nil
}

// checksum returns where the stored checksum stands, and what it should be.
func checksum(content []byte, stored string) (place int, sum string) {
	key := `"` + checksumKey + `":"`
	place = bytes.Index(content, []byte(key+stored))
	if place < 0 {
		return 0, ""
	}
	place += len(key)
	h := sha256.New()
	h.Write(content[:place])
	h.Write([]byte(blankChecksum))
	h.Write(content[place+len(stored):])
	return place, hex.EncodeToString(h.Sum(nil))
}

// Decode parses a file and verifies its checksum. The result refers to content.
func Decode(content []byte) (*File, error) {
	f, err := DecodeForeign(content)
	if err != nil {
		return nil, err
	}
	stored := f.Metadata[checksumKey]
	if stored == "" {
		return nil, errors.New("the file has no checksum: it is damaged, or Coppice did not write it; for PyTorch's, see coppice import")
	}
	if _, sum := checksum(content, stored); sum != stored {
		return nil, errors.New("the file is damaged: its checksum does not match its content")
	}
	return f, nil
}

// DecodeForeign is [Decode] for a file that need not have a checksum.
func DecodeForeign(content []byte) (*File, error) {
	if len(content) < 9 || content[8] != '{' {
		return nil, errors.New("this is not a safetensors file")
	}
	length := binary.LittleEndian.Uint64(content)
	if length > uint64(min(len(content)-8, limit.SafetensorsHeader)) {
		return nil, fmt.Errorf("the file is cut short or damaged: it has %d bytes and a header of %d", len(content), length)
	}
	f, err := decodeHeader(content[8 : 8+length])
	if err != nil {
		return nil, fmt.Errorf("the header is damaged: %w", err)
	}
	data, used := content[8+length:], 0
	for _, name := range f.Names() {
		e := f.tensors[name]
		if from, to := e.Offsets[0], e.Offsets[1]; from < 0 || from > to || to > len(data) {
			return nil, fmt.Errorf("the file is cut short or damaged: tensor %q lies at bytes %d to %d of %d", name, from, to, len(data))
		}
		e.data = data[e.Offsets[0]:e.Offsets[1]]
		used += len(e.data)
	}
	if used > len(data) { // or a few bytes could stand for any number of tensors
		return nil, fmt.Errorf("the file is damaged: its tensors overlap, with %d bytes in %d", used, len(data))
	}
	return f, nil
}

func decodeHeader(text []byte) (*File, error) {
	var header map[string]json.RawMessage
	if err := json.Unmarshal(text, &header); err != nil {
		return nil, err
	}
	f := New()
	for name, raw := range header {
		var into any = &f.Metadata
		if name != metadataKey {
			f.tensors[name] = new(entry)
			into = f.tensors[name]
		}
		if err := json.Unmarshal(raw, into); err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	return f, nil
}
