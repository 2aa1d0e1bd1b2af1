package main

import (
	"errors"
	"math"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
)

// phew is the initializer of Patil and Dovrolis 2021. It draws the weights of a dense network, and keeps
// the edges on random walks that favor large ones. The walks start at each input and each output in turn.
type phew struct{}

func (phew) Init(c *graph.Circuit, budget int, rng *rand.Rand) error {
	if c.IsRecurrent() {
		return errors.New("phew walks from the inputs to the outputs: want a feed-forward network")
	}
	dense, err := c.Dense()
	if err != nil {
		return err
	}
	if err := (initializer.He{}).Init(dense, budget, rng); err != nil {
		return err
	}
	forward, backward := dense.Steps()
	kept := initializer.Structure{}
	for walk := 0; kept.Len() < budget && walk < 100*budget; walk++ {
		steps, neuron := forward, c.Inputs[walk/2%len(c.Inputs)]
		if walk%2 == 1 {
			steps, neuron = backward, c.Outputs[walk/2%len(c.Outputs)]
		}
		for steps[neuron] != nil && kept.Len() < budget {
			step := draw(steps[neuron], rng)
			if neuron = step.Next; !step.Layer.Auxiliary {
				kept.Set(step.Layer, step.Edge, step.Weight)
			}
		}
	}
	return kept.Place(c, rng)
}

// draw returns one of some steps, each with a chance in proportion to the magnitude of its weight.
func draw(steps []graph.Step, rng *rand.Rand) (drawn graph.Step) {
	sum := 0.0
	for _, step := range steps {
		size := math.Abs(float64(step.Weight))
		if sum += size; rng.Float64()*sum <= size {
			drawn = step
		}
	}
	return drawn
}
