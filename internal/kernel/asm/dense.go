package main

import (
	"encoding/binary"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// product keeps as many rows of y in registers as fit, and streams x past them.
func (v isa) product() {
	heights := []int{3, 2, 1}
	if v.wide() {
		heights = []int{8, 4, 2, 1}
	}
	v.kernel("product", "func(y, x, base [][32]float32, bias, w []float32, rowStep, colStep int)", func() {
		rowStep, colStep := Load(Param("rowStep"), GP64()), Load(Param("colStep"), GP64())
		SHLQ(U8(2), rowStep)
		SHLQ(U8(2), colStep)
		w, left, done := pointer("w"), length("y"), GP64()
		XORQ(done, done)
		number := func(i int) reg.Register {
			r := GP64()
			LEAQ(at(done, i), r)
			return r
		}
		for _, height := range heights {
			while(left, height, func() {
				sums := v.startRows(height, number)
				// One pointer reaches three rows of weights.
				var thirds []reg.Register
				for i := range height {
					if i%3 == 0 {
						thirds = append(thirds, copyOf(w))
					}
					ADDQ(rowStep, w)
				}
				weight := func(i int) vector {
					if i%3 == 0 {
						return v.broadcast(at(thirds[i/3], 0))
					}
					return v.broadcast(at(thirds[i/3], 0).Idx(rowStep, uint8(i%3)))
				}
				x := pointer("x")
				while(length("x"), 1, func() {
					var weights []vector
					for i := range sums {
						weights = append(weights, weight(i))
					}
					for k := range v.lanes() {
						values := v.load(at(x, k*v.bytes))
						for i, sum := range sums {
							VFMADD231PS(values, weights[i], sum[k])
						}
					}
					advance(laneBytes, x)
					for _, p := range thirds {
						ADDQ(colStep, p)
					}
				})
				v.storeRows(sums, number)
				advance(height, done)
			})
		}
	})
}

// permutations emits a table with, for each mask of 8 bits, 8 bytes of indices
// for VPERMPS. Unused places hold 0x80, whose sign marks them.
func permutations(name string, place func(order *[8]byte, lane, rank int)) reg.Register {
	var table []uint64
	for mask := range uint(256) {
		order := [8]byte{0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80}
		for lane := range 8 {
			if mask&(1<<lane) != 0 {
				place(&order, lane, bits.OnesCount(mask&(1<<lane-1)))
			}
		}
		table = append(table, binary.LittleEndian.Uint64(order[:]))
	}
	r := GP64()
	LEAQ(data(name, table...), r)
	return r
}

// eachMask emits a loop over the masks, and in it the body for each vector's
// share of a mask. The packed pointer moves on by one float per set bit.
func (v isa) eachMask(packed reg.Register, body func(k int, mask, count reg.GPVirtual), next func()) {
	masks := pointer("masks")
	while(length("masks"), 1, func() {
		for k := range v.lanes() {
			mask, count := GP64(), GP64()
			if v.wide() {
				MOVWQZX(at(masks, 2*k), mask)
			} else {
				MOVBQZX(at(masks, k), mask)
			}
			POPCNTQ(mask, count)
			body(k, mask, count)
			LEAQ(at(packed, 0).Idx(count, 4), packed)
		}
		advance(4, masks)
		next()
	})
}

// firstLanes returns an AVX2 mask of the first count elements.
func firstLanes(count reg.GPVirtual) vector {
	mask, limit := YMM(), XMM()
	VMOVD(count.As32(), limit)
	VPBROADCASTD(limit, mask)
	VPCMPGTD(data("laneNumbers", 1<<32, 3<<32|2, 5<<32|4, 7<<32|6), mask, mask)
	return mask
}

func opmask(mask reg.GPVirtual) reg.OpmaskVirtual {
	k := K()
	KMOVW(mask.As32(), k)
	return k
}

// firstBits returns an AVX-512 mask of the first count elements.
func firstBits(count reg.GPVirtual) reg.OpmaskVirtual {
	mask := GP64()
	XORQ(mask, mask)
	BTSQ(count, mask)
	DECQ(mask)
	return opmask(mask)
}

func (v isa) expand() {
	v.plainKernel("expand", "func(dst [][32]float32, src []float32, masks []uint32)", func() {
		dst, src := pointer("dst"), pointer("src")
		var table reg.Register
		if !v.wide() {
			table = permutations("expansions", func(order *[8]byte, lane, rank int) { order[lane] = byte(rank) })
		}
		v.eachMask(src, func(k int, mask, count reg.GPVirtual) {
			values := v.vector()
			if v.wide() {
				VMOVUPS_Z(at(src, 0), firstBits(count), values)
				VEXPANDPS_Z(values, opmask(mask), values)
			} else {
				order := v.vector()
				VPMOVSXBD(at(table, 0).Idx(mask, 8), order)
				VMASKMOVPS(at(src, 0), firstLanes(count), values)
				VPERMPS(values, order, values)
				VBLENDVPS(order, v.zero(), values, values)
			}
			VMOVUPS(values, at(dst, k*v.bytes))
		}, func() { advance(laneBytes, dst) })
	})
}

func (v isa) compress() {
	v.plainKernel("compress", "func(dst []float32, src [][32]float32, step int, masks []uint32)", func() {
		dst, src, step := pointer("dst"), pointer("src"), Load(Param("step"), GP64())
		SHLQ(U8(7), step)
		var table, lastWhole reg.Register
		if !v.wide() {
			table = permutations("compressions", func(order *[8]byte, lane, rank int) { order[rank] = byte(lane) })
			lastWhole = GP64()
			LEAQ(at(dst, -v.bytes).Idx(length("dst"), 4), lastWhole)
		}
		v.eachMask(dst, func(k int, mask, count reg.GPVirtual) {
			values := v.load(at(src, k*v.bytes))
			if v.wide() {
				VCOMPRESSPS_Z(values, opmask(mask), values)
				VMOVUPS(values, firstBits(count), at(dst, 0))
				return
			}
			order := v.vector()
			VPMOVSXBD(at(table, 0).Idx(mask, 8), order)
			VPERMPS(values, order, values)
			// A masked store is slow on AMD, so it serves only at the end of dst.
			masked, stored := newLabel("masked"), newLabel("stored")
			CMPQ(dst, lastWhole)
			JA(LabelRef(masked))
			VMOVUPS(values, at(dst, 0))
			JMP(LabelRef(stored))
			Label(masked)
			VMASKMOVPS(values, firstLanes(count), at(dst, 0))
			Label(stored)
		}, func() { ADDQ(step, src) })
	})
}

// interleave transposes squares as wide as a vector.
func (v isa) interleave() {
	v.plainKernel("interleave", "func(dst [][32]float32, rows [32]*float32)", func() {
		v.transpose(4, v.load)
	})
	v.plainKernel("interleaveBytes", "func(dst [][32]float32, rows [32]*byte, scale float32)", func() {
		factor := v.broadcast(argument("scale"))
		v.transpose(1, func(m Mem) vector {
			values := v.vector()
			VPMOVZXBD(m, values)
			VCVTDQ2PS(values, values)
			VMULPS(factor, values, values)
			return values
		})
	})
}

func (v isa) transpose(elementBytes int, load func(Mem) vector) {
	const lookAhead = 192 // bytes; so many streams are too much for the hardware prefetcher
	n, dst, column := v.floats(), pointer("dst"), GP64()
	XORQ(column, column)
	while(length("dst"), n, func() {
		for k := range v.lanes() {
			var square []vector
			for s := range n {
				row := Load(Param("rows").Index(k*n+s), GP64())
				PREFETCHT0(at(row, lookAhead).Idx(column, 1))
				square = append(square, load(at(row, 0).Idx(column, 1)))
			}
			for half := 1; half < n; half *= 2 {
				for i := range square {
					if i&half == 0 {
						square[i], square[i+half] = v.shuffle(2*half, square[i], square[i+half])
					}
				}
			}
			for i, values := range square {
				// The first two levels leave each four columns in the order 0, 2, 1, 3.
				VMOVUPS(values, at(dst, (i&^3|i&1<<1|i&2>>1)*laneBytes+k*v.bytes))
			}
		}
		advance(n*elementBytes, column)
		advance(n*laneBytes, dst)
	})
}
