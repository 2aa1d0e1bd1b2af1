package es

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// DefaultRate is the learning rate of [OpenES].
const DefaultRate = 0.03

// OpenES is the strategy of Salimans et al. 2017. It estimates a gradient from the ranks
// of mirrored pairs of candidates, and follows it with Adam.
type OpenES struct {
	// Sigma is the candidates' deviation, [DefaultSigma] by default. It stays as it is.
	Sigma float64
	// Rate is [DefaultRate] by default.
	Rate float64
	// WeightDecay times the mean is subtracted from the gradient. It is 0.005 by default, and may be [Off].
	WeightDecay float64
}

// Ask implements [Method].
func (m OpenES) Ask(s *State, candidates [][]float64, rng *rand.Rand) {
	sampleMirrored(candidates, s.Mean, slices.Repeat([]float64{cmp.Or(m.Sigma, DefaultSigma)}, len(s.Mean)), rng)
}

// Tell implements [Method].
func (m OpenES) Tell(s *State, candidates [][]float64, fitness []float64) {
	const beta1, beta2, epsilon, usualDecay = 0.9, 0.999, 1e-8, 0.005
	sigma, gradient := cmp.Or(m.Sigma, DefaultSigma), make([]float64, len(s.Mean))
	for k, rank := range CenteredRanks(fitness) {
		weight := rank / (float64(len(candidates)) * sigma * sigma)
		for i, x := range candidates[k] {
			gradient[i] += weight * (x - s.Mean[i])
		}
	}
	first, second, steps := s.Vector("first moment", 0), s.Vector("second moment", 0), float64(s.Generation+1)
	rate := cmp.Or(m.Rate, DefaultRate) * math.Sqrt(1-math.Pow(beta2, steps)) / (1 - math.Pow(beta1, steps))
	for i, g := range gradient {
		g -= orDefault(m.WeightDecay, usualDecay) * s.Mean[i]
		first[i], second[i] = beta1*first[i]+(1-beta1)*g, beta2*second[i]+(1-beta2)*g*g
		s.Mean[i] += rate * first[i] / (math.Sqrt(second[i]) + epsilon)
	}
}
