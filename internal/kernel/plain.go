package kernel

import (
	"math"
	"math/bits"
	"unsafe"
)

var learningPlain = learningKernels{
	interleaveBytes: interleavePlain[byte],
	lanewise:        lanewisePlain, addMagnitudes: addMagnitudesPlain, sense: sensePlain, move: movePlain,
	sumSquares: sumSquaresPlain, adam: adamPlain, rmsProp: rmsPropPlain, sgd: sgdPlain,
}

// plain runs anywhere, and says what the assembly must compute.
var plain = path{
	name:   "generic",
	gather: gatherPlain, dots: dotsPlain, backStep: backStepPlain, fold: foldPlain, product: productPlain,
	pick: pickPlain, addQuads: addQuadsPlain, expand: expandPlain, compress: compressPlain,
	interleave: func(dst []Lanes, rows [Width]*float32) { interleavePlain(dst, rows, 1) },

	relu: reluPlain, reluGrad: reluGradPlain,
	tanh:        tanhPlain,
	sigmoid:     sigmoidPlain,
	tanhGrad:    eachGradient(func(dy, y float32) float32 { return dy * (1 - y*y) }),
	sigmoidGrad: eachGradient(func(dy, y float32) float32 { return dy * (y - y*y) }),

	add:               addPlain,
	arithmeticKernels: plainArithmetic,
	planeKernels:      plainPlanes(8),
	soloKernels:       soloKernels{lookUp: lookUpPlain, shuffle: shufflePlain, collect: collectPlain, spread: spreadPlain, largest: largestPlain},
	integerKernels:    integerKernels{quantizePlain, plainIntegers(1), plainIntegers(bundleRows), integerRowsPlain},
}

// startRow returns what a row's sum starts from. Base and bias may be nil.
func startRow(base []Lanes, bias []float32, row int) (sum Lanes) {
	if base != nil {
		sum = base[row]
	}
	if bias != nil {
		for s := range sum {
			sum[s] += bias[row]
		}
	}
	return sum
}

func addScaled(sum *Lanes, w float32, x *Lanes) {
	for s := 0; s < Width; s += 4 {
		sum[s] += w * x[s]
		sum[s+1] += w * x[s+1]
		sum[s+2] += w * x[s+2]
		sum[s+3] += w * x[s+3]
	}
}

// gatherPlain computes the listed rows of a sparse product, and perhaps their ReLU or tanh. The rows come in groups
// of rowGroup, the longest first. y must not overlap x, and base only if no row is listed twice. The last arguments
// say that x is beyond the cache, and what is needed next.
func gatherPlain(y, x, base []Lanes, bias, w []float32, offsets []uint32, rows []sparseRow, relu, tanh, _ bool, _ fetch) {
	for _, r := range rows {
		row, first, count := int(r[0]), r[1], r[2]
		sum := startRow(base, bias, row)
		for e := first; e < first+count; e++ {
			addScaled(&sum, w[e], &x[offsets[e]/offsetScale])
		}
		if y[row] = sum; relu {
			reluPlain(y[row:row+1], noCap)
		} else if tanh {
			tanhPlain(y[row : row+1])
		}
	}
}

// dotsPlain sets, or adds to, each g[e] the dot product of a neuron of a, which is the same
// for a quad, and a neuron of b. The length of g is a multiple of dotGroup.
func dotsPlain(g []float32, a, b []Lanes, aOffsets, bOffsets []uint32, add bool, _ fetch) {
	for e := range g {
		if !add {
			g[e] = 0
		}
		g[e] += dot(&a[aOffsets[e/quad]/offsetScale], &b[bOffsets[e]/offsetScale])
	}
}

func pickPlain(dst, src []float32, places []int32) {
	for i := range dst {
		dst[i] = src[places[i]]
	}
}

func dot(u, v *Lanes) float32 {
	var s0, s1, s2, s3 float32
	for s := 0; s < Width; s += 4 {
		s0 += u[s] * v[s]
		s1 += u[s+1] * v[s+1]
		s2 += u[s+2] * v[s+2]
		s3 += u[s+3] * v[s+3]
	}
	return (s0 + s1) + (s2 + s3)
}

// productPlain computes a dense product, with the weight from x[col] to y[row]
// at w[row*rowStep + col*colStep]. x is not empty. base may be y itself.
func productPlain(y, x, base []Lanes, bias, w []float32, rowStep, colStep int) {
	for row := range y {
		sum := startRow(base, bias, row)
		for col := range x {
			addScaled(&sum, w[row*rowStep+col*colStep], &x[col])
		}
		y[row] = sum
	}
}

