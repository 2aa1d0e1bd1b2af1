package es_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func sphere(x []float64) float64 { return floats.Dot(x, x) }

// ellipsoid has the condition number 10⁶.
func ellipsoid(x []float64) (sum float64) {
	for i, v := range x {
		sum += math.Pow(1e6, float64(i)/float64(len(x)-1)) * v * v
	}
	return sum
}

func rosenbrock(x []float64) (sum float64) {
	for i, v := range x[1:] {
		sum += 100*(v-x[i]*x[i])*(v-x[i]*x[i]) + (1-x[i])*(1-x[i])
	}
	return sum
}

func rastrigin(x []float64) float64 {
	return lists.Sum(x, func(v float64) float64 { return 10 + v*v - 10*math.Cos(2*math.Pi*v) })
}

func lowering(f func([]float64) float64) func([][]float64) ([]float64, error) {
	return func(candidates [][]float64) ([]float64, error) {
		return lists.Map(candidates, func(x []float64) float64 { return -f(x) }), nil
	}
}

// minimize returns the evaluations after which the mean is below a target, or 0 if some generations do not suffice.
func minimize(m es.Method, f func([]float64) float64, start []float64, population, generations int, target float64, seed uint64) int {
	s, rng := &es.State{Mean: start}, Rand(seed)
	for s.Generation < generations {
		if s = Must(s.Next(m, population, rng, lowering(f))); f(s.Mean) < target {
			return s.Generation * population
		}
	}
	return 0
}

func all(value float64, n int) []float64 { return slices.Repeat([]float64{value}, n) }

func TestStandardFunctions(t *testing.T) {
	for name, c := range map[string]struct {
		method                  es.Method
		f                       func([]float64) float64
		start                   []float64
		population, generations int
		target                  float64
	}{
		"open-es on the sphere":    {es.OpenES{}, sphere, all(1, 20), 50, 300, 1e-2},
		"open-es on Rastrigin":     {es.OpenES{Sigma: 1}, rastrigin, all(3, 5), 1000, 300, 0.5},
		"pgpe on the sphere":       {es.PGPE{}, sphere, all(1, 20), 50, 500, 1e-3},
		"pgpe on Rastrigin":        {es.PGPE{Sigma: 2}, rastrigin, all(3, 5), 500, 1000, 0.9},
		"cem on the sphere":        {es.CEM{Sigma: 2, Noise: es.Off}, sphere, all(1, 20), 500, 100, 1e-9},
		"cem on the ellipsoid":     {es.CEM{Sigma: 2, Noise: es.Off}, ellipsoid, all(1, 10), 1000, 150, 1e-9},
		"cem on Rastrigin":         {es.CEM{Sigma: 5, Noise: es.Off}, rastrigin, all(3, 5), 1000, 100, 1e-9},
		"sep-cma-es on Rosenbrock": {es.SepCMA{}, rosenbrock, all(0, 10), 10, 10_000, 1e-9},
		"sep-cma-es on Rastrigin":  {es.SepCMA{Sigma: 5}, rastrigin, all(3, 5), 300, 200, 1e-9},
	} {
		if minimize(c.method, c.f, c.start, c.population, c.generations, c.target, 1) == 0 {
			t.Errorf("%s does not get below %g", name, c.target)
		}
	}
}

// Ros and Hansen's claim is a cost in proportion to the dimension, even on the ellipsoid.
func TestSepCMATakesLinearTime(t *testing.T) {
	cost := func(n int) float64 {
		return lists.Sum(lists.Indices(5), func(seed int) float64 {
			return float64(minimize(es.SepCMA{Sigma: 1}, ellipsoid, all(1, n), 4+int(3*math.Log(float64(n))), 5000, 1e-9, uint64(seed))) / 5
		})
	}
	small, large := cost(20), cost(80)
	t.Log(small, large)
	if small < 4500 || small > 6500 || large < 3*small || large > 6*small {
		t.Errorf("20 and 80 dimensions take %v and %v evaluations, want about 5400 and four or five times that", small, large)
	}
}

// told returns the state after four candidates around zero, of which the first is the fittest and the third the worst.
func told(m es.Method) *es.State {
	s := &es.State{Mean: []float64{0, 0}}
	m.Tell(s, [][]float64{{2, 0}, {-2, 0}, {0, 1}, {0, -1}}, []float64{9, 2, 0, 1})
	return s
}

