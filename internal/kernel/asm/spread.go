package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const margin = width // kernel.Margin

// spread takes the vectors of AVX2, with a loop for each size of an element and each stride.
func (v isa) spread() {
	const signature = "func(dst, src []byte, runs [][4]int32, holes, paddings []uint32, dstPitch, srcPitch, size, stride int)"
	aboveOne := func(name string) reg.Register {
		r := flag(name)
		DECQ(r)
		return r
	}
	v.plainKernel("spread", signature, func() {
		either(aboveOne("size"), func(areFloats bool) {
			either(aboveOne("stride"), func(skips bool) {
				if areFloats {
					v.spreadChannels(4, skips)
				} else {
					v.spreadChannels(1, skips)
				}
			})
		})
	})
}

func (v isa) spreadChannels(size uint8, skips bool) {
	const runBytes, targetField, sourceField, countField, paddingField = 16, 0, 4, 8, 12
	dst, src, paddings := pointer("dst"), pointer("src"), pointer("paddings")
	while(length("paddings"), 1, func() {
		padding, runs := v.broadcast(at(paddings, 0)), pointer("runs")
		while(length("runs"), 1, func() {
			y, x, count := word(at(runs, targetField)), GP64(), word(at(runs, countField))
			MOVLQSX(at(runs, sourceField), x)
			LEAQ(at(dst, 0).Idx(y, size), y)
			LEAQ(at(src, margin*int(size)).Idx(x, size), x)
			either(word(at(runs, paddingField)), func(isPadding bool) {
				repeat(count, v.bytes/int(size), func() {
					if isPadding {
						VMOVUPS(padding, at(y, 0))
					} else {
						VMOVUPS(v.nextElements(x, size, skips), at(y, 0))
					}
					advance(v.bytes, y)
				})
			})
			advance(runBytes, runs)
		})
		holes, left, value := pointer("holes"), length("holes"), word(at(paddings, 0)).(reg.GPVirtual)
		for _, n := range []int{4, 1} {
			while(left, n, func() {
				for i := range n {
					if hole := at(dst, 0).Idx(word(at(holes, 4*i)), size); size == 1 {
						MOVB(value.As8(), hole)
					} else {
						MOVL(value.As32(), hole)
					}
				}
				advance(4*n, holes)
			})
		}
		LEAQ(at(dst, 0).Idx(flag("dstPitch"), size), dst)
		LEAQ(at(src, 0).Idx(flag("srcPitch"), size), src)
		advance(4, paddings)
	})
}

// nextElements loads a vector of them or, if it skips, of every other one, and moves x past them.
func (v isa) nextElements(x reg.Register, size uint8, skips bool) vector {
	values := v.load(at(x, 0))
	advance(v.bytes, x)
	if !skips {
		return values
	}
	if size == 1 {
		evens, more := v.load(integer(0x00ff00ff)), v.vector()
		VPAND(evens, values, values)
		VPAND(at(x, 0), evens, more)
		VPACKUSWB(more, values, values)
	} else {
		VSHUFPS(U8(0b10_00_10_00), at(x, 0), values, values)
	}
	VPERMPD(U8(0b11_01_10_00), values, values)
	advance(v.bytes, x)
	return values
}
