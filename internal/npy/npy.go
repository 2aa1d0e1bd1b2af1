// Package npy reads NumPy's .npy and .npz files of numbers or text. It never runs pickles.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"

	"github.com/coppice-ml/coppice/internal/limit"
)

// An Array is seen as a table: its first dimension counts rows, and the others columns.
type Array struct {
	Rows, Columns int

	shape    []int
	isScalar bool // which as a table has the shape [1]
	fortran  bool
	kind     byte // f, i, u, b, U or S
	size     int  // of an element, in bytes
	order    binary.ByteOrder
	data     []byte
}

const magic = "\x93NUMPY"

var (
	descrField = regexp.MustCompile(`'descr': *'([<>|=])([fiubUS])(\d{1,6})'`)
	shapeField = regexp.MustCompile(`'shape': *\(([\d, L]*)\)`) // Python 2 wrote an L after each length
	sizes      = map[byte][]int{'f': {2, 4, 8}, 'i': {1, 2, 4, 8}, 'u': {1, 2, 4, 8}, 'b': {1}}
)

var errEmpty = errors.New("it is empty, want rows of values")

// Read reads one array.
func Read(r io.Reader) (*Array, error) { return unlessEmpty(readAny(r)) }

func unlessEmpty(a *Array, err error) (*Array, error) {
	if err == nil && a.Rows*a.Columns == 0 {
		return nil, fmt.Errorf("the array's shape is %v: %w", a.shape, errEmpty)
	}
	return a, err
}

// readAny is Read for an array that may be empty.
func readAny(r io.Reader) (*Array, error) {
	a, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	want := a.Rows * a.Columns * a.size
	if a.data, err = io.ReadAll(io.LimitReader(r, int64(want)+1)); err == nil && len(a.data) != want {
		err = a.cutShort(len(a.data))
	}
	return a, err
}

func (a *Array) cutShort(got int) error {
	return fmt.Errorf("the file is cut short or damaged: shape %v needs %d bytes, got %d", a.shape, a.Rows*a.Columns*a.size, got)
}

// readHeader returns an array without its data.
func readHeader(r io.Reader) (*Array, error) {
	var start [10]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || string(start[:6]) != magic {
		return nil, errors.New("this is not a .npy file, want one that numpy.save wrote")
	}
	length, high := binary.LittleEndian.Uint16(start[8:]), uint16(0)
	if start[6] > 1 && (binary.Read(r, binary.LittleEndian, &high) != nil || high != 0) {
		return nil, fmt.Errorf("the header is cut short or longer than %d bytes", limit.NumPyHeader)
	}
	header := make([]byte, length)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, fmt.Errorf("the file is cut short in its header: %w", err)
	}
	return parseHeader(string(header))
}

func parseHeader(header string) (*Array, error) {
	descr, shape := descrField.FindStringSubmatch(header), shapeField.FindStringSubmatch(header)
	if descr == nil || shape == nil {
		return nil, fmt.Errorf("the array is %.80q, want plain numbers or text, as astype(float) or astype(str) makes them", header)
	}
	a := &Array{fortran: strings.Contains(header, "'fortran_order': True"), kind: descr[2][0], order: binary.LittleEndian}
	a.size, _ = strconv.Atoi(descr[3])
	if a.kind == 'U' { // the pattern allows only numbers that fit
		a.size *= 4
	}
	if descr[1] == ">" {
		a.order = binary.BigEndian
	}
	if a.size == 0 || !a.IsText() && !slices.Contains(sizes[a.kind], a.size) {
		return nil, fmt.Errorf("the array's type is %s%s, want floats, integers or booleans of up to 8 bytes, or text", descr[2], descr[3])
	}
	elements := 1.0
	for dimension := range strings.FieldsFuncSeq(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(dimension) // too large a number becomes the largest
		a.shape, elements = append(a.shape, n), elements*float64(n)
	}
	if a.isScalar = a.shape == nil; a.isScalar {
		a.shape = []int{1}
	}
	if elements == 0 {
		return a, nil
	}
	if !(1 <= elements && elements*float64(a.size) <= 1<<40) {
		return nil, fmt.Errorf("the array's shape is (%s), want rows of values, and less than a terabyte", shape[1])
	}
	a.Rows, a.Columns = a.shape[0], int(elements)/a.shape[0]
	return a, nil
}

// Shape returns the array's dimensions.
func (a *Array) Shape() []int { return a.shape }

// IsText reports whether the elements are text.
func (a *Array) IsText() bool { return a.kind == 'U' || a.kind == 'S' }

func (a *Array) element(row, column int) []byte {
	at := row*a.Columns + column
	if a.fortran { // the first index varies fastest
		at = 0
		for _, n := range slices.Backward(a.shape[1:]) {
			at, column = at*n+column%n, column/n
		}
		at = at*a.Rows + row
	}
	return a.data[at*a.size:][:a.size]
}

// Number returns an element of an array of numbers.
func (a *Array) Number(row, column int) float64 { return a.number(a.element(row, column)) }

// Digits spells an element of an array of integers, which a float64 may be too short for. For others it is empty.
func (a *Array) Digits(row, column int) string {
	switch spare := 64 - 8*a.size; a.kind {
	case 'i':
		return strconv.FormatInt(int64(a.bits(a.element(row, column))<<spare)>>spare, 10)
	case 'u':
		return strconv.FormatUint(a.bits(a.element(row, column)), 10)
	}
	return ""
}

func (a *Array) bits(element []byte) uint64 {
	switch a.size {
	case 2:
		return uint64(a.order.Uint16(element))
	case 4:
		return uint64(a.order.Uint32(element))
	case 8:
		return a.order.Uint64(element)
	}
	return uint64(element[0])
}

func (a *Array) number(element []byte) float64 {
	bits := a.bits(element)
	switch spare := 64 - 8*a.size; {
	case a.kind == 'i':
		return float64(int64(bits<<spare) >> spare)
	case a.kind != 'f':
		return float64(bits)
	case a.size == 2:
		return float64(float16.Frombits(uint16(bits)).Float32())
	case a.size == 4:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// Text returns an element of an array of text.
func (a *Array) Text(row, column int) string {
	element := a.element(row, column)
	if a.kind == 'U' {
		var runes []rune
		for code := range slices.Chunk(element, 4) {
			runes = append(runes, rune(a.order.Uint32(code)))
		}
		element = []byte(string(runes))
	}
	return strings.ToValidUTF8(string(bytes.TrimRight(element, "\x00")), "\ufffd")
}
