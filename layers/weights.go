package layers

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/tensors"
)

// NewWeights returns initialized weights with the config's wiring, for a layer of your own. They
// count toward budgets, and are pruned like any others. [Param.Node] gives them as a matrix, so
// that costs as much as a dense layer; a [Sparse] inside your layer costs only its edges.
//
// The config's activation tells initializers what follows. Applying it, and a bias, is up to the layer.
func NewWeights(c Config) (*Param, error) {
	c.NoBias = true
	l, err := NewSparse(c)
	if err != nil {
		return nil, err
	}
	return l.weights, nil
}

// An expansion is one use of some weights as a full [inputs, outputs] matrix.
type expansion struct {
	*Synapses
	full, grad []float32

	// products has the input, result and gradient of each product with the matrix on the right.
	products []*product
	mixed    bool // the matrix is used in some other way too
}

type product struct {
	node   *gorgonia.Node
	values [3]gorgonia.Value
}

// cells calls do with each edge's number and its place in the matrix.
func cells(w *graph.Wiring, do func(edge, cell int)) {
	for i, e := range w.All() {
		do(i, e.Source*w.Targets()+e.Target)
	}
}

func (s *Synapses) expand(g *gorgonia.ExprGraph) *gorgonia.Node {
	x, within := &expansion{Synapses: s}, scopeIn(g, 0, 1)
	shape := tensor.Shape{s.wiring.Sources(), s.wiring.Targets()}
	return gorgonia.Must((&op{ // whose one input cannot be wrong
		name: s.weights.name, scope: within, shape: shape, differentiable: 1, params: []*Param{s.weights}, tap: x,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			if err := checkBound(within, []*Param{s.weights}, in); err != nil {
				return nil, err
			}
			x.full = append(x.full[:0], make([]float32, s.wiring.Possible())...)
			cells(s.wiring, func(edge, cell int) { x.full[cell] = s.weights.values[edge] })
			return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(x.full)), nil
		},
		diff: func(in gorgonia.Nodes, _, grad *gorgonia.Node) (gorgonia.Nodes, error) {
			node, err := (&op{name: s.weights.name + " gradient", scope: within, shape: in[0].Shape().Clone(), do: x.gather}).apply(grad)
			return gorgonia.Nodes{node}, err
		},
	}).apply(s.weights.node(g)))
}

func (x *expansion) gather(in []gorgonia.Value) (gorgonia.Value, error) {
	full, err := elementsOf[float32](in[0], x.wiring.Possible())
	if err != nil {
		return nil, err
	}
	x.grad = append(x.grad[:0], full...)
	return tensors.Vector(x.gradientOf(nil, nil, x.wiring)), nil
}

func (x *expansion) gradientOf(_ *scope, _ *Synapses, edges *graph.Wiring) []float32 {
	grad := newValues(edges.Len())
	cells(edges, func(edge, cell int) { grad[edge] = x.grad[cell] })
	return grad
}

func (x *expansion) values(_ *scope, _ *Synapses, of side) (values [][]float32) {
	for i := 0; i < len(x.products) && !x.mixed; i++ {
		t := x.products[i].values[of].(*tensor.Dense)
		rows, _ := tensors.Elements[float32](t) // a product of these weights is float32
		columns := make([][]float32, t.Shape()[1])
		for k, v := range rows {
			columns[k%len(columns)] = append(columns[k%len(columns)], v)
		}
		values = appendEach(values, columns)
	}
	return values
}

// watchProducts returns nodes that keep a copy of what goes into and out of each product with an expansion.
func watchProducts(forward *gorgonia.ExprGraph, gradients bool) (reads gorgonia.Nodes) {
	for _, node := range inOrder(forward) {
		x := productWith(node)
		for i, child := range childrenOf(node) {
			if used := expansionOf(child); used != nil && (x == nil || i == 0) {
				used.mixed = true
			}
		}
		if x == nil {
			continue
		}
		if !slices.ContainsFunc(x.products, func(p *product) bool { return p.node == node }) {
			x.products = append(x.products, &product{node: node})
		}
		p := x.products[slices.IndexFunc(x.products, func(p *product) bool { return p.node == node })]
		for of, watched := range [...]*gorgonia.Node{sources: childrenOf(node)[0], targets: node, deltas: node.Deriv()} {
			if watched != nil && (gradients || side(of) != deltas) {
				reads = append(reads, gorgonia.Read(watched, &p.values[of]))
			}
		}
	}
	return reads
}

// productWith returns the expansion that a node multiplies a matrix by, or nil.
func productWith(node *gorgonia.Node) *expansion {
	if stockType(node) != "linAlgBinOp" || node.Op().String() != "A × B" {
		return nil
	}
	return expansionOf(childrenOf(node)[1])
}

func expansionOf(node *gorgonia.Node) *expansion {
	if o, ok := node.Op().(*op); ok {
		x, _ := o.tap.(*expansion)
		return x
	}
	return nil
}
