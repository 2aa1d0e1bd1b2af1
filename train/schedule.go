package train

import "math"

// A Schedule returns the factor on the optimizer's rate for a step, counted from
// 0, of a run of the given number of steps.
type Schedule func(step, steps int) float64

// Constant keeps the rate as it is.
func Constant(_, _ int) float64 { return 1 }

// Cosine lowers the rate to zero along half a cosine.
func Cosine(step, steps int) float64 {
	return (1 + math.Cos(math.Pi*float64(step)/float64(steps))) / 2
}

// Cooldown keeps the rate for 70% of the run, and then lowers it to zero along a line.
func Cooldown(step, steps int) float64 {
	const last = 0.3
	return min(1, Linear(step, steps)/last)
}

// Linear lowers the rate to zero along a line.
func Linear(step, steps int) float64 { return 1 - float64(step)/float64(steps) }

// Drops multiplies the rate by a factor as the run passes each given share of its steps.
func Drops(factor float64, shares ...float64) Schedule {
	return func(step, steps int) float64 {
		total := 1.0
		for _, share := range shares {
			if float64(step) >= share*float64(steps) {
				total *= factor
			}
		}
		return total
	}
}

// Warmup raises the rate from zero over the first steps, and then runs another
// schedule over the rest.
func Warmup(first int, then Schedule) Schedule {
	return func(step, steps int) float64 {
		if step < first {
			return float64(step+1) / float64(first)
		}
		return then(step-first, steps-first)
	}
}
