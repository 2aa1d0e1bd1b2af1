//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func vectorPaths() []*path {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	if !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ || !cpu.X86.HasAVX512VL {
		return []*path{&avx2}
	}
	return []*path{&avx512, &avx2}
}

var avx2 = path{
	name:   "avx2",
	gather: gatherAVX2, dots: dotsAVX2, backStep: backStepAVX2, product: productAVX2,
	expand: expandAVX2, compress: compressAVX2,
	fold: foldAVX2, pick: pickAVX2, addQuads: addQuadsAVX2,
	interleave: interleaveAVX2,
	relu:       reluAVX2, tanh: tanhAVX2, sigmoid: sigmoidAVX2,
	reluGrad: reluGradAVX2, tanhGrad: tanhGradAVX2, sigmoidGrad: sigmoidGradAVX2,
	add: addAVX2,
	arithmeticKernels: arithmeticKernels{
		multiply: multiplyAVX2, line: lineAVX2, polynomial: polynomialAVX2, ifAbove: ifAboveAVX2,
		exp: expAVX2, gate: sigmoidAVX2, gated: gatedAVX2,
		rescale: rescaleAVX2, divide: divideAVX2, combine: combineAVX2, total: totalAVX2,
	},
	planeKernels: planeKernels{
		depth: 8, stripDots: stripDotsAVX2,
		singles: []stripKernel{{32, singles64AVX2}, {16, singles32AVX2}}, bundles: []stripKernel{{8, bundles16AVX2}},
		fill: fillAVX2, affine: affineAVX2, blend: blendAVX2, moments: momentsAVX2,
		greatest: greatestAVX2, accumulate: accumulateAVX2, route: routeAVX2,
		depthwiseKernels: depthwiseKernels{filterRowAVX2, filterDotsAVX2, soloFilterRowAVX2},
	},
	soloKernels:    soloAVX2,
	integerKernels: integersAVX2,
}

var avx512 = path{
	name:   "avx512",
	gather: gatherAVX512, dots: dotsAVX512, backStep: backStepAVX512, product: productAVX512,
	expand: expandAVX512, compress: compressAVX512,
	fold: foldAVX2, pick: pickAVX2, addQuads: addQuadsAVX2,
	interleave: interleaveAVX512,
	relu:       reluAVX512, tanh: tanhAVX512, sigmoid: sigmoidAVX512,
	reluGrad: reluGradAVX512, tanhGrad: tanhGradAVX512, sigmoidGrad: sigmoidGradAVX512,
	add: addAVX512,
	arithmeticKernels: arithmeticKernels{
		multiply: multiplyAVX512, line: lineAVX512, polynomial: polynomialAVX512, ifAbove: ifAboveAVX512,
		exp: expAVX512, gate: sigmoidAVX512, gated: gatedAVX512,
		rescale: rescaleAVX512, divide: divideAVX512, combine: combineAVX512, total: totalAVX512,
	},
	planeKernels: planeKernels{
		depth: 16, stripDots: stripDotsAVX512,
		singles: []stripKernel{{64, singles128AVX512}, {32, singles64AVX512}, {16, singles32AVX512}},
		bundles: []stripKernel{{32, bundles64AVX512}, {16, bundles32AVX512}},
		fill:    fillAVX512, affine: affineAVX512, blend: blendAVX512, moments: momentsAVX512,
		greatest: greatestAVX512, accumulate: accumulateAVX512, route: routeAVX512,
		depthwiseKernels: depthwiseKernels{filterRowAVX512, filterDotsAVX512, soloFilterRowAVX2},
	},
	soloKernels:    soloAVX2,
	integerKernels: integersAVX512(),
}

var integersAVX2 = integerKernels{quantizeAVX2, integerSinglesAVX2, integerBundlesAVX2, integerRowsAVX2}

// integersAVX512 returns those of AVX2 on the first processors with AVX-512, which have no VNNI.
func integersAVX512() integerKernels {
	k := integersAVX2
	if cpu.X86.HasAVX512VNNI && cpu.X86.HasAVX512BW {
		k.integerSingles, k.integerBundles = integerSinglesVNNI, integerBundlesVNNI
	}
	return k
}

// soloAVX2 serves both paths.
var soloAVX2 = soloKernels{shuffles: true, lookUp: lookUpAVX2, shuffle: shuffleAVX2, collect: collectAVX2, spread: spreadAVX2, largest: largestAVX2}

func (p *path) learning() *learningKernels {
	switch p {
	case &avx512:
		return &learningAVX512
	case &avx2:
		return &learningAVX2
	}
	return &learningPlain
}

var learningAVX2 = learningKernels{
	interleaveBytes: interleaveBytesAVX2,
	lanewise:        lanewiseAVX2, addMagnitudes: addMagnitudesAVX2, sense: senseAVX2, move: moveAVX2,
	sumSquares: sumSquaresAVX2, adam: adamAVX2, rmsProp: rmsPropAVX2, sgd: sgdAVX2,
}

var learningAVX512 = learningKernels{
	interleaveBytes: interleaveBytesAVX512,
	lanewise:        lanewiseAVX512, addMagnitudes: addMagnitudesAVX512, sense: senseAVX512, move: moveAVX512,
	sumSquares: sumSquaresAVX512, adam: adamAVX512, rmsProp: rmsPropAVX512, sgd: sgdAVX512,
}
