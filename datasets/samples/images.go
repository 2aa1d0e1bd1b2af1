package samples

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// ImageSchema returns the schema of images with a label.
func ImageSchema(shape []int, classes []string) *Schema {
	label := Column{Name: "label", Categories: classes}
	return &Schema{Features: NumberedColumns(1, lists.Product(shape)), Targets: []Column{label}, Unnamed: true, Pixels: shape}
}

// SampleShape returns Pixels, or else Shape.
func (s *Schema) SampleShape() []int {
	if s.Pixels != nil {
		return s.Pixels
	}
	return s.Shape
}

// HasColumns reports whether the schema is that of a table whose rows are neither images nor arrays. It may be nil.
func (s *Schema) HasColumns() bool { return s != nil && s.Pixels == nil && IsFlat(s.Shape) }

// Binary returns a set of two classes with one target value in place of each label: 0 or 1.
func (s *Set) Binary() *Set {
	binary := *s
	binary.targets = lists.Map(s.labels, func(label int32) float32 { return float32(label) })
	binary.labels, binary.classes, binary.outputs = nil, nil, 1
	return &binary
}

// ChannelsFirst returns the shape of an image with its channels at the front, if they seem to come last:
// a picture has at most four, and is seldom that narrow.
func ChannelsFirst(shape []int) (_ []int, moved bool) {
	const maxColors = 4
	if len(shape) == 3 && shape[2] <= maxColors && shape[0] > maxColors {
		return []int{shape[2], shape[0], shape[1]}, true
	}
	return shape, false
}

func wide(shape []int) []int { return lists.Filter(shape, func(n int) bool { return n != 1 }) }

// SameShape reports whether two shapes are equal but for dimensions of 1.
func SameShape(a, b []int) bool { return slices.Equal(wide(a), wide(b)) }

// IsFlat reports whether a shape is that of values in a row.
func IsFlat(shape []int) bool { return len(wide(shape)) < 2 }

// An Augmentation varies images at random, so that a network meets each in many forms.
// The last two dimensions of a sample are its height and width.
type Augmentation struct {
	// Crop moves an image by up to that many pixels along each axis, and fills the gap
	// with zeros. That is a random crop of the image with as much padding.
	Crop int
	// Flip mirrors half of the images, left to right.
	Flip bool
}

// Augmented returns the set whose tiles have each image varied, as the seed and the epoch decide. It shares the set's memory.
// For a part of a larger set, numbers has the place there of each sample.
func (s *Set) Augmented(a Augmentation, randomSeed uint64, epoch int, numbers ...int) *Set {
	if a == (Augmentation{}) || len(s.shape) < 2 {
		return s
	}
	varied := *s
	varied.vary = func(sample int) (down, right int, flip bool) {
		if numbers != nil {
			sample = numbers[sample]
		}
		rng := seed.Stream(randomSeed, "augmentation", epoch, sample)
		return rng.IntN(2*a.Crop+1) - a.Crop, rng.IntN(2*a.Crop+1) - a.Crop, a.Flip && rng.IntN(2) == 1
	}
	return &varied
}

// varied returns a function that gives the stored values of each of some samples, after any augmentation.
func varied[T any](s *Set, values []T, samples []int) func(k int) []T {
	own := func(k int) []T { return row(values, s.features, s.rows[samples[k]]) }
	if s.vary == nil {
		return own
	}
	height, width := s.shape[len(s.shape)-2], s.shape[len(s.shape)-1]
	return func(k int) []T {
		down, right, flip := s.vary(samples[k])
		image, moved := own(k), make([]T, s.features)
		for line := range s.features / width {
			if y := line%height - down; y < 0 || y >= height || max(right, -right) >= width {
				continue
			}
			to := row(moved, width, line)
			if copy(to[max(right, 0):], row(image, width, line-down)[max(-right, 0):]); flip {
				slices.Reverse(to)
			}
		}
		return moved
	}
}
