package samples

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// This file keeps the shares of the classes where rows go by groups of copies.

// fold returns one of some equal parts of the rows, each with the same share of each class.
// Sequences with a target for each step go by whole series.
func (p splitter) fold(fold, folds int) (drawn []int, err error) {
	all := lists.Indices(p.set.Len())
	groups, unit := lists.Map(all, func(i int) []int { return []int{i} }), "different rows"
	if p.set.EveryStep() {
		groups, unit = p.set.bySeries(all), "series"
	}
	if len(groups) < folds {
		return nil, fmt.Errorf("there are %d folds, want at most the %d %s", folds, len(groups), unit)
	}
	labels := lists.Map(groups, func(group []int) []int { return lists.Flat(group, func(i int) []int { return p.labels[i] }) })
	order := seed.Stream(0, "folds").Perm(len(groups))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(len(labels[b])-len(labels[a]), labels[a][0]-labels[b][0]) })
	// Each group, the largest first, goes to the part that has the fewest rows of its classes.
	parts, sizes, counts := lists.Indices(folds), make([]int, folds), map[[2]int]int{}
	for rank, g := range order {
		alike := func(part int) int {
			return lists.Sum(labels[g], func(label int) int { return counts[[2]int{part, label}] })
		}
		part := rank // so that none stays empty
		if rank >= folds {
			part = slices.MinFunc(parts, func(a, b int) int { return cmp.Or(alike(a)-alike(b), sizes[a]-sizes[b]) })
		}
		for _, label := range labels[g] {
			counts[[2]int{part, label}]++
		}
		if sizes[part] += len(labels[g]); part == fold {
			drawn = append(drawn, groups[g]...)
		}
	}
	return drawn, nil
}

// balance corrects a draw from some rows, in which each counted once, so that each class has its share with the copies too.
func (p splitter) balance(rows []int, r role, share float64, randomSeed uint64) {
	all, lacking, hasCopies := map[int]int{}, map[int]int{}, false
	for _, i := range rows {
		hasCopies = hasCopies || len(p.labels[i]) > 1
		for _, label := range p.labels[i] {
			if all[label]++; p.roles[i] == r {
				lacking[label]--
			}
		}
	}
	passed := 0
	for _, label := range slices.Sorted(maps.Keys(all)) {
		lacking[label] += portion(share, passed+all[label]) - portion(share, passed)
		passed += all[label]
	}
	if !hasCopies || p.set.EveryStep() || portion(share, passed) == 0 {
		return
	}
	for _, i := range lists.Pick(rows, seed.Stream(randomSeed, "balance").Perm(len(rows))) {
		switch label, copies := p.labels[i][0], len(p.labels[i]); {
		case slices.Min(p.labels[i]) != slices.Max(p.labels[i]):
		case p.roles[i] == r && lacking[label] <= -copies:
			p.roles[i], lacking[label] = unmet, lacking[label]+copies
		case p.roles[i] != r && lacking[label] >= copies:
			p.roles[i], lacking[label] = r, lacking[label]-copies
		}
	}
}
