package layers

import (
	"errors"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// ReadOut returns the edges of the plain product that the network ends in, or nil if it ends otherwise.
// Only a sum with a selection and the scaling of the targets may follow that product, and nothing else may use its weights.
func (n *Network) ReadOut() *Synapses {
	last, _ := n.lastNode()
	op, isLinear := last.Op.(ops.Linear)
	if !isLinear || op.Driven != nil || !op.Activation.IsIdentity() || !last.In[0].IsFlat() {
		return nil
	}
	weights, reads := paramOf(last.In[ops.Weights]), lists.Flat(n.built.Load().Nodes, paramsIn)
	if weights == nil || weights.synapses == nil || paramOf(last.In[ops.Bias]) != weights.synapses.bias {
		return nil
	}
	if len(lists.Filter(reads, func(p *Param) bool { return p == weights })) > 1 {
		return nil
	}
	return weights.synapses
}

// lastNode returns the one before any scaling of the targets. Of a sum with a selection, as of a forecast's last values,
// it returns the other branch, and that selection.
func (n *Network) lastNode() (last *ops.Node, added *ops.Value) {
	last = n.built.Load().Outputs[0].From
	if _, ok := n.TargetScaling(); ok {
		last = last.In[0].From
	}
	if op, ok := last.Op.(ops.Binary); ok && op.Operator == ops.Add && last.In[0].From != nil && last.In[1].From != nil {
		if _, isSelection := last.In[0].From.Op.(ops.Gather); isSelection {
			return last.In[1].From, last.In[0]
		}
	}
	return last, nil
}

// Front returns the network that computes what the [Network.ReadOut] reads, followed by any values that are added to
// its result. It shares this one's parameters, and is for predicting.
func (n *Network) Front() (*Network, error) {
	g, err := n.Graph()
	if err != nil {
		return nil, err
	}
	readOut := n.ReadOut()
	if readOut == nil {
		return nil, errors.New("the network does not end in a plain product, want one that does")
	}
	last, added := n.lastNode()
	x := last.In[0]
	if added != nil {
		b := &ops.Builder{Name: "front", Graph: *g}
		b.Graph.Nodes = slices.Clone(g.Nodes)
		x, g = b.Add(ops.Concat{Axis: x.LastAxis()}, x, added), &b.Graph
		if err := b.Err(); err != nil {
			return nil, err
		}
	}
	params := lists.Filter(n.Params(), func(p *Param) bool { return !slices.Contains(readOut.Params(), p) })
	base := NewBase(Config{Name: "front", Inputs: n.Inputs(), Outputs: x.Width()}, params...)
	front, err := NewNetwork(SquaredError, &section{base, g.For(append([]*ops.Value{x}, g.Outputs[1:]...)...)})
	if err != nil {
		return nil, err
	}
	front.Threads, front.Info.Lookback = n.Threads, n.Info.Lookback
	return front, nil
}

// A section is a layer that computes a part of another network's graph.
type section struct {
	Base
	graph *ops.Graph
}

func (l *section) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }
func (l *section) Build(b *ops.Builder, x *ops.Value) *ops.Value  { return b.Inline(l.graph, x) }
func (l *section) TakesSequences() bool                           { return l.graph.Inputs[0].HasTime() }
