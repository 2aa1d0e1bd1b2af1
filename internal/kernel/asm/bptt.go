package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// nextBlock is the distance at which a recurrent pass will next need its states.
// They lie beyond the L2 cache, so they are fetched while this block is computed.
const nextBlock = 128 * laneBytes

// backStep keeps a source's state and its gradient in registers, and streams the
// gradients of its targets past both.
func (v isa) backStep() {
	const quad = 4
	v.kernel("backStep", "func(dz, total, later, h [][32]float32, w, g []float32, offsets []uint32, sources [][2]uint32, tanh bool)", func() {
		later, h, w, g, offsets, sources := pointer("later"), pointer("h"), pointer("w"), pointer("g"), pointer("offsets"), pointer("sources")
		while(length("sources"), 1, func() {
			source, quads := GP64(), GP64()
			MOVL(at(sources, 0), source.As32())
			MOVL(at(sources, 4), quads.As32())
			var state, sum []vector
			for k := range v.lanes() {
				state, sum = append(state, v.load(at(h, k*v.bytes).Idx(source, 8))), append(sum, v.zero())
			}
			PREFETCHT1(at(h, -nextBlock).Idx(source, 8))
			PREFETCHT1(at(h, 64-nextBlock).Idx(source, 8))
			edge := func(e int) vector {
				target, product := GP64(), v.vector()
				MOVL(at(offsets, 4*e), target.As32())
				weight := v.broadcast(at(w, 4*e))
				for k := range sum {
					gradient := v.load(at(later, k*v.bytes).Idx(target, 8))
					VFMADD231PS(gradient, weight, sum[k])
					if k == 0 {
						VMULPS(gradient, state[k], product)
					} else {
						VFMADD231PS(gradient, state[k], product)
					}
				}
				return product
			}
			while(quads, 1, func() {
				dots := v.sumOfQuarters(v.fold(0, quad, edge))
				VADDPS(at(g, 0), dots, dots)
				VMOVUPS(dots, at(g, 0))
				advance(4*quad, w, g, offsets)
			})
			unlessZero(Load(Param("tanh"), GP64()), func() {
				total := pointer("total")
				for k, y := range state {
					VFNMADD213PS(constant(1), y, y)
					VMULPS(y, sum[k], sum[k])
					VADDPS(at(total, k*v.bytes).Idx(source, 8), sum[k], y)
					VMOVUPS(y, at(total, k*v.bytes).Idx(source, 8))
				}
			})
			dz := pointer("dz")
			for k := range sum {
				VMOVUPS(sum[k], at(dz, k*v.bytes).Idx(source, 8))
			}
			advance(8, sources)
		})
	})
}

// sumOfQuarters adds up the 128-bit parts of a vector.
func (v isa) sumOfQuarters(x vector) Op {
	high := v.vector()
	if v.wide() {
		VEXTRACTF32X8(U8(1), x, high.AsY())
		VADDPS(high.AsY(), x.AsY(), x.AsY())
		VEXTRACTF32X4(U8(1), x.AsY(), high.AsX())
	} else {
		VEXTRACTF128(U8(1), x, high.AsX())
	}
	VADDPS(high.AsX(), x.AsX(), x.AsX())
	return x.AsX()
}
