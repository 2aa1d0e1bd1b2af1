package kernel

import "slices"

// Group is the number of episodes that a [Population] runs side by side.
const Group = 5

// Episodes holds one neuron's value in each episode of a group, for each of Width agents.
type Episodes = [Group]Lanes

// rowBlock is the number of rows that share each load of a source.
const rowBlock = 3

// A Population is the structure of Width small networks with the same edges and
// with weights of their own, one network in each lane.
//
// Its rows are in blocks. A block has a weight for each of its rows and each source
// of any of them, so the kernel's loads are few if rows have sources in common.
type Population struct {
	rows, cols int
	counts     []uint32 // of each block's sources
	offsets    []uint32 // of those, in units of 8 bytes
}

// NewPopulation returns the population whose row r has edges from the neurons
// sources[r], ascending by rank. For each of its weights it returns the edge, as a row and
// a place in that row, or as row -1 for a weight that must be zero.
func NewPopulation(sources [][]int, rank []int) (p *Population, edges [][2]int) {
	p = &Population{rows: roundUp(len(sources), rowBlock), cols: len(rank)}
	require(p.cols <= MaxNeurons/Group, "a population has too many neurons")
	byRank := func(a, b int) int { return rank[a] - rank[b] }
	for first := 0; first < len(sources); first += rowBlock {
		block := sources[first:min(first+rowBlock, len(sources))]
		all := slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(block...)), byRank))
		p.counts = append(p.counts, uint32(len(all)))
		for _, s := range all {
			require(0 <= s && s < p.cols, "a population's source is out of range")
			p.offsets, edges = append(p.offsets, uint32(s)*Group*offsetScale), append(edges, slices.Repeat([][2]int{{-1}}, rowBlock)...)
			for r, row := range block {
				if i, found := slices.BinarySearchFunc(row, s, byRank); found {
					edges[len(edges)-rowBlock+r] = [2]int{first + r, i}
				}
			}
		}
	}
	return p, edges
}

// Rows returns the number of rows, with those that fill up the last block.
func (p *Population) Rows() int { return p.rows }

// Step sets y to act(W x + bias), and adds the magnitudes of its first rows to
// the activity. The other rows fill up a block. y must not overlap x.
func (p *Population) Step(y, x []Episodes, rows int, weights []Lanes, bias []float32, act Activation, activity *Episodes) {
	require(len(y) == p.rows && len(bias) == p.rows && len(x) >= p.cols && len(weights) == rowBlock*len(p.offsets),
		"a population's operands do not fit it")
	if act == CappedReLU {
		active.lanewise(y, x, weights, bias, p.offsets, p.counts, activity, 0, Cap)
	} else {
		p.stepUnfused(y, x, rows, weights, bias, act, activity)
	}
}

func (p *Population) stepUnfused(y, x []Episodes, rows int, weights []Lanes, bias []float32, act Activation, activity *Episodes) {
	before, sums := *activity, Floats(activity[:])
	active.lanewise(y, x, weights, bias, p.offsets, p.counts, activity, -noCap, noCap)
	*activity = before
	for i := range rows {
		act.Apply(y[i][:])
		active.addMagnitudes(sums, Floats(y[i][:]))
	}
}

// lanewisePlain is Population.Step with the sums clamped from low to high.
func lanewisePlain(y, x []Episodes, w []Lanes, bias []float32, offsets, counts []uint32, activity *Episodes, low, high float32) {
	for block, count := range counts {
		for i := range rowBlock * Group {
			r, g := i/Group, i%Group
			row := block*rowBlock + r
			sum := startRow(nil, bias, row)
			for e, offset := range offsets[:count] {
				weights, values := &w[e*rowBlock+r], &x[offset/(Group*offsetScale)][g]
				for k := range sum {
					sum[k] += weights[k] * values[k]
				}
			}
			for k, v := range &sum {
				y[row][g][k] = flush(min(max(v, low), high))
				activity[g][k] += y[row][g][k]
			}
		}
		w, offsets = w[count*rowBlock:], offsets[count:]
	}
}
