// Asm generates the amd64 kernels. It is a module of its own, so that users of
// Coppice do not depend on avo. Run it with go generate in the folder above.
//
// Each kernel is written once, for an [isa], and emitted for AVX2 and AVX-512.
// What it computes is defined by its twin in ../plain.go.
package main

import (
	"fmt"
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	width     = 32 // kernel.Width
	laneBytes = 4 * width
	lineBytes = 64
)

func main() {
	ConstraintExpr("!purego")
	for _, v := range []isa{{"AVX2", 32}, {"AVX512", 64}} {
		v.gather()
		v.dots()
		v.backStep()
		v.product()
		v.expand()
		v.compress()
		v.interleave()
		v.relu()
		v.activations()
		v.gated()
		v.arithmetic()
		v.sums()
		v.optimizers()
		v.lanewise()
		v.addMagnitudes()
		v.sense()
		v.move()
		v.strips()
		v.stripDots()
		v.rows()
		v.depthwise()
	}
	both := isa{"AVX2", 32} // these serve both paths
	both.foldPartials()
	both.reorder()
	both.solo()
	both.soloDepthwise()
	both.spread()
	both.quantize()
	integerISA{isa: both}.integerRows()
	integerISA{isa: both}.integerStrips()
	integerISA{isa{"VNNI", 64}, true}.integerStrips()
	Generate()
}

// An isa is an instruction set.
type isa struct {
	name  string
	bytes int // in a vector
}

type vector = reg.VecVirtual

func (v isa) wide() bool { return v.bytes == 64 }

// floats returns the number of floats in a vector.
func (v isa) floats() int { return v.bytes / 4 }

func (v isa) vector() vector {
	if v.wide() {
		return ZMM()
	}
	return YMM()
}

func (v isa) vectors(n int) []vector {
	vs := make([]vector, n)
	for i := range vs {
		vs[i] = v.vector()
	}
	return vs
}

// lanes returns registers for one kernel.Lanes.
func (v isa) lanes() []vector { return v.vectors(laneBytes / v.bytes) }

func (v isa) load(m Mem) vector {
	r := v.vector()
	VMOVUPS(m, r)
	return r
}

func (v isa) broadcast(m Mem) vector {
	r := v.vector()
	VBROADCASTSS(m, r)
	return r
}

func (v isa) zero() vector {
	r := v.vector()
	VXORPS(r, r, r)
	return r
}

// constants holds the data already emitted, by name.
var constants = map[string]Mem{}

// data returns the address of read-only words, which it emits on first use.
func data(name string, words ...uint64) Mem {
	if _, ok := constants[name]; !ok {
		constants[name] = GLOBL(name, RODATA|NOPTR)
		for i, w := range words {
			DATA(8*i, U64(w))
		}
	}
	return constants[name]
}

// integer returns a vector in memory with n in every element.
func integer(n uint64) Mem {
	return data(fmt.Sprintf("splat%08x", n), slices.Repeat([]uint64{n<<32 | n}, 8)...)
}

// constant is integer for a float.
func constant(x float32) Mem { return integer(uint64(math.Float32bits(x))) }

// kernel emits a function whose body runs with denormals flushed to zero.
func (v isa) kernel(name, signature string, body func()) {
	v.plainKernel(name, signature, func() {
		const flushToZero, denormalsAreZero = 1 << 15, 1 << 6
		saved, changed, mode := AllocLocal(4), AllocLocal(4), GP32()
		VSTMXCSR(saved)
		MOVL(saved, mode)
		ORL(U32(flushToZero|denormalsAreZero), mode)
		MOVL(mode, changed)
		VLDMXCSR(changed)
		body()
		VLDMXCSR(saved)
	})
}

// plainKernel emits a function that only moves numbers around.
func (v isa) plainKernel(name, signature string, body func()) {
	TEXT(name+v.name, NOSPLIT, signature)
	Pragma("noescape")
	Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []Op{U8(64)}}) // or speed varies with the rest of the program
	body()
	VZEROUPPER()
	RET()
}

var labels int

func newLabel(what string) string {
	labels++
	return fmt.Sprintf("%s%d", what, labels)
}

// while emits a loop that runs the body and subtracts step from the count for
// as long as the count is at least step.
func while(count reg.Register, step int, body func()) {
	top, end := newLabel("loop"), newLabel("end")
	CMPQ(count, U32(step))
	JL(LabelRef(end))
	Label(top)
	body()
	SUBQ(U32(step), count)
	if step == 1 {
		JG(LabelRef(top))
	} else {
		CMPQ(count, U32(step))
		JGE(LabelRef(top))
	}
	Label(end)
}

// unlessZero emits a body that is skipped if r is zero.
func unlessZero(r reg.Register, body func()) {
	skip := newLabel("skip")
	TESTQ(r, r)
	JZ(LabelRef(skip))
	body()
	Label(skip)
}

// either emits two bodies, of which the first runs if r is zero.
func either(r reg.Register, body func(set bool)) {
	set, end := newLabel("set"), newLabel("end")
	TESTQ(r, r)
	JNZ(LabelRef(set))
	body(false)
	JMP(LabelRef(end))
	Label(set)
	body(true)
	Label(end)
}

func flag(name string) reg.Register { return Load(Param(name), GP64()) }

// pointer and length load the two halves of a slice argument.
func pointer(slice string) reg.Register { return Load(Param(slice).Base(), GP64()) }
func length(slice string) reg.Register  { return Load(Param(slice).Len(), GP64()) }

// argument returns the address of a scalar argument.
func argument(name string) Mem {
	resolved, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

func at(base reg.Register, offset int) Mem { return Mem{Base: base, Disp: offset} }

func copyOf(r Op) reg.Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

func advance(bytes int, pointers ...reg.Register) {
	for _, p := range pointers {
		ADDQ(U32(bytes), p)
	}
}
