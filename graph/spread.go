package graph

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Shape is the number of neurons on each side of a layer.
type Shape struct {
	Sources, Targets int
	// Kernel is as in [Layer].
	Kernel [2]int
}

// Shape returns the wiring's numbers of sources and targets.
func (w *Wiring) Shape() Shape { return Shape{Sources: w.Sources(), Targets: w.Targets()} }

// A Spread says how a budget is shared among layers: it returns a number for
// each, and their edges are in proportion to those.
type Spread func(layers []Shape) ([]float64, error)

// Uniform is the [Spread] that gives every layer the same density.
func Uniform(layers []Shape) (shares []float64, _ error) {
	for _, l := range layers {
		shares = append(shares, float64(l.Sources*l.Targets))
	}
	return shares, nil
}

// ErdosRenyi is the [Spread] of Mocanu et al. 2018: edges in proportion to a
// layer's neurons, which leaves small layers denser. For a convolution it counts the channels
// and the sides of the kernel, which is the Erdős-Rényi kernel rule of Evci et al. 2020.
func ErdosRenyi(layers []Shape) (shares []float64, _ error) {
	for _, l := range layers {
		shares = append(shares, float64(l.Sources/max(l.Kernel[0]*l.Kernel[1], 1)+l.Targets+l.Kernel[0]+l.Kernel[1]))
	}
	return shares, nil
}

// PerLayer returns the [Spread] with the given density in each layer. The
// densities are scaled alike if the budget is not their sum.
func PerLayer(densities ...float64) Spread {
	return func(layers []Shape) ([]float64, error) {
		if len(densities) != len(layers) || !(slices.Min(densities) > 0 && slices.Max(densities) <= 1) {
			return nil, fmt.Errorf("the densities are %v, want one above 0 and up to 1 for each of the %d layers", densities, len(layers))
		}
		shares, err := Uniform(layers)
		for i := range shares {
			shares[i] *= densities[i]
		}
		return shares, err
	}
}

// Split returns the edges of each layer, given a total and the most that each can have.
func (s Spread) Split(total int, layers []Shape, limits []int) ([]int, error) {
	shares, err := s(layers)
	if err != nil {
		return nil, err
	}
	if len(shares) != len(layers) || !(slices.Min(shares) > 0 && slices.Max(shares) < 1e300) {
		return nil, fmt.Errorf("the spread gives the shares %v, want a finite one above 0 for each of the %d layers", shares, len(layers))
	}
	return apportion(total, shares, limits), nil
}

// Share is [Spread.Split] for the layers of a circuit, and a total in the unit of a budget's [Budget.Cost].
func (s Spread) Share(b Budget, total int, layers []*Layer, limits []int) (edges []int, err error) {
	shapes := lists.Map(layers, (*Layer).Shape)
	if b.unit != byMultiplyAdds {
		return s.Split(total, shapes, limits)
	}
	edges = make([]int, len(layers))
	for low, high := 0, total; low < high; { // the most edges that are within the total
		middle := (low + high + 1) / 2
		tried, err := s.Split(middle, shapes, limits)
		if err != nil {
			return nil, err
		}
		if lists.Sum(lists.Indices(len(layers)), func(i int) int { return tried[i] * b.Cost(layers[i]) }) > total {
			high = middle - 1
		} else {
			low, edges = middle, tried
		}
	}
	return edges, nil
}
