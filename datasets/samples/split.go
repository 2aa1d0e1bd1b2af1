package samples

import (
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// The shares of a table's rows that are held out by default.
const (
	DefaultTestShare       = 0.2
	DefaultValidationShare = 0.1 // of the rest
)

// A Split is the random share that is held out of a set's samples: of those from the
// end of the split before it, if there is one, up to its own end.
type Split struct {
	End   int     `json:"end"`
	Share float64 `json:"share"`
	Seed  uint64  `json:"seed"`
}

func portion(share float64, n int) int { return int(math.Round(share * float64(n))) }

// Split holds out a random share of the samples, at least one, and returns the
// rest and those.
func (s *Set) Split(share float64, randomSeed uint64) (rest, heldOut *Set, err error) {
	if 0 < share && share < 1 {
		rest, heldOut = s.SplitBy([]Split{{s.Len(), share, randomSeed}})
	}
	if rest == nil {
		return nil, nil, fmt.Errorf("cannot hold out a share of %v of %d samples: want a share above 0 that leaves some", share, s.Len())
	}
	return rest, heldOut, nil
}

// SplitBy returns the samples that some splits leave, and those that they hold out. Either may be nil.
func (s *Set) SplitBy(splits []Split) (rest, heldOut *Set) {
	others, held := Divide(s.Len(), splits)
	return s.pick(others), s.pick(held)
}

// Divide is [Set.SplitBy] for the numbers of so many samples.
func Divide(samples int, splits []Split) (rest, heldOut []int) {
	held, start := make([]bool, samples), 0
	for _, split := range splits {
		if n := split.End - start; n > 0 && split.Share > 0 && start < len(held) {
			for _, i := range seed.Sample(n, max(1, portion(split.Share, n)), seed.Stream(split.Seed, "split")) {
				if start+i < len(held) {
					held[start+i] = true
				}
			}
		}
		start = max(start, split.End)
	}
	return placesOf(held, false), placesOf(held, true)
}

func placesOf[T comparable](values []T, want T) []int {
	return slices.DeleteFunc(lists.Indices(len(values)), func(i int) bool { return values[i] != want })
}

// holdOut returns a random share of some samples, with the same share of each class.
func (s *Set) holdOut(samples []int, share float64, randomSeed uint64) (held []int) {
	n := portion(share, len(samples))
	if share > 0 {
		n = max(n, 1)
	}
	return s.draw(samples, n, randomSeed)
}

// draw returns n of some samples, or all if they are fewer, with the same share of each class.
func (s *Set) draw(samples []int, n int, randomSeed uint64) (drawn []int) {
	if s.EveryStep() {
		return s.drawInTime(samples, n, randomSeed)
	}
	order := lists.Pick(samples, seed.Stream(randomSeed, "even split").Perm(len(samples)))
	slices.SortStableFunc(order, func(a, b int) int { return s.Label(a) - s.Label(b) })
	for rank, i := range order {
		if (rank+1)*n/len(order) > rank*n/len(order) {
			drawn = append(drawn, i)
		}
	}
	return drawn
}
