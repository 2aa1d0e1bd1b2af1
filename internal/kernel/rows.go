package kernel

import (
	"cmp"
	"math"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// A view picks vectors from a row of planes: that of column i of channel c starts at data[c*pitch + i*step].
type view = struct {
	data        []float32
	pitch, step int
}

// Factors are the numbers that a row kernel applies to one channel. A Ceiling of 0 stands for none.
type Factors = struct{ Scale, Shift, Center, Floor, Ceiling, Slope, Offset float32 }

// A Clamp is an activation that the row kernels apply as they go.
type Clamp struct{ Floor, Ceiling float32 }

// NoClamp is the one that changes nothing.
var NoClamp = Clamp{Floor: NoFloor}

// Factors returns those that only apply the clamp.
func (c Clamp) Factors() Factors { return Factors{Scale: 1, Floor: c.Floor, Ceiling: c.Ceiling} }

// NoFloor is the Floor that all numbers are above.
var NoFloor = float32(math.Inf(-1))

var (
	unchanged = []Factors{{Scale: 1, Floor: NoFloor}}
	zeros     = []Factors{{}}
	lowest    = []Factors{{Shift: NoFloor}}
)

// A rowKernel works on n columns of each channel, at least one. It has factors for each channel, or one set for all.
type rowKernel func(dst, u, v, w view, channels, n int, k []Factors)

func fits(v view, channels, n int) bool {
	return min(v.pitch, v.step) >= 0 && (channels-1)*v.pitch+(n-1)*v.step+Depth() <= len(v.data)
}

// on checks the arguments and runs the kernel.
func (f rowKernel) on(channels, n int, k []Factors, dst, u, v, w view) {
	if n > 0 {
		require(channels > 0 && (len(k) == 1 || len(k) == channels), "a row has factors for other channels")
		require(fits(dst, channels, n) && fits(u, channels, n) && fits(v, channels, n) && fits(w, channels, n), "a row is too short")
		f(dst, u, v, w, channels, n, k)
	}
}

// unary is on for a kernel with at most one operand.
func (f rowKernel) unary(channels, n int, k []Factors, dst, u view) {
	f.on(channels, n, k, dst, u, u, u)
}

// Affine sets a cut of the rows of a group y to (x - Center) × Scale + Shift, kept between Floor and Ceiling.
func (m Image) Affine(y, x []float32, k []Factors, c parallel.Cut) {
	for r, end := c.Range(m.Height); r < end; r++ {
		active.affine.unary(m.Channels, m.Width, k, m.row(y, r), m.row(x, r))
	}
}

// Scale is [Image.Affine] for a tile, with factors for each neuron, or one set for all.
func Scale(y, x []Lanes, k []Factors) {
	if len(y) > 0 {
		active.affine.unary(len(y), Width/Depth(), k, view{Floats(y), Width, Depth()}, view{Floats(x), Width, Depth()})
	}
}

// Blend sets a cut of the rows of a group dx to g × Scale + (x - Center) × Slope + Offset. There g is dy where
// [Image.Affine] gives x a result strictly between its bounds, and else 0.
func (m Image) Blend(dx, dy, x []float32, k []Factors, c parallel.Cut) {
	for r, end := c.Range(m.Height); r < end; r++ {
		active.blend.on(m.Channels, m.Width, k, m.row(dx, r), m.row(dy, r), m.row(x, r), m.row(x, r))
	}
}

// Moments sets two vectors of sums for each of a cut of the channels of a group: those of g - Offset, with the g of
// Blend, and those of the same times x - Center.
func (m Image) Moments(sums, dy, x []float32, k []Factors, c parallel.Cut) {
	first, end := c.Range(m.Channels)
	sums = sums[2*first*Depth() : 2*end*Depth()]
	clear(sums)
	for r := 0; first < end && r < m.Height; r++ {
		own := func(group []float32) view { return fromChannel(m.row(group, r), first) }
		addMoments(sums, end-first, m.Width, k[first:end], own(dy), own(x))
	}
}

// fromChannel returns a view from a channel on.
func fromChannel(v view, channel int) view { return view{v.data[channel*v.pitch:], v.pitch, v.step} }

func addMoments(sums []float32, channels, n int, k []Factors, dy, x view) {
	require(len(sums) == 2*channels*Depth(), "moments need two vectors for each channel")
	active.moments.on(channels, n, k, view{sums, 2 * Depth(), 0}, dy, x, x)
}

// eachColumn makes a row kernel of a function of one column's vectors.
func eachColumn(depth int, do func(dst, u, v, w []float32, k Factors)) rowKernel {
	return func(dst, u, v, w view, channels, n int, k []Factors) {
		for c := range channels {
			for i := range n {
				at := func(v view) []float32 { return v.data[c*v.pitch+i*v.step:][:depth] }
				do(at(dst), at(u), at(v), at(w), k[min(c, len(k)-1)])
			}
		}
	}
}

func fillPlain(dst, _, _, _ []float32, k Factors) {
	for s := range dst {
		dst[s] = k.Shift
	}
}

func affinePlain(dst, x, _, _ []float32, k Factors) {
	for s := range dst {
		dst[s] = min(max(k.Floor, standardized(x[s], k)), ceilingOf(k))
	}
}

func standardized(x float32, k Factors) float32 { return (x-k.Center)*k.Scale + k.Shift }

func ceilingOf(k Factors) float32 { return cmp.Or(k.Ceiling, noCap) }

func gated(dy, x float32, k Factors) float32 {
	y := standardized(x, k)
	if k.Floor < y && y < ceilingOf(k) {
		return dy
	}
	return 0
}

func blendPlain(dx, dy, x, _ []float32, k Factors) {
	for s := range dx {
		dx[s] = gated(dy[s], x[s], k)*k.Scale + ((x[s]-k.Center)*k.Slope + k.Offset)
	}
}

// momentsPlain adds to the vector of sums, and to the one after it.
func momentsPlain(sums, dy, x, _ []float32, k Factors) {
	products := sums[len(sums) : 2*len(sums)]
	for s := range sums {
		g := gated(dy[s], x[s], k) - k.Offset
		sums[s], products[s] = sums[s]+g, products[s]+g*(x[s]-k.Center)
	}
}

func greatestPlain(dst, x, _, _ []float32, _ Factors) {
	for s := range dst {
		dst[s] = max(dst[s], x[s])
	}
}

func accumulatePlain(dst, x, _, _ []float32, k Factors) {
	for s := range dst {
		dst[s] += x[s] * k.Scale
	}
}

// routePlain moves a pending gradient to dx where x is the maximum y.
func routePlain(dx, x, y, pending []float32, _ Factors) {
	for s := range dx {
		if x[s] == y[s] {
			dx[s], pending[s] = dx[s]+pending[s], 0
		}
	}
}

// Reciprocal returns the factor that standardizes values of a deviation. Those that never vary become zero.
func Reciprocal(deviation float32) float32 {
	if deviation == 0 {
		return 0
	}
	return 1 / deviation
}

const maxDepth = 16

// plainPlanes returns the plain kernels for groups of some depth.
func plainPlanes(depth int) planeKernels {
	return planeKernels{
		depth: depth, singles: plainStrips(1), bundles: plainStrips(bundleRows), stripDots: plainStripDots(strip * depth),
		fill: eachColumn(depth, fillPlain), affine: eachColumn(depth, affinePlain), blend: eachColumn(depth, blendPlain),
		moments: eachColumn(depth, momentsPlain), greatest: eachColumn(depth, greatestPlain),
		accumulate: eachColumn(depth, accumulatePlain), route: eachColumn(depth, routePlain),
		depthwiseKernels: plainDepthwise(depth),
	}
}
