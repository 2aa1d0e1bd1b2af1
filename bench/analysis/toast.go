package analysis

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/coppice-ml/coppice/bench/stats"
)

// A Toast is one measure between every two of some states, as a mean over seeds.
type Toast struct {
	Means *mat.SymDense
	// Distance is how far two means must lie apart to differ at 5%, by a t-test
	// with the deviation pooled over all pairs. For the share of isomorphisms it
	// is the least share that a binomial test accepts. With too few seeds it is NaN.
	Distance float64
}

// Toasts are the four halves of the paper's two toast plots.
type Toasts struct{ EdgeChanges, Weights, Biases, Isomorphic Toast }

// A Toaster collects comparisons, one seed at a time. The zero value is ready.
type Toaster struct {
	size, seeds int
	pairs       map[[2]int][]Comparison
}

// Add compares every two states of one seed. Each seed has the same kinds of
// state in the same order, with nil for one that it lacks.
func (t *Toaster) Add(states []*State) error {
	if t.pairs == nil {
		t.pairs = map[[2]int][]Comparison{}
	}
	t.size, t.seeds = max(t.size, len(states)), t.seeds+1
	for i, a := range states {
		for k, b := range states[:i] {
			if a == nil || b == nil {
				continue
			}
			c, err := Compare(a, b)
			if err != nil {
				return err
			}
			t.pairs[[2]int{i, k}] = append(t.pairs[[2]int{i, k}], c)
		}
	}
	return nil
}

// Toasts returns the means so far. A pair without a value, and the diagonal, have NaN.
func (t *Toaster) Toasts() Toasts {
	all := Toasts{
		EdgeChanges: t.toast(func(c Comparison) float64 { return float64(c.EdgeChanges) }),
		Weights:     t.toast(func(c Comparison) float64 { return c.Weights }),
		Biases:      t.toast(func(c Comparison) float64 { return c.Biases }),
		Isomorphic:  t.toast(func(c Comparison) float64 { return map[bool]float64{true: 1}[c.MaybeIsomorphic] }),
	}
	all.Isomorphic.Distance = stats.SignificantShare(t.seeds)
	return all
}

func (t *Toaster) toast(measure func(Comparison) float64) Toast {
	means := mat.NewSymDense(max(t.size, 1), nil)
	var squares, freedom float64
	for i := range t.size {
		for k := range i + 1 {
			var values []float64
			for _, c := range t.pairs[[2]int{i, k}] {
				if v := measure(c); !math.IsNaN(v) {
					values = append(values, v)
				}
			}
			s := stats.Summarize(values)
			means.SetSym(i, k, s.Mean)
			if s.N > 1 {
				squares, freedom = squares+float64(s.N-1)*s.Deviation*s.Deviation, freedom+float64(s.N-1)
			}
		}
	}
	return Toast{means, stats.SignificantDistance(math.Sqrt(squares/freedom), t.seeds)}
}
