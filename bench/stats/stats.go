// Package stats has the statistics that compare variants over seeds.
package stats

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Summary describes a sample. With fewer than two values, its spreads are NaN.
type Summary struct {
	N         int
	Mean      float64
	Deviation float64 // with n - 1
	// Margin is half the width of the mean's 95% confidence interval.
	Margin float64
}

// Summarize describes a sample.
func Summarize(values []float64) Summary {
	s := Summary{len(values), math.NaN(), math.NaN(), math.NaN()}
	if s.N == 1 {
		s.Mean = values[0]
	} else if s.N > 1 {
		s.Mean, s.Deviation = stat.MeanStdDev(values, nil)
		s.Margin = student(float64(s.N-1)).Quantile(0.975) * s.Deviation / math.Sqrt(float64(s.N))
	}
	return s
}

func student(freedom float64) distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: freedom} }

// A Test is a t statistic, positive if the first sample's mean is greater, and its degrees
// of freedom. Samples that differ and have no spread cannot be tested: T and the p-values are then NaN.
type Test struct {
	T, Freedom float64
	// Difference is that of the means, and Error its standard error.
	Difference, Error float64
	// Chance is, after [Test.Counted], the deviation that the choice of samples alone gives the difference.
	Chance float64
}

// Greater returns the one-sided p-value for "the first mean is greater".
func (t Test) Greater() float64 {
	if math.IsNaN(t.T) {
		return t.T
	}
	p := student(t.Freedom).CDF(-t.T)
	if t.Chance > 0 {
		return max(p, distuv.UnitNormal.CDF(-t.Difference/t.Chance))
	}
	return p
}

// Reversed returns the test with its samples in the other order.
func (t Test) Reversed() Test {
	t.T, t.Difference = -t.T, -t.Difference
	return t
}

// TwoSided returns the p-value for "the means differ".
func (t Test) TwoSided() float64 { return min(1, 2*min(t.Greater(), t.Reversed().Greater())) }

// Margin returns half the width of the difference's 95% confidence interval.
func (t Test) Margin() float64 {
	return max(student(t.Freedom).Quantile(0.975)*t.Error, distuv.UnitNormal.Quantile(0.975)*t.Chance)
}

// Counted returns the test for accuracies that were counted on some number of samples, in which seeds may agree by luck.
// The standard error is at least one answer. And two models that differ by k right answers disagree on at least
// k samples, so no p-value is below that of McNemar's test for those k, in its normal approximation.
func (t Test) Counted(samples float64) Test {
	if !(t.Error > 1/samples) {
		t = newTest(t.Difference, 1/samples/samples, t.Freedom)
	}
	t.Chance = math.Sqrt(math.Abs(t.Difference) / samples)
	return t
}

func newTest(difference, variance, freedom float64) Test {
	const rounding = 1e-9
	t := Test{Freedom: freedom, Difference: difference, Error: math.Sqrt(variance)}
	switch {
	case difference == 0:
	case t.Error < rounding*math.Abs(difference):
		t.T, t.Error = math.NaN(), math.NaN()
	default:
		t.T = difference / t.Error
	}
	return t
}

// Hedges returns the difference of two samples' means in pooled deviations, corrected
// for small samples: Hedges' g. It is NaN without any spread.
func Hedges(a, b []float64) float64 {
	t, err := Student(a, b)
	if err != nil {
		return math.NaN()
	}
	return t.T * math.Sqrt(1/float64(len(a))+1/float64(len(b))) * (1 - 3/(4*t.Freedom-1))
}

func checkSizes(a, b []float64) error {
	if min(len(a), len(b)) < 2 {
		return fmt.Errorf("the samples have %d and %d values, want at least 2 each", len(a), len(b))
	}
	return nil
}

// Student is the t-test for two independent samples of equal variance.
func Student(a, b []float64) (Test, error) {
	if err := checkSizes(a, b); err != nil {
		return Test{}, err
	}
	n, m := float64(len(a)), float64(len(b))
	pooled := ((n-1)*stat.Variance(a, nil) + (m-1)*stat.Variance(b, nil)) / (n + m - 2)
	return newTest(stat.Mean(a, nil)-stat.Mean(b, nil), pooled*(1/n+1/m), n+m-2), nil
}

// Welch is the t-test for two independent samples of any variances.
func Welch(a, b []float64) (Test, error) {
	if err := checkSizes(a, b); err != nil {
		return Test{}, err
	}
	n, m := float64(len(a)), float64(len(b))
	u, v, freedom := stat.Variance(a, nil)/n, stat.Variance(b, nil)/m, n+m-2
	if u+v > 0 {
		freedom = (u + v) * (u + v) / (u*u/(n-1) + v*v/(m-1))
	}
	return newTest(stat.Mean(a, nil)-stat.Mean(b, nil), u+v, freedom), nil
}

// Paired is the t-test for two samples whose values belong together, as those of one seed do.
func Paired(a, b []float64) (Test, error) {
	if len(a) != len(b) || len(a) < 2 {
		return Test{}, fmt.Errorf("the samples have %d and %d values, want as many of each, and at least 2", len(a), len(b))
	}
	mean, variance := stat.MeanVariance(floats.SubTo(make([]float64, len(a)), a, b), nil)
	return newTest(mean, variance/float64(len(a)), float64(len(a)-1)), nil
}

// Bonferroni returns p-values corrected for their number. A NaN stays one.
func Bonferroni(p []float64) []float64 {
	return lists.Map(p, func(v float64) float64 { return min(1, v*float64(len(p))) })
}

// Holm is like [Bonferroni], and as safe, but finds more.
func Holm(p []float64) []float64 {
	corrected, highest := make([]float64, len(p)), 0.0
	for rank, i := range ascending(p) {
		if corrected[i] = p[i]; !math.IsNaN(p[i]) { // which sort first, and so do not count
			highest = max(highest, min(1, p[i]*float64(len(p)-rank)))
			corrected[i] = highest
		}
	}
	return corrected
}

func ascending(values []float64) []int {
	order := lists.Indices(len(values))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(values[a], values[b]) })
	return order
}

// Ranks returns each value's rank, from 1. Equal values share the mean of theirs.
func Ranks(values []float64) []float64 {
	ranks, order := make([]float64, len(values)), ascending(values)
	for first, end := 0, 1; first < len(order); first, end = end, end+1 {
		for end < len(order) && values[order[end]] == values[order[first]] {
			end++
		}
		for _, i := range order[first:end] {
			ranks[i] = float64(first+end+1) / 2
		}
	}
	return ranks
}

// Spearman returns the correlation of two samples' ranks. It is NaN if their lengths
// differ or all values of one are equal.
func Spearman(a, b []float64) float64 {
	if len(a) != len(b) || len(a) < 2 {
		return math.NaN()
	}
	return stat.Correlation(Ranks(a), Ranks(b), nil)
}

// SignificantDistance returns how far two means of n values each, with the given
// deviation, must lie apart for a one-sided t-test at 5%. For n below 2 it is NaN.
func SignificantDistance(deviation float64, n int) float64 {
	if n < 2 {
		return math.NaN()
	}
	return student(float64(2*n-2)).Quantile(0.95) * deviation * math.Sqrt(2/float64(n))
}

// SignificantShare returns the least share of n trials that a one-sided binomial
// test at 5% tells from one half, or NaN if not even all of them are enough.
func SignificantShare(n int) float64 {
	for k := n/2 + 1; k <= n; k++ {
		if (distuv.Binomial{N: float64(n), P: 0.5}).Survival(float64(k-1)) <= 0.05 {
			return float64(k) / float64(n)
		}
	}
	return math.NaN()
}
