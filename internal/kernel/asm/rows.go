package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The fields of kernel.Factors.
const (
	scale = iota
	shift
	center
	floor
	slope
	factorCount
)

// A channel emits what a row kernel does before its columns. It returns what it does for each, and afterwards.
type channel func(k func(factor int) vector, dst Mem) (column func(dst, u, v, w Mem), after func())

// rowKernel emits the loops of a kernel.rowKernel that uses its first few views.
func (v isa) rowKernel(name string, views int, body channel) {
	const signature = "func(dst, u, v, w struct{data []float32; pitch, step int}, channels, n int, " +
		"k []struct{Scale, Shift, Center, Floor, Slope float32})"
	names := []string{"dst", "u", "v", "w"}[:views]
	v.kernel(name, signature, func() {
		var lines, steps []reg.Register
		for _, name := range names {
			lines = append(lines, Load(Param(name).Field("data").Base(), GP64()))
			steps = append(steps, Load(Param(name).Field("step"), GP64()))
		}
		k := pointer("k")
		repeat(Load(Param("channels"), GP64()), 1, func() {
			column, after := body(func(factor int) vector { return v.broadcast(at(k, 4*factor)) }, at(lines[0], 0))
			var m [4]Mem
			for i, line := range lines {
				m[i] = at(line, 0)
			}
			repeat(Load(Param("n"), GP64()), 1, func() {
				column(m[0], m[1], m[2], m[3])
				for i, line := range lines {
					LEAQ(at(line, 0).Idx(steps[i], 4), line)
				}
			})
			if after != nil {
				after()
			}
			for i, line := range lines {
				behind := Load(Param("n"), GP64())
				IMULQ(steps[i], behind)
				rest := Load(Param(names[i]).Field("pitch"), GP64())
				SUBQ(behind, rest)
				LEAQ(at(line, 0).Idx(rest, 4), line)
			}
			others := length("k")
			DECQ(others)
			unlessZero(others, func() { advance(4*factorCount, k) })
		})
	})
}

// The predicates of VCMPPS.
const (
	equalTo  = U8(0x00)
	lessThan = U8(0x11)
)

// where returns the values at m where a compares to the vector at b as the predicate says, and zero elsewhere.
func (v isa) where(m Mem, a vector, predicate U8, b Mem) vector {
	kept := v.vector()
	if v.wide() {
		mask := K()
		VCMPPS(predicate, b, a, mask)
		VMOVUPS_Z(m, mask, kept)
		return kept
	}
	VCMPPS(predicate, b, a, kept)
	VANDPS(m, kept, kept)
	return kept
}

func (v isa) minus(m Mem, subtrahend vector) vector {
	x := v.load(m)
	VSUBPS(subtrahend, x, x)
	return x
}

// greater returns the greater of each pair, or NaN if it has one. It overwrites a.
func (v isa) greater(a, b vector) vector {
	greater := v.vector()
	VMAXPS(a, b, greater) // each order passes a NaN of one operand
	VMAXPS(b, a, a)
	VORPS(a, greater, greater)
	return greater
}

func (v isa) rows() {
	type column = func(dst, u, v, w Mem)
	v.rowKernel("fill", 1, func(k func(int) vector, _ Mem) (column, func()) {
		value := k(shift)
		return func(dst, _, _, _ Mem) { VMOVUPS(value, dst) }, nil
	})
	v.rowKernel("affine", 2, func(k func(int) vector, _ Mem) (column, func()) {
		scale, shift, center, floor := k(scale), k(shift), k(center), k(floor)
		return func(dst, x, _, _ Mem) {
			y := v.minus(x, center)
			VFMADD213PS(shift, scale, y)
			VMAXPS(y, floor, y) // in this order, NaN passes
			VMOVUPS(y, dst)
		}, nil
	})
	v.rowKernel("blend", 4, func(k func(int) vector, _ Mem) (column, func()) {
		scale, shift, center, floor, slope := k(scale), k(shift), k(center), k(floor), k(slope)
		return func(dx, dy, y, x Mem) {
			sum := v.minus(x, center)
			VFMADD213PS(shift, slope, sum)
			VFMADD231PS(v.where(dy, floor, lessThan, y), scale, sum)
			VMOVUPS(sum, dx)
		}, nil
	})
	v.rowKernel("moments", 4, func(k func(int) vector, dst Mem) (column, func()) {
		shift, center, floor, sums := k(shift), k(center), k(floor), []vector{v.zero(), v.zero()}
		add := func(_, dy, y, x Mem) {
			g := v.where(dy, floor, lessThan, y)
			VSUBPS(shift, g, g)
			VADDPS(g, sums[0], sums[0])
			VFMADD231PS(v.minus(x, center), g, sums[1])
		}
		return add, func() {
			for i, sum := range sums {
				VADDPS(dst.Offset(i*v.bytes), sum, sum)
				VMOVUPS(sum, dst.Offset(i*v.bytes))
			}
		}
	})
	v.poolingRows()
}

func (v isa) poolingRows() {
	type column = func(dst, u, v, w Mem)
	v.rowKernel("greatest", 2, func(func(int) vector, Mem) (column, func()) {
		return func(dst, x, _, _ Mem) { VMOVUPS(v.greater(v.load(dst), v.load(x)), dst) }, nil
	})
	v.rowKernel("accumulate", 2, func(k func(int) vector, _ Mem) (column, func()) {
		scale := k(scale)
		return func(dst, x, _, _ Mem) {
			sum := v.load(dst)
			VFMADD231PS(x, scale, sum)
			VMOVUPS(sum, dst)
		}, nil
	})
	v.rowKernel("route", 4, func(func(int) vector, Mem) (column, func()) {
		return func(dx, x, y, pending Mem) {
			moved, left := v.where(pending, v.load(x), equalTo, y), v.vector()
			VXORPS(pending, moved, left)
			VMOVUPS(left, pending)
			VADDPS(dx, moved, moved)
			VMOVUPS(moved, dx)
		}, nil
	})
}
