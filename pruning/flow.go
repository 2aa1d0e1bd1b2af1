package pruning

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// maxHops bounds the time steps that Flow follows, and with them its memory and range.
const maxHops = 32

// Flow is the [Score] of Tanaka et al. 2020, as a logarithm: the sum, over all
// paths from an input to an output that use the edge, of the product of their
// weights' magnitudes, and of the scales of batch normalization. It needs no data.
func Flow(v *View) ([][]float32, error) {
	scores, _ := flows(v.Circuit)
	return lists.Map(v.Layers, func(l *graph.Layer) []float32 { return scores[l.Name] }), nil
}

// flows returns the scores of [Flow] by layer, and for each neuron the flow from it to the outputs.
func flows(c *graph.Circuit) (map[string][]float32, []float64) {
	arriving, leaving := ones(c.Neurons, c.Inputs), ones(c.Neurons, c.Outputs)
	stages := c.Stages()
	states := lists.Map(stages, func(l *graph.Layer) [][]float64 { return flowForward(l, arriving) })
	scores := map[string][]float32{}
	for i, l := range slices.Backward(stages) {
		if flows := flowBackward(l, states[i], leaving); !l.Auxiliary {
			scores[l.Name] = lists.Map(flows, func(f float64) float32 { return float32(math.Log(f)) })
		}
	}
	return scores, leaving
}

// strength returns the magnitude of what edge i of a layer multiplies by.
func strength(l *graph.Layer, i int, e graph.Edge) float64 {
	if l.Gains == nil {
		return float64(abs(l.Weights[i]))
	}
	return float64(abs(l.Weights[i])) * float64(abs(l.Gains[l.SourceOf(e)]))
}

func ones(n int, neurons []int) []float64 {
	values := make([]float64, n)
	for _, i := range neurons {
		values[i] = 1
	}
	return values
}

// flowForward takes the flow that arrives at each neuron through a layer, and
// returns that of its sources before each hop.
func flowForward(l *graph.Layer, arriving []float64) (states [][]float64) {
	state, cells := lists.Pick(arriving, l.Sources), l.Cells()
	for range min(l.Hops(), maxHops) {
		next := lists.Pick(arriving, cells) // input that enters here
		for i, e := range l.Wiring.All() {
			next[e.Target%len(cells)] += strength(l, i, e) * state[l.SourceOf(e)]
		}
		states, state = append(states, state), next
	}
	for t, n := range cells {
		arriving[n] = state[t]
	}
	return states
}

// flowBackward is the derivative of flowForward. It returns each edge's flow.
func flowBackward(l *graph.Layer, states [][]float64, leaving []float64) []float64 {
	flows, later := make([]float64, l.Wiring.Len()), lists.Pick(leaving, l.Cells())
	for _, state := range slices.Backward(states) {
		earlier := make([]float64, len(state))
		for i, e := range l.Wiring.All() {
			through := strength(l, i, e) * later[e.Target%len(later)]
			flows[i], earlier[l.SourceOf(e)] = flows[i]+through*state[l.SourceOf(e)], earlier[l.SourceOf(e)]+through
		}
		for s, n := range l.Sources {
			leaving[n] += earlier[s]
		}
		later = earlier
	}
	return flows
}
