package samples

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A table's sample is stored as one value for each column: a number, the place of a category, or NaN for a gap.
// So what tells rows apart does not depend on the value that fills a gap.

// columns returns the number of values that a sample of a plain set is stored as, zeros included.
func (s *Set) columns() int { return cmp.Or(len(s.slots), s.features) }

// stored returns the values that a sample is kept as and, if the set is sparse, their columns.
func (s *Set) stored(i int) (columns []int32, values []float32) {
	switch {
	case s.time != nil:
		width := s.time.steps.columns()
		return nil, s.time.steps.values[s.span(i).first*width : s.span(i).end*width]
	case s.sparse != nil:
		return s.sparse.row(s.rows[i])
	}
	return nil, row(s.values, s.columns(), s.rows[i])
}

// eachStored passes the stored values of a sample, by ascending column. Those that it leaves out are 0.
func (s *Set) eachStored(i int, put func(column int, value float32)) {
	columns, values := s.stored(i)
	for k, v := range values {
		if columns != nil {
			k = int(columns[k])
		}
		put(k, v)
	}
}

// storedAt returns the stored value of one column.
func (s *Set) storedAt(i, column int) float32 {
	columns, values := s.stored(i)
	if s.sparse == nil {
		return values[column]
	}
	if k, found := slices.BinarySearch(columns, int32(column)); found {
		return values[k]
	}
	return 0
}

// eachFeature passes the features of a plain set's sample, in ascending order. Those that it leaves out are 0.
func (s *Set) eachFeature(i int, put func(feature int, value float32)) {
	switch {
	case s.time != nil || s.pixels != nil:
		for f, v := range s.Sample(i) {
			put(f, v)
		}
	case s.slots == nil:
		s.eachStored(i, put)
	default:
		s.eachStored(i, func(column int, v float32) { s.slots[column].expand(v, put) })
	}
}

// withSteps returns a set whose stored samples have been changed: its own, or the steps of its sequences. The set may be nil.
func (s *Set) withSteps(change func(plain *Set)) *Set {
	if s == nil {
		return nil
	}
	changed := *s
	if s.time == nil {
		change(&changed)
		return &changed
	}
	changed.time = new(*s.time)
	changed.time.steps = s.time.steps.withSteps(change)
	changed.features, changed.shape = changed.time.steps.features, changed.time.steps.shape
	return &changed
}

// Fingerprint returns a short text that changes with the set's content and order. It does not depend on what fills the gaps.
func (s *Set) Fingerprint() string {
	if s.time != nil {
		cuts := fmt.Sprint(s.time.everyStep, lists.Map(lists.Indices(s.Len()), s.Extent))
		return fmt.Sprintf("%s-%08x", s.Steps().Fingerprint(), crc32.ChecksumIEEE([]byte(cuts)))
	}
	unfilled := *s
	unfilled.slots = lists.Map(s.slots, func(c slot) slot { c.fill = gap; return c })
	var sum uint32
	var encoded []byte
	var sample []float32
	for i, r := range s.rows {
		encoded = binary.LittleEndian.AppendUint32(encoded[:0], uint32(s.Label(i)))
		switch {
		case s.pixels != nil:
			encoded = append(encoded, row(s.pixels, s.features, r)...)
		case s.sparse != nil:
			unfilled.eachFeature(i, func(f int, v float32) { encoded = appendNonzero(encoded, f, v) })
			encoded = appendNonzero(encoded, s.features, 1) // ends the row
		default:
			sample = unfilled.appendSample(sample[:0], i)
			encoded = appendFloats(encoded, sample)
		}
		if s.labels == nil {
			encoded = appendFloats(encoded, s.AllTargets(i))
		}
		for _, label := range s.labelsOfTokens(i) {
			encoded = binary.LittleEndian.AppendUint32(encoded, uint32(label))
		}
		sum = crc32.Update(sum, crc32.IEEETable, encoded)
	}
	return fmt.Sprintf("%dx%d-%08x", s.Len(), s.features, sum)
}

func appendFloats(encoded []byte, values []float32) []byte {
	for _, v := range values {
		encoded = binary.LittleEndian.AppendUint32(encoded, math.Float32bits(v))
	}
	return encoded
}

// appendNonzero adds a value and its place, unless it is zero.
func appendNonzero(encoded []byte, place int, value float32) []byte {
	if value == 0 {
		return encoded
	}
	return binary.LittleEndian.AppendUint64(encoded, uint64(place)<<32|uint64(math.Float32bits(value)))
}
