// Package check has the input checks that several packages share.
package check

import (
	"fmt"
	"math"
	"slices"
)

// NonFinite returns the index of the first NaN or infinity, or -1.
func NonFinite(values []float32) int {
	const exponent = 0x7f800000
	return slices.IndexFunc(values, func(v float32) bool { return math.Float32bits(v)&exponent == exponent })
}

// Finite returns an error that locates the first NaN or infinity in rows of the given width.
func Finite(values []float32, width int) error {
	if i := NonFinite(values); i >= 0 {
		return fmt.Errorf("row %d, column %d is %v, want a finite number", i/width, i%width, values[i])
	}
	return nil
}

// Fraction returns an error unless 0 ≤ value < 1.
func Fraction(name string, value float64) error {
	if !(0 <= value && value < 1) {
		return fmt.Errorf("%s is %v, want at least 0 and less than 1", name, value)
	}
	return nil
}

// Probability returns an error unless 0 ≤ value ≤ 1.
func Probability(name string, value float64) error {
	if !(0 <= value && value <= 1) {
		return fmt.Errorf("%s is %v, want 0 to 1", name, value)
	}
	return nil
}

// NotNegative returns an error unless value is finite and at least 0.
func NotNegative[T int | float64](name string, value T) error {
	if value < 0 || math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
		return fmt.Errorf("%s is %v, want a finite number, 0 or more", name, value)
	}
	return nil
}

// Safely calls a plug-in, and returns its panic as an error.
func Safely(call func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return call()
}
