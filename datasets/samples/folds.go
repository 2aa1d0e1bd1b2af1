package samples

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// fold returns one of some equal parts of a set's samples, each with the same share of each class.
// Sequences with a target for each step go by whole series.
func (s *Set) fold(fold, folds int) ([]int, error) {
	groups, unit := lists.Map(lists.Indices(s.Len()), func(i int) []int { return []int{i} }), "different rows"
	if s.EveryStep() {
		groups, unit = s.bySeries(lists.Indices(s.Len())), "series"
	}
	if len(groups) < folds {
		return nil, fmt.Errorf("there are %d folds, want at most the %d %s", folds, len(groups), unit)
	}
	groups = lists.Pick(groups, seed.Stream(0, "folds").Perm(len(groups)))
	slices.SortStableFunc(groups, func(a, b []int) int { return s.Label(a[0]) - s.Label(b[0]) })
	var drawn []int
	for rank := fold; rank < len(groups); rank += folds {
		drawn = append(drawn, groups[rank]...)
	}
	return drawn, nil
}
