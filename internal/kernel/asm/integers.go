package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An integerISA multiplies levels by weights, four of each at a time.
type integerISA struct {
	isa
	hasVNNI bool
}

// dot adds the sum of each four products to an element. Without VNNI, each two must fit 16 bits.
func (v integerISA) dot(sums, levels vector, weights Op) {
	if v.hasVNNI {
		VPDPBUSD(weights, levels, sums)
		return
	}
	products := v.vector()
	VPMADDUBSW(weights, levels, products)
	VPMADDWD(integer(1<<16|1), products, products)
	VPADDD(products, sums, sums)
}

// integerStrips emits each kernel.integerKernel.
func (v integerISA) integerStrips() {
	const signature = "func(y, base []float32, x []byte, w [][4]int8, offsets, rows []uint32, yHalf int, floor, ceiling float32)"
	for height, name := range []string{1: "integerSingles", bundleRows: "integerBundles"} {
		if name == "" {
			continue
		}
		v.kernel(name, signature, func() {
			either(flag("yHalf"), func(isDouble bool) {
				own, levels := v, 2*width
				if !isDouble {
					own.bytes, levels = width, width
				}
				own.integerBundles(height, levels/own.bytes)
			})
		})
	}
}

// integerBundles goes through bundles of some height, for a strip of so many vectors of levels. Each of those needs four
// of sums in each row, so a bundle may take several passes.
func (v integerISA) integerBundles(height, parts int) {
	rowsAtOnce, partsAtOnce := height, parts
	if !v.hasVNNI && height > 1 {
		rowsAtOnce, partsAtOnce = 2, 1
	}
	x, w, offsets, rows := pointer("x"), pointer("w"), pointer("offsets"), pointer("rows")
	while(length("rows"), 1+3*height, func() {
		for part := 0; part < parts; part += partsAtOnce {
			for row := 0; row < height; row += rowsAtOnce {
				w, offsets := w, offsets
				if part+partsAtOnce < parts || row+rowsAtOnce < height {
					w, offsets = copyOf(w), copyOf(offsets)
				}
				sums := make([][]vector, rowsAtOnce*partsAtOnce)
				for i := range sums {
					sums[i] = []vector{v.zero(), v.zero(), v.zero(), v.zero()}
				}
				while(word(at(rows, 0)), 1, func() {
					v.addQuad(sums, rowsAtOnce, at(x, part*v.bytes), at(w, 4*row), offsets)
					advance(4*height, w)
					advance(4*quad, offsets)
				})
				for i, own := range sums {
					v.storeSums(own, at(rows, 4*(1+row+i%rowsAtOnce)), height, part+i/rowsAtOnce)
				}
			}
		}
		advance(4*(1+3*height), rows)
	})
}

// addQuad adds four sources to the sums of some rows, for one part after another.
func (v integerISA) addQuad(sums [][]vector, rows int, x, w Mem, offsets reg.Register) {
	var sources []reg.Register
	for i := range quad {
		sources = append(sources, word(at(offsets, 4*i)))
	}
	weights := v.vectors(rows)
	for r := range weights {
		VPBROADCASTD(w.Offset(4*r), weights[r])
	}
	for part := range len(sums) / rows {
		var low, high [2]vector
		for i := range low {
			low[i], high[i] = v.vector(), v.load(x.Offset(part*v.bytes).Idx(sources[2*i], 1))
			second := v.load(x.Offset(part*v.bytes).Idx(sources[2*i+1], 1))
			VPUNPCKLBW(second, high[i], low[i])
			VPUNPCKHBW(second, high[i], high[i])
		}
		for k := range quad {
			pairs, levels := [][2]vector{low, high}[k/2], v.vector()
			[]func(...Op){VPUNPCKLWD, VPUNPCKHWD}[k%2](pairs[1], pairs[0], levels)
			for r := range rows {
				v.dot(sums[part*rows+r][k], levels, weights[r])
			}
		}
	}
}

