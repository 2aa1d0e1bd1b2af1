package es

import (
	"cmp"
	"math"
	"math/rand/v2"
)

// CEM is the cross-entropy method of Rubinstein 1999, with the constant noise of Szita and Lőrincz 2006.
// The next candidates are drawn with the mean and the variance of the fittest, the elite.
type CEM struct {
	// Sigma is the deviation at the start, by default the state's.
	Sigma float64
	// Elite is its share of the population, a fifth by default.
	Elite float64
	// Noise is a deviation whose square is added to each variance, so that the search
	// does not end too soon. It is a fifth of Sigma by default, and may be [Off].
	Noise float64
}

func (m CEM) deviations(s *State) []float64 {
	return s.Vector("deviations", s.sigmaOr(m.Sigma))
}

// Ask implements [Method].
func (m CEM) Ask(s *State, candidates [][]float64, rng *rand.Rand) {
	sample(candidates, s.Mean, m.deviations(s), rng)
}

// Tell implements [Method].
func (m CEM) Tell(s *State, candidates [][]float64, fitness []float64) {
	const fifth = 0.2
	size := max(1, min(math.Round(cmp.Or(m.Elite, fifth)*float64(len(fitness))), float64(len(fitness))))
	elite, deviations := Ranked(fitness)[:int(size)], m.deviations(s)
	noise := orDefault(m.Noise, fifth*s.sigmaOr(m.Sigma))
	for i := range s.Mean {
		var sum, squares float64
		for _, k := range elite {
			sum += candidates[k][i]
		}
		s.Mean[i] = sum / size
		for _, k := range elite {
			squares += (candidates[k][i] - s.Mean[i]) * (candidates[k][i] - s.Mean[i])
		}
		deviations[i] = math.Sqrt(squares/size + noise*noise)
	}
}
