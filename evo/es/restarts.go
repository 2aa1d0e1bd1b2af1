package es

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// Restarts gives a method several tries, for a function with deceptive optima. Each starts anew from the
// first mean. After the last, the search goes on from the try whose candidates were the fittest toward its end.
type Restarts struct {
	Method Method
	// Length is the number of generations of each of the Tries.
	Tries, Length int
}

// The prefixes of what Restarts keeps in a state's memory, beside what the method does.
const ofRestarts, ofBestTry = "restarts/", "restarts/best/"

// inner returns the state as the method is to see it, which counts the generations of its own try.
func (r Restarts) inner(s *State) *State {
	if _, ok := s.Memory[ofRestarts+"start"]; !ok {
		copy(s.Vector(ofRestarts+"start", 0), s.Mean)
	}
	length := max(r.Length, 1)
	earlierTries := max(0, min(s.Generation/length, r.Tries-1))
	return &State{Mean: s.Mean, Sigma: s.Sigma, Generation: s.Generation - earlierTries*length, Memory: s.Memory}
}

// Ask implements [Method].
func (r Restarts) Ask(s *State, candidates [][]float64, rng *rand.Rand) {
	r.Method.Ask(r.inner(s), candidates, rng)
}

// Tell implements [Method].
func (r Restarts) Tell(s *State, candidates [][]float64, fitness []float64) {
	const judged = 10 // the part of a try, at its end, that counts
	inner := r.inner(s)
	r.Method.Tell(inner, candidates, fitness)
	s.Mean = inner.Mean
	left := r.Length - 1 - inner.Generation
	if left < 0 || left*judged >= r.Length {
		return
	}
	if *s.Number(ofRestarts+"sum", 0) += stat.Mean(fitness, nil); left == 0 {
		r.endTry(s)
	}
}

func (r Restarts) endTry(s *State) {
	sum, own := s.Number(ofRestarts+"sum", 0), maps.Clone(s.Memory)
	maps.DeleteFunc(own, func(name string, _ []float64) bool { return strings.HasPrefix(name, ofRestarts) })
	best := s.Number(ofRestarts+"best sum", *sum)
	for name, values := range own {
		if delete(s.Memory, name); *sum >= *best {
			s.Memory[ofBestTry+name] = values
		}
	}
	if *sum >= *best {
		*best, s.Memory[ofRestarts+"best mean"] = *sum, slices.Clone(s.Mean)
	}
	if *sum = 0; s.Generation+1 < r.Tries*r.Length {
		copy(s.Mean, s.Memory[ofRestarts+"start"])
		return
	}
	copy(s.Mean, s.Memory[ofRestarts+"best mean"])
	for name, values := range maps.Clone(s.Memory) {
		if name, ok := strings.CutPrefix(name, ofBestTry); ok {
			s.Memory[name] = slices.Clone(values)
		}
	}
}
