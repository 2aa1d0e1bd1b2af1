// Package lists has the few operations on slices that package slices lacks.
package lists

import "slices"

// Indices returns the numbers from 0 up to n.
func Indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Pick returns the values at the given places, or nil for nil values.
func Pick[T any](values []T, places []int) []T {
	if values == nil {
		return nil
	}
	return Map(places, func(i int) T { return values[i] })
}

// Map returns the result of f for each value, or nil if there are none.
func Map[T, U any](values []T, f func(T) U) []U {
	if len(values) == 0 {
		return nil
	}
	results := make([]U, len(values))
	for i, v := range values {
		results[i] = f(v)
	}
	return results
}

// Sum adds up the result of f for each value.
func Sum[T any, N int | float64](values []T, f func(T) N) (sum N) {
	for _, v := range values {
		sum += f(v)
	}
	return sum
}

// Flat returns the results of f for each value, one list after another.
func Flat[T, U any](values []T, f func(T) []U) (results []U) {
	for _, v := range values {
		results = append(results, f(v)...)
	}
	return results
}

// Filter returns a new list of the values that keep accepts.
func Filter[T any](values []T, keep func(T) bool) (kept []T) {
	for _, v := range values {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// Marked returns the places at which a list is true.
func Marked(marks []bool) []int {
	return Filter(Indices(len(marks)), func(i int) bool { return marks[i] })
}

// Product multiplies some numbers, such as the dimensions of a shape. It is 0 for none.
func Product(numbers []int) int {
	product := min(len(numbers), 1)
	for _, n := range numbers {
		product *= n
	}
	return product
}

// Distinct returns the first of each kind of value, in their order.
func Distinct[T comparable](values []T) []T {
	isKnown := map[T]bool{}
	return Filter(values, func(v T) bool {
		isNew := !isKnown[v]
		isKnown[v] = true
		return isNew
	})
}

// RepeatEach returns each element n times.
func RepeatEach[T any](list []T, n int) []T {
	repeated := make([]T, 0, n*len(list))
	for _, v := range list {
		for range n {
			repeated = append(repeated, v)
		}
	}
	return repeated
}

// AppendEach appends more values to each of some lists, which may be nil at first.
func AppendEach[T any](all, more [][]T) [][]T {
	if all == nil {
		return more
	}
	for i := range all {
		all[i] = append(all[i], more[i]...)
	}
	return all
}

// Median returns the middle one of some values, or the mean of the two in the middle. There must be at least one.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
