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
	registerWith("recent-size", func(c Config, s channelSettings) (*RecentSize, error) {
		return NewRecentSize(c.Name, c.Inputs, s.Channels)
	})
}

// leastSize is added to each size, so that one can divide by it.
const leastSize = 1e-12

// RecentSize gives, for some channels of a sequence, the mean magnitude of their frames so far. For the others it gives 1.
type RecentSize struct {
	Base
	channels []int
	// The layer is linear neurons that each add up their input: one for each channel, and one that counts the frames.
	weights ops.Tensor
}

// NewRecentSize returns the layer for some of so many inputs, in ascending order.
func NewRecentSize(name string, inputs int, channels []int) (*RecentSize, error) {
	base, err := newChannelwise(name, inputs, channels)
	if err != nil {
		return nil, err
	}
	loops := lists.Map(lists.Indices(inputs+1), func(i int) graph.Edge { return graph.Edge{Source: i, Target: i} })
	wiring, err := graph.NewWiring(inputs+1, inputs+1, loops)
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", name, err)
	}
	return &RecentSize{base, slices.Clone(channels), ops.Sparse(wiring, slices.Repeat([]float32{1}, inputs+1))}, nil
}

func (l *RecentSize) settings() any { return channelSettings{l.channels} }

// TakesSequences implements [Sequential].
func (l *RecentSize) TakesSequences() bool { return true }

// Apply implements [Layer].
func (l *RecentSize) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

// Build implements [Builder].
func (l *RecentSize) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	if !b.OK(checkSeries(l.Name(), true, x)) {
		return nil
	}
	bias := slices.Repeat([]float32{1}, l.Inputs()+1)
	for _, channel := range l.channels {
		bias[channel] = leastSize
	}
	magnitudes := b.Add(ops.Unary{Activation: ops.Activation(LeakyReLU.With(-1))}, gather(b, b.Flatten(x), l.channels))
	sums := addLinearNeurons(b, magnitudes, l.channels, l.weights, bias)
	counts := gather(b, sums, slices.Repeat([]int{l.Inputs()}, l.Inputs()))
	return b.Add(ops.Binary{Operator: ops.Divide}, gather(b, sums, lists.Indices(l.Inputs())), counts)
}

// RelativeChannels returns those that the network takes in units of their [RecentSize].
func (n *Network) RelativeChannels() []int {
	for _, l := range within(n.body) {
		if size, ok := l.(*RecentSize); ok {
			return slices.Clone(size.channels)
		}
	}
	return nil
}
