package method

import "fmt"

// A Range is the numbers that a setting may be.
type Range struct {
	want string
	has  func(v float64) bool
}

// Above returns the range of all that are more than a number.
func Above(limit float64) Range {
	return Range{fmt.Sprint("more than ", limit), func(v float64) bool { return v > limit }}
}

// AtLeast returns the range from a number on.
func AtLeast(least float64) Range {
	return Range{fmt.Sprint(least, " or more"), func(v float64) bool { return v >= least }}
}

// Between returns the range from one number to another, with both.
func Between(least, most float64) Range {
	return Range{fmt.Sprint(least, " to ", most), func(v float64) bool { return least <= v && v <= most }}
}

// Share returns the range from 0 to 1.
func Share() Range { return Between(0, 1) }
