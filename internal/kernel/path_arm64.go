//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func vectorPaths() []*path { return []*path{&neon} }

// neon has the kernels that take most of the time in assembly, and the others in
// plain Go. It does not flush denormal numbers, which cost Arm cores no time.
var neon = func() path {
	p := plain
	p.name = "neon"
	p.gather, p.backStep, p.dots, p.product, p.add = gatherNEON, backStepNEON, dotsNEON, productNEON, addNEON
	p.fold, p.arithmeticKernels = foldNEON, neonArithmetic
	p.relu, p.reluGrad, p.tanh, p.tanhGrad = reluNEON, reluGradNEON, tanhNEON, tanhGradNEON
	p.singles, p.bundles = []stripKernel{{32, singles64NEON}, {16, singles32NEON}}, []stripKernel{{8, bundles16NEON}}
	p.stripDots, p.quantize = stripDotsNEON, quantizeNEON
	if cpu.ARM64.HasASIMDDP {
		p.integerSingles, p.integerBundles, p.integerRows = integerSinglesNEON, integerBundlesNEON, integerRowsNEON
	}
	p.fill, p.affine, p.blend, p.moments = fillNEON, affineNEON, blendNEON, momentsNEON
	p.greatest, p.accumulate, p.route = greatestNEON, accumulateNEON, routeNEON
	p.depthwiseKernels = depthwiseKernels{filterRowNEON, filterDotsNEON, soloFilterRowNEON}
	return p
}()

func (p *path) learning() *learningKernels {
	if p == &neon {
		return &learningNEON
	}
	return &learningPlain
}

var learningNEON = learningKernels{
	interleaveBytes: interleavePlain[byte],
	lanewise:        lanewiseNEON, addMagnitudes: addEpisodesNEON, sense: sensePlain, move: movePlain,
	sumSquares: sumSquaresPlain, adam: adamNEON, rmsProp: rmsPropPlain, sgd: sgdPlain,
}

func gatherNEON(y, x, base []Lanes, bias, w []float32, offsets []uint32, rows []sparseRow, relu, tanh, _ bool, _ fetch) {
	for _, r := range rows {
		row, first, end := int(r[0]), r[1], r[1]+r[2]
		startNEON(y, base, bias, row)
		sumEdgesNEON(&y[row], x, w[first:end], offsets[first:end])
		if relu {
			reluNEON(y[row:row+1], noCap)
		} else if tanh {
			tanhNEON(y[row : row+1])
		}
	}
}

// startNEON sets a row of y to what its sum starts from.
func startNEON(y, base []Lanes, bias []float32, row int) {
	from, b := &noLanes, float32(0)
	if base != nil {
		from = &base[row]
	}
	if bias != nil {
		b = bias[row]
	}
	offsetNEON(&y[row], from, b)
}

func backStepNEON(dz, base, total, later, h []Lanes, w []float32, g, totals []partial, offsets []uint32, sources []source, tanh, _ bool) {
	for _, source := range sources {
		s, slots := source[0]/offsetScale, source[1]
		startNEON(dz, base, nil, int(s))
		backStepSourceNEON(&dz[s], &h[s], later, w[:slots], g[:slots], offsets[:slots])
		if tanh {
			tanhGradNEON(dz[s:s+1], dz[s:s+1], h[s:s+1])
			addToTotal(addNEON, total, totals, dz, s)
		}
		w, g, offsets = w[slots:], g[slots:], offsets[slots:]
	}
}

func productNEON(y, x, base []Lanes, bias, w []float32, rowStep, colStep int) {
	for row := 0; row < len(y); row += 2 {
		other := min(row+1, len(y)-1) // an odd row is its own pair, and gives the same sum twice
		startNEON(y, base, bias, row)
		if other != row {
			startNEON(y, base, bias, other)
		}
		sumPairNEON(&y[row], &y[other], &w[row*rowStep], &w[other*rowStep], x, colStep)
	}
}

func lanewiseNEON(y, x []Episodes, w []Lanes, bias []float32, offsets, counts []uint32, height int, activity *Episodes, low, high float32) {
	for block, count := range counts {
		for i := range height * Group {
			r, g := i/Group, i%Group
			sum := &y[block*height+r][g]
			offsetNEON(sum, &noLanes, bias[block*height+r])
			sumLanewiseNEON(sum, &x[0][g], w[min(r, len(w)):], offsets[:count], low, high, height)
			addNEON(activity[g][:], activity[g][:], sum[:])
		}
		w, offsets = w[int(count)*height:], offsets[count:]
	}
}

