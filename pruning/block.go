package pruning

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Block cuts each layer's matrix into tiles of some targets by some sources, counted from the first. In a convolution,
// the sources of a tile are input channels, at one place of the filter. The zero value leaves each edge to itself.
type Block struct {
	Targets, Sources int
	// Keep is the number of edges that each tile is left with, which decides the budget. If it is 0,
	// the edges of a tile stay or go together, by the mean of their scores.
	Keep int
}

// ParseBlock reads such as "4x1", for whole tiles of four targets by one source, or "2:4", for 2 of each 4 sources.
func ParseBlock(text string) (b Block, err error) {
	if strings.Contains(text, ":") {
		b.Targets = 1
		_, err = fmt.Sscanf(text, "%d:%d", &b.Keep, &b.Sources)
	} else {
		_, err = fmt.Sscanf(strings.ToLower(text), "%dx%d", &b.Targets, &b.Sources)
	}
	if err != nil || !strings.EqualFold(text, b.String()) || b.check() != nil || b.size() < 2 {
		return Block{}, fmt.Errorf("the block is %q, want targets by sources such as 4x1, or some of more sources such as 2:4", text)
	}
	return b, nil
}

func (b Block) String() string {
	switch {
	case b.Keep == 0:
		return fmt.Sprintf("%dx%d", b.Targets, b.Sources)
	case b.Targets == 1:
		return fmt.Sprintf("%d:%d", b.Keep, b.Sources)
	}
	return fmt.Sprintf("%d of %dx%d", b.Keep, b.Targets, b.Sources)
}

func (b Block) size() int     { return b.Targets * b.Sources }
func (b Block) isWhole() bool { return b.Keep == 0 && b.size() > 1 }

func (b Block) check() error {
	const longest = 1 << 15
	if b != (Block{}) && (min(b.Targets, b.Sources) < 1 || max(b.Targets, b.Sources) > longest || b.Keep < 0 || b.Keep >= b.size()) {
		return fmt.Errorf("the block is %v, want sides of 1 to %d, and fewer edges to keep than it has", b, longest)
	}
	return nil
}

// column returns the number of the tiles that a source of a layer is in.
func (b Block) column(l *graph.Layer, source int) int {
	taps := max(l.Kernel[0]*l.Kernel[1], 1)
	return source/taps/max(b.Sources, 1)*taps + source%taps
}

// tiles returns, for each tile that a pool has edges in, their places in the pool.
func (b Block) tiles(p pool) (tiles [][]int) {
	sources := p.layer.Wiring.Sources()
	columns := lists.Map(lists.Indices(sources), func(source int) int { return b.column(p.layer, source) })
	numbers := make([]int, 0, p.len())
	for _, w := range p.wirings {
		for _, e := range w.All() {
			numbers = append(numbers, e.Target/b.Targets*sources+columns[e.Source])
		}
	}
	places, first := lists.Ascending(numbers), 0
	for end := 1; end <= len(places); end++ {
		if end == len(places) || numbers[places[end]] != numbers[places[first]] {
			tiles, first = append(tiles, places[first:end]), end
		}
	}
	return tiles
}

// budget returns the edges that are left if each tile keeps its number.
func (b Block) budget(layers []*graph.Layer) int {
	return lists.Sum(layers, func(l *graph.Layer) int {
		return lists.Sum(b.tiles(present(l)), func(tile []int) int { return min(len(tile), b.Keep) })
	})
}

// protected returns the scores with the edges that each tile keeps above all others.
func (b Block) protected(pools []pool, scores [][]float32, random *rand.Rand) [][]float32 {
	return lists.Map(lists.Indices(len(pools)), func(i int) []float32 {
		kept := make([]bool, len(scores[i]))
		for _, tile := range b.tiles(pools[i]) {
			random.Shuffle(len(tile), func(j, k int) { tile[j], tile[k] = tile[k], tile[j] })
			for _, place := range descending(tile, scores[i])[:min(len(tile), b.Keep)] {
				kept[place] = true
			}
		}
		return favored(scores[i], kept)
	})
}

// A tile is some places in a pool.
type tile struct {
	pool   int
	places []int
}

// A tiling is the tiles of some pools.
type tiling []tile

func (b Block) allTiles(pools []pool) (all tiling) {
	for i, p := range pools {
		for _, places := range b.tiles(p) {
			all = append(all, tile{i, places})
		}
	}
	return all
}

// ranked gives each edge the rank of its tile among those of all pools, by the mean of their scores.
func (all tiling) ranked(scores [][]float32, random *rand.Rand) [][]float32 {
	means := lists.Map(all, func(t tile) float32 {
		return float32(lists.Sum(t.places, func(place int) float64 { return float64(scores[t.pool][place]) }) / float64(len(t.places)))
	})
	ranks := lists.Map(scores, slices.Clone)
	for rank, k := range descending(random.Perm(len(all)), means) {
		for _, place := range all[k].places {
			ranks[all[k].pool][place] = -float32(rank)
		}
	}
	return ranks
}

// complete takes back the tiles that are chosen in part. It then adds the best ones that n still has room for, by the
// cost of an edge in each pool.
func (all tiling) complete(ranks [][]float32, chosen [][]bool, n int, costs []int) {
	costOf := func(t tile) int { return len(t.places) * costs[t.pool] }
	mark := func(t tile, isChosen bool) {
		for _, place := range t.places {
			chosen[t.pool][place] = isChosen
		}
	}
	var cut, others []tile
	for _, t := range all {
		switch count(lists.Pick(chosen[t.pool], t.places)) {
		case len(t.places):
			n -= costOf(t)
		case 0:
			others = append(others, t)
		default:
			mark(t, false)
			cut = append(cut, t)
		}
	}
	for _, tiles := range [][]tile{cut, others} {
		for _, k := range descending(lists.Indices(len(tiles)), lists.Map(tiles, func(t tile) float32 { return ranks[t.pool][t.places[0]] })) {
			if costOf(tiles[k]) <= n {
				n -= costOf(tiles[k])
				mark(tiles[k], true)
			}
		}
	}
}

// checkEdit refuses one that leaves a tile with only some of the edges that it had, or gives it only some new ones.
func (b Block) checkEdit(before, after *graph.Layer) error {
	if !b.isWhole() || before.Wiring == after.Wiring || before.Dormant != nil {
		return nil
	}
	edges, taps := after.Wiring.Edges(), max(after.Kernel[0]*after.Kernel[1], 1)
	for _, tile := range b.tiles(present(after).with(before.Wiring)) {
		left, _ := slices.BinarySearch(tile, len(edges))
		if left == 0 || 2*left == len(tile) {
			continue
		}
		e := edges[tile[0]]
		targets := min(b.Targets, after.Wiring.Targets()-e.Target/b.Targets*b.Targets)
		sources := min(b.Sources, after.Wiring.Sources()/taps-e.Source/taps/b.Sources*b.Sources)
		if left != targets*sources {
			return fmt.Errorf("the plan leaves %d edges in the block of edge %v in layer %q, want whole blocks of %v, "+
				"as View.Keep and View.Top choose them", left, e, after.Name, b)
		}
	}
	return nil
}

// checkKept returns an error if a tile has more edges than it is to keep.
func (b Block) checkKept(layers []*graph.Layer) error {
	for _, l := range layers {
		if b.Keep > 0 && b.budget([]*graph.Layer{l}) < l.Wiring.Len() {
			return fmt.Errorf("missed the pattern %v in layer %q: want a strategy that chooses with View.Keep or View.Top", b, l.Name)
		}
	}
	return nil
}
