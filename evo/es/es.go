// Package es has evolution strategies, which maximize a function of a vector without its gradient.
//
// A [Method] is asked for candidates, and then told how fit they are. All that it
// remembers is in a [State], so any method can be stopped, saved and resumed.
//
// # Restarts
//
// Every ten generations, the center is scored on the training episodes. It has stalled if that score has not gained a
// further 2% for 40 generations, nor for as long as it took to get there, and is below the task's goal.
package es

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

// DefaultSigma is the deviation of the first candidates around the mean, unless the method or the state has one.
const DefaultSigma = 0.1

// Off switches off a setting whose zero value stands for a default.
const Off = -1

// A Method is an evolution strategy. It must keep all that changes in the state, and take all randomness from rng.
type Method interface {
	// Ask fills in the candidates, each as long as the mean.
	Ask(s *State, candidates [][]float64, rng *rand.Rand)
	// Tell moves the state, given the fitness of each of those candidates. Higher is better.
	Tell(s *State, candidates [][]float64, fitness []float64)
}

// A State is where a search stands. Start one with only its Mean.
type State struct {
	// Mean is the center of the search, and its result.
	Mean []float64 `json:"mean"`
	// Sigma, unless it is 0, is the deviation that suits the first candidates. A method's own goes before it.
	Sigma float64 `json:"sigma,omitempty"`
	// Generation counts the finished ones.
	Generation int `json:"generation"`
	// Memory holds what [State.Vector] and [State.Number] return.
	Memory map[string][]float64 `json:"memory,omitempty"`
}

// sigmaOr returns the first deviation, given a method's own or 0.
func (s *State) sigmaOr(own float64) float64 { return cmp.Or(own, s.Sigma, DefaultSigma) }

// Vector returns a named list with a number for each element of the mean, for a method to write to. At first all are start.
func (s *State) Vector(name string, start float64) []float64 {
	return s.recall(name, start, len(s.Mean))
}

// Number is [State.Vector] for a single number.
func (s *State) Number(name string, start float64) *float64 { return &s.recall(name, start, 1)[0] }

func (s *State) recall(name string, start float64, length int) []float64 {
	if s.Memory == nil {
		s.Memory = map[string][]float64{}
	}
	if _, ok := s.Memory[name]; !ok {
		s.Memory[name] = slices.Repeat([]float64{start}, length)
	}
	return s.Memory[name]
}

// Next returns the state one generation later, and leaves this one as it is. It asks a
// method for a population of candidates, has them scored, and tells it the fitness.
func (s *State) Next(m Method, population int, rng *rand.Rand, score func(candidates [][]float64) ([]float64, error)) (*State, error) {
	if population < 2 || len(s.Mean) == 0 {
		return nil, fmt.Errorf("there are %d candidates of %d numbers, want at least 2 of at least 1", population, len(s.Mean))
	}
	next := &State{Mean: slices.Clone(s.Mean), Sigma: s.Sigma, Generation: s.Generation, Memory: map[string][]float64{}}
	for name, values := range s.Memory {
		next.Memory[name] = slices.Clone(values)
	}
	candidates := slices.Collect(slices.Chunk(make([]float64, population*len(s.Mean)), len(s.Mean)))
	if err := next.checked(m, candidates, func() { m.Ask(next, candidates, rng) }); err != nil {
		return nil, err
	}
	fitness, err := score(candidates)
	if err != nil {
		return nil, err
	}
	if len(fitness) != population || !finite(fitness) {
		return nil, fmt.Errorf("there are %d values of fitness, want a finite one for each of the %d candidates", len(fitness), population)
	}
	if err := next.checked(m, nil, func() { m.Tell(next, candidates, fitness) }); err != nil {
		return nil, err
	}
	next.Generation++
	return next, nil
}

// checked calls a method, and makes sure of what it has written.
func (s *State) checked(m Method, candidates [][]float64, call func()) error {
	length := len(s.Mean)
	err := check.Safely(func() error {
		call()
		for _, v := range append([][]float64{s.Mean}, candidates...) {
			if len(v) != length || !finite(v) {
				return fmt.Errorf("the mean or a candidate is no longer %d finite numbers", length)
			}
		}
		for name, values := range s.Memory {
			if !finite(values) {
				return fmt.Errorf("its %q is NaN or infinite, want finite numbers", name)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("method %T: %w", m, err)
	}
	return nil
}

// finite reports whether all values are, even as float32.
func finite(values []float64) bool {
	for _, v := range values {
		if !(math.Abs(v) <= math.MaxFloat32) {
			return false
		}
	}
	return true
}

// Ranked returns the candidates' numbers, the fittest first, and of equal ones the earlier.
func Ranked(fitness []float64) []int {
	order := lists.Indices(len(fitness))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(fitness[b], fitness[a]), a-b) })
	return order
}

// CenteredRanks returns each candidate's rank, from -0.5 for the worst to 0.5 for the fittest. Equal ones share the mean of theirs.
func CenteredRanks(fitness []float64) []float64 {
	order, ranks := Ranked(fitness), make([]float64, len(fitness))
	for first, end := 0, 0; first < len(order); first = end {
		for end = first + 1; end < len(order) && fitness[order[end]] == fitness[order[first]]; {
			end++
		}
		for _, i := range order[first:end] {
			ranks[i] = 0.5 - float64(first+end-1)/2/float64(max(len(order)-1, 1))
		}
	}
	return ranks
}

// sample draws each candidate from a normal distribution.
func sample(candidates [][]float64, mean, deviations []float64, rng *rand.Rand) {
	for _, c := range candidates {
		for i := range c {
			c[i] = mean[i] + deviations[i]*rng.NormFloat64()
		}
	}
}

// sampleMirrored draws pairs of neighbors that lie opposite each other. An odd candidate is the mean.
func sampleMirrored(candidates [][]float64, mean, deviations []float64, rng *rand.Rand) {
	copy(candidates[len(candidates)-1], mean)
	for k := 0; k+1 < len(candidates); k += 2 {
		for i, m := range mean {
			step := deviations[i] * rng.NormFloat64()
			candidates[k][i], candidates[k+1][i] = m+step, m-step
		}
	}
}

// orDefault returns a setting, its default for 0, or 0 for [Off].
func orDefault(value, standard float64) float64 { return max(cmp.Or(value, standard), 0) }
