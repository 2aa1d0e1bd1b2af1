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
	const signature = "func(dz, base, total, later, h [][32]float32, w []float32, g, totals [][8]float32, " +
		"offsets []uint32, sources [][3]uint32, tanh, far bool)"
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
		left := word(at(sources, 4))
		edges := func(chains ...[]vector) {
			while(left, len(chains), func() {
				for i, sum := range chains {
					if far {
						fetchAhead(later, at(offsets, 4*i))
					}
					v.backEdge(sum, state, at(later, 0).Idx(word(at(offsets, 4*i)), 8), v.broadcast(at(w, 4*i)), at(g, i*partialBytes))
				}
				advance(4*len(chains), w, offsets)
				advance(partialBytes*len(chains), g)
			})
		}
		many := copyOf(left)
		SHRQ(U8(4), many)
		unlessZero(many, func() { // from 16 edges on, a second chain of additions pays
			other := v.lanes()
			for _, s := range other {
				VXORPS(s, s, s)
			}
			edges(sum, other)
			for k, s := range sum {
				VADDPS(other[k], s, s)
			}
		})
		edges(sum)
		unlessZero(flag("tanh"), func() {
			for k, y := range state {
				VFNMADD213PS(constant(1), y, y)
				VMULPS(y, sum[k], sum[k])
			}
			v.addToTotal(sum, source, far)
		})
		dz := pointer("dz")
		for k, s := range sum {
			VMOVUPS(s, own(dz, k))
		}
		if far {
			fetch(PREFETCHT0, own(dz, 0).Offset(streamAhead))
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
	v.storePartial(dots, partial)
}

// storePartial overwrites x.
func (v isa) storePartial(x vector, partial Mem) {
	if v.wide() {
		upper := v.vector()
		VEXTRACTF32X8(U8(1), x, upper.AsY())
		VADDPS(upper.AsY(), x.AsY(), x.AsY())
	}
	VMOVUPS(x.AsY(), partial)
}

// addToTotal adds a source's gradient to its total or, without one, to its partial in totals.
func (v isa) addToTotal(gradient []vector, source reg.Register, far bool) {
	total, sum := pointer("total"), v.vector()
	either(total, func(whole bool) {
		if whole {
			for k, g := range gradient {
				VADDPS(at(total, k*v.bytes).Idx(source, 8), g, sum)
				VMOVUPS(sum, at(total, k*v.bytes).Idx(source, 8))
			}
			if far {
				fetch(PREFETCHT0, at(total, streamAhead).Idx(source, 8))
			}
			return
		}
		partial := at(pointer("totals"), 0).Idx(source, 8*partialBytes/laneBytes)
		VMOVUPS(partial, sum.AsY())
		for _, g := range gradient {
			VADDPS(g, sum, sum)
		}
		v.storePartial(sum, partial)
		if far {
			PREFETCHT0(partial.Offset(streamAhead))
		}
	})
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
