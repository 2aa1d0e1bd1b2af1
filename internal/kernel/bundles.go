package kernel

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

const (
	// bundleRows is the number of rows that may share the loads of their sources, as those of a block of 4 × 1 do.
	bundleRows = 4
	// bundleFrom is the share of their columns that those rows must fill.
	bundleFrom = 0.6
	// noEdge stands for a weight of zero.
	noEdge = -1
)

// A term is an edge as the strip kernels see it: the offsets of the strips that it joins.
type term struct {
	block    int // terms of one block work on strips that fit the L1 cache together
	dst, src uint32
	edge     int32
}

// A bundle is some rows that are computed together: one, or [bundleRows].
type bundle struct {
	targets, sources []uint32
	// edges has that of each target for one source after another.
	edges []int32
}

// byRow sorts terms, and returns the rows of each block.
func byRow(terms []term) (blocks [][]bundle) {
	lists.SortBy(terms, func(t term) int { return int(t.src) })
	lists.SortBy(terms, func(t term) int { return int(t.dst) })
	lists.SortBy(terms, func(t term) int { return t.block })
	sources, edges := lists.Map(terms, func(t term) uint32 { return t.src }), lists.Map(terms, func(t term) int32 { return t.edge })
	for first, i := 0, 1; i <= len(terms); i++ {
		if i < len(terms) && terms[i].block == terms[first].block && terms[i].dst == terms[first].dst {
			continue
		}
		if first == 0 || terms[first].block != terms[first-1].block {
			blocks = append(blocks, nil)
		}
		row := bundle{[]uint32{terms[first].dst}, sources[first:i], edges[first:i]}
		blocks[len(blocks)-1], first = append(blocks[len(blocks)-1], row), i
	}
	return blocks
}

// byWholeRow is byRow for so many rows at some pitch, all of which are in the first block and in the last.
func byWholeRow(terms []term, rows, pitch int) [][]bundle {
	blocks := byRow(terms)
	if blocks == nil {
		blocks = [][]bundle{nil}
	}
	for _, i := range slices.Compact([]int{0, len(blocks) - 1}) {
		all := lists.Map(lists.Indices(rows), func(r int) bundle { return bundle{targets: []uint32{uint32(r * pitch)}} })
		for _, row := range blocks[i] {
			all[int(row.targets[0])/pitch] = row
		}
		blocks[i] = all
	}
	return blocks
}

// bundled joins the neighbors among some rows that have enough of their sources in common.
// The others go by length, so that the processor foresees where each ends.
func bundled(rows []bundle) (singles, bundles []bundle) {
	for len(rows) > 0 {
		if len(rows) >= bundleRows {
			if b, ok := joined(rows[:bundleRows]); ok {
				bundles, rows = append(bundles, b), rows[bundleRows:]
				continue
			}
		}
		singles, rows = append(singles, rows[0]), rows[1:]
	}
	byLength(singles)
	return singles, bundles
}

func byLength(rows []bundle) { lists.SortBy(rows, func(b bundle) int { return -len(b.sources) }) }

// joined returns some single rows as one bundle, unless that would have too many weights of zero.
func joined(rows []bundle) (b bundle, ok bool) {
	var next [bundleRows]int
	terms := lists.Sum(rows, func(row bundle) int { return len(row.sources) })
	// Where a first few sources are hardly shared, it is not worth the time to go through all.
	const trial = 32
	for done := 0; done < terms; {
		source := uint32(math.MaxUint32)
		for i, row := range rows {
			if next[i] < len(row.sources) {
				source = min(source, row.sources[next[i]])
			}
		}
		b.sources = append(b.sources, source)
		for i, row := range rows {
			b.edges = append(b.edges, noEdge)
			if next[i] < len(row.sources) && row.sources[next[i]] == source {
				b.edges[len(b.edges)-1] = row.edges[next[i]]
				next[i]++
				done++
			}
		}
		if len(b.sources) == trial && done < trial*bundleRows*2/5 {
			return b, false
		}
	}
	b.targets = lists.Map(rows, func(row bundle) uint32 { return row.targets[0] })
	return b, float64(terms) >= bundleFrom*float64(len(b.edges))
}

// reach returns the greatest offset of a target and of a source.
func reach(blocks [][]bundle) (dst, src int) {
	for _, row := range slices.Concat(blocks...) {
		dst = max(dst, int(row.targets[0]))
		if len(row.sources) > 0 {
			src = max(src, int(row.sources[len(row.sources)-1]))
		}
	}
	return dst, src
}
