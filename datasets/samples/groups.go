package samples

import (
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// groupsOf returns for each row the first of those that must stay in one part of a split with it: its copies, each of
// which names their first, and the rows that share one of its ids.
func (d *Data) groupsOf(copies []int, ids map[string][]string) ([]int, error) {
	g := grouping(slices.Clone(copies))
	if repeats := len(g) - g.count(); repeats > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("%d rows repeat the features of another, and stay in one part of the split with it", repeats))
	}
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		before, firsts := g.count(), map[string]int{}
		for row, id := range ids[name] {
			if first, isKnown := firsts[id]; isKnown {
				g.join(first, row)
			} else if id != "" {
				firsts[id] = row
			}
		}
		const fewest = 3 // to train, validate and test on
		switch groups := g.count(); {
		case groups == before:
		case groups < fewest:
			return nil, fmt.Errorf("the rows that share the id %q, or their features, form only %d groups: "+
				"want %d or more to hold some out, or --ignore for that column", name, groups, fewest)
		default:
			d.Notes = append(d.Notes, fmt.Sprintf("rows that share the id %q stay in one part of the split, which leaves %d groups", name, groups))
		}
	}
	return lists.Map(lists.Indices(len(g)), g.first), nil
}

// A grouping has for each row an earlier one of its group, or for the first itself.
type grouping []int

func (g grouping) first(row int) int {
	for g[row] != row {
		row, g[row] = g[row], g[g[row]]
	}
	return row
}

func (g grouping) join(a, b int) {
	a, b = g.first(a), g.first(b)
	g[max(a, b)] = min(a, b)
}

func (g grouping) count() (groups int) {
	for row, earlier := range g {
		if row == earlier {
			groups++
		}
	}
	return groups
}
