package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/seed"
)

// Random returns a wiring with exactly the given number of edges, every such
// wiring being equally likely. Its cost follows the edges.
func Random(sources, targets, edges int, rng *rand.Rand) (*Wiring, error) {
	if err := checkRoom(sources, targets, edges); err != nil {
		return nil, err
	}
	w := &Wiring{sources, make([]int32, targets+1), make([]int32, 0, edges)}
	for _, cell := range Sample(sources*targets, edges, rng) {
		w.add(Edge{cell % sources, cell / sources})
	}
	w.finish()
	return w, nil
}

// Balanced is like [Random], but the targets' in-degrees differ by one at most.
// So no target is left without input while another has several.
func Balanced(sources, targets, edges int, rng *rand.Rand) (*Wiring, error) {
	if err := checkRoom(sources, targets, edges); err != nil {
		return nil, err
	}
	degrees := slices.Repeat([]int{edges / targets}, targets)
	for _, t := range Sample(targets, edges%targets, rng) {
		degrees[t]++
	}
	start, source := []int32{0}, make([]int32, 0, edges)
	for _, degree := range degrees {
		for _, s := range Sample(sources, degree, rng) {
			source = append(source, int32(s))
		}
		start = append(start, int32(len(source)))
	}
	return FromRows(sources, start, source)
}

// Absent returns n of the edges that the wiring lacks, chosen at random, or all
// of them if there are no more. Its cost follows n and the edges.
func (w *Wiring) Absent(n int, rng *rand.Rand) *Wiring {
	ranks := Sample(w.Possible()-w.Len(), min(n, limit.Edges), rng)
	absent, k := newEmpty(w.sources, w.Targets()), 0
	absent.source = make([]int32, len(ranks))
	for t := range w.Targets() {
		before, present, skipped := t*w.sources-int(w.start[t]), w.into(t), 0 // absent edges before this target's
		for ; k < len(ranks) && ranks[k]-before < w.sources-len(present); k++ {
			for skipped < len(present) && int(present[skipped]) <= ranks[k]-before+skipped {
				skipped++
			}
			absent.source[k] = int32(ranks[k] - before + skipped)
		}
		absent.start[t+1] = int32(k)
	}
	return absent
}

func checkRoom(sources, targets, edges int) error {
	if err := checkSize(sources, targets, edges); err != nil {
		return err
	}
	if edges > sources*targets {
		return fmt.Errorf("%d edges do not fit between %d sources and %d targets, want at most %d",
			edges, sources, targets, sources*targets)
	}
	return nil
}

// Sample returns min(k, n) different numbers below n, in ascending order, every
// such set being equally likely. Its cost follows k.
func Sample(n, k int, rng *rand.Rand) []int { return seed.Sample(n, k, rng) }
