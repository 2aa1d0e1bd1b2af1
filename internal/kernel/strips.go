package kernel

import (
	"cmp"
	"math"
)

// strip is the number of neighboring columns of one channel of a group that are computed at once. They fill half of
// AVX2's registers, and an edge then costs one broadcast and eight multiply-adds.
const strip = 8

// A stripShape says where the values of a strip lie: in two halves of so many, which are some distance apart in the
// sources and in the results. So a strip may be a stretch of an image, or a neuron of two tiles.
type stripShape struct{ half, xHalf, yHalf int }

// sideBySide returns the shape of so many neighboring values.
func sideBySide(values int) stripShape { return stripShape{values / 2, values / 2, values / 2} }

// A stripKernel computes one strip of each of some bundles of one height. For each, rows has the number of its sources,
// the offset of each result, and the bits of each bias. A sum starts from its bias. It then gets a base that lies
// like y, unless that is nil, and ends between the floor and the ceiling. Rows may overlap if y is their base.
// It asks for the next memory once for each line that it writes.
type stripKernel struct {
	half int
	run  func(y, base, x, w []float32, offsets, rows []uint32, xHalf, yHalf int, floor, ceiling float32, next fetch)
}

// A stripList has bundles of one height as their kernel reads them.
type stripList struct {
	height        int
	results       int // the rows of all bundles
	rows, offsets []uint32
	w             []float32
	edges         []int32 // of each weight
}

func newStripList(height int, bundles []bundle) stripList {
	l := stripList{height: height, results: height * len(bundles)}
	for _, b := range bundles {
		l.rows = append(append(append(l.rows, uint32(len(b.sources))), b.targets...), make([]uint32, height)...)
		l.offsets, l.edges = append(l.offsets, b.sources...), append(l.edges, b.edges...)
	}
	l.w = make([]float32, len(l.edges))
	return l
}

// lines returns the number of those that it writes for strips of some size.
func (l *stripList) lines(size int) int { return l.results * size / lineFloats }

// run takes the widest kernel that fits the strip, as often as that needs.
func (l *stripList) run(y, base, x []float32, s stripShape, c Clamp, next fetch) {
	if len(l.rows) == 0 {
		return
	}
	kernels := active.singles
	if l.height > 1 {
		kernels = active.bundles
	}
	for kernels[0].half > s.half {
		kernels = kernels[1:]
	}
	k, ceiling := kernels[0], cmp.Or(c.Ceiling, -NoFloor)
	if k.half == s.half {
		k.run(y, base, x, l.w, l.offsets, l.rows, s.xHalf, s.yHalf, c.Floor, ceiling, next)
		return
	}
	for half := range 2 {
		for at := 0; at < s.half; at += 2 * k.half {
			to := half*s.yHalf + at
			k.run(y[to:], from(base, to), x[half*s.xHalf+at:], l.w, l.offsets, l.rows, k.half, k.half, c.Floor, ceiling, next)
			next = advanced(next, l.lines(2*k.half))
		}
	}
}

// from slices an optional argument.
func from[T any](s []T, first int) []T { return span(s, first, len(s)) }

// A stripProduct multiplies by a sparse matrix whose elements are strips.
type stripProduct struct {
	blocks         [][2]stripList
	yReach, xReach int
	results        int // of all lists
}

func newStripProduct(blocks [][]bundle) *stripProduct {
	p := new(stripProduct)
	p.yReach, p.xReach = reach(blocks)
	for _, rows := range blocks {
		singles, bundles := bundled(rows)
		p.blocks = append(p.blocks, [2]stripList{newStripList(1, singles), newStripList(bundleRows, bundles)})
		p.results += len(rows)
	}
	return p
}

// load takes a copy of the weights, one for each edge.
func (p *stripProduct) load(weights []float32) {
	for i := range p.blocks {
		for _, l := range &p.blocks[i] {
			for k, e := range l.edges {
				if e != noEdge {
					l.w[k] = weights[e]
				}
			}
		}
	}
}

// loadBias takes a copy of one for each row, for a product of whole rows at some pitch. It may be nil.
func (p *stripProduct) loadBias(bias []float32, pitch int) {
	for _, l := range &p.blocks[0] {
		for row := l.rows; bias != nil && len(row) > 0; row = row[1+2*l.height:] {
			for i, target := range row[1:][:l.height] {
				row[1+l.height+i] = math.Float32bits(bias[int(target)/pitch])
			}
		}
	}
}

func (p *stripProduct) check(y, base, x []float32, s stripShape) {
	end := p.yReach + s.yHalf + s.half
	require(end <= len(y) && (base == nil || end <= len(base)) && p.xReach+s.xHalf+s.half <= len(x), "a strip is out of range")
}

// set computes one strip of a product of whole rows, on top of an optional base.
func (p *stripProduct) set(y, base, x []float32, s stripShape, c Clamp) {
	p.check(y, base, x, s)
	for i := range p.blocks {
		own := NoClamp
		if i == len(p.blocks)-1 {
			own = c
		}
		p.blocks[i][0].run(y, base, x, s, own, fetch{})
		p.blocks[i][1].run(y, base, x, s, own, fetch{})
		base = y
	}
}

// add adds the product to some strips of planes that lie side by side.
func (p *stripProduct) add(dst, src []float32, strips int, a ahead) {
	size := strip * Depth()
	next := a.over(p.results * strips * size / lineFloats)
	for i := range p.blocks {
		for at := 0; at < strips*size; at += size {
			p.check(dst[at:], nil, src[at:], sideBySide(size))
			for k := range p.blocks[i] {
				l := &p.blocks[i][k]
				l.run(dst[at:], dst[at:], src[at:], sideBySide(size), NoClamp, next)
				next = advanced(next, l.lines(size))
			}
		}
	}
}

// plainStrips returns the plain kernel for bundles of some height.
func plainStrips(height int) []stripKernel {
	const half = Width / 2
	run := func(y, base, x, w []float32, offsets, rows []uint32, xHalf, yHalf int, floor, ceiling float32, _ fetch) {
		for ; len(rows) > 0; rows = rows[1+2*height:] {
			count := int(rows[0])
			for i := range 2 * height {
				r, to := i/2, int(rows[1+i/2])+i%2*yHalf
				var sums [half]float32
				fill(sums[:], math.Float32frombits(rows[1+height+r]))
				for t, offset := range offsets[:count] {
					weight := w[t*height+r]
					for k, v := range (*[half]float32)(x[int(offset)+i%2*xHalf:]) {
						sums[k] += weight * v
					}
				}
				for k, sum := range sums {
					y[to+k] = finishResult(sum, base, to+k, floor, ceiling)
				}
			}
			w, offsets = w[count*height:], offsets[count:]
		}
	}
	return []stripKernel{{half, run}}
}

// finishResult adds an element of an optional base, and keeps the sum within bounds.
func finishResult(sum float32, base []float32, at int, floor, ceiling float32) float32 {
	if base != nil {
		sum += base[at]
	}
	return min(max(sum, floor), ceiling)
}
