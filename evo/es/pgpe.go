package es

import (
	"cmp"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// PGPE is the parameter-exploring policy gradient of Sehnke et al. 2010, with the ranks and the ClipUp steps of
// Toklu et al. 2020. Mirrored pairs of candidates give a gradient for the mean, and one for each number's own deviation.
type PGPE struct {
	// Sigma is the deviation at the start, by default the state's.
	Sigma float64
	// Rate is the length that each gradient adds to the velocity, which is at most twice as long.
	// By default it is a thirtieth of the first candidates' distance from the mean.
	Rate float64
}

func (m PGPE) deviations(s *State) []float64 {
	return s.Vector("deviations", s.sigmaOr(m.Sigma))
}

// Ask implements [Method].
func (m PGPE) Ask(s *State, candidates [][]float64, rng *rand.Rand) {
	sampleMirrored(candidates, s.Mean, m.deviations(s), rng)
}

// Tell implements [Method].
func (m PGPE) Tell(s *State, candidates [][]float64, fitness []float64) {
	const deviationRate, largestChange = 0.1, 0.2
	pairs, deviations := len(candidates)/2, m.deviations(s)
	ranks := CenteredRanks(fitness[:2*pairs]) // whose mean, the baseline, is 0
	ofMean, ofDeviations := make([]float64, len(s.Mean)), make([]float64, len(s.Mean))
	for k := range pairs {
		difference, level := (ranks[2*k]-ranks[2*k+1])/2, (ranks[2*k]+ranks[2*k+1])/2
		for i, x := range candidates[2*k] {
			step, sigma := x-s.Mean[i], deviations[i]
			ofMean[i] += difference * step
			ofDeviations[i] += level * (step*step - sigma*sigma) / sigma
		}
	}
	for i, sigma := range deviations {
		deviations[i] += max(-largestChange*sigma, min(deviationRate*ofDeviations[i]/float64(pairs), largestChange*sigma))
	}
	m.clipUp(s, ofMean)
}

// clipUp moves the mean by a velocity, of which a gradient gives only the direction.
func (m PGPE) clipUp(s *State, gradient []float64) {
	const momentum, stepsInRadius = 0.9, 30
	rate := cmp.Or(m.Rate, s.sigmaOr(m.Sigma)*math.Sqrt(float64(len(s.Mean)))/stepsInRadius)
	velocity := s.Vector("velocity", 0)
	floats.Scale(momentum, velocity)
	if norm := floats.Norm(gradient, 2); norm > 0 {
		floats.AddScaled(velocity, rate/norm, gradient)
	}
	if speed := floats.Norm(velocity, 2); speed > 2*rate {
		floats.Scale(2*rate/speed, velocity)
	}
	floats.Add(s.Mean, velocity)
}
