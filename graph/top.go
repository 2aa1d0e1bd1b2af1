package graph

import (
	"cmp"
	"slices"
)

// Top marks the n largest scores, none of which may be NaN. Among equal scores
// the first ones win. It takes linear time on average.
func Top[T cmp.Ordered](scores []T, n int) []bool {
	chosen := make([]bool, len(scores))
	if n = min(n, len(scores)); n <= 0 {
		return chosen
	}
	threshold := nthLargest(slices.Clone(scores), n-1)
	for i, s := range scores {
		if s > threshold {
			chosen[i], n = true, n-1
		}
	}
	for i, s := range scores {
		if s == threshold && n > 0 {
			chosen[i], n = true, n-1
		}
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