func addEpisodesNEON(sums *Episodes, x []Episodes) {
	for i := range x {
		addMagnitudesNEON(Floats(sums[:]), Floats(x[i][:]))
	}
}

// offsetNEON sets dst to x + b.
//
//go:noescape
func offsetNEON(dst, x *Lanes, b float32)

// sumEdgesNEON adds each weight times the neuron of x at its offset to sum.
//
//go:noescape
func sumEdgesNEON(sum *Lanes, x []Lanes, w []float32, offsets []uint32)

// sumLanewiseNEON is sumEdgesNEON with Lanes of w that lie step apart for weights, and clamps the sum.
//
//go:noescape
func sumLanewiseNEON(sum, x *Lanes, w []Lanes, offsets []uint32, low, high float32, step int)

// sumPairNEON adds two rows of a dense product, whose weights lie step apart, to their sums.
//
//go:noescape
func sumPairNEON(a, b *Lanes, wa, wb *float32, x []Lanes, step int)

// backStepSourceNEON is backStepPlain for one source, with dz for its base and without the activation.
//
//go:noescape
func backStepSourceNEON(dz, h *Lanes, later []Lanes, w []float32, g []partial, offsets []uint32)

//go:noescape
func foldNEON(sums []float32, g []partial)

//go:noescape
func dotsNEON(g []float32, a, b []Lanes, aOffsets, bOffsets []uint32, add bool, next fetch)

//go:noescape
func reluNEON(x []Lanes, limit float32)

//go:noescape
func reluGradNEON(dz, dy, y []Lanes, limit float32)

//go:noescape
func tanhNEON(x []Lanes)

//go:noescape
func tanhGradNEON(dz, dy, y []Lanes)

//go:noescape
func addNEON(dst, a, b []float32)

//go:noescape
func addMagnitudesNEON(sums, x []float32)

//go:noescape
func adamNEON(w, g, m, v []float32, c *coefficients)

//go:noescape
func singles64NEON(y, base, x, w []float32, offsets, rows []uint32, xHalf, yHalf int, floor, ceiling float32, _ fetch)

//go:noescape
func singles32NEON(y, base, x, w []float32, offsets, rows []uint32, xHalf, yHalf int, floor, ceiling float32, _ fetch)

//go:noescape
func bundles16NEON(y, base, x, w []float32, offsets, rows []uint32, xHalf, yHalf int, floor, ceiling float32, _ fetch)

//go:noescape
func integerSinglesNEON(y, base []float32, x []byte, w [][quad]int8, offsets, rows []uint32, yHalf int, floor, ceiling float32)

//go:noescape
func integerBundlesNEON(y, base []float32, x []byte, w [][quad]int8, offsets, rows []uint32, yHalf int, floor, ceiling float32)

//go:noescape
func integerRowsNEON(y []float32, x []byte, steps []integerStep, windows, counts []uint32, numbers [][2][run]float32)

//go:noescape
func quantizeNEON(dst []byte, src, factors, shifts []float32, runs, dstPitch, srcPitch int)

//go:noescape
func stripDotsNEON(g, dz, x []float32, offsets []uint32, rows [][2]uint32, _ fetch)

//go:noescape
func fillNEON(dst, u, v, w view, channels, n int, k []Factors)

//go:noescape
func affineNEON(dst, u, v, w view, channels, n int, k []Factors)

//go:noescape
func blendNEON(dst, u, v, w view, channels, n int, k []Factors)

//go:noescape
func momentsNEON(dst, u, v, w view, channels, n int, k []Factors)

//go:noescape
func greatestNEON(dst, u, v, w view, channels, n int, k []Factors)

//go:noescape
func accumulateNEON(dst, u, v, w view, channels, n int, k []Factors)

//go:noescape
func routeNEON(dst, u, v, w view, channels, n int, k []Factors)

//go:noescape
func filterRowNEON(dst, u, v, w view, channels int, columns []tapColumn, filters []filter, k []Factors)

//go:noescape
func filterDotsNEON(dz, u, v, w view, channels int, columns []tapColumn, sums []float32)

//go:noescape
func soloFilterRowNEON(dst, u, v, w view, channels int, masks []runMasks, filters []filter, k []Factors, stride int)
