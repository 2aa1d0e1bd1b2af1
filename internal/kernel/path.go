package kernel

import (
	"fmt"
	"os"
	"strings"
)

// A path is one implementation of the primitives. The plain Go twin of each,
// named with Plain, is its definition.
type path struct {
	name string

	gather   func(y, x, base []Lanes, bias, w []float32, offsets []uint32, rows []sparseRow, relu, tanh, far bool, next fetch)
	backStep func(dz, base, total, later, h []Lanes, w []float32, g, totals []partial, offsets []uint32, sources []source, tanh, far bool)
	fold     func(sums []float32, g []partial)
	dots     func(g []float32, a, b []Lanes, aOffsets, bOffsets []uint32, add bool, next fetch)
	pick     func(dst, src []float32, places []int32)
	addQuads func(dst, a, b []float32, firsts, places []int32)
	product  func(y, x, base []Lanes, bias, w []float32, rowStep, colStep int)
	expand   func(dst []Lanes, src []float32, masks []uint32)
	compress func(dst []float32, src []Lanes, step int, masks []uint32)

	interleave func(dst []Lanes, rows [Width]*float32)

	relu                  func(x []Lanes, limit float32)
	reluGrad              func(dz, dy, y []Lanes, limit float32)
	tanh                  func(x []Lanes)
	sigmoid               func(dst, x []Lanes)
	tanhGrad, sigmoidGrad func(dz, dy, y []Lanes)

	// add takes slices whose length is a multiple of Width.
	add func(dst, a, b []float32)

	arithmeticKernels
	planeKernels
	soloKernels
	integerKernels
}

// learningKernels are the primitives of data sets, evolution and the optimizers. No path refers to them, so
// that a program which only serves does not link them.
type learningKernels struct {
	interleaveBytes func(dst []Lanes, rows [Width]*byte, scale float32)

	lanewise      func(y, x []Episodes, w []Lanes, bias []float32, offsets, counts []uint32, height int, activity *Episodes, low, high float32)
	addMagnitudes func(sums *Episodes, x []Episodes)
	sense         func(seen []Episodes, states, entries *[Group][Width]uint32)
	move          func(actions []Episodes, states, entries *[Group][Width]uint32, grids *[Group]*uint32)

	// These take slices whose length is a multiple of Width.
	sumSquares func(sums *Lanes, x []float32)
	adam       func(w, g, m, v []float32, c *coefficients)
	rmsProp    func(w, g, v []float32, c *coefficients)
	sgd        func(w, g, v []float32, c *coefficients)
}

// integerKernels are the primitives on the levels of a [Quantizer]. All paths give the same results.
type integerKernels struct {
	quantize                       func(dst []byte, src, factors, shifts []float32, runs, dstPitch, srcPitch int)
	integerSingles, integerBundles integerKernel
	integerRows                    func(y []float32, x []byte, steps []integerStep, windows, counts []uint32, numbers [][2][run]float32)
}

// soloKernels are the primitives for one sample.
type soloKernels struct {
	shuffles bool // shuffle is in assembly, and so worth its steps that wait

	lookUp  func(sums, bias, w []Lanes, x []float32, steps [][Width]uint32, counts []uint32)
	shuffle func(sums, bias, w []Lanes, x []float32, steps []windowStep, counts []uint32)
	collect func(dst, src []float32, targets []uint32, readings []reading, taps, channels, dstPitch, srcPitch, stride int, greatest bool)
	spread  func(dst, src []byte, runs []spreadRun, holes, paddings []uint32, dstPitch, srcPitch, size, stride int)
	largest func(x []float32) uint32
}

// planeKernels are the primitives on images in planes.
type planeKernels struct {
	depth int

	// singles and bundles have a kernel for each width of a strip, the widest first.
	singles, bundles []stripKernel

	stripDots func(g, dz, x []float32, offsets []uint32, rows [][2]uint32, next fetch)

	fill, affine, blend, moments, greatest, accumulate, route rowKernel

	depthwiseKernels
}

// paths lists what this processor can run, the fastest first.
var paths = append(vectorPaths(), &plain)

var active, errForced = choose(os.Getenv("COPPICE_KERNEL"))

func choose(name string) (*path, error) {
	for _, p := range paths {
		if name == "" || strings.EqualFold(name, p.name) {
			return p, nil
		}
	}
	return &plain, fmt.Errorf("COPPICE_KERNEL is %q, want one that this processor runs: %s",
		name, strings.Join(Paths(), ", "))
}

// Check reports whether COPPICE_KERNEL asks for a path that is not available.
func Check() error { return errForced }

// Name returns the name of the path in use.
func Name() string { return active.name }

// Paths returns the names of the paths that this processor runs, the fastest first.
func Paths() []string {
	names := make([]string, len(paths))
	for i, p := range paths {
		names[i] = p.name
	}
	return names
}

// Use switches to one of [Paths] until restore is called. It is for tests, and
// no kernel may be running meanwhile.
func Use(name string) (restore func()) {
	before := active
	active, _ = choose(name)
	return func() { active = before }
}

// require panics if a caller broke a kernel's contract.
func require(holds bool, what string) {
	if !holds {
		panic("kernel: " + what)
	}
}