// storeSums finishes one part of a row, whose offset, step and bias lie height words apart.
func (v integerISA) storeSums(sums []vector, row Mem, height, part int) {
	a, b := v.shuffle(8, sums[0], sums[1]) // which undoes the order that unpacking leaves
	c, d := v.shuffle(8, sums[2], sums[3])
	ordered := []vector{a, c, b, d}
	if v.wide() {
		ordered[0], ordered[2] = v.shuffle(8, a, c)
		ordered[1], ordered[3] = v.shuffle(8, b, d)
	}
	step, bias := v.broadcast(row.Offset(4*height)), v.broadcast(row.Offset(8*height))
	for _, sum := range ordered {
		finishSum(sum, step, bias)
	}
	first, second := word(row), flag("yHalf")
	ADDQ(first, second)
	place := func(of reg.Register, k int) Mem {
		lane := part*v.bytes + k*v.floats()
		return at(of, lane%width*4).Idx([]reg.Register{first, second}[lane/width], 4)
	}
	base := pointer("base")
	unlessZero(base, func() {
		for k, sum := range ordered {
			VADDPS(place(base, k), sum, sum)
		}
	})
	v.bound(ordered)
	y := pointer("y")
	for k, sum := range ordered {
		VMOVUPS(sum, place(y, k))
	}
}

func finishSum(sum vector, step, bias Op) {
	VCVTDQ2PS(sum, sum)
	VMULPS(step, sum, sum)
	VADDPS(bias, sum, sum)
}

// integerRows emits the kernel for one sample, in the vectors of AVX2.
func (v integerISA) integerRows() {
	const signature = "func(y []float32, x []byte, steps []struct{ places [32]byte; weights [32]int8 }, " +
		"windows, counts []uint32, numbers [][2][8]float32)"
	v.kernel("integerRows", signature, func() {
		y, x, steps, windows := pointer("y"), pointer("x"), pointer("steps"), pointer("windows")
		counts, numbers, topBits := pointer("counts"), pointer("numbers"), v.load(integer(0x80808080))
		while(length("counts"), 1, func() {
			sums := v.zero()
			while(word(at(counts, 0)), 1, func() {
				first, places, lower, upper := word(at(windows, 0)), v.load(at(steps, 0)), v.vector(), v.vector()
				VBROADCASTI128(at(x, 0).Idx(first, 1), lower)
				VBROADCASTI128(at(x, 16).Idx(first, 1), upper)
				VPSHUFB(places, lower, lower)
				VPXOR(topBits, places, places)
				VPSHUFB(places, upper, upper)
				VPOR(upper, lower, lower)
				v.dot(sums, lower, at(steps, v.bytes))
				advance(2*v.bytes, steps)
				advance(4, windows)
			})
			finishSum(sums, at(numbers, 0), at(numbers, v.bytes))
			VMOVUPS(sums, at(y, 0))
			advance(v.bytes, y)
			advance(2*v.bytes, numbers)
			advance(4, counts)
		})
	})
}

// quantize takes the vectors of AVX2.
func (v isa) quantize() {
	v.kernel("quantize", "func(dst []byte, src, factors, shifts []float32, runs, dstPitch, srcPitch int)", func() {
		dst, src, factors, shifts := pointer("dst"), pointer("src"), pointer("factors"), pointer("shifts")
		top, order := v.load(constant(255)), v.load(data("unpacked", 4<<32, 5<<32|1, 6<<32|2, 7<<32|3))
		while(length("factors"), 1, func() {
			factor, shift, y, x := v.broadcast(at(factors, 0)), v.broadcast(at(shifts, 0)), copyOf(dst), copyOf(src)
			repeat(flag("runs"), 1, func() {
				levels := v.lanes()
				for k, l := range levels {
					VMULPS(at(x, k*v.bytes), factor, l)
					VADDPS(shift, l, l)
					VMINPS(top, l, l) // in this order, NaN gives the top
					VCVTPS2DQ(l, l)
				}
				VPACKSSDW(levels[1], levels[0], levels[0])
				VPACKSSDW(levels[3], levels[2], levels[2])
				VPACKUSWB(levels[2], levels[0], levels[0])
				VPERMD(levels[0], order, levels[0])
				VMOVUPS(levels[0], at(y, 0))
				advance(width, y)
				advance(laneBytes, x)
			})
			ADDQ(flag("dstPitch"), dst)
			LEAQ(at(src, 0).Idx(flag("srcPitch"), 4), src)
			advance(4, factors, shifts)
		})
	})
}
