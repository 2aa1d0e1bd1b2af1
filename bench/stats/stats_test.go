package stats_test

import (
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/bench/stats"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

var a, b = []float64{5.1, 4.9, 6.2, 5.8, 5.8, 7.3}, []float64{4.8, 5.0, 5.0, 5.2, 4.7, 5.4}

// The wanted values are SciPy's.
func TestAgainstSciPy(t *testing.T) {
	var got []float64
	for _, test := range []stats.Test{Must(stats.Student(a, b[:4])), Must(stats.Welch(a, b[:4])), Must(stats.Paired(a, b))} {
		got = append(got, test.T, test.Freedom, test.Greater(), test.TwoSided())
	}
	s := stats.Summarize(a)
	Near(t, "statistics", append(got, s.Mean, s.Deviation, s.Margin, stats.Spearman(a, b)), []float64{
		1.9169512218, 8, 0.0457724638908, 0.0915449277815,
		2.35898849105, 5.52892345127, 0.0299761638374, 0.0599523276747,
		2.85644340562, 5, 0.0177771262096, 0.0355542524191,
		5.85, 0.859651092013, 0.902148493834, 0.5,
	}, 1e-9)
}

func TestThePapersPValues(t *testing.T) {
	for value, want := range map[float64]float64{1.11: 0.14, 5.16: 3.3e-5, 6.75: 1.26e-6} {
		Near(t, "p as a share of the paper's", []float64{stats.Test{T: value, Freedom: 18}.Greater() / want}, []float64{1}, 0.005)
	}
	Near(t, "the paper's significant share, and that of five", []float64{stats.SignificantShare(10), stats.SignificantShare(5)}, []float64{0.9, 1}, 0)
	Near(t, "distance", []float64{stats.SignificantDistance(2, 10)}, []float64{1.734064 * 2 * math.Sqrt(0.2)}, 1e-6)
}

func TestCorrections(t *testing.T) {
	p := []float64{0.04, 0.001, 0.03, 0.4}
	Near(t, "Bonferroni", stats.Bonferroni(p), []float64{0.16, 0.004, 0.12, 1}, 1e-12)
	Near(t, "Holm", stats.Holm(p), []float64{0.09, 0.004, 0.09, 0.4}, 1e-12)
}

func TestSamplesWithoutSpread(t *testing.T) {
	ones, twos := []float64{1, 1}, []float64{2, 2}
	Near(t, "p of equal samples", []float64{Must(stats.Welch(ones, ones)).TwoSided()}, []float64{1}, 0)
	if p := Must(stats.Student(twos, ones)).Greater(); !math.IsNaN(p) || !math.IsNaN(stats.Holm([]float64{0.1, p})[1]) {
		t.Errorf("p is %v, want none", p)
	}
	Fails(t, Err(stats.Student(ones[:1], twos)), "at least 2")
	if !math.IsNaN(stats.Spearman(ones, a[:2])) || !math.IsNaN(stats.SignificantShare(4)) {
		t.Error("a correlation with a constant, or a significant share of four, is a number")
	}
}

// Each of three seeds gets two more of 500 samples right.
func TestEqualDifferencesProveLittle(t *testing.T) {
	paired := Must(stats.Paired([]float64{0.904, 0.934, 0.884}, []float64{0.9, 0.93, 0.88}))
	if !math.IsNaN(paired.TwoSided()) {
		t.Errorf("p is %v, want none", paired.TwoSided())
	}
	counted := paired.Counted(500)
	Near(t, "t, p and margin", []float64{counted.T, counted.TwoSided(), counted.Margin()}, []float64{2, 0.183503, 4.302653 / 500}, 1e-6)
	if wide := Must(stats.Paired(a, b)); wide.Counted(1e6).TwoSided() != wide.TwoSided() {
		t.Error("a test whose seeds disagree was changed")
	}
	many := Must(stats.Paired(slices.Repeat([]float64{0.908}, 20), slices.Repeat([]float64{0.9}, 20))).Counted(500)
	Near(t, "p for four answers, however many seeds agree", []float64{many.TwoSided()}, []float64{0.045500}, 1e-6)
	plain := Must(stats.Paired([]float64{0.94, 0.947, 0.933}, []float64{0.75, 0.737, 0.756})).Counted(359)
	Near(t, "p for a plain difference, as in SciPy", []float64{plain.TwoSided()}, []float64{0.002481}, 1e-6)
	Near(t, "Hedges' g", []float64{stats.Hedges([]float64{1, 2, 3}, []float64{3, 4, 5})}, []float64{-2 * 0.8}, 1e-12)
}
