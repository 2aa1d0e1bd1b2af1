// Package datasets finds, checks and batches the data that networks train on.
//
// A [Set] is immutable and checked when it is made: its values are finite and
// its labels in range. Images stay bytes in memory and reach the network as
// values from 0 to 1.
package datasets

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// Data is a training set and what is held out from it.
type Data struct {
	Name  string
	Train *Set
	// Validation may be nil, in which case training splits one off Train.
	Validation *Set
	// Test may be nil. Training looks at it once, when all is decided.
	Test *Set
	// Schema is that of a table, and Notes tell of each choice made in reading it.
	Schema *Schema
	Notes  []string
}

// A Set is a list of samples, each with either a class label or target values.
type Set struct {
	shape    []int
	features int
	pixels   []byte    // either these
	values   []float32 // or these, sample by sample

	classes []string
	labels  []int32   // either these
	targets []float32 // or these, sample by sample
	outputs int

	rows []int // the stored samples that belong to this set, in its order
}

const pixelScale = 1.0 / 255

// Len returns the number of samples.
func (s *Set) Len() int { return len(s.rows) }

// Features returns the number of values in a sample.
func (s *Set) Features() int { return s.features }

// Shape returns the dimensions of a sample, such as an image's height and width.
func (s *Set) Shape() []int { return slices.Clone(s.shape) }

// Outputs returns the number of classes, or of target values in a sample.
func (s *Set) Outputs() int { return s.outputs }

// Classes returns the names of the classes, or nil if the set has target values.
func (s *Set) Classes() []string { return slices.Clone(s.classes) }

// Sample returns a copy of the features of sample i.
func (s *Set) Sample(i int) []float32 {
	if s.pixels == nil {
		return slices.Clone(row(s.values, s.features, s.rows[i]))
	}
	sample := make([]float32, s.features)
	for k, p := range row(s.pixels, s.features, s.rows[i]) {
		sample[k] = float32(p) * pixelScale
	}
	return sample
}

// Label returns the class of sample i, or -1 if the set has target values.
func (s *Set) Label(i int) int {
	if s.labels == nil {
		return -1
	}
	return int(s.labels[s.rows[i]])
}

// Targets returns a copy of the target values of sample i, or nil if the set has labels.
func (s *Set) Targets(i int) []float32 {
	if s.targets == nil {
		return nil
	}
	return slices.Clone(row(s.targets, s.outputs, s.rows[i]))
}

func row[T any](values []T, width, i int) []T { return values[i*width : (i+1)*width] }

// Subset returns the set of the given samples. It shares their memory.
func (s *Set) Subset(samples []int) (*Set, error) {
	if len(samples) == 0 {
		return nil, errEmpty
	}
	subset := *s
	subset.rows = make([]int, len(samples))
	for k, i := range samples {
		if i < 0 || i >= s.Len() {
			return nil, fmt.Errorf("sample %d is out of range, want 0 to %d", i, s.Len()-1)
		}
		subset.rows[k] = s.rows[i]
	}
	return &subset, nil
}

// Split holds out a random share of the samples, at least one, and returns the
// rest and those.
func (s *Set) Split(share float64, randomSeed uint64) (rest, heldOut *Set, err error) {
	n := max(1, int(math.Round(share*float64(s.Len()))))
	if !(0 < share && share < 1) || n >= s.Len() {
		return nil, nil, fmt.Errorf("cannot hold out a share of %v of %d samples: want a share above 0 that leaves some", share, s.Len())
	}
	chosen := graph.Sample(s.Len(), n, seed.Stream(randomSeed, "split"))
	if heldOut, err = s.Subset(chosen); err != nil {
		return nil, nil, err
	}
	others := slices.DeleteFunc(lists.Indices(s.Len()), func(i int) bool {
		_, held := slices.BinarySearch(chosen, i)
		return held
	})
	rest, err = s.Subset(others)
	return rest, heldOut, err
}

// FillTile writes 1 to 32 samples in the layout that the layers compute in:
// x[f][k] is feature f of samples[k], and targets likewise, one-hot for labels.
func (s *Set) FillTile(x, targets []kernel.Lanes, samples []int) {
	if s.pixels != nil {
		kernel.InterleaveBytes(x, len(samples), func(k int) []byte { return row(s.pixels, s.features, s.rows[samples[k]]) }, pixelScale)
	} else {
		kernel.Interleave(x, len(samples), func(k int) []float32 { return row(s.values, s.features, s.rows[samples[k]]) })
	}
	if s.labels == nil {
		kernel.Interleave(targets, len(samples), func(k int) []float32 { return row(s.targets, s.outputs, s.rows[samples[k]]) })
		return
	}
	clear(targets)
	for k, i := range samples {
		targets[s.Label(i)][k] = 1
	}
}

// Fingerprint returns a short text that changes with the set's content and order.
func (s *Set) Fingerprint() string {
	var sum uint32
	var encoded []byte
	for i, r := range s.rows {
		encoded = binary.LittleEndian.AppendUint32(encoded[:0], uint32(s.Label(i)))
		if s.pixels != nil {
			encoded = append(encoded, row(s.pixels, s.features, r)...)
		} else {
			encoded = appendFloats(encoded, row(s.values, s.features, r))
		}
		if s.labels == nil {
			encoded = appendFloats(encoded, row(s.targets, s.outputs, r))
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
