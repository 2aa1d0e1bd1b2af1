package graph

import (
	"cmp"
	"slices"

	"github.com/coppice-ml/coppice/internal/seed"
)

// Top marks the n largest scores, none of which may be NaN. It takes linear time
// on average. Among equal scores it chooses the same way every time, and all
// over the slice, so that no neuron or layer gets all the ties.
func Top[T cmp.Ordered](scores []T, n int) []bool {
	chosen := make([]bool, len(scores))
	n = min(n, len(scores))
	if n <= 0 {
		return chosen
	}
	threshold := nthLargest(slices.Clone(scores), n-1)
	var ties []int
	for i, s := range scores {
		chosen[i] = s > threshold
		if chosen[i] {
			n--
		}
		if s == threshold {
			ties = append(ties, i)
		}
	}
	for _, k := range Sample(len(ties), n, seed.Stream(0, "ties")) {
		chosen[ties[k]] = true
	}
	return chosen
}

// nthLargest is Hoare's selection. It reorders the values.
func nthLargest[T cmp.Ordered](values []T, n int) T {
	for low, high := 0, len(values)-1; low < high; {
		a, b, c := values[low], values[(low+high)/2], values[high]
		pivot, i, j := max(min(a, b), min(max(a, b), c)), low, high
		for i <= j {
			for values[i] > pivot {
				i++
			}
			for values[j] < pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < n {
			low = i
		}
		if n < i {
			high = j
		}
	}
	return values[n]
}
