package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const strip = 8 // kernel.strip

// word loads a uint32.
func word(m Mem) reg.Register {
	r := GP64()
	MOVL(m, r.As32())
	return r
}

// stripAt returns the address of the strip whose offset in floats is at m.
func stripAt(base reg.Register, m Mem) reg.Register {
	r := word(m)
	LEAQ(at(base, 0).Idx(r, 4), r)
	return r
}

// repeat is while for a count that is a multiple of step, and not zero.
func repeat(count reg.Register, step int, body func()) {
	top := newLabel("loop")
	Label(top)
	body()
	SUBQ(U32(step), count)
	JG(LabelRef(top))
}

// strips emits the products for rows that come alone and in threes. Three
// whole strips do not fit AVX2's registers, so there it takes a half at a time.
func (v isa) strips() {
	for height, name := range []string{1: "singles", 3: "triples"} {
		if name == "" {
			continue
		}
		columns := strip
		if height == 3 && !v.wide() {
			columns /= 2
		}
		v.kernel(name, fmt.Sprintf("func(dst, src, w []float32, offsets []uint32, rows [][%d]uint32)", height+1), func() {
			dst, src, w, offsets, rows := pointer("dst"), pointer("src"), pointer("w"), pointer("offsets"), pointer("rows")
			while(length("rows"), 1, func() {
				for first := 0; first < strip; first += columns {
					w, offsets := w, offsets
					if first+columns < strip {
						w, offsets = copyOf(w), copyOf(offsets)
					}
					sums := v.sumTerms(height, columns, first*v.bytes, src, w, offsets, word(at(rows, 4*height)))
					for i, row := range sums {
						target := stripAt(dst, at(rows, 4*i))
						for k, sum := range row {
							VADDPS(at(target, (first+k)*v.bytes), sum, sum)
							VMOVUPS(sum, at(target, (first+k)*v.bytes))
						}
					}
				}
				advance(4*(height+1), rows)
			})
		})
	}
}

// sumTerms returns the sums of some columns of some rows, and moves w and offsets past their terms.
func (v isa) sumTerms(height, columns, shift int, src, w, offsets, count reg.Register) [][]vector {
	sums := make([][]vector, height)
	for i := range height * columns {
		sums[i/columns] = append(sums[i/columns], v.zero())
	}
	repeat(count, 1, func() {
		source := stripAt(src, at(offsets, 0))
		var weights []vector
		for i := range height {
			weights = append(weights, v.broadcast(at(w, 4*i)))
		}
		for k := range columns {
			var values Op = at(source, shift+k*v.bytes)
			if height > 1 {
				values = v.load(at(source, shift+k*v.bytes))
			}
			for i, weight := range weights {
				VFMADD231PS(values, weight, sums[i][k])
			}
		}
		advance(4, offsets)
		advance(4*height, w)
	})
	return sums
}

// stripDots keeps a row's strip of dz in registers, and takes four of its terms at once.
func (v isa) stripDots() {
	const quad = 4
	v.kernel("stripDots", "func(g, dz, x []float32, offsets []uint32, rows [][2]uint32)", func() {
		g, dz, x, offsets, rows := pointer("g"), pointer("dz"), pointer("x"), pointer("offsets"), pointer("rows")
		while(length("rows"), 1, func() {
			row := stripAt(dz, at(rows, 0))
			var deltas []vector
			for k := range strip {
				deltas = append(deltas, v.load(at(row, k*v.bytes)))
			}
			repeat(word(at(rows, 4)), quad, func() {
				var sources []reg.Register
				for i := range quad {
					sources = append(sources, stripAt(x, at(offsets, 4*i)))
				}
				products := v.vectors(quad)
				for k, delta := range deltas {
					for i, p := range products {
						if k == 0 {
							VMULPS(at(sources[i], 0), delta, p)
						} else {
							VFMADD231PS(at(sources[i], k*v.bytes), delta, p)
						}
					}
				}
				sums := v.addQuarters(v.fold(0, quad, func(i int) vector { return products[i] }))
				VADDPS(at(g, 0), sums, sums)
				VMOVUPS(sums, at(g, 0))
				advance(4*quad, g, offsets)
			})
			advance(8, rows)
		})
	})
}

// addQuarters returns the sum of a vector's runs of four elements.
func (v isa) addQuarters(x vector) reg.Register {
	upper := v.vector()
	if v.wide() {
		VEXTRACTF32X8(U8(1), x, upper.AsY())
		VADDPS(upper.AsY(), x.AsY(), x.AsY())
		VEXTRACTF32X4(U8(1), x.AsY(), upper.AsX())
	} else {
		VEXTRACTF128(U8(1), x, upper.AsX())
	}
	VADDPS(upper.AsX(), x.AsX(), x.AsX())
	return x.AsX()
}
