package graph

import (
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/coppice-ml/coppice/internal/seed"
)

// SpectralRadius estimates the largest magnitude among the eigenvalues of the
// graph's weight matrix, at a cost that follows the edges.
//
// Repeated multiplication leaves a vector in the span of the outermost
// eigenvectors. Those may be many and complex, so Arnoldi's method then tells
// them apart.
func (g *Graph) SpectralRadius() float64 {
	const multiplications = 1000
	v, rng := make([]float64, g.Len()), seed.Stream(0, "spectrum")
	for i := range v {
		v[i] = rng.NormFloat64()
	}
	var logGrowth float64 // over the second half
	for k := range multiplications {
		v = g.times(v)
		norm := floats.Norm(v, 2)
		if norm == 0 {
			return 0
		}
		floats.Scale(1/norm, v)
		if k >= multiplications/2 {
			logGrowth += math.Log(norm) / (multiplications / 2)
		}
	}
	growth := math.Exp(logGrowth)
	if radius := g.arnoldi(v, growth); radius > 0.98*growth {
		return radius
	}
	return growth // all eigenvalues are about as large, as in one long cycle
}

func (g *Graph) times(v []float64) []float64 {
	product := make([]float64, len(v))
	for i, e := range g.Wiring.All() {
		product[e.Target] += g.Weight(i) * v[e.Source]
	}
	return product
}

// arnoldi returns the largest converged eigenvalue in the Krylov space of a unit
// vector, or 0. Scale is about the size of the answer.
func (g *Graph) arnoldi(v []float64, scale float64) (radius float64) {
	const dimensions = 40
	basis, h := [][]float64{v}, mat.NewDense(dimensions+1, dimensions, nil)
	size, rest := 0, scale
	for ; size < dimensions && rest > 1e-8*scale; size++ {
		next := g.times(basis[size])
		for range 2 { // once is not enough in floating point
			for i, b := range basis {
				overlap := floats.Dot(b, next)
				h.Set(i, size, h.At(i, size)+overlap)
				floats.AddScaled(next, -overlap, b)
			}
		}
		rest = floats.Norm(next, 2)
		h.Set(size+1, size, rest)
		floats.Scale(1/rest, next)
		basis = append(basis, next)
	}
	var eigen mat.Eigen
	if !eigen.Factorize(h.Slice(0, size, 0, size), mat.EigenRight) {
		return 0
	}
	var vectors mat.CDense
	eigen.VectorsTo(&vectors)
	for i, value := range eigen.Values(nil) {
		if residual := rest * cmplx.Abs(vectors.At(size-1, i)); residual < 1e-4*scale {
			radius = max(radius, cmplx.Abs(value))
		}
	}
	return radius
}
