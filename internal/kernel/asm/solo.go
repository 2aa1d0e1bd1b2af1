package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// solo emits the kernels for one sample, whose runs are the vectors of AVX2.
func (v isa) solo() {
	v.soloProduct("lookUp", width, func(x, step reg.Register) func(k int) vector {
		return func(k int) vector {
			values, all := v.zero(), v.load(integer(math.MaxUint32))
			VGATHERDPS(all, at(x, 0).Idx(v.load(at(step, k*v.bytes)), 4), values)
			return values
		}
	})
	windows := len(v.lanes())
	v.soloProduct("shuffle", 2*windows, func(x, step reg.Register) func(k int) vector {
		nibbles := v.load(data("nibbles", 4<<32, 12<<32|8, 20<<32|16, 28<<32|24))
		return func(k int) vector {
			values := v.broadcast(at(step, 4*(windows+k)))
			VPSRLVD(nibbles, values, values)
			VPERMPS(at(x, 0).Idx(word(at(step, 4*k)), 4), values, values)
			return values
		}
	})
	v.collect()
	v.largest()
}

// soloProduct emits the loops over blocks and their steps of some words. fetch gives a vector of a step's values.
func (v isa) soloProduct(name string, words int, fetch func(x, step reg.Register) func(k int) vector) {
	v.kernel(name, fmt.Sprintf("func(sums, bias, w [][32]float32, x []float32, steps [][%d]uint32, counts []uint32)", words), func() {
		dst, bias, w, steps, counts := pointer("sums"), pointer("bias"), pointer("w"), pointer("steps"), pointer("counts")
		values, sums := fetch(pointer("x"), steps), v.lanes()
		while(length("counts"), 1, func() {
			for k, sum := range sums {
				VMOVUPS(at(bias, k*v.bytes), sum)
			}
			while(word(at(counts, 0)), 1, func() {
				for k, sum := range sums {
					VFMADD231PS(at(w, k*v.bytes), values(k), sum)
				}
				advance(laneBytes, w)
				advance(4*words, steps)
			})
			for k, sum := range sums {
				VMOVUPS(sum, at(dst, k*v.bytes))
			}
			advance(laneBytes, dst, bias)
			advance(4, counts)
		})
	})
}

func (v isa) collect() {
	const signature = "func(dst, src []float32, targets []uint32, readings [][2]int32, taps, channels, dstPitch, srcPitch, stride int, greatest bool)"
	v.kernel("collect", signature, func() {
		wider := Load(Param("stride"), GP64())
		DECQ(wider)
		either(wider, func(skips bool) {
			either(flag("greatest"), func(greatest bool) { v.collectChannels(skips, greatest) })
		})
	})
}

func (v isa) collectChannels(skips, greatest bool) {
	// Two loads and one shuffle give every other value with the middle pairs exchanged. That is undone once for each run.
	order, name := [8]int{0, 1, 2, 3, 4, 5, 6, 7}, "outside"
	if skips {
		order, name = [8]int{0, 1, 4, 5, 2, 3, 6, 7}, "outsideOfEvens"
	}
	outside := permutations(name, func(marks *[8]byte, lane, _ int) { marks[order[lane]] = 0 })
	dst, src, padding := pointer("dst"), pointer("src"), v.zero()
	if greatest {
		VMOVUPS(constant(float32(math.Inf(-1))), padding)
	}
	read := func(readings reg.Register) vector {
		offset, mask := GP64(), v.vector()
		MOVLQSX(at(readings, 0), offset)
		values := v.load(at(src, 0).Idx(offset, 4))
		if skips {
			VSHUFPS(U8(0b10_00_10_00), at(src, v.bytes).Idx(offset, 4), values, values)
		}
		VPMOVSXBD(at(outside, 0).Idx(word(at(readings, 4)), 8), mask)
		VBLENDVPS(mask, padding, values, values)
		advance(8, readings)
		return values
	}
	repeat(Load(Param("channels"), GP64()), 1, func() {
		targets, readings := pointer("targets"), pointer("readings")
		repeat(length("targets"), 1, func() {
			result, more := read(readings), Load(Param("taps"), GP64())
			DECQ(more)
			while(more, 1, func() {
				if values := read(readings); greatest {
					VMOVAPS(v.greater(result, values), result)
				} else {
					VADDPS(values, result, result)
				}
			})
			if skips {
				VPERMPD(U8(0b11_01_10_00), result, result)
			}
			VMOVUPS(result, at(dst, 0).Idx(word(at(targets, 0)), 4))
			advance(4, targets)
		})
		LEAQ(at(dst, 0).Idx(Load(Param("dstPitch"), GP64()), 4), dst)
		LEAQ(at(src, 0).Idx(Load(Param("srcPitch"), GP64()), 4), src)
	})
}

func (v isa) largest() {
	v.plainKernel("largest", "func(x []float32) uint32", func() {
		unsigned, most := v.load(integer(1<<31-1)), v.zero()
		v.eachVector(1, []string{"x"}, func(_ int, m []Mem) {
			x := v.vector()
			VPAND(m[0], unsigned, x)
			VPMAXUD(x, most, most)
		})
		other, result := v.vector(), GP32()
		VPERM2F128(U8(1), most, most, other)
		for _, order := range []U8{0b01_00_11_10, 0b10_11_00_01, 0} {
			VPMAXUD(other, most, most)
			VPSHUFD(order, most, other)
		}
		VMOVD(most.AsX(), result)
		Store(result, ReturnIndex(0))
	})
}
