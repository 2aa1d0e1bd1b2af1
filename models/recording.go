package models

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// This file joins channels and targets to the neurons that they are named after.

// nameNeurons takes those of a table's columns, if it has any.
func (r *Recurrence) nameNeurons(s *samples.Schema) {
	if s.IsRecording() {
		r.Recorded = lists.Map(s.Targets, func(c samples.Column) string { return c.Neuron })
	}
	if s != nil && slices.ContainsFunc(s.Features, func(c samples.Column) bool { return c.Neuron != "" }) {
		r.Stimulated = lists.Flat(s.Features, func(c samples.Column) []string { return slices.Repeat([]string{c.Neuron}, c.Width()) })
	}
}

// neuronsNamed returns the neuron of each name, and -1 for an empty one.
func neuronsNamed(g *graph.Graph, names []string) ([]int, error) {
	numbers := map[string]int{"": -1}
	for n, name := range g.Names {
		numbers[name] = n
	}
	for _, name := range names {
		if _, ok := numbers[name]; !ok {
			return nil, fmt.Errorf("the wiring has no neuron %q, want %s", name, suggest.OneOf(name, g.Names))
		}
	}
	return lists.Map(names, func(name string) int { return numbers[name] }), nil
}

func sameNeurons(a, b []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// recordedNeurons returns the neuron of each output.
func (c Config) recordedNeurons(g *graph.Graph) ([]int, error) {
	neurons, err := neuronsNamed(g, c.Recorded)
	switch {
	case err != nil:
		return nil, err
	case len(neurons) != c.outputs() || !c.EveryStep || !c.Series:
		return nil, fmt.Errorf("%d neurons are recorded, want one for each of the %d targets, and those at each step of a sequence",
			len(neurons), c.outputs())
	case c.OutputNeurons != nil && !sameNeurons(c.OutputNeurons, neurons):
		return nil, errors.New("each target is the activity of the neuron that it is named after, so no others are read out: " +
			"want no --outputs, or --by-name=false")
	case c.Reservoir || c.Dropout > 0:
		return nil, errors.New("each target is the activity of the neuron that it is named after, so there is no read-out " +
			"for a reservoir or for dropout: want neither, or --by-name=false")
	}
	return neurons, nil
}

// addStimuli adds an encoder that takes each stimulus to its own neuron, and mixes any other channels into the input
// neurons. It returns all neurons that it reaches.
func (c *chain) addStimuli(g *graph.Graph) []int {
	own, err := neuronsNamed(g, c.Stimulated)
	if err == nil && (len(own) != c.inputs() || !c.Series) {
		err = fmt.Errorf("%d neurons are stimulated, want one or \"\" for each of the %d channels of a sequence", len(own), c.inputs())
	}
	stimulated := lists.Filter(own, func(n int) bool { return n >= 0 })
	others, mixed := len(own)-len(stimulated), c.InputNeurons
	switch {
	case others > 0 && mixed == nil:
		mixed = DefaultInputs(g)
	case others == 0 && mixed != nil && !sameNeurons(mixed, slices.Compact(slices.Sorted(slices.Values(stimulated)))):
		err = errors.New("each channel goes to the neuron that it is named after, so no others take the input: " +
			"want no --inputs, or --by-name=false")
	}
	if c.err = cmp.Or(c.err, err); c.err != nil {
		return nil
	}
	neurons := slices.Compact(slices.Sorted(slices.Values(slices.Concat(stimulated, mixed))))
	var edges []graph.Edge
	for channel, neuron := range own {
		targets := []int{neuron}
		if neuron < 0 {
			targets = mixed
		}
		for _, n := range targets {
			place, _ := slices.BinarySearch(neurons, n)
			edges = append(edges, graph.Edge{Source: channel, Target: place})
		}
	}
	config := layers.Config{Name: "encoder", NoBias: true, Frozen: true, Auxiliary: true}
	gain, rng := cmp.Or(c.InputGain, 1), seed.Stream(c.Seed, "encoder")
	config.Init = initializer.PerLayer(func(l *graph.Layer, _ *rand.Rand) {
		for i, e := range l.Wiring.All() {
			if l.Weights[i] = float32(gain); own[e.Source] < 0 {
				l.Weights[i] *= float32(rng.NormFloat64() / math.Sqrt(float64(others)))
			}
		}
	})
	if config.Wiring, c.err = graph.NewWiring(len(own), len(neurons), edges); c.err == nil {
		c.encoder, c.err = layers.NewSparse(config)
		c.add(c.encoder, nil)
	}
	return neurons
}
