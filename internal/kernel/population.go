package kernel

import (
	"math"
	"slices"
	"unsafe"
)

// Group is the number of episodes that a [Population] runs side by side.
const Group = 5

// Episodes holds one neuron's value in each episode of a group, for each of Width agents.
type Episodes = [Group]Lanes

// RowBlock is the number of rows that share each load of a source, if they fill the share sharedFrom of their columns.
const RowBlock = 3

const sharedFrom = 0.6

// MaxSources bounds the sources of a [Population].
const MaxSources = MaxNeurons / Group

// A Population is the structure of Width small networks with the same edges and
// with weights of their own, one network in each lane.
//
// Its rows are in blocks, and a block has a weight for each of its rows and each source of any of them.
// Where rows have sources in common, a block is several, which spares loads. Otherwise it is one.
type Population struct {
	rows, cols int
	height     int      // of a block
	counts     []uint32 // of each block's sources
	offsets    []uint32 // of those, in units of 8 bytes
}

// NewPopulation returns the population whose row r has edges from the neurons
// sources[r], ascending by rank. For each of its weights it returns the edge, as a row and
// a place in that row, or as row -1 for a weight that must be zero.
func NewPopulation(sources [][]int, rank []int) (p *Population, edges [][2]int) {
	p, edges = newPopulation(sources, rank, RowBlock)
	if float64(len(slices.Concat(sources...))) >= sharedFrom*float64(len(edges)) {
		return p, edges
	}
	return newPopulation(sources, rank, 1)
}

func newPopulation(sources [][]int, rank []int, height int) (p *Population, edges [][2]int) {
	p = &Population{rows: roundUp(len(sources), height), cols: len(rank), height: height}
	require(p.cols <= MaxSources, "a population has too many neurons")
	byRank := func(a, b int) int { return rank[a] - rank[b] }
	for first := 0; first < len(sources); first += height {
		block := sources[first:min(first+height, len(sources))]
		all := slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(block...)), byRank))
		p.counts = append(p.counts, uint32(len(all)))
		for _, s := range all {
			require(0 <= s && s < p.cols, "a population's source is out of range")
			p.offsets, edges = append(p.offsets, uint32(s)*Group*offsetScale), append(edges, slices.Repeat([][2]int{{-1}}, height)...)
			for r, row := range block {
				if i, found := slices.BinarySearchFunc(row, s, byRank); found {
					edges[len(edges)-height+r] = [2]int{first + r, i}
				}
			}
		}
	}
	return p, edges
}

// Rows returns the number of rows, with those that fill up the last block.
func (p *Population) Rows() int { return p.rows }

// Mul sets y to W x + bias, kept from a floor up to [Cap], and adds it to the sums. y must not overlap x.
func (p *Population) Mul(y, x []Episodes, weights []Lanes, bias []float32, floor float32, sums *Episodes) {
	require(len(y) == p.rows && len(bias) == p.rows && len(x) >= p.cols && len(weights) == p.height*len(p.offsets),
		"a population's operands do not fit it")
	active.learning().lanewise(y, x, weights, bias, p.offsets, p.counts, p.height, sums, floor, Cap)
}

// lanewisePlain is Population.Mul with the sums clamped from low to high. The height is 1 or RowBlock.
func lanewisePlain(y, x []Episodes, w []Lanes, bias []float32, offsets, counts []uint32, height int, activity *Episodes, low, high float32) {
	for block, count := range counts {
		for i := range height * Group {
			r, g := i/Group, i%Group
			row := block*height + r
			sum := startRow(nil, bias, row)
			for e, offset := range offsets[:count] {
				weights, values := &w[e*height+r], &x[offset/(Group*offsetScale)][g]
				for k := range sum {
					sum[k] += weights[k] * values[k]
				}
			}
			for k, v := range &sum {
				y[row][g][k] = flush(min(max(v, low), high))
				activity[g][k] += y[row][g][k]
			}
		}
		w, offsets = w[int(count)*height:], offsets[count:]
	}
}

func addMagnitudesPlain(sums *Episodes, x []Episodes) {
	for i := range x {
		for k, v := range Floats(x[i][:]) {
			sums[k/Width][k%Width] += math.Float32frombits(math.Float32bits(v) &^ (1 << 31))
		}
	}
}

// AddMagnitudes adds those of some neurons to the sums.
func AddMagnitudes(sums *Episodes, x []Episodes) { active.learning().addMagnitudes(sums, x) }

// LanesOf returns the memory of some neurons, of which there must be one or more, as lanes.
func LanesOf(x []Episodes) []Lanes { return unsafe.Slice(&x[0][0], len(x)*Group) }
