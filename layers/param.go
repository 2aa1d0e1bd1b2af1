package layers

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Param is a vector of trainable values: a layer's weights, one for each edge
// in the order of its wiring, or its bias.
type Param struct {
	// Frozen keeps optimizers from changing the values.
	Frozen bool

	blocked bool // frozen for one run
	name    string
	values  []float32
	grad    []float32
	slots   map[string][]float32
}

func newParam(name string, n int) *Param {
	// Gorgonia cannot hold an empty vector, so there is always room for one value.
	return &Param{name: name, values: make([]float32, n, max(n, 1)), slots: map[string][]float32{}}
}

// Name returns the layer's name followed by ".weight" or ".bias".
func (p *Param) Name() string { return p.name }

// Values returns the values themselves, which the caller may change. Rewiring
// replaces the slice.
func (p *Param) Values() []float32 { return p.values }

// Block freezes the values, or lets them train again, for a run in progress. Unlike
// Frozen it is not saved, and [Network.Restore] leaves it as it is.
func (p *Param) Block(blocked bool) { p.Frozen, p.blocked = blocked, blocked }

// Grad returns the gradient that a [Program] last computed, or nil if there is
// none for the present wiring.
func (p *Param) Grad() []float32 { return p.grad }

// Slot returns a named vector with one number for each value, at first all
// zeros. Optimizers keep their moments in slots, and pruning its snapshots. A
// slot follows its edges through rewiring, holds zero for a new edge, and is
// part of a checkpoint.
func (p *Param) Slot(name string) []float32 {
	if _, ok := p.slots[name]; !ok {
		p.slots[name] = make([]float32, len(p.values))
	}
	return p.slots[name]
}

// DropSlot forgets a slot.
func (p *Param) DropSlot(name string) { delete(p.slots, name) }

// padded returns values with the spare one if there is no other.
func padded(values []float32) []float32 { return values[:max(len(values), 1)] }

func vector(values []float32) *tensor.Dense {
	values = padded(values)
	return tensor.New(tensor.WithShape(len(values)), tensor.WithBacking(values))
}

// node returns the graph's input node for the values. Gorgonia tells inputs
// apart by name, so the address in it gives each Param one node in each graph.
func (p *Param) node(g *gorgonia.ExprGraph) *gorgonia.Node {
	value := vector(p.values)
	return gorgonia.NewVector(g, tensor.Float32, gorgonia.WithShape(value.Size()), gorgonia.WithValue(value),
		gorgonia.WithName(fmt.Sprintf("%s@%p", p.name, padded(p.values))))
}

// Learnables returns the nodes of the layers' parameters in a graph, without
// the frozen ones. A layer without edges has one unused weight.
func Learnables(g *gorgonia.ExprGraph, layers ...Layer) gorgonia.Nodes {
	var nodes gorgonia.Nodes
	for _, l := range layers {
		for _, p := range l.Params() {
			if !p.Frozen {
				nodes = append(nodes, p.node(g))
			}
		}
	}
	return nodes
}
