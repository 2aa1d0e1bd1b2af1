package models

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// DefaultInputs returns the neurons of the groups whose names say that they are sensory or, if there are none, all.
// They take the input through an encoder. Only in a graph without names, and without
// sequences, do the first neurons take one feature each, if there are enough of them.
func DefaultInputs(g *graph.Graph) []int {
	sensory := lists.Marked(lists.Map(g.Groups, func(group string) bool { return strings.Contains(strings.ToLower(group), "senso") }))
	if len(sensory) == 0 {
		return lists.Indices(g.Len())
	}
	return sensory
}

// addInput returns the input neurons, and adds their encoder if they need one.
func (c *chain) addInput(g *graph.Graph) []int {
	if c.Stimulated != nil {
		return c.addStimuli(g)
	}
	inputs, features, parts := c.InputNeurons, c.inputs(), 1
	if c.Sequence {
		parts = max(cmp.Or(c.Steps, DefaultSteps), 1)
	}
	if features%parts != 0 {
		c.err = fmt.Errorf("a sample has %d features, want a multiple of the %d steps of a sequence: choose another --steps. "+
			"Rows that are themselves steps in time need --window or --id, and an array of sequences three dimensions", features, parts)
		return inputs
	}
	if features /= parts; c.Sequence && c.InputScaling.Mean != nil {
		c.InputScaling = c.InputScaling.Pooled(parts)
	}
	direct := len(inputs) == features
	if inputs == nil {
		inputs = DefaultInputs(g)
		if direct = g.Names == nil && g.Groups == nil && !c.Series && 0 < features && features <= g.Len(); direct {
			inputs = inputs[:features]
		}
	}
	if direct && c.InputGain != 0 {
		c.err = errors.New("each input neuron takes a feature as it is, so there is no encoder for an input gain")
	} else if !direct && len(inputs) > 0 {
		c.addEncoder(len(inputs), parts)
	}
	return inputs
}

// addEncoder adds a random mixture of the features, the same for each of a sample's parts. For sequences it trains, and
// gives each neuron about unit variance. Otherwise it is the paper's, which is fixed, and the same in every run.
func (c *chain) addEncoder(neurons, parts int) {
	features, gain := c.inputs()/parts, float32(cmp.Or(c.InputGain, 1))
	if c.err = cmp.Or(c.err, checkMemory(neurons*features*parts)); c.err != nil {
		c.err = fmt.Errorf("an encoder into %d input neurons: %w", neurons, c.err)
		return
	}
	config := layers.Config{Name: "encoder", Inputs: c.inputs(), Outputs: neurons * parts, NoBias: true, Frozen: true, Auxiliary: true}
	if parts > 1 {
		config.Wiring, c.err = graph.NewWiring(
			config.Inputs,
			config.Outputs,
			lists.Map(lists.Indices(neurons*features*parts), func(i int) graph.Edge {
				return graph.Edge{Source: i/(neurons*features)*features + i%features, Target: i / features}
			}),
		)
	}
	own := seed.Stream(c.Seed, "encoder")
	config.Init = initializer.PerLayer(func(l *graph.Layer, rng *rand.Rand) {
		for i := range l.Weights {
			switch {
			case i >= neurons*features:
				l.Weights[i] = l.Weights[i-neurons*features]
			case c.Series || c.Sequence:
				l.Weights[i] = gain * float32(own.NormFloat64()/math.Sqrt(float64(features)))
			default:
				l.Weights[i] = gain * (0.1*rng.Float32() - 0.05)
			}
		}
	})
	encoder, err := layers.NewSparse(config)
	c.add(encoder, err)
	c.encoder = encoder
}
