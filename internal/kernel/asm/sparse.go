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

const (
	// nextBlock is the distance at which a recurrent pass will next store its states.
	// They lie beyond the L2 cache, so they are fetched while this block is computed.
	nextBlock = 128 * laneBytes
	lookAhead = 48 // kernel.lookAhead
	// streamAhead is the distance at which a far matrix fetches what it goes through in order.
	streamAhead = 8 * laneBytes
)

// fetch asks for both cache lines of a kernel.Lanes.
func fetch(instruction func(Op), m Mem) {
	instruction(m)
	instruction(m.Offset(64))
}

// fetchAhead fetches the neuron of a tile that a later edge than the one at an offset has.
func fetchAhead(tile reg.Register, offset Mem) {
	fetch(PREFETCHT0, at(tile, 0).Idx(word(offset.Offset(4*lookAhead)), 8))
}

// gather sums each row's edges in order, as the dense product does. Several
// rows run side by side, to have eight independent chains of additions.
func (v isa) gather() {
	const signature = "func(y, x, base [][32]float32, bias, w []float32, offsets []uint32, rows [][3]uint32, relu, tanh, far bool, " +
		"next [4]uintptr)"
	v.kernel("gather", signature, func() {
		either(flag("far"), func(far bool) {
			if far {
				v.gatherRows(true, nil)
			} else {
				withStreams(func(s streams) { v.gatherRows(false, s) })
			}
		})
	})
}

// streams are the addresses of a kernel.fetch, or nil.
type streams []reg.Register

// withStreams emits a body twice: for a kernel.fetch that asks for nothing, and for any other.
func withStreams(body func(streams)) {
	address := func(i int) reg.Register { return Load(Param("next").Index(i), GP64()) }
	either(address(0), func(fetches bool) {
		if fetches {
			body(streams{address(0), address(1)})
		} else {
			body(nil)
		}
	})
}

// advance asks for a line of one of the streams, and moves on in it.
func (s streams) advance(i int) {
	if s == nil {
		return
	}
	step, err := Param("next").Index(len(s) + i%len(s)).Resolve()
	if err != nil {
		panic(err)
	}
	PREFETCHT1(at(s[i%len(s)], 0))
	ADDQ(step.Addr, s[i%len(s)])
}

// advanceBoth asks for so many lines of each stream.
func (s streams) advanceBoth(lines int) {
	for i := range 2 * lines {
		s.advance(i)
	}
}

func (v isa) gatherRows(far bool, ahead streams) {
	const rowBytes, numberField, firstField, countField = 12, 0, 4, 8
	together := 8 / len(v.lanes())
	x, w, offsets, rows := pointer("x"), pointer("w"), pointer("offsets"), pointer("rows")
	field := func(i, offset int) reg.Register { return word(at(rows, i*rowBytes+offset)) }
	number := func(i int) reg.Register { return field(i, numberField) }
	edges := func(n int, sum []vector, e reg.Register) {
		for i := 0; far && i < n; i++ {
			fetchAhead(x, at(offsets, 4*i).Idx(e, 4))
		}
		places, weights := v.loadEdges(n, at(offsets, 0).Idx(e, 4), at(w, 0).Idx(e, 4))
		for i := range n * len(sum) {
			VFMADD231PS(at(x, i%len(sum)*v.bytes).Idx(places[i/len(sum)], 8), weights[i/len(sum)], sum[i%len(sum)])
		}
		ADDQ(U8(n), e)
	}
	while(length("rows"), together, func() {
		sums := v.startRows(together, number)
		var next []reg.Register
		for i := range sums {
			if far {
				base, row := pointer("base"), number(i)
				SHLQ(U8(7), row)
				unlessZero(base, func() { fetch(PREFETCHT0, at(base, streamAhead).Idx(row, 1)) })
			}
			next = append(next, field(i, firstField))
		}
		while(field(together-1, countField), 2, func() { // of the shortest
			for i, sum := range sums {
				ahead.advance(i)
				edges(2, sum, next[i])
			}
		})
		for i, sum := range sums {
			left := field(i, countField)
			ADDQ(field(i, firstField), left)
			SUBQ(next[i], left)
			while(left, 1, func() { edges(1, sum, next[i]) })
		}
		v.activate(sums, number)
		v.storeRows(sums, number)
		advance(together*rowBytes, rows)
	})
}

