package main

import (
	"math/rand/v2"

	"github.com/coppice-ml/coppice/evo/es"
)

// A climber moves to its fittest candidate, in ever smaller steps.
type climber struct{ Sigma float64 }

func (c climber) Ask(s *es.State, candidates [][]float64, rng *rand.Rand) {
	step := *s.Number("step", c.Sigma)
	for _, x := range candidates {
		for i, mean := range s.Mean {
			x[i] = mean + step*rng.NormFloat64()
		}
	}
}

func (c climber) Tell(s *es.State, candidates [][]float64, fitness []float64) {
	copy(s.Mean, candidates[es.Ranked(fitness)[0]])
	*s.Number("step", c.Sigma) *= 0.99
}
