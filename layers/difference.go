package layers

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

func init() {
	registerWith("difference", func(c Config, s channelSettings) (*Difference, error) {
		return NewDifference(c.Name, c.Inputs, s.Channels)
	})
}

type channelSettings struct {
	Channels []int `json:"channels"`
}

// Difference replaces some channels of a sequence by their change since the frame before. In the first frame that is 0.
type Difference struct {
	Base
	channels []int
	// The layer is linear neurons: one for each input, one for each channel that keeps its last value, one that is
	// always 1, and one that is 1 from the second frame on.
	weights ops.Tensor
}

// NewDifference returns the layer for some of so many inputs, in ascending order. The others pass as they are.
func NewDifference(name string, inputs int, channels []int) (*Difference, error) {
	base, err := newChannelwise(name, inputs, channels)
	if err != nil {
		return nil, err
	}
	var edges []graph.Edge
	for i, channel := range channels {
		edges = append(edges, graph.Edge{Source: inputs + i, Target: channel})
	}
	always := inputs + len(channels)
	wiring, err := graph.NewWiring(always+2, always+2, append(edges, graph.Edge{Source: always, Target: always + 1}))
	weights := append(slices.Repeat([]float32{-1}, len(channels)), 1)
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", name, err)
	}
	return &Difference{base, slices.Clone(channels), ops.Sparse(wiring, weights)}, nil
}

// newChannelwise returns the base of a layer that works on some of its inputs.
func newChannelwise(name string, inputs int, channels []int) (Base, error) {
	isAscending := slices.IsSorted(channels) && len(lists.Distinct(channels)) == len(channels)
	if len(channels) == 0 || !isAscending || channels[0] < 0 || slices.Max(channels) >= inputs {
		return Base{}, fmt.Errorf("layer %q has the channels %v, want some from 0 to %d in ascending order", name, channels, inputs-1)
	}
	return newElementwise(name, inputs)
}

func (l *Difference) settings() any { return channelSettings{l.channels} }

// TakesSequences implements [Sequential].
func (l *Difference) TakesSequences() bool { return true }

// Apply implements [Layer].
func (l *Difference) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

// Build implements [Builder].
func (l *Difference) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	if !b.OK(checkSeries(l.Name(), true, x)) {
		return nil
	}
	own, always := lists.Indices(l.Inputs()), l.Inputs()+len(l.channels)
	bias, gates := make([]float32, always+2), slices.Repeat([]int{always}, l.Inputs())
	bias[always] = 1
	for _, channel := range l.channels {
		gates[channel] = always + 1
	}
	neurons := addLinearNeurons(b, gather(b, b.Flatten(x), slices.Concat(own, l.channels)), lists.Indices(always), l.weights, bias)
	return b.Add(ops.Binary{Operator: ops.Multiply}, gather(b, neurons, own), gather(b, neurons, gates))
}

// addLinearNeurons adds fixed ones that take a step for each frame. Some of them take x.
func addLinearNeurons(b *ops.Builder, x *ops.Value, takers []int, weights ops.Tensor, bias []float32) *ops.Value {
	in := make([]*ops.Value, ops.RecurLogTau+1)
	in[0], in[ops.RecurWeights], in[ops.RecurBias] = x, ops.NewConstant(weights), ops.NewConstant(ops.Vector(bias))
	return addRecur(b, ops.Recur{Steps: 1, EveryFrame: true, Inputs: takers}, in)
}
