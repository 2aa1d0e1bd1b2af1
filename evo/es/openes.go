package es

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// OpenES is the strategy of Salimans et al. 2017. It estimates a gradient from the ranks
// of mirrored pairs of candidates, and follows it with Adam.
type OpenES struct {
	// Sigma is the candidates' deviation, by default the state's. It stays as it is.
	Sigma float64
	// Rate is three tenths of Sigma by default.
	Rate float64
	// WeightDecay times the mean is subtracted from the gradient, which as in the authors' code is not divided by Sigma.
	// By default it is their 0.005 at their Sigma of 0.02, and smaller as Sigma is larger. It may be [Off].
	WeightDecay float64
}

// Ask implements [Method].
func (m OpenES) Ask(s *State, candidates [][]float64, rng *rand.Rand) {
	sampleMirrored(candidates, s.Mean, slices.Repeat([]float64{s.sigmaOr(m.Sigma)}, len(s.Mean)), rng)
}

// Tell implements [Method].
func (m OpenES) Tell(s *State, candidates [][]float64, fitness []float64) {
	const beta1, beta2, epsilon, usualDecay, usualRate = 0.9, 0.999, 1e-8, 0.005 * 0.02, 0.3
	sigma, gradient := s.sigmaOr(m.Sigma), make([]float64, len(s.Mean))
	for k, rank := range CenteredRanks(fitness) {
		weight := rank / (float64(len(candidates)) * sigma)
		for i, x := range candidates[k] {
			gradient[i] += weight * (x - s.Mean[i])
		}
	}
	first, second, steps := s.Vector("first moment", 0), s.Vector("second moment", 0), float64(s.Generation+1)
	rate := cmp.Or(m.Rate, usualRate*sigma) * math.Sqrt(1-math.Pow(beta2, steps)) / (1 - math.Pow(beta1, steps))
	for i, g := range gradient {
		g = (g - orDefault(m.WeightDecay, usualDecay/sigma)*s.Mean[i]) / sigma // the stored moments are in the true gradient's units
		first[i], second[i] = beta1*first[i]+(1-beta1)*g, beta2*second[i]+(1-beta2)*g*g
		s.Mean[i] += rate * first[i] / (math.Sqrt(second[i]) + epsilon)
	}
}
