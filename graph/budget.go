package graph

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A Budget says how many edges a network may have. Make one with [Density],
// [MeanDegree] or [Edges]. The zero value sets no limit.
type Budget struct {
	unit  string
	value float64
}

const (
	byDensity    = "density"
	byMeanDegree = "mean degree"
	byEdges      = "edges"
)

// Density is a budget of a share of the possible edges, above 0 and up to 1.
func Density(share float64) Budget { return Budget{byDensity, share} }

// MeanDegree is a budget of c edges for each neuron, input neurons included.
func MeanDegree(c float64) Budget { return Budget{byMeanDegree, c} }

// Edges is a budget of n edges.
func Edges(n int) Budget { return Budget{byEdges, float64(n)} }

// IsZero reports whether the budget sets no limit.
func (b Budget) IsZero() bool { return b.unit == "" }

func (b Budget) String() string {
	switch b.unit {
	case "":
		return "all edges"
	case byEdges:
		return fmt.Sprintf("%.0f edges", b.value)
	}
	return fmt.Sprintf("%s %v", b.unit, b.value)
}

// Count returns the budget as a number of edges, rounded to the nearest, for a
// network with the given numbers of possible edges and of neurons. It is an
// error if that is less than one edge or more than are possible.
func (b Budget) Count(possible, neurons int) (int, error) {
	perUnit := 1.0
	switch b.unit {
	case "":
		return possible, nil
	case byDensity:
		perUnit = float64(possible)
	case byMeanDegree:
		perUnit = float64(neurons)
	}
	edges := math.Round(b.value * perUnit)
	if !(1 <= edges && edges <= float64(possible)) || b.unit == byDensity && b.value > 1 {
		return 0, fmt.Errorf("a budget of %v is impossible: the network holds 1 to %d edges, so want %.6g to %.10g",
			b, possible, 1/perUnit, float64(possible)/perUnit)
	}
	return int(edges), nil
}

// apportion splits a total into whole parts, in proportion to the shares as far
// as each part's limit allows. The parts add up to the total exactly, unless
// the limits of the parts with a share add up to less. Ties go to the first part.
func apportion(total int, shares []float64, limits []int) []int {
	parts := make([]int, len(shares))
	var open []int
	for i, share := range shares {
		if share > 0 {
			open = append(open, i)
		}
	}
	ideal := make([]float64, len(shares))
	for { // Fill the parts that would overflow, until none does.
		var sum float64
		for _, i := range open {
			sum += shares[i]
		}
		for _, i := range open {
			ideal[i] = float64(total) * shares[i] / sum
		}
		full := slices.IndexFunc(open, func(i int) bool { return ideal[i] >= float64(limits[i]) })
		if full < 0 {
			break
		}
		i := open[full]
		parts[i], total, open = limits[i], total-limits[i], slices.Delete(open, full, full+1)
	}
	for _, i := range open {
		parts[i] = int(ideal[i])
		total -= parts[i]
	}
	remainder := func(i int) float64 { return ideal[i] - math.Floor(ideal[i]) }
	slices.SortStableFunc(open, func(i, j int) int { return cmp.Compare(remainder(j), remainder(i)) })
	for _, i := range open[:min(total, len(open))] {
		parts[i]++
	}
	return parts
}
