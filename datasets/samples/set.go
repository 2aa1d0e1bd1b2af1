// Package samples holds data in memory, and the columns of the table that it came from.
// It reads no files, so a program that only predicts stays small. Package datasets has the readers.
//
// A [Set] is immutable and checked when it is made: its values are finite, but for
// missing targets, and its labels in range. Images stay bytes in memory and reach the network as
// values from 0 to 1.
//
// A table is stored as its columns, with one value for each: a number, a category's place, or NaN for a gap.
// Categories, fills and indicators become inputs only when a tile is filled, so checksums do not depend on the split.
// A set of sequences is a plain set of steps, and spans of them.
package samples

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// Data is a training set and what is held out from it.
type Data struct {
	Name  string
	Train *Set
	// Source, if not nil, gives the training samples, and Train is only a preview of them. See [FromSource].
	Source Source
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
	sparse   *Sparse   // or only those that are not zero, and the categories
	// slots, if not nil, say how each stored column of a table becomes features. Otherwise it is one.
	slots []slot
	// table has the columns that the samples come from, or is nil for other data.
	table *Schema
	// ids has, for some columns of a table, a checksum of each stored row's id.
	ids map[string][]uint64
	// testOf, if not nil, is the schema of the split whose test set this is.
	testOf *Schema
	// whole, if not nil, has the same stored samples with the columns that [Schema.Keep] has dropped.
	whole  *Set
	scaled bool // the values are pixels from 0 to 1

	classes []string
	labels  []int32   // either these
	targets []float32 // or these, sample by sample
	outputs int
	// lacksTargets says that some of those values are NaN.
	lacksTargets bool

	// tokenLabels, if there are tokens, has so many for each sample. Its label is then the last of those.
	tokens      int
	tokenLabels []int32
	isText      bool

	time *timeline // of a set of sequences, which has no values of its own

	rows []int // the stored samples that belong to this set, in its order
	// vary, if not nil, says how to augment a sample.
	vary func(sample int) (down, right int, flip bool)
}

const pixelScale = 1.0 / 255

// Len returns the number of samples.
func (s *Set) Len() int { return len(s.rows) }

// Features returns the number of values in a sample, or in one step of a sequence.
func (s *Set) Features() int { return s.features }

// Shape returns the dimensions of a sample, such as an image's height and width.
func (s *Set) Shape() []int { return slices.Clone(s.shape) }

// Outputs returns the number of classes, or of target values in a sample.
func (s *Set) Outputs() int { return s.outputs }

// HasTargets reports whether the samples have labels or target values, as all do but those that are read to predict for.
func (s *Set) HasTargets() bool {
	if s.time != nil {
		return s.time.steps.HasTargets()
	}
	return s.labels != nil || s.targets != nil
}

// Classes returns the names of the classes, or nil if the set has target values.
func (s *Set) Classes() []string { return slices.Clone(s.classes) }

// Table returns the schema that the samples were read by, or nil if they come from no table.
func (s *Set) Table() *Schema {
	if s.time != nil {
		return s.time.steps.table
	}
	return s.table
}

// IsImages reports whether the features are pixels, from 0 to 1.
func (s *Set) IsImages() bool { return s.pixels != nil || s.scaled }

// Sample returns a copy of the features of sample i. A sequence has those of one step after another.
func (s *Set) Sample(i int) []float32 { return s.appendSample(make([]float32, 0, s.features), i) }

func (s *Set) appendSample(sample []float32, i int) []float32 {
	switch {
	case s.time != nil:
		for step := s.span(i).first; step < s.span(i).end; step++ {
			sample = s.time.steps.appendSample(sample, step)
		}
	case s.pixels != nil:
		for _, p := range row(s.pixels, s.features, s.rows[i]) {
			sample = append(sample, float32(p)*pixelScale)
		}
	case s.sparse != nil || s.slots != nil:
		start := len(sample)
		sample = append(sample, make([]float32, s.features)...)
		s.eachFeature(i, func(f int, v float32) { sample[start+f] = v })
	default:
		sample = append(sample, row(s.values, s.features, s.rows[i])...)
	}
	return sample
}

// Label returns the class of sample i, or -1 if the set has target values. For a sequence it is that of the last step,
// and for tokens that of the last which has one.
func (s *Set) Label(i int) int {
	if s.time != nil {
		return s.time.steps.Label(s.span(i).end - 1)
	}
	if s.labels == nil {
		return -1
	}
	return int(s.labels[s.rows[i]])
}

func row[T any](values []T, width, i int) []T { return values[i*width : (i+1)*width] }

// Subset returns the set of the given samples. It shares their memory.
func (s *Set) Subset(samples []int) (*Set, error) {
	if len(samples) == 0 {
		return nil, errEmpty
	}
	for _, i := range samples {
		if i < 0 || i >= s.Len() {
			return nil, fmt.Errorf("sample %d is out of range, want 0 to %d", i, s.Len()-1)
		}
	}
	return s.pick(samples), nil
}

// pick is Subset for samples that are in range. It returns nil for none.
func (s *Set) pick(samples []int) *Set {
	if len(samples) == 0 {
		return nil
	}
	subset := *s
	subset.rows = lists.Pick(s.rows, samples)
	if s.vary != nil {
		subset.vary = func(i int) (down, right int, flip bool) { return s.vary(samples[i]) }
	}
	return &subset
}

// FillTile writes 1 to 32 samples in the layout that the layers compute in:
// x[f][k] is feature f of samples[k], and targets likewise, one-hot for labels. The targets may be nil and,
// but for sequences, so may x.
// Sequences fill x step after step, up to the end of the longest of them, and the rest with zeros.
func (s *Set) FillTile(x, targets []kernel.Lanes, samples []int) {
	s.FillCut(x, targets, samples, 0, parallel.Cut{})
}

// FillCut does a part of [Set.FillTile]. The calls for all cuts may run at once.
// Sequences give their steps from the first on, as far as x has room.
func (s *Set) FillCut(x, targets []kernel.Lanes, samples []int, first int, c parallel.Cut) {
	divisible := s.vary == nil && s.sparse == nil && s.slots == nil
	switch {
	case s.time != nil:
		s.fillSteps(x, targets, samples, first, c)
		return
	case !divisible && c.Index > 0:
		return
	case !divisible:
		c = parallel.Cut{}
	}
	switch from, to := c.Range(len(x)); {
	case from == to:
	case s.pixels != nil:
		whole := varied(s, s.pixels, samples)
		kernel.InterleaveBytes(x[from:to], len(samples), func(k int) []byte { return whole(k)[from:to] }, pixelScale)
	case s.sparse != nil || s.slots != nil:
		clear(x)
		for k, i := range samples {
			s.eachFeature(i, func(f int, v float32) { x[f][k] = v })
		}
	default:
		whole := varied(s, s.values, samples)
		kernel.Interleave(x[from:to], len(samples), func(k int) []float32 { return whole(k)[from:to] })
	}
	if targets == nil || c.Index > 0 {
		return
	}
	if s.labels == nil {
		kernel.Interleave(targets, len(samples), func(k int) []float32 { return row(s.targets, s.outputs, s.rows[samples[k]]) })
		s.hideHeldOut(targets)
		return
	}
	clear(targets)
	if s.tokens > 0 {
		s.fillTokenLabels(targets, samples)
		return
	}
	for k, i := range samples {
		if len(targets) == 1 && s.outputs == 2 { // one output for two classes
			targets[0][k] = float32(s.Label(i))
			continue
		}
		targets[s.Label(i)][k] = 1
	}
}
