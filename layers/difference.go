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
	registerWith("difference", func(c Config, s differenceSettings) (*Difference, error) {
		return NewDifference(c.Name, c.Inputs, s.Channels)
	})
}

type differenceSettings struct {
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
	base, err := newElementwise(name, inputs)
	if err != nil {
		return nil, err
	}
	isAscending := slices.IsSorted(channels) && len(lists.Distinct(channels)) == len(channels)
	if len(channels) == 0 || !isAscending || channels[0] < 0 || slices.Max(channels) >= inputs {
		return nil, fmt.Errorf("layer %q has the channels %v, want some from 0 to %d in ascending order", name, channels, inputs-1)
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

func (l *Difference) settings() any { return differenceSettings{l.channels} }

// TakesSequences implements [Sequential].
func (l *Difference) TakesSequences() bool { return true }

// Apply implements [Layer].
func (l *Difference) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

// Build implements [Builder].
func (l *Difference) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	if !b.OK(checkSeries(l.Name(), true, x)) {
		return nil
	}
	pick := func(from *ops.Value, places []int) *ops.Value {
		return b.Add(ops.Gather{Axis: x.LastAxis()}, from, ops.NewConstant(ops.Indices(places)))
	}
	own, always := lists.Indices(l.Inputs()), l.Inputs()+len(l.channels)
	bias, gates := make([]float32, always+2), slices.Repeat([]int{always}, l.Inputs())
	bias[always] = 1
	for _, channel := range l.channels {
		gates[channel] = always + 1
	}
	x = b.Flatten(x)
	in := make([]*ops.Value, ops.RecurLogTau+1)
	in[0], in[ops.RecurWeights] = pick(x, slices.Concat(own, l.channels)), ops.NewConstant(l.weights)
	in[ops.RecurBias] = ops.NewConstant(ops.Vector(bias))
	neurons := addRecur(b, ops.Recur{Steps: 1, EveryFrame: true, Inputs: lists.Indices(always)}, in)
	return b.Add(ops.Binary{Operator: ops.Multiply}, pick(neurons, own), pick(neurons, gates))
}
