package main

import (
	"math"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/pruning"
)

// lookahead keeps the weights that will be largest after a small step downhill.
var lookahead = pruning.Prune{
	Score: pruning.PerEdge(func(e pruning.Edge) float32 {
		next := e.Weight - 0.1*e.Gradient
		return next * next
	}),
	When: pruning.Cubic(0.1, 0.7, 20),
}

// halving drops the smaller half of the edges after each epoch, down to the budget.
type halving struct{}

func (halving) Due(c pruning.Clock) bool { return c.Step > 0 && c.BetweenEpochs() }

func (halving) Propose(v *pruning.View) (pruning.Plan, error) {
	scores, err := pruning.Magnitude(v)
	if err != nil {
		return pruning.Plan{}, err
	}
	if v.Done() {
		return v.Keep(scores, v.Budget)
	}
	return v.Keep(scores, max(v.Budget, v.Edges()/2))
}

// signs gives each weight a random sign, and the magnitude 1 / √in-degree.
var signs = initializer.PerLayer(func(l *graph.Layer, rng *rand.Rand) {
	degrees := l.Wiring.InDegrees()
	for i, e := range l.Wiring.All() {
		l.Weights[i] = float32(math.Copysign(1/math.Sqrt(float64(degrees[e.Target])), rng.NormFloat64()))
	}
})
