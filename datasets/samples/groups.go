package samples

import (
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// WithIDs returns the set with an id for each sample in one of a schema's Groups.
func (s *Set) WithIDs(column string, ids []string) *Set {
	sums := make([]uint64, slices.Max(s.rows)+1)
	for i, id := range ids {
		sums[s.rows[i]] = checksum([]byte(column + "\x00" + id))
	}
	own := *s
	own.ids = map[string][]uint64{column: sums}
	maps.Copy(own.ids, s.ids)
	return &own
}

// eachID passes the checksum of each id of each sample.
func (s *Set) eachID(do func(sample int, id uint64)) {
	for _, sums := range s.ids {
		for i, row := range s.rows {
			do(i, sums[row])
		}
	}
}

// groupsOf returns for each row the first of those that must stay in one part of a split with it: its copies, each of
// which names their first, and the rows that share one of its ids.
func (d *Data) groupsOf(set *Set, copies []int) ([]int, error) {
	g := grouping(slices.Clone(copies))
	if repeats := len(g) - g.count(); repeats > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("%d rows repeat the features of another, and stay in one part of the split with it", repeats))
	}
	for _, name := range slices.Sorted(maps.Keys(set.ids)) {
		before, firsts := g.count(), map[uint64]int{}
		for row, id := range lists.Pick(set.ids[name], set.rows) {
			if first, isKnown := firsts[id]; isKnown {
				g.join(first, row)
			} else {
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
