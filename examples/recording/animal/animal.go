// Package animal simulates an imaging experiment on a wiring. It integrates its own equations in small steps,
// and uses none of Coppice's layers.
package animal

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/graph"
)

const (
	frames, settling = 100, 50 // of a trial, and before it
	substeps         = 10
	calciumTime      = 3
	inhibitoryShare  = 0.3
	stimulatedShare  = 0.1
)

// An Animal has a wiring, and the values that the wiring does not show.
type Animal struct {
	*graph.Graph
	rng                   *rand.Rand
	signs                 []float64
	weights, conductances []float64
	bias, tau             []float64
	stimulated            []int
}

// New draws an animal. Each synapse's weight is its sign times its count times a gain of its own.
func New(g *graph.Graph, seed uint64) *Animal {
	a := &Animal{Graph: g, rng: rand.New(rand.NewPCG(seed, 0))}
	for range g.Len() {
		a.signs = append(a.signs, math.Copysign(1, a.rng.Float64()-inhibitoryShare))
		a.bias, a.tau = append(a.bias, 0.3*a.rng.NormFloat64()), append(a.tau, 2*a.factor())
	}
	for i, e := range g.Wiring.All() {
		a.weights = append(a.weights, a.signs[e.Source]*g.Weight(i)*a.factor())
	}
	floats.Scale(0.9/(&graph.Graph{Wiring: g.Wiring, Weights: a.weights}).SpectralRadius(), a.weights)
	if g.Gaps != nil {
		for i := range g.Gaps.Wiring.Len() {
			a.conductances = append(a.conductances, g.Gaps.Weight(i))
		}
		floats.Scale(0.05*float64(len(a.conductances))/floats.Sum(a.conductances), a.conductances)
	}
	a.stimulated = a.rng.Perm(g.Len())[:max(2, int(stimulatedShare*float64(g.Len())))]
	return a
}

// factor returns one that is mostly between a half and two.
func (a *Animal) factor() float64 { return math.Exp(0.5 * a.rng.NormFloat64()) }

// trial returns for each frame the stimuli, and the calcium of all neurons. It starts from the animal's own rest.
func (a *Animal) trial() (stimuli, calcium [][]float64) {
	const onset, offset = 0.02, 0.15 // a pulse's chances in each frame
	v, c, x := make([]float64, a.Len()), make([]float64, a.Len()), make([]float64, len(a.stimulated))
	for frame := -settling; frame < frames; frame++ {
		for k := 0; k < len(x) && frame >= 0; k++ {
			switch chance := a.rng.Float64(); {
			case x[k] == 0 && chance < onset:
				x[k] = math.Round(5+10*a.rng.Float64()) / 10
			case x[k] > 0 && chance < offset:
				x[k] = 0
			}
		}
		for range substeps {
			a.advance(v, c, x)
		}
		if frame >= 0 {
			stimuli, calcium = append(stimuli, append([]float64(nil), x...)), append(calcium, append([]float64(nil), c...))
		}
	}
	return stimuli, calcium
}

// advance takes one small step of τ v' = -v + W tanh(v) + b + x + Σ g (v_other - v), and of the calcium.
func (a *Animal) advance(v, c, x []float64) {
	rates, drive, leak := make([]float64, len(v)), append([]float64(nil), a.bias...), make([]float64, len(v))
	for n := range v {
		rates[n] = math.Tanh(v[n])
	}
	for k, n := range a.stimulated {
		drive[n] += x[k]
	}
	for i, e := range a.Wiring.All() {
		drive[e.Target] += a.weights[i] * rates[e.Source]
	}
	if a.Gaps != nil {
		for i, e := range a.Gaps.Wiring.All() {
			drive[e.Target], leak[e.Target] = drive[e.Target]+a.conductances[i]*v[e.Source], leak[e.Target]+a.conductances[i]
		}
	}
	for n := range v { // by the implicit Euler method, which stays stable
		step := 1 / (substeps * a.tau[n])
		v[n] = (v[n] + step*drive[n]) / (1 + step*(1+leak[n]))
		c[n] += (rates[n] - c[n]) / (substeps * calciumTime)
	}
}
