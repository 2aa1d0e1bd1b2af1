package layers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// This file runs the layers that have only Apply.

// safely calls a user's Apply. It checks the result's shape, which Gorgonia does not.
func safely(apply func() (*gorgonia.Node, error), want tensor.Shape) (y *gorgonia.Node, err error) {
	err = check.Safely(func() (err error) {
		y, err = apply()
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case y == nil:
		return nil, errors.New("its Apply gives no node")
	case y.Dtype() != tensor.Float32 || !slices.Equal(y.Shape(), want):
		return nil, fmt.Errorf("its Apply gives %v of shape %v, want float32 of shape %v", y.Dtype(), y.Shape(), want)
	}
	if slices.ContainsFunc(y.Graph().AllNodes(), func(n *gorgonia.Node) bool { return stockType(n) == "randomOp" }) {
		return nil, errors.New("it uses a random node, which has no seed and would make predictions random too: want a layer from NewDropout")
	}
	return y, checkStockOps(y.Graph())
}

// attachForeign returns the output of any layer, for a node of tiles.
func (s *scope) attachForeign(l Layer, x *gorgonia.Node) (_ *gorgonia.Node, err error) {
	s.mixed = true
	if x, err = s.toRows(x, l.Inputs()); err != nil {
		return nil, err
	}
	y, err := safely(func() (*gorgonia.Node, error) { return l.Apply(x) }, tensor.Shape{s.samples, l.Outputs()})
	if err != nil {
		return nil, err
	}
	return s.toTiles(y, l.Outputs())
}

// input returns a new node of tiles, and its memory.
func (s *scope) input(g *gorgonia.ExprGraph, name string, width int) (*gorgonia.Node, []lanes) {
	value, memory := newTiles(s.tiles(), width)
	return gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithName("@"+name), gorgonia.WithShape(value.Shape()...), gorgonia.WithValue(value)), memory
}

// A foreignPass predicts with a graph of its own, for one tile.
type foreignPass struct {
	x        []lanes
	in, out  *gorgonia.Node
	bindings []binding
	run      func() error
	err      error
}

func newForeignPass(l Layer) *foreignPass {
	p, s := new(foreignPass), &scope{threads: 1, owned: true, samples: kernel.Width}
	p.run, p.err = compile(func(g *gorgonia.ExprGraph) (_ gorgonia.Nodes, err error) {
		p.in, p.x = s.input(g, "features", l.Inputs())
		if p.out, err = s.attach(l, p.in); err != nil {
			return nil, err
		}
		p.bindings = bind(g, l.Params())
		return gorgonia.Nodes{p.out}, nil
	}, gorgonia.EvalMode())
	return p
}

func (p *foreignPass) load(*scope) {
	for _, b := range p.bindings {
		b.follow()
	}
}

func (p *foreignPass) forward(s *scope, y, x []lanes) {
	copy(p.x, x)
	if s.err = cmp.Or(s.err, p.err); s.err != nil {
		return
	}
	if s.err = p.run(); s.err == nil {
		copy(y, tilesOf(p.out.Value()))
	}
}

// checkForeign refuses a layer whose graph has other parameters than it lists.
func checkForeign(l Layer) error {
	p := newForeignPass(l)
	if p.err != nil {
		return p.err
	}
	used := p.out.Graph().ExactSubgraphRoots(p.out).AllNodes()
	for _, b := range p.bindings {
		if !used.Contains(b.node) && b.role != Statistic {
			return fmt.Errorf("layer %q lists the parameter %s, which its Apply does not use", l.Name(), b.name)
		}
	}
	for _, node := range used {
		listed := slices.ContainsFunc(p.bindings, func(b binding) bool { return b.node == node })
		if name, _, _ := strings.Cut(node.Name(), "@"); node.IsVar() && node != p.in && !listed {
			return fmt.Errorf("layer %q uses the node %q, which would be neither trained nor saved: want one of its Params, or a constant",
				l.Name(), name)
		}
	}
	return nil
}
