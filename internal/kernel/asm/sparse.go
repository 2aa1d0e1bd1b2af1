package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// startRows returns the sums of n rows, set to their base and bias where those
// are not nil. row(i) emits code that gives the number of row i.
func (v isa) startRows(n int, row func(i int) reg.Register) [][]vector {
	sums := make([][]vector, n)
	for i := range sums {
		for range v.lanes() {
			sums[i] = append(sums[i], v.zero())
		}
	}
	base := pointer("base")
	unlessZero(base, func() {
		for i, sum := range sums {
			r := row(i)
			SHLQ(U8(7), r)
			for k, s := range sum {
				VMOVUPS(at(base, k*v.bytes).Idx(r, 1), s)
			}
		}
	})
	bias := pointer("bias")
	unlessZero(bias, func() {
		for i, sum := range sums {
			b := v.broadcast(at(bias, 0).Idx(row(i), 4))
			for _, s := range sum {
				VADDPS(b, s, s)
			}
		}
	})
	return sums
}

// storeRows is the counterpart of startRows.
func (v isa) storeRows(sums [][]vector, row func(i int) reg.Register) {
	y := pointer("y")
	for i, sum := range sums {
		r := row(i)
		SHLQ(U8(7), r)
		for k, s := range sum {
			VMOVUPS(s, at(y, k*v.bytes).Idx(r, 1))
		}
	}
}

// gather sums each row's edges in order, as the dense product does. Several
// rows run side by side, to have eight independent chains of additions.
func (v isa) gather() {
	const rowBytes, numberField, firstField, countField = 12, 0, 4, 8
	together := 8 / len(v.lanes())
	v.kernel("gather", "func(y, x, base [][32]float32, bias, w []float32, offsets []uint32, rows [][3]uint32, tanh bool)", func() {
		x, w, offsets, rows := pointer("x"), pointer("w"), pointer("offsets"), pointer("rows")
		field := func(i, offset int) reg.Register {
			r := GP64()
			MOVL(at(rows, i*rowBytes+offset), r.As32())
			return r
		}
		number := func(i int) reg.Register { return field(i, numberField) }
		edge := func(sum []vector, e reg.Register) {
			offset := GP64()
			MOVL(at(offsets, 0).Idx(e, 4), offset.As32())
			weight := v.broadcast(at(w, 0).Idx(e, 4))
			for k, s := range sum {
				VFMADD231PS(at(x, k*v.bytes).Idx(offset, 8), weight, s)
			}
			INCQ(e)
		}
		while(length("rows"), together, func() {
			sums := v.startRows(together, number)
			var next []reg.Register
			for i := range sums {
				next = append(next, field(i, firstField))
			}
			shortest := together - 1
			while(field(shortest, countField), 1, func() {
				for i, sum := range sums {
					edge(sum, next[i])
				}
			})
			for i, sum := range sums[:shortest] {
				left := field(i, countField)
				SUBQ(field(shortest, countField), left)
				while(left, 1, func() { edge(sum, next[i]) })
			}
			unlessZero(Load(Param("tanh"), GP64()), func() {
				y := pointer("y")
				for i := range sums {
					row := number(i)
					SHLQ(U8(7), row)
					PREFETCHT1(at(y, nextBlock).Idx(row, 1))
					PREFETCHT1(at(y, nextBlock+64).Idx(row, 1))
				}
				all, atOnce := slices.Concat(sums...), 3
				if v.wide() {
					atOnce = len(all)
				}
				for some := range slices.Chunk(all, atOnce) {
					v.tanh(some)
				}
			})
			v.storeRows(sums, number)
			advance(together*rowBytes, rows)
		})
	})
}

// dots takes as many edges at once as a vector has elements, and folds their
// products into one vector of sums with a tree of shuffles.
func (v isa) dots() {
	v.kernel("dots", "func(g []float32, a, b [][32]float32, aOffsets, bOffsets []uint32, add bool)", func() {
		g, a, b, aOffsets, bOffsets := pointer("g"), pointer("a"), pointer("b"), pointer("aOffsets"), pointer("bOffsets")
		add := Load(Param("add"), GP64())
		products := func(e int) vector {
			i, j, p := GP64(), GP64(), v.vector()
			MOVL(at(aOffsets, 4*e), i.As32())
			MOVL(at(bOffsets, 4*e), j.As32())
			VMULPS(at(b, 0).Idx(j, 8), v.load(at(a, 0).Idx(i, 8)), p)
			for k := v.bytes; k < laneBytes; k += v.bytes {
				VFMADD231PS(at(b, k).Idx(j, 8), v.load(at(a, k).Idx(i, 8)), p)
			}
			return p
		}
		while(length("g"), v.floats(), func() {
			sums := v.fold(0, v.floats(), products)
			unlessZero(add, func() { VADDPS(at(g, 0), sums, sums) })
			VMOVUPS(sums, at(g, 0))
			advance(v.bytes, g, aOffsets, bOffsets)
		})
	})
}

// fold returns a vector whose elements add up, in turn, to the sums of n terms.
func (v isa) fold(first, n int, term func(i int) vector) vector {
	if n == 1 {
		return term(first)
	}
	even, odd := v.shuffle(n, v.fold(first, n/2, term), v.fold(first+n/2, n/2, term))
	VADDPS(odd, even, even)
	return even
}

// shuffle is one level of a transposition. Where p and q each hold pieces of
// n/2 rows, its results each hold half of the pieces of all n.
func (v isa) shuffle(n int, p, q vector) (even, odd vector) {
	even, odd = v.vector(), v.vector()
	switch {
	case n == 2:
		VUNPCKLPS(q, p, even)
		VUNPCKHPS(q, p, odd)
	case n == 4:
		VUNPCKLPD(q, p, even)
		VUNPCKHPD(q, p, odd)
	case v.wide():
		VSHUFF32X4(U8(0b10_00_10_00), q, p, even)
		VSHUFF32X4(U8(0b11_01_11_01), q, p, odd)
	default:
		VPERM2F128(U8(0x20), q, p, even)
		VPERM2F128(U8(0x31), q, p, odd)
	}
	return even, odd
}
