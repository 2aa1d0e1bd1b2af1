package main

import (
	"math"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/evo"
)

// echo asks an agent to repeat a tone.
type echo struct{}

func (echo) Task() evo.Task {
	return evo.Task{Name: "echo", Inputs: []string{"tone"}, Outputs: []string{"voice"}, Steps: 20, Training: 5, Validation: 5}
}

func (echo) Episode(number int) evo.Episode { return &song{tone: float32(number + 1)} }

type song struct {
	tone   float32
	missed float64
}

func (s *song) Observe(inputs []float32) { inputs[0] = s.tone }
func (s *song) Score() float64           { return -s.missed }

func (s *song) Act(outputs []float32) (done bool, err error) {
	s.missed += math.Abs(float64(outputs[0] - s.tone))
	return false, nil
}

// flip changes the sign of one weight.
type flip struct{}

func (flip) Mutate(a *evo.Agent, rng *rand.Rand) { a.Weights[rng.IntN(len(a.Weights))] *= -1 }

// duels makes each child a copy of the fitter of two agents.
type duels struct{}

func (duels) Select(fitness []float64, rng *rand.Rand) (parents []int) {
	for range fitness {
		a, b := rng.IntN(len(fitness)), rng.IntN(len(fitness))
		if fitness[b] > fitness[a] {
			a = b
		}
		parents = append(parents, a)
	}
	return parents
}
