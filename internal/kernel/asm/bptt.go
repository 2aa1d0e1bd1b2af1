package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const partialBytes = 32 // kernel.partial

// backStep keeps a source's state and its gradient in registers, and streams the
// gradients of its targets past both.
func (v isa) backStep() {
	const signature = "func(dz, base, total, later, h [][32]float32, w []float32, g [][8]float32, offsets []uint32, sources [][3]uint32, tanh, far bool)"
	v.kernel("backStep", signature, func() { either(flag("far"), v.backSources) })
}

func (v isa) backSources(far bool) {
	later, h, w, g, offsets, sources := pointer("later"), pointer("h"), pointer("w"), pointer("g"), pointer("offsets"), pointer("sources")
	while(length("sources"), 1, func() {
		source, soon := word(at(sources, 0)), GP64()
		own := func(tile reg.Register, k int) Mem { return at(tile, k*v.bytes).Idx(source, 8) }
		var state, sum []vector
		for k := range v.lanes() {
			state, sum = append(state, v.load(own(h, k))), append(sum, v.zero())
		}
		MOVLQSX(at(sources, 8), soon)
		fetch(PREFETCHNTA, at(h, 0).Idx(soon, 8))
		base := pointer("base")
		unlessZero(base, func() {
			for k, s := range sum {
				VMOVUPS(own(base, k), s)
			}
		})
		while(word(at(sources, 4)), 1, func() {
			if far {
				fetchAhead(later, at(offsets, 0))
			}
			v.backEdge(sum, state, at(later, 0).Idx(word(at(offsets, 0)), 8), v.broadcast(at(w, 0)), at(g, 0))
			advance(4, w, offsets)
			advance(partialBytes, g)
		})
		unlessZero(flag("tanh"), func() {
			total := pointer("total")
			for k, y := range state {
				VFNMADD213PS(constant(1), y, y)
				VMULPS(y, sum[k], sum[k])
				VADDPS(own(total, k), sum[k], y)
				VMOVUPS(y, own(total, k))
			}
		})
		dz := pointer("dz")
		for k, s := range sum {
			VMOVUPS(s, own(dz, k))
		}
		advance(12, sources)
	})
}

// backEdge adds a target's gradient times the weight to the sums, and times the state to the partial.
func (v isa) backEdge(sums, state []vector, target Mem, weight vector, partial Mem) {
	dots := v.vector()
	VMOVUPS(partial, dots.AsY()) // which clears the rest of a wider vector
	for k, sum := range sums {
		gradient := v.load(target.Offset(k * v.bytes))
		VFMADD231PS(gradient, weight, sum)
		VFMADD231PS(gradient, state[k], dots)
	}
	if v.wide() {
		upper := v.vector()
		VEXTRACTF32X8(U8(1), dots, upper.AsY())
		VADDPS(upper.AsY(), dots.AsY(), dots.AsY())
	}
	VMOVUPS(dots.AsY(), partial)
}

// foldPartials takes the vectors of AVX2.
func (v isa) foldPartials() {
	v.kernel("fold", "func(sums []float32, g [][8]float32)", func() {
		dst, g, zero := pointer("sums"), pointer("g"), v.zero()
		while(length("sums"), v.floats(), func() {
			sums := v.fold(0, v.floats(), func(i int) vector {
				p := v.load(at(g, i*partialBytes))
				VMOVUPS(zero, at(g, i*partialBytes))
				return p
			})
			VADDPS(at(dst, 0), sums, sums)
			VMOVUPS(sums, at(dst, 0))
			advance(v.bytes, dst)
			advance(v.floats()*partialBytes, g)
		})
	})
}