// expandPlain deals src out to the lanes of dst[i] whose bit is set in
// masks[i], and clears the other lanes.
func expandPlain(dst []Lanes, src []float32, masks []uint32) {
	for i, mask := range masks {
		dst[i] = Lanes{}
		for ; mask != 0; mask &= mask - 1 {
			dst[i][bits.TrailingZeros32(mask)], src = src[0], src[1:]
		}
	}
}

// compressPlain fills dst with the lanes of src[i*step] whose bit is set in masks[i].
func compressPlain(dst []float32, src []Lanes, step int, masks []uint32) {
	for i, mask := range masks {
		for ; mask != 0; mask &= mask - 1 {
			dst[0], dst = src[i*step][bits.TrailingZeros32(mask)], dst[1:]
		}
	}
}

// interleavePlain sets dst[i][s] to scale times element i of row s. The length
// of dst is a multiple of interleaveGroup.
func interleavePlain[T float32 | byte](dst []Lanes, rows [Width]*T, scale float32) {
	for s, first := range rows {
		for i, v := range unsafe.Slice(first, len(dst)) {
			dst[i][s] = float32(v) * scale
		}
	}
}

func reluPlain(tile []Lanes, limit float32) {
	x := Floats(tile)
	for i := range x {
		x[i] = min(max(x[i], 0), limit)
	}
}

func reluGradPlain(dz, dy, y []Lanes, limit float32) {
	for i := range dz {
		for s, v := range &y[i] {
			dz[i][s] = dy[i][s]
			if !(0 < v && v < limit) {
				dz[i][s] = 0
			}
		}
	}
}

func tanhPlain(tile []Lanes) {
	x := Floats(tile)
	for i := range x {
		x[i] = float32(math.Tanh(float64(x[i])))
	}
}

var sigmoidPlain = eachValue(func(x float32) float32 { return 1 / (1 + expPlain(-x)) })

// expLimit keeps exponentials inside the normal range of a float32.
const expLimit = 87

func expPlain(x float32) float32 {
	return float32(math.Exp(float64(max(-expLimit, min(x, expLimit)))))
}

func eachValue(f func(float32) float32) func(dst, x []Lanes) {
	return func(dst, x []Lanes) {
		for i := range dst {
			for k, v := range &x[i] {
				dst[i][k] = f(v)
			}
		}
	}
}

func eachGradient(f func(dy, y float32) float32) func(dz, dy, y []Lanes) {
	return func(dz, dy, y []Lanes) {
		for i := range dz {
			for s := range Width {
				dz[i][s] = flush(f(dy[i][s], y[i][s]))
			}
		}
	}
}

// flush rounds a denormal number to zero, as the assembly does with every result.
func flush(x float32) float32 {
	if math.Float32bits(x)&0x7f800000 == 0 {
		return 0
	}
	return x
}

func addPlain(dst, a, b []float32) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func sumSquaresPlain(sums *Lanes, x []float32) {
	for i, v := range x {
		sums[i%Width] += v * v
	}
}

func adamPlain(w, g, m, v []float32, c *coefficients) {
	for i := range w {
		grad := c[coefScale]*g[i] + c[coefL2]*w[i]
		m[i] = flush(c[coefMomentum]*m[i] + c[coefFresh]*grad)
		v[i] = flush(c[coefDecay]*v[i] + c[coefFreshSquare]*grad*grad)
		w[i] = flush(c[coefKeep]*w[i] - c[coefRate]*m[i]/(sqrt(v[i])+c[coefEpsilon]))
	}
}

func rmsPropPlain(w, g, v []float32, c *coefficients) {
	for i := range w {
		grad := c[coefScale]*g[i] + c[coefL2]*w[i]
		v[i] = flush(c[coefDecay]*v[i] + c[coefFreshSquare]*grad*grad)
		w[i] = flush(w[i] - c[coefRate]*grad/(sqrt(v[i])+c[coefEpsilon]))
	}
}

func sgdPlain(w, g, v []float32, c *coefficients) {
	for i := range w {
		grad := c[coefScale]*g[i] + c[coefL2]*w[i]
		v[i] = flush(c[coefMomentum]*v[i] + grad)
		w[i] = flush(w[i] - c[coefRate]*(c[coefKeep]*v[i]+c[coefFresh]*grad))
	}
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }
