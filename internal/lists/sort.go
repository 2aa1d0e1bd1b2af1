package lists

import (
	"math/bits"
	"slices"
)

// SortBy sorts values by a key in linear time, and keeps the order of equal ones.
// Unlike the sorts of package slices, it adds little code to a program for each type of value.
func SortBy[T any](values []T, key func(T) int) {
	copy(values, Pick(values, Ascending(Map(values, key))))
}

// Ascending returns the places of some keys, from the least to the greatest. Equal ones keep their order.
// It is a radix sort, which takes keys that are close together in one pass.
func Ascending(keys []int) []int {
	order := Indices(len(keys))
	if slices.IsSorted(keys) {
		return order
	}
	least := slices.Min(keys)
	length, most := bits.Len(uint(slices.Max(keys)-least)), bits.Len(uint(len(keys)))+2
	passes := (length + most - 1) / most
	width := (length + passes - 1) / passes
	sorted, starts := make([]int, len(keys)), make([]int, 1<<width+1)
	for shift := 0; shift < length; shift += width {
		digit := func(key int) uint { return uint(key-least) >> shift & (1<<width - 1) }
		clear(starts)
		for _, key := range keys {
			starts[digit(key)+1]++
		}
		for i := range 1 << width {
			starts[i+1] += starts[i]
		}
		for _, place := range order {
			d := digit(keys[place])
			sorted[starts[d]] = place
			starts[d]++
		}
		order, sorted = sorted, order
	}
	return order
}
