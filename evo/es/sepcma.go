package es

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// SepCMA is the separable CMA-ES of Ros and Hansen 2008: covariance matrix adaptation with
// a diagonal matrix. It learns its step size and the scale of each number, and needs no rate.
type SepCMA struct {
	// Sigma is the step size at the start, by default the state's.
	Sigma float64
}

func (m SepCMA) stepSize(s *State) *float64 {
	return s.Number("step size", s.sigmaOr(m.Sigma))
}

// Ask implements [Method].
func (m SepCMA) Ask(s *State, candidates [][]float64, rng *rand.Rand) {
	sigma, deviations := *m.stepSize(s), make([]float64, len(s.Mean))
	for i, variance := range s.Vector("variances", 1) {
		deviations[i] = sigma * math.Sqrt(variance)
	}
	sample(candidates, s.Mean, deviations, rng)
}

// cmaConstants are the paper's, which follow from the sizes of the vector and the population.
type cmaConstants struct {
	weights []float64 // of the better half, the fittest first
	mu      float64   // the number of parents that these weights amount to
	// The rates of the step size's path, of the variances' path, and of the variances.
	cSigma, cPath, cVariance float64
	damping                  float64
	length                   float64 // that a standard normal vector is expected to have
}

func newCMAConstants(dimension, population int) cmaConstants {
	n, weights := float64(dimension), make([]float64, population/2)
	for k := range weights {
		weights[k] = math.Log(float64(len(weights)+1) / float64(k+1))
	}
	floats.Scale(1/floats.Sum(weights), weights)
	mu := 1 / floats.Dot(weights, weights)
	cSigma := (mu + 2) / (n + mu + 3)
	full := 2/(mu*(n+math.Sqrt2)*(n+math.Sqrt2)) + (1-1/mu)*min(1, (2*mu-1)/((n+2)*(n+2)+mu))
	return cmaConstants{
		weights: weights, mu: mu, cSigma: cSigma, cPath: 4 / (n + 4), cVariance: min(1, full*(n+2)/3),
		damping: 1 + 2*max(0, math.Sqrt((mu-1)/(n+1))-1) + cSigma, length: math.Sqrt(n) * (1 - 1/(4*n) + 1/(21*n*n)),
	}
}

// Tell implements [Method].
func (m SepCMA) Tell(s *State, candidates [][]float64, fitness []float64) {
	const tiny = 1e-100 // keeps a search that has converged from dividing by zero
	n, c, sigma := len(s.Mean), newCMAConstants(len(s.Mean), len(candidates)), m.stepSize(s)
	step, squares := make([]float64, n), make([]float64, n) // of the better half, in units of sigma
	for rank, k := range Ranked(fitness)[:len(c.weights)] {
		for i, x := range candidates[k] {
			y := (x - s.Mean[i]) / *sigma
			step[i], squares[i] = step[i]+c.weights[rank]*y, squares[i]+c.weights[rank]*y*y
		}
	}
	floats.AddScaled(s.Mean, *sigma, step)

	variances, sigmaPath, path := s.Vector("variances", 1), s.Vector("path of the step size", 0), s.Vector("path of the variances", 0)
	for i, y := range step {
		sigmaPath[i] = (1-c.cSigma)*sigmaPath[i] + math.Sqrt(c.cSigma*(2-c.cSigma)*c.mu/variances[i])*y
	}
	length, gain := floats.Norm(sigmaPath, 2)/c.length, math.Sqrt(c.cPath*(2-c.cPath)*c.mu)
	if stall := 1.4 + 2/float64(n+1); length >= stall*math.Sqrt(1-math.Pow(1-c.cSigma, 2*float64(s.Generation+1))) {
		gain = 0 // while the step size is far too small
	}
	for i, y := range step {
		path[i] = (1-c.cPath)*path[i] + gain*y
		variances[i] = max(tiny, (1-c.cVariance)*variances[i]+c.cVariance*(path[i]*path[i]/c.mu+(1-1/c.mu)*squares[i]))
	}
	*sigma = max(tiny, *sigma*math.Exp(c.cSigma/c.damping*(length-1)))
}
