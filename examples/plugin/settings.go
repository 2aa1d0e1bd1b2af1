package main

import (
	"math"

	"github.com/coppice-ml/coppice/method"
	"github.com/coppice-ml/coppice/pruning"
)

// newBlend scores an edge by its magnitude, times a power of its gradient's.
func newBlend(s *method.Settings) pruning.Strategy {
	power := s.Float("power", 0.5, method.Between(0, 2), "how much the gradient counts")
	return pruning.Prune{When: pruning.InStages(s), Score: pruning.PerEdge(func(e pruning.Edge) float32 {
		return float32(math.Abs(float64(e.Weight)) * math.Pow(math.Abs(float64(e.Gradient)), power))
	})}
}
