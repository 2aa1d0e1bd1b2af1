package seed

import (
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// Sample returns min(k, n) different numbers below n, in ascending order, every
// such set being equally likely. Its cost follows k.
func Sample(n, k int, rng *rand.Rand) []int {
	k = max(0, k)
	if k >= n {
		return lists.Indices(max(n, 0))
	}
	chosen := make([]int, 0, k)
	if k > n/8 {
		for i := 0; len(chosen) < k; i++ {
			if rng.IntN(n-i) < k-len(chosen) {
				chosen = append(chosen, i)
			}
		}
		return chosen
	}
	for len(chosen) < k {
		for len(chosen) < k {
			chosen = append(chosen, rng.IntN(n))
		}
		slices.Sort(chosen)
		chosen = slices.Compact(chosen)
	}
	return chosen
}
