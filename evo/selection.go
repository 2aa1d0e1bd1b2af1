package evo

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Selection returns, for each agent of the next generation, the number of the
// present one that it starts as a copy of. All randomness must come from rng.
type Selection interface {
	Select(fitness []float64, rng *rand.Rand) (parents []int)
}

// BetterHalf is the paper's [Selection]. The better half stays, and of equal agents
// the first. The others are replaced by children of parents drawn in proportion
// to their fitness above that half's worst, with no parent's chance above 10%.
// Among fewer than ten parents, or equal ones, the chances are even.
type BetterHalf struct{}

// Select implements [Selection].
func (BetterHalf) Select(fitness []float64, rng *rand.Rand) []int {
	parents, half := es.Ranked(fitness), (len(fitness)+1)/2
	worst := fitness[parents[half-1]]
	shares := lists.Map(parents[:half], func(i int) float64 { return fitness[i] - worst + 1e-6 })
	// The shares fall. Cap the first ones until the next fits under the cap.
	most, rest := max(0.1, 1/float64(half)), make([]float64, half+1)
	for i := half - 1; i >= 0; i-- {
		rest[i] = rest[i+1] + shares[i]
	}
	capped := 0
	for capped < half-1 && shares[capped]/rest[capped]*(1-most*float64(capped)) > most {
		capped++
	}
	floats.Scale((1-most*float64(capped))/rest[capped], shares[capped:])
	copy(shares, slices.Repeat([]float64{most}, capped))
	floats.CumSum(shares, shares)
	for i := half; i < len(parents); i++ {
		drawn, _ := slices.BinarySearch(shares, rng.Float64()*shares[half-1])
		parents[i] = parents[min(drawn, half-1)]
	}
	return parents
}
