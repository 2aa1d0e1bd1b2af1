package serve

import (
	"cmp"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

// This file makes nodes, and saves one wherever the node before can do its work too.

// isOpen reports whether a node's op may still be changed to give a function of its result.
func (n *node) isOpen() bool { return !n.sealed && n.activation == activation{} }

// activate returns the node of an activation.
func (r *reader) activate(x *node, name string) *node {
	a, err := activationNamed(cmp.Or(name, "linear"))
	if !r.ok(err) || a == (activation{}) {
		return x
	}
	if !x.isOpen() {
		x = joined(x)
	}
	x.activation = a
	return x
}

// linear returns the node of a linear function. Two in a row become one, unless that has more edges than both.
func (r *reader) linear(x *node, m *linear) *node {
	if !r.takes(x, m.sources) {
		return nil
	}
	if before, ok := x.op.(*linear); ok && x.isOpen() && m.edgesAfter(before) <= m.edges()+before.edges() {
		return &node{op: m.after(before), from: x.from, width: len(m.rows)}
	}
	return &node{op: m, from: []*node{x}, width: len(m.rows)}
}

// A standard is the function (x - center) × factor + shift, with numbers for each value.
type standard struct{ centers, factors, shifts []float32 }

// The limits within which folding a standard into weights costs no more than five of the 24 bits, and overflows nothing.
const (
	maxDeviations = 32 // of a center from zero
	maxFactor     = 1e12
)

func (s standard) folds() bool {
	for i, factor := range s.factors {
		size := math.Abs(float64(factor))
		if math.Abs(float64(s.centers[i]))*size > maxDeviations || size != 0 && max(size, 1/size) > maxFactor {
			return false
		}
	}
	return true
}

func (r *reader) standardize(x *node, s standard) *node {
	negated := lists.Map(s.centers, func(center float32) float32 { return -center })
	for _, m := range []*linear{diagonal(slices.Repeat([]float32{1}, len(negated)), negated), diagonal(s.factors, s.shifts)} {
		if x = r.linear(x, m); x != nil {
			x.sealed = !s.folds()
		}
	}
	return x
}

// skipUnused takes out of each linear function the sources that it has no edge from, and so out of the node that gives them.
func skipUnused(nodes []*node) {
	for _, n := range slices.Backward(nodes) {
		m, ok := n.op.(*linear)
		if !ok || n.from[0].readers > 1 {
			continue
		}
		x, used := n.from[0], m.used()
		switch before := x.op.(type) {
		case *linear:
			before.rows, before.bias = lists.Pick(before.rows, used), lists.Pick(before.bias, used)
		case *input:
			if 2*len(used) > x.width { // picking is slower than copying
				continue
			}
			before.used = used
		default:
			continue
		}
		m.keep(used)
		x.width = len(used)
	}
}
