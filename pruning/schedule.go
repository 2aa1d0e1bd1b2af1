package pruning

import (
	"cmp"
	"math"
)

// A Clock is the time in a run.
type Clock struct {
	// Step counts the finished steps, from 0 to Steps.
	Step, Steps   int
	StepsPerEpoch int
}

// Done reports whether training is over.
func (c Clock) Done() bool { return c.Step >= c.Steps }

// BetweenEpochs reports whether it is before the first epoch or after one.
func (c Clock) BetweenEpochs() bool { return c.Step%max(c.StepsPerEpoch, 1) == 0 }

// at returns the step after a share of the run.
func (c Clock) at(share float64) int { return int(math.Round(share * float64(c.Steps))) }

// A Schedule says whether to act now, and by how much. For [Prune], the amount is
// the share of the way from the starting edges to the budget. For [Regrow], it is
// the share of the edges to swap.
type Schedule func(c Clock) (amount float64, due bool)

// At is due once, after a share of the run, with an amount of 1.
func At(share float64) Schedule {
	return func(c Clock) (float64, bool) { return 1, c.Step == c.at(share) }
}

// EachEpoch is due before the first epoch and after each one.
func EachEpoch(amount float64) Schedule {
	return func(c Clock) (float64, bool) { return amount, c.BetweenEpochs() }
}

// Every is due every so many steps. For 0 that is an epoch, or a quarter of the run if that is shorter.
func Every(amount float64, steps int) Schedule {
	return func(c Clock) (float64, bool) {
		return amount, c.Step%max(1, cmp.Or(steps, min(c.StepsPerEpoch, (c.Steps+3)/4))) == 0
	}
}

// Cubic is the schedule of Zhu and Gupta 2017. Between two shares of the run its
// amount rises from 0 to 1, fast at first, in about the given number of stages.
func Cubic(from, to float64, stages int) Schedule {
	return func(c Clock) (float64, bool) {
		first, last := c.at(from), c.at(to)
		left := float64(last-c.Step) / float64(max(last-first, 1))
		pause := max(1, (last-first)/max(stages, 1))
		return 1 - left*left*left, first <= c.Step && c.Step <= last && (last-c.Step)%pause == 0
	}
}

// Annealed is due every so many steps until a share of the run, and lowers its
// amount to zero along half a cosine. For 0 steps it takes 100, or fewer if it would then be due under ten times.
func Annealed(amount float64, every int, until float64) Schedule {
	return func(c Clock) (float64, bool) {
		last := c.at(until)
		pause := max(1, cmp.Or(every, min(100, last/10)))
		return amount * (1 + math.Cos(math.Pi*float64(c.Step)/float64(max(last, 1)))) / 2, c.Step < last && c.Step%pause == 0
	}
}
