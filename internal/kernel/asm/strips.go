package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are as in package kernel.
const strip, bundleRows, quad = 8, 4, 4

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

// strips emits each kernel.stripKernel, named by the floats in its strip. Its sums take up to half of the registers.
func (v isa) strips() {
	const signature = "func(y, base, x, w []float32, offsets, rows []uint32, xHalf, yHalf int, floor, ceiling float32, next [4]uintptr)"
	for height, name := range []string{1: "singles", bundleRows: "bundles"} {
		widest := min(strip, v.floats()/max(height, 1))
		for columns := widest; name != "" && (columns == widest || columns*v.floats() >= width); columns /= 2 {
			v.kernel(fmt.Sprint(name, columns*v.floats()), signature, func() {
				withStreams(func(ahead streams) { v.stripBundles(height, columns, ahead) })
			})
		}
	}
}

// A halved returns the address of each of a strip's vectors, given the offset of the strip in floats.
type halved func(offset Mem) (column func(k int) Mem)

// halves returns the addresses in an argument, for strips of so many vectors whose halves lie some distance apart.
func (v isa) halves(first reg.Register, distance string, columns int) halved {
	second := flag(distance)
	LEAQ(at(first, 0).Idx(second, 4), second)
	return func(offset Mem) func(k int) Mem {
		if columns == 2 { // whose one vector in each half is not worth an address of its own
			index := word(offset)
			return func(k int) Mem { return at([]reg.Register{first, second}[k], 0).Idx(index, 4) }
		}
		starts := []reg.Register{GP64(), word(offset)}
		LEAQ(at(first, 0).Idx(starts[1], 4), starts[0])
		LEAQ(at(second, 0).Idx(starts[1], 4), starts[1])
		return func(k int) Mem { return at(starts[2*k/columns], k%(columns/2)*v.bytes) }
	}
}

func (v isa) stripBundles(height, columns int, ahead streams) {
	x, w, offsets, rows := v.halves(pointer("x"), "xHalf", columns), pointer("w"), pointer("offsets"), pointer("rows")
	sums := v.vectors(height * columns)
	y := v.halves(pointer("y"), "yHalf", columns)
	while(length("rows"), 1+2*height, func() {
		ahead.advanceBoth(len(sums) * v.bytes / lineBytes)
		for i, sum := range sums {
			if i%columns == 0 {
				VBROADCASTSS(at(rows, 4*(1+height+i/columns)), sum)
			} else {
				VMOVAPS(sums[i-i%columns], sum)
			}
		}
		left := word(at(rows, 0))
		for terms := min(height, 2); terms > 0; terms-- { // a bundle is short of instructions, so two terms share the loop's
			while(left, terms, func() {
				for i := range terms {
					v.addTerm(sums, height, x(at(offsets, 4*i)), at(w, 4*height*i))
				}
				advance(4*terms, offsets)
				advance(4*height*terms, w)
			})
		}
		for r := range height {
			row, target, base := sums[r*columns:][:columns], at(rows, 4*(1+r)), pointer("base")
			unlessZero(base, func() {
				column := v.halves(base, "yHalf", columns)(target)
				for k, sum := range row {
					VADDPS(column(k), sum, sum)
				}
			})
			v.bound(row)
			column := y(target)
			for k, sum := range row {
				VMOVUPS(sum, column(k))
			}
		}
		advance(4*(1+2*height), rows)
	})
}

// addTerm adds one source to the sums of some rows.
func (v isa) addTerm(sums []vector, height int, column func(k int) Mem, w Mem) {
	values := make([]Op, len(sums)/height)
	for k := range values {
		if values[k] = column(k); height > 1 {
			values[k] = v.load(column(k))
		}
	}
	for r := range height {
		weight := v.broadcast(w.Offset(4 * r))
		for k, value := range values {
			VFMADD231PS(value, weight, sums[r*len(values)+k])
		}
	}
}

// bound keeps some values between the arguments floor and ceiling.
func (v isa) bound(values []vector) {
	floor, ceiling := v.broadcast(argument("floor")), v.broadcast(argument("ceiling"))
	for _, y := range values {
		VMAXPS(y, floor, y) // in this order, NaN passes
		VMINPS(y, ceiling, y)
	}
}

// stripDots keeps a row's strip of dz in registers, and takes four of its terms at once.
func (v isa) stripDots() {
	const signature = "func(g, dz, x []float32, offsets []uint32, rows [][2]uint32, next [4]uintptr)"
	v.kernel("stripDots", signature, func() { withStreams(v.dotsOfStrips) })
}

func (v isa) dotsOfStrips(ahead streams) {
	g, dz, x, offsets, rows := pointer("g"), pointer("dz"), pointer("x"), pointer("offsets"), pointer("rows")
	while(length("rows"), 1, func() {
		ahead.advanceBoth(strip * v.bytes / lineBytes)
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
