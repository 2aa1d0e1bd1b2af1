package layers

import (
	"errors"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// ReadOut returns the edges of the plain product that the network ends in, or nil if it ends otherwise.
// Only a factor and a term without parameters, as in a forecast, and the scaling of the targets may follow that product.
// Nothing else may use its weights.
func (n *Network) ReadOut() *Synapses {
	last := n.ending().last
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

// An ending is how a network computes its outputs before any scaling of the targets: term + factor × last.
// The term and the factor follow from no parameter, and may be nil. Only an ending with a term has a factor.
type ending struct {
	last         *ops.Node
	factor, term *ops.Value
}

func (n *Network) ending() (e ending) {
	e.last = n.built.Load().Outputs[0].From
	if _, ok := n.TargetScaling(); ok {
		e.last = e.last.In[0].From
	}
	if e.last, e.term = n.withoutOperand(e.last, ops.Add); e.term != nil {
		e.last, e.factor = n.withoutOperand(e.last, ops.Multiply)
	}
	return e
}

// withoutOperand takes apart a node that combines two computed values, of which the first follows from no parameter.
// Any other node it returns as it is.
func (n *Network) withoutOperand(node *ops.Node, operator ops.Operator) (rest *ops.Node, operand *ops.Value) {
	op, isBinary := node.Op.(ops.Binary)
	if !isBinary || op.Operator != operator || node.In[0].From == nil || node.In[1].From == nil {
		return node, nil
	}
	if first := n.built.Load().For(node.In[0]); lists.Flat(first.Nodes, paramsIn) != nil {
		return node, nil
	}
	return node.In[1].From, node.In[0]
}

// Front returns the network that computes what the [Network.ReadOut] reads. If the read-out's results have terms, they
// follow, and then any factors. It shares this one's parameters, and is for predicting.
func (n *Network) Front() (*Network, error) {
	g, err := n.Graph()
	if err != nil {
		return nil, err
	}
	readOut := n.ReadOut()
	if readOut == nil {
		return nil, errors.New("the network does not end in a plain product, want one that does")
	}
	e := n.ending()
	x := e.last.In[0]
	if e.term != nil {
		b := &ops.Builder{Name: "front", Graph: *g}
		b.Graph.Nodes = slices.Clone(g.Nodes)
		parts := lists.Filter([]*ops.Value{x, e.term, e.factor}, func(v *ops.Value) bool { return v != nil })
		x, g = b.Add(ops.Concat{Axis: x.LastAxis()}, parts...), &b.Graph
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
