package kernel

import (
	"cmp"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// An integerKernel computes one strip of each of some bundles of one height. The strip has [Width] levels or, unless
// yHalf is 0, twice as many, whose results start that far from the others.
//
// It takes four sources at a time, for which each row has a word of four weights. For each bundle, rows has the number
// of such quads, the offset of each result, the bits of each step, and those of each bias. A result is the row's sum
// times its step, plus its bias and any base, between the floor and the ceiling.
type integerKernel func(y, base []float32, x []byte, w [][quad]int8, offsets, rows []uint32, yHalf int, floor, ceiling float32)

// An integerList has bundles of one height as their kernel reads them.
type integerList struct {
	rows, offsets []uint32
	w             [][quad]int8
}

// integerStrips are a [stripProduct] in integers.
type integerStrips struct {
	singles, bundles integerList
	yReach, xReach   int
}

// newIntegerStrips takes whole rows at some pitch, with a weight for each edge, and a step and a bias for each row.
func newIntegerStrips(rows []bundle, pitch int, weights []int8, steps, bias []float32) *integerStrips {
	p := new(integerStrips)
	p.yReach, p.xReach = reach([][]bundle{rows})
	list := func(bundles []bundle) (l integerList) {
		for _, b := range bundles {
			l.add(b, weights)
			for _, numbers := range [][]float32{steps, bias} {
				for _, target := range b.targets {
					l.rows = append(l.rows, math.Float32bits(numbers[int(target)/pitch]))
				}
			}
		}
		return l
	}
	singles, bundles := bundled(rows)
	p.singles, p.bundles = list(singles), list(bundles)
	return p
}

func (l *integerList) add(b bundle, weights []int8) {
	height := len(b.targets)
	own := lists.Map(b.edges, func(e int32) int8 {
		if e == noEdge {
			return 0
		}
		return weights[e]
	})
	order := paired(slices.Collect(slices.Chunk(own, height)))
	l.rows = append(append(l.rows, uint32(roundUp(len(order), quad)/quad)), b.targets...)
	for some := range slices.Chunk(order, quad) {
		first := len(l.w)
		l.w = append(l.w, make([][quad]int8, height)...)
		for slot := range quad {
			if slot >= len(some) || some[slot] == noEdge {
				l.offsets = append(l.offsets, b.sources[some[0]])
				continue
			}
			l.offsets = append(l.offsets, b.sources[some[slot]])
			for r, weight := range own[some[slot]*height:][:height] {
				l.w[first+r][slot] = weight
			}
		}
	}
}

// paired returns an order of some sources, given each one's weights, in which each two fit as a pair in all rows.
// One that finds no partner is followed by noEdge. The largest choose first, so that is rare.
func paired(weights [][]int8) (order []int) {
	const mostWaiting = 64
	bySize := lists.Indices(len(weights))
	lists.SortBy(bySize, func(i int) int { return -int(max(slices.Max(weights[i]), -slices.Min(weights[i]))) })
	var waiting []int
	for _, source := range bySize {
		fits := func(other int) bool { return slices.EqualFunc(weights[source], weights[other], fitsPair) }
		if i := slices.IndexFunc(waiting, fits); i >= 0 {
			order, waiting = append(order, waiting[i], source), slices.Delete(waiting, i, i+1)
		} else if waiting = append(waiting, source); len(waiting) > mostWaiting {
			order, waiting = append(order, waiting[0], noEdge), waiting[1:]
		}
	}
	for _, source := range waiting {
		order = append(order, source, noEdge)
	}
	return order
}

// set implements [stripSetter] for levels that lie side by side.
func (p *integerStrips) set(y, base []float32, x []byte, s stripShape, c Clamp) {
	if s.half > Width {
		p.set(y, base, x, sideBySide(s.half), c)
		p.set(y[s.yHalf:], from(base, s.yHalf), x[s.half:], sideBySide(s.half), c)
		return
	}
	end := p.yReach + s.yHalf + s.half
	require(end <= len(y) && (base == nil || end <= len(base)) && p.xReach+2*s.half <= len(x), "a strip is out of range")
	if s.half < Width {
		s.yHalf = 0
	}
	ceiling := cmp.Or(c.Ceiling, -NoFloor)
	active.integerSingles(y, base, x, p.singles.w, p.singles.offsets, p.singles.rows, s.yHalf, c.Floor, ceiling)
	active.integerBundles(y, base, x, p.bundles.w, p.bundles.offsets, p.bundles.rows, s.yHalf, c.Floor, ceiling)
}

// plainIntegers returns the plain kernel for bundles of some height.
func plainIntegers(height int) integerKernel {
	return func(y, base []float32, x []byte, w [][quad]int8, offsets, rows []uint32, yHalf int, floor, ceiling float32) {
		for ; len(rows) > 0; rows = rows[1+3*height:] {
			quads := int(rows[0])
			for i := range height * min(yHalf+1, 2) {
				r, half := i%height, i/height
				var sums [Width]int32
				for t, offset := range offsets[:quad*quads] {
					weight := int32(w[t/quad*height+r][t%quad])
					for k, v := range (*[Width]byte)(x[int(offset)+half*Width:]) {
						sums[k] += weight * int32(v)
					}
				}
				to, step, bias := int(rows[1+r])+half*yHalf, math.Float32frombits(rows[1+height+r]), math.Float32frombits(rows[1+2*height+r])
				for k, sum := range sums {
					y[to+k] = finishResult(finishSum(sum, step, bias), base, to+k, floor, ceiling)
				}
			}
			w, offsets = w[quads*height:], offsets[quad*quads:]
		}
	}
}
