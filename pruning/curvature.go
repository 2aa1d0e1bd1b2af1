package pruning

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
)

// A curvature says how the squared error of a neuron's sum grows with changes to its weights.
type curvature struct {
	// hessian has the mean products of the inputs, above its diagonal.
	hessian [][]float32
	// factor is the upper triangle U for which UᵀU is the inverse of the damped Hessian.
	factor [][]float32
	// means, if not nil, are what has been taken from the inputs, since a bias can make up for that.
	means []float32
}

func checkRoom(sources, targets int) error {
	n := float64(sources)
	return memory.Check(fmt.Sprintf("the Hessian of %d sources", sources), 16*n*n+4*n*float64(targets))
}

// curvatureOf returns that for some inputs, each with its values on a batch. It changes them.
func curvatureOf(inputs [][]float32, centered bool, damping float64) (c curvature, err error) {
	for i := 0; centered && i < len(inputs); i++ {
		mean := float32(lists.Sum(inputs[i], func(x float32) float64 { return float64(x) }) / float64(len(inputs[i])))
		for k := range inputs[i] {
			inputs[i][k] -= mean
		}
		c.means = append(c.means, mean)
	}
	n, h := len(inputs), meanProducts(inputs)
	c.hessian = rounded(h, n)
	added := damping * lists.Sum(lists.Indices(n), func(i int) float64 { return h[i*n+i] }) / float64(n)
	if added == 0 { // no input varies, so any weights are as good
		added = 1
	}
	for i := range n {
		h[i*n+i] += added
	}
	// If H is R Rᵀ with an upper triangle R, then U is the inverse of R. Turning the matrix half round, which
	// swaps its triangles, makes R the usual factor of Cholesky.
	slices.Reverse(h)
	lower, ok := lapack64.Potrf(blas64.Symmetric{N: n, Stride: n, Uplo: blas.Lower, Data: h})
	if !ok || !lapack64.Trtri(lower) {
		return c, errors.New("the Hessian of its inputs cannot be inverted: want more damping, and finite inputs")
	}
	slices.Reverse(h)
	c.factor = rounded(h, n)
	return c, nil
}

// meanProducts returns the upper triangle of the matrix of those of each two inputs.
func meanProducts(inputs [][]float32) []float64 {
	const piece, band = 1024, 32 // values and inputs that stay in the cache together
	n, length, dot := len(inputs), len(inputs[0]), blas32.Implementation().Sdot
	sums := make([]float64, n*n)
	for from := 0; from < length; from += piece {
		size := min(piece, length-from)
		for first := 0; first < n; first += band {
			for j := first; j < n; j++ {
				for i := first; i <= min(j, first+band-1); i++ {
					sums[i*n+j] += float64(dot(size, inputs[i][from:], 1, inputs[j][from:], 1)) / float64(length)
				}
			}
		}
	}
	return sums
}

func rounded(matrix []float64, n int) [][]float32 {
	return slices.Collect(slices.Chunk(lists.Map(matrix, func(v float64) float32 { return float32(v) }), n))
}

// energy returns the mean square of the sum that some weights give.
func (c *curvature) energy(weights []float32) (sum float64) {
	for i, w := range weights {
		if row := c.hessian[i]; w != 0 {
			sum += float64(w) * float64(2*blas32.Implementation().Sdot(len(row)-i, row[i:], 1, weights[i:], 1)-row[i]*w)
		}
	}
	return sum
}
