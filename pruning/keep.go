package pruning

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// This file chooses edges by their scores, under a run's spread, floor and block.

var infinity = float32(math.Inf(1))

// Keep returns the plan that leaves n edges, or all if there are fewer: those with the highest scores.
// It follows the [Pruner]'s Spread, Floor and Block.
func (v *View) Keep(scores [][]float32, n int) (Plan, error) {
	kept, err := v.Top(scores, n)
	if err != nil {
		return Plan{}, err
	}
	var plan Plan
	for i, l := range v.Layers {
		plan.Edits = append(plan.Edits, graph.Edit{Layer: l.Name, Remove: marked(l.Wiring, kept[i], false)})
	}
	return plan, nil
}

// Top marks the edges that [View.Keep] would leave.
func (v *View) Top(scores [][]float32, n int) ([][]bool, error) {
	return v.top(lists.Map(v.Layers, present), scores, n)
}

// A pool is some edges of a layer to choose from: those of some wirings, one after another.
type pool struct {
	layer   *graph.Layer
	wirings []*graph.Wiring
}

func present(l *graph.Layer) pool { return pool{l, []*graph.Wiring{l.Wiring}} }

// with adds the edges of a wiring, which may be nil.
func (p pool) with(w *graph.Wiring) pool {
	if w != nil {
		p.wirings = append(slices.Clip(p.wirings), w)
	}
	return p
}

func (p pool) len() int { return lists.Sum(p.wirings, (*graph.Wiring).Len) }

// top marks the edges of some pools that have the highest scores, as many as cost n.
func (v *View) top(pools []pool, scores [][]float32, n int) ([][]bool, error) {
	if err := v.checkScores(pools, scores); err != nil {
		return nil, err
	}
	if v.Block.Keep > 0 {
		return v.ofAll(pools, v.Block.protected(pools, scores, v.Rand), n), nil
	}
	if !v.Block.isWhole() {
		return v.inShares(pools, scores, n)
	}
	all := v.Block.allTiles(pools)
	ranks := all.ranked(scores, v.Rand)
	chosen, err := v.inShares(pools, ranks, n)
	if err == nil {
		all.complete(ranks, chosen, n, lists.Map(pools, func(p pool) int { return v.Cost(p.layer) }))
	}
	return chosen, err
}

// inShares is top for single edges. Each layer gets its share or, without a spread, at least its floor.
func (v *View) inShares(pools []pool, scores [][]float32, n int) ([][]bool, error) {
	layers, counts := lists.Map(pools, func(p pool) *graph.Layer { return p.layer }), lists.Map(pools, pool.len)
	if v.Spread != nil {
		shares, err := v.Spread.Share(v.unit, n, layers, counts)
		return lists.Map(lists.Indices(len(shares)), func(i int) []bool { return graph.Top(scores[i], shares[i]) }), err
	}
	// These shares must not follow the edges that a layer has left, or each pruning would lower its floor.
	possible := lists.Map(layers, func(l *graph.Layer) int { return l.Wiring.Possible() })
	floors, err := graph.Spread(graph.ErdosRenyi).Share(v.unit, n, layers, possible)
	if err != nil {
		return nil, err
	}
	for i, share := range floors {
		floors[i] = min(counts[i], int(v.floor*float64(share)))
	}
	chosen := v.ofAll(pools, scores, n)
	if !slices.ContainsFunc(lists.Indices(len(pools)), func(i int) bool { return count(chosen[i]) < floors[i] }) {
		return chosen, nil
	}
	guarded := make([][]float32, len(scores))
	for i := range scores {
		guarded[i] = favored(scores[i], graph.Top(scores[i], floors[i]))
	}
	return v.ofAll(pools, guarded, n), nil
}

// favored returns a copy of some scores in which the marked ones are above all others.
func favored(scores []float32, marks []bool) []float32 {
	own := make([]float32, len(scores))
	for i, score := range scores {
		if own[i] = min(score, math.MaxFloat32); marks[i] {
			own[i] = infinity
		}
	}
	return own
}

// ofAll marks the highest scores of all pools, as many as cost at most n.
func (v *View) ofAll(pools []pool, scores [][]float32, n int) (chosen [][]bool) {
	joined := slices.Concat(scores...)
	choose := func(edges int) (cost int) {
		all := graph.Top(joined, edges)
		chosen = make([][]bool, len(pools))
		for i, p := range pools {
			chosen[i], all = all[:len(scores[i])], all[len(scores[i]):]
			cost += v.Cost(p.layer) * count(chosen[i])
		}
		return cost
	}
	if choose(n) > n {
		choose(sort.Search(min(n, len(joined)), func(edges int) bool { return choose(edges+1) > n }))
	}
	return chosen
}

// alone returns the view in which one layer's edges compete only with each other, and count as one each.
func (v *View) alone() *View {
	own := *v
	own.Spread, own.floor, own.unit, own.refuseTies = nil, 0, graph.Budget{}, false
	return &own
}

func count(marks []bool) (n int) {
	for _, isMarked := range marks {
		if isMarked {
			n++
		}
	}
	return n
}

func (v *View) checkScores(pools []pool, scores [][]float32) error {
	if len(scores) != len(pools) {
		return fmt.Errorf("there are scores for %d layers, want %d", len(scores), len(pools))
	}
	for i, p := range pools {
		own, name := scores[i], p.layer.Name
		if len(own) != p.len() {
			return fmt.Errorf("layer %q has %d scores, want one for each of its %d edges", name, len(own), p.len())
		}
		if slices.ContainsFunc(own, func(s float32) bool { return math.IsNaN(float64(s)) }) {
			return fmt.Errorf("layer %q has a score of NaN, want numbers", name)
		}
		if v.refuseTies && len(own) > 1 && slices.Min(own) == slices.Max(own) {
			return fmt.Errorf("all %d scores of layer %q are %v, so only their order would choose: want scores that differ",
				len(own), name, own[0])
		}
	}
	return nil
}

// marked returns the edges whose mark is as wanted.
func marked(w *graph.Wiring, marks []bool, want bool) (edges []graph.Edge) {
	for i, e := range w.All() {
		if marks[i] == want {
			edges = append(edges, e)
		}
	}
	return edges
}