func TestOneUpdateByHand(t *testing.T) {
	// The ranks are 1/2, 1/6, -1/2 and -1/6, so the gradient points along (2, -1).
	open := told(es.OpenES{Sigma: 1, Rate: 0.1})
	Near(t, "the gradient of open-es", open.Vector("first moment", 0), []float64{0.1 / 6, -0.1 / 12}, 1e-12)
	Near(t, "Adam's first step", open.Mean, []float64{0.1, -0.1}, 1e-5)
	// The pairs have the levels 1/3 and -1/3, and ε² - σ² is (3, -1) and (-1, 0).
	pgpe := told(es.PGPE{Sigma: 1, Rate: 0.1})
	Near(t, "the mean of pgpe", pgpe.Mean, []float64{0.2 / math.Sqrt(5), -0.1 / math.Sqrt(5)}, 1e-12)
	Near(t, "its deviations", pgpe.Vector("deviations", 0), []float64{1 + 0.1*4/6, 1 - 0.1/6}, 1e-12)
	cem := told(es.CEM{Elite: 0.75, Noise: 1})
	Near(t, "the mean of cem", cem.Mean, []float64{0, -1.0 / 3}, 1e-12)
	Near(t, "its deviations", cem.Vector("deviations", 0), []float64{math.Sqrt(8.0/3 + 1), math.Sqrt(2.0/9 + 1)}, 1e-12)
	first := math.Log(3) / math.Log(4.5) // of the weights ln 3 - ln 1 and ln 3 - ln 2
	Near(t, "the mean of sep-cma-es", told(es.SepCMA{Sigma: 1}).Mean, []float64{2*first - 2*(1-first), 0}, 1e-12)
}

func TestEqualCandidatesShareTheirRank(t *testing.T) {
	Near(t, "ranks", es.CenteredRanks([]float64{3, 1, 3, 0, 3}), []float64{0.25, -0.25, 0.25, -0.5, 0.25}, 0)
}

func TestAFlatFunctionAndTinyPopulationsStayFinite(t *testing.T) {
	for _, m := range []es.Method{es.OpenES{}, es.PGPE{}, es.SepCMA{}, es.CEM{}} {
		for _, population := range []int{2, 3} {
			for _, f := range []func([]float64) float64{sphere, func([]float64) float64 { return 1 }} {
				s, rng, err := &es.State{Mean: all(1, 2)}, Rand(1), error(nil)
				for err == nil && s.Generation < 2000 {
					s, err = s.Next(m, population, rng, lowering(f))
				}
				OK(t, err)
			}
		}
	}
}

func TestRestartsGoOnFromTheBestTry(t *testing.T) {
	const tries, length = 6, 60
	s, rng, m := &es.State{Mean: all(3, 2)}, Rand(1), es.Restarts{Method: es.SepCMA{Sigma: 2}, Tries: tries, Length: length}
	var ends []float64
	for s.Generation < tries*length {
		switch s.Generation % length {
		case 0:
			Near(t, "the start of a try", s.Mean, all(3, 2), 0)
		case length - 1:
			ends = append(ends, rastrigin(s.Mean))
		}
		s = Must(s.Next(m, 8, rng, lowering(rastrigin)))
	}
	if best := slices.Min(ends); best > ends[0]-0.5 || best > ends[tries-1]-0.5 {
		t.Fatalf("the tries end at %v, want neither the first nor the last to be the best", ends)
	}
	for range 3 { // which a new step size would throw far off
		s = Must(s.Next(m, 8, rng, lowering(rastrigin)))
		Near(t, "the value after the tries", []float64{rastrigin(s.Mean)}, []float64{slices.Min(ends)}, 0.01)
	}
}

type broken struct {
	es.CEM
	tell func(*es.State)
}

func (b broken) Tell(s *es.State, _ [][]float64, _ []float64) { b.tell(s) }

func TestAFaultyMethodLeavesTheState(t *testing.T) {
	for cause, tell := range map[string]func(*es.State){
		"2 finite numbers": func(s *es.State) { s.Mean[0] = math.NaN() },
		`"speed" is NaN`:   func(s *es.State) { *s.Number("speed", 0) = math.Inf(1) },
		"panic: oops":      func(*es.State) { panic("oops") },
	} {
		s := &es.State{Mean: all(1, 2)}
		Fails(t, Err(s.Next(broken{tell: tell}, 4, rand.New(rand.NewPCG(1, 1)), lowering(sphere))), "broken", cause)
		Near(t, "the mean", s.Mean, all(1, 2), 0)
	}
}
