// Package lists has the few operations on slices that package slices lacks.
package lists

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
