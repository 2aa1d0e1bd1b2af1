package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const (
	group        = 5 // kernel.Group
	episodeBytes = group * laneBytes
)

// lanewise keeps one vector of a block's rows in registers, for as many episodes as fit.
func (v isa) lanewise() {
	const signature = "func(y, x [][5][32]float32, w [][32]float32, bias []float32, offsets, counts []uint32, activity *[5][32]float32, low, high float32)"
	together := 3
	if v.wide() {
		together = group
	}
	v.kernel("lanewise", signature, func() {
		for column := 0; column < laneBytes; column += v.bytes {
			for first := 0; first < group; first += together {
				v.lanewiseBlocks(column, first*laneBytes+column, min(together, group-first))
			}
		}
	})
}

// lanewiseBlocks emits the loop over blocks, for one vector of the weights and
// that vector of some episodes, which start at an offset.
func (v isa) lanewiseBlocks(column, offset, episodes int) {
	const rowBlock = 3
	y, x, w, bias, offsets, counts := pointer("y"), pointer("x"), pointer("w"), pointer("bias"), pointer("offsets"), pointer("counts")
	activity := Load(Param("activity"), GP64())
	while(length("counts"), 1, func() {
		sums := make([][rowBlock]vector, episodes)
		for i := range episodes * rowBlock {
			sums[i/rowBlock][i%rowBlock] = v.broadcast(at(bias, i%rowBlock*4))
		}
		count := GP64()
		MOVL(at(counts, 0), count.As32())
		while(count, 1, func() {
			source := GP64()
			MOVL(at(offsets, 0), source.As32())
			var weights [rowBlock]vector
			for r := range weights {
				weights[r] = v.load(at(w, column+r*laneBytes))
			}
			for g := range sums {
				values := v.load(at(x, offset+g*laneBytes).Idx(source, 8))
				for r, sum := range sums[g] {
					VFMADD231PS(values, weights[r], sum)
				}
			}
			advance(4, offsets)
			advance(rowBlock*laneBytes, w)
		})
		low, high := v.broadcast(argument("low")), v.broadcast(argument("high"))
		for g := range sums {
			total := v.load(at(activity, offset+g*laneBytes))
			for r, sum := range sums[g] {
				VMAXPS(sum, low, sum) // in this order, NaN passes
				VMINPS(sum, high, sum)
				VMOVUPS(sum, at(y, offset+r*episodeBytes+g*laneBytes))
				VADDPS(sum, total, total)
			}
			VMOVUPS(total, at(activity, offset+g*laneBytes))
		}
		advance(rowBlock*episodeBytes, y)
		advance(rowBlock*4, bias)
		advance(4, counts)
	})
}

// eachWalker emits a body for each vector of walkers, given its offset.
func (v isa) eachWalker(body func(offset int)) {
	for offset := 0; offset < episodeBytes; offset += v.bytes {
		body(offset)
	}
}

func (v isa) sense() {
	v.plainKernel("sense", "func(seen [][5][32]float32, states, entries *[5][32]uint32)", func() {
		seen, states, entries := pointer("seen"), Load(Param("states"), GP64()), Load(Param("entries"), GP64())
		fifteen, three, one, compass := v.load(integer(15)), v.load(integer(3)), v.load(constant(1)), length("seen")
		v.eachWalker(func(offset int) {
			entry := v.load(at(entries, offset))
			for i := range 3 {
				reading := v.vector()
				VANDPS(fifteen, entry, reading)
				VCVTDQ2PS(reading, reading)
				VMOVUPS(reading, at(seen, i*episodeBytes+offset))
				VPSRLD(U8(4), entry, entry)
			}
		})
		SUBQ(U32(3), compass)
		unlessZero(compass, func() {
			v.eachWalker(func(offset int) {
				heading := v.vector()
				VANDPS(at(states, offset), three, heading)
				for i := range 4 {
					hot := v.vector()
					if v.wide() {
						k := K()
						VPCMPEQD(integer(uint64(i)), heading, k)
						VMOVAPS_Z(one, k, hot)
					} else {
						VPCMPEQD(integer(uint64(i)), heading, hot)
						VANDPS(one, hot, hot)
					}
					VMOVUPS(hot, at(seen, (3+i)*episodeBytes+offset))
				}
			})
		})
	})
}

// ifAtLeast returns then where a ≥ b, and otherwise elsewhere.
func (v isa) ifAtLeast(a, b, then, otherwise vector) vector {
	const greaterOrEqual = 0x1d
	result := v.vector()
	if v.wide() {
		k := K()
		VCMPPS(U8(greaterOrEqual), b, a, k)
		VBLENDMPS(then, otherwise, k, result)
	} else {
		VCMPPS(U8(greaterOrEqual), b, a, result)
		VBLENDVPS(result, then, otherwise, result)
	}
	return result
}

func (v isa) move() {
	v.plainKernel("move", "func(actions [][5][32]float32, states, entries *[5][32]uint32, grids *[5]*uint32)", func() {
		actions, states, entries := pointer("actions"), Load(Param("states"), GP64()), Load(Param("entries"), GP64())
		grids, one, three := Load(Param("grids"), GP64()), v.load(integer(1)), v.load(integer(3))
		v.eachWalker(func(offset int) {
			action := func(i int) vector { return v.load(at(actions, i*episodeBytes+offset)) }
			ahead, right, left, state, forward := action(0), action(1), action(2), v.load(at(states, offset)), v.load(at(entries, offset))
			turned := v.ifAtLeast(right, left, three, one)
			VPADDD(state, turned, turned)
			VANDPS(three, turned, turned)
			VANDNPS(state, three, state)
			VORPS(state, turned, turned)
			VPSRLD(U8(12), forward, forward)
			VMAXPS(left, right, right)
			state = v.ifAtLeast(ahead, right, forward, turned)
			VMOVUPS(state, at(states, offset))
		})
		// Plain loads, since many processors' gather instructions are slower.
		for grid := range group {
			table := copyOf(at(grids, 8*grid))
			for offset := grid * laneBytes; offset < (grid+1)*laneBytes; offset += 4 {
				entry := GP64()
				MOVL(at(states, offset), entry.As32())
				MOVL(at(table, 0).Idx(entry, 4), entry.As32())
				MOVL(entry.As32(), at(entries, offset))
			}
		}
	})
}
