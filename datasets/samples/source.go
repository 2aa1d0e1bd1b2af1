package samples

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// A Source gives samples when they are needed, so that they may be made on the fly, or be too many for memory.
// A [Set] is one too.
type Source interface {
	// Len returns the number of samples, and so the length of an epoch.
	Len() int
	// Read returns the samples with the given numbers, in that order. All of its sets have one shape, and the same
	// classes or number of targets. If any chance in it comes from random, a run can be repeated and resumed exactly.
	// Within an epoch, training calls it a batch ahead, on another goroutine. It is never called twice at once.
	Read(ctx context.Context, numbers []int, random *rand.Rand) (*Set, error)
}

// Read is [Set.Subset], and implements [Source].
func (s *Set) Read(_ context.Context, numbers []int, _ *rand.Rand) (*Set, error) {
	return s.Subset(numbers)
}

// FromSource returns data that trains on a source. Its Train is a preview: a few thousand of the samples, from which
// a model takes its shape and its scaling.
func FromSource(ctx context.Context, source Source) (Data, error) {
	if source == nil || source.Len() < 1 {
		return Data{}, errors.New("the source has no samples, want at least one")
	}
	first, err := ReadFrom(ctx, source, []int{0}, seed.Stream(0, "first sample"), nil)
	if err != nil {
		return Data{}, err
	}
	random := seed.Stream(0, "preview")
	numbers := seed.Sample(source.Len(), min(source.Len(), first.PreviewLen()), random)
	preview, err := ReadFrom(ctx, source, numbers, random, first)
	return Data{Train: preview, Source: source}, err
}

// PreviewLen returns how many samples like these are read of a source in place of all.
func (s *Set) PreviewLen() int {
	const most, least, values = 4096, 32, 1 << 24
	if s.IsSparse() {
		return most
	}
	return min(most, max(least, values/(s.features*max(s.Longest(), 1))))
}

// Len returns the number of samples to train on.
func (d Data) Len() int {
	if d.Source != nil {
		return d.Source.Len()
	}
	return d.Train.Len()
}

// ReadFrom is [Source.Read], with a check of what the source gives against an earlier set of it, which may be nil.
// The result shares no pixels with the source.
func ReadFrom(ctx context.Context, source Source, numbers []int, random *rand.Rand, earlier *Set) (*Set, error) {
	var set *Set
	err := check.Safely(func() (err error) {
		set, err = source.Read(ctx, slices.Clone(numbers), random)
		return err
	})
	switch {
	case err != nil:
	case set == nil:
		err = errors.New("it gave nil, want a set")
	case set.Len() != len(numbers):
		err = fmt.Errorf("it gave %d, want one for each number", set.Len())
	case earlier != nil:
		err = set.checkLike(earlier)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %d samples of the source, from number %d: %w", len(numbers), numbers[0], err)
	}
	return set.withOwnPixels().withRoom(), nil
}

// withRoom rounds the bound on the length of sequences up to a power of two, so that a few programs serve all batches.
func (s *Set) withRoom() *Set {
	if s.time == nil {
		return s
	}
	roomy := *s
	roomy.time = new(*s.time)
	roomy.time.longest = 1 << bits.Len(uint(s.time.longest-1))
	return &roomy
}

func (s *Set) checkLike(earlier *Set) error {
	const format = "they have %s %v, want %v like the earlier ones"
	a, b := s.Table(), earlier.Table()
	switch {
	case !slices.Equal(s.shape, earlier.shape):
		return fmt.Errorf(format, "the shape", s.shape, earlier.shape)
	case s.outputs != earlier.outputs:
		return fmt.Errorf(format, "a number of classes or targets of", s.outputs, earlier.outputs)
	case !slices.Equal(s.classes, earlier.classes):
		return fmt.Errorf(format, "the classes", s.classes, earlier.classes)
	case s.IsImages() != earlier.IsImages() || s.tokens != earlier.tokens:
		return errors.New("they are of another kind than the earlier ones, want all sets from one constructor")
	case a.HasColumns() && b.HasColumns() && !SameInputs(a.Features, b.Features):
		return errors.New("they have other columns or categories than the earlier ones: want tables that are read alike")
	}
	return nil
}

// withOwnPixels copies those of images, since their constructors keep the caller's.
func (s *Set) withOwnPixels() *Set {
	if !s.IsImages() {
		return s
	}
	own := *s
	own.pixels, own.values = gather(s.pixels, s.features, s.rows), gather(s.values, s.features, s.rows)
	own.labels, own.targets = gather(s.labels, 1, s.rows), gather(s.targets, s.outputs, s.rows)
	own.rows = lists.Indices(s.Len())
	return &own
}

// gather returns a copy of some rows, or nil for nil.
func gather[T any](values []T, width int, rows []int) []T {
	if values == nil {
		return nil
	}
	return slices.Concat(lists.Map(rows, func(i int) []T { return row(values, width, i) })...)
}
