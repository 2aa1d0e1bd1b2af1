// Package seed derives independent random streams from one seed.
package seed

import (
	"hash/fnv"
	"math/rand/v2"
)

// Stream returns the random stream that belongs to a seed, a purpose and
// counters such as the epoch. Because a stream is a function of these alone, a
// resumed run needs no saved generator, and threads need share none.
func Stream(seed uint64, purpose string, counters ...int) *rand.Rand {
	return rand.New(Source(seed, purpose, counters...))
}

// Source returns the generator behind [Stream], for loops that need raw bits.
func Source(seed uint64, purpose string, counters ...int) *rand.PCG {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	key := mix(mix(seed) ^ h.Sum64())
	for _, c := range counters {
		key = mix(key + uint64(c))
	}
	return rand.NewPCG(key, mix(key))
}

// mix is the output function of SplitMix64. Close inputs give unrelated outputs.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