// loadEdges returns the offsets and weights of one edge or of two. Loads are what limits the kernel, so two edges share theirs.
func (v isa) loadEdges(n int, offsets, w Mem) ([]reg.Register, []vector) {
	if n == 1 {
		return []reg.Register{word(offsets)}, []vector{v.broadcast(w)}
	}
	first, second, weights := GP64(), GP64(), v.vectors(2)
	MOVQ(offsets, second)
	MOVL(second.As32(), first.As32())
	SHRQ(U8(32), second)
	VBROADCASTSD(w, weights[1])
	VMOVSLDUP(weights[1], weights[0])
	VMOVSHDUP(weights[1], weights[1])
	return []reg.Register{first, second}, weights
}

// activate applies ReLU or tanh to the sums of some rows, if the arguments ask for it.
func (v isa) activate(sums [][]vector, number func(i int) reg.Register) {
	all := slices.Concat(sums...)
	unlessZero(flag("relu"), func() {
		zero := v.zero()
		for _, s := range all {
			VMAXPS(s, zero, s) // in this order, NaN passes
		}
	})
	unlessZero(flag("tanh"), func() {
		y := pointer("y")
		for i := range sums {
			row := number(i)
			SHLQ(U8(7), row)
			fetch(PREFETCHT1, at(y, nextBlock).Idx(row, 1))
		}
		v.tanh(all)
	})
}

// dots takes as many edges at once as a vector has elements, and folds their
// products into one vector of sums with a tree of shuffles.
func (v isa) dots() {
	const signature = "func(g []float32, a, b [][32]float32, aOffsets, bOffsets []uint32, add bool, next [4]uintptr)"
	v.kernel("dots", signature, func() { withStreams(v.dotsOfEdges) })
}

func (v isa) dotsOfEdges(ahead streams) {
	g, a, b, aOffsets, bOffsets := pointer("g"), pointer("a"), pointer("b"), pointer("aOffsets"), pointer("bOffsets")
	add, products := flag("add"), []vector(nil)
	product := func(e int) vector {
		if e%quad > 0 {
			return products[e%quad]
		}
		ahead.advanceBoth(1)
		row, columns := word(at(aOffsets, e)), make([]reg.Register, quad)
		for i := range columns {
			columns[i] = word(at(bOffsets, 4*(e+i)))
		}
		products = v.vectors(quad)
		for k := 0; k < laneBytes; k += v.bytes {
			shared := v.load(at(a, k).Idx(row, 8))
			for i, p := range products {
				if k == 0 {
					VMULPS(at(b, k).Idx(columns[i], 8), shared, p)
				} else {
					VFMADD231PS(at(b, k).Idx(columns[i], 8), shared, p)
				}
			}
		}
		return products[0]
	}
	while(length("g"), v.floats(), func() {
		sums := v.fold(0, v.floats(), product)
		unlessZero(add, func() { VADDPS(at(g, 0), sums, sums) })
		VMOVUPS(sums, at(g, 0))
		advance(v.bytes, g, bOffsets)
		advance(v.bytes/quad, aOffsets)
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
	case v.name == "VNNI" && !v.wide(): // which may be given registers that VPERM2F128 cannot name
		VSHUFF32X4(U8(0b00), q, p, even)
		VSHUFF32X4(U8(0b11), q, p, odd)
	case v.wide():
		VSHUFF32X4(U8(0b10_00_10_00), q, p, even)
		VSHUFF32X4(U8(0b11_01_11_01), q, p, odd)
	default:
		VPERM2F128(U8(0x20), q, p, even)
		VPERM2F128(U8(0x31), q, p, odd)
	}
	return even, odd
}

// reorder emits the kernels that bring values of edges from one order into another.
func (v isa) reorder() {
	v.plainKernel("pick", "func(dst, src []float32, places []int32)", func() {
		dst, src, places, left := pointer("dst"), pointer("src"), pointer("places"), length("dst")
		for _, n := range []int{8, 1} {
			while(left, n, func() {
				for i := range n {
					MOVL(word(at(src, 0).Idx(word(at(places, 4*i)), 4)).(reg.GPVirtual).As32(), at(dst, 4*i))
				}
				advance(4*n, dst, places)
			})
		}
	})
	v.plainKernel("addQuads", "func(dst, a, b []float32, firsts, places []int32)", func() {
		dst, a, b, firsts, places := pointer("dst"), pointer("a"), pointer("b"), pointer("firsts"), pointer("places")
		while(length("places"), 1, func() {
			place, sum := word(at(places, 0)), XMM()
			VMOVUPS(at(a, 0).Idx(place, 4), sum)
			unlessZero(b, func() { VADDPS(at(b, 0).Idx(place, 4), sum, sum) })
			VMOVUPS(sum, at(dst, 0).Idx(word(at(firsts, 0)), 4))
			advance(4, firsts, places)
		})
	})
}
