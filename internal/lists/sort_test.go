package lists

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortByIsAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, span := range []int{1, 3, 200, 1 << 30, math.MaxInt} {
		for length := range 40 {
			keys := Map(Indices(length), func(int) int { return random.IntN(span) - span/2 })
			got, want := Indices(length), Indices(length)
			SortBy(got, func(i int) int { return keys[i] })
			slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
			if !slices.Equal(got, want) {
				t.Fatalf("the keys %v are in the order %v, want %v", keys, got, want)
			}
		}
	}
}
