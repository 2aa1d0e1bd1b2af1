package layers

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// apply adds a layer to a user's graph. Inside a group the batch stays in tiles.
func apply(x *gorgonia.Node, threads int, l Layer) (*gorgonia.Node, error) {
	if seriesIn(l) != nil {
		return nil, errSequences
	}
	s, err := newScope(x, l.Inputs(), threads)
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", stepsOf(l)[0].Name(), err)
	}
	if x, err = s.toTiles(x, l.Inputs()); err != nil {
		return nil, err
	}
	if x, err = s.attach(l, x); err != nil {
		return nil, err
	}
	return s.toRows(x, l.Outputs())
}

// attach returns a layer's output for a node of tiles.
func (s *scope) attach(l Layer, x *gorgonia.Node) (_ *gorgonia.Node, err error) {
	whole, ok := asPiped(l)
	if !ok && s.owned {
		whole, ok = inHalves(l)
	}
	if whole.frames = s.longest; ok {
		return s.attachPass(whole, x, s.owned && x.IsVar())
	}
	values, trains := gorgonia.Nodes{x}, !s.owned || !x.IsVar() // something before the step
	for _, st := range stepsOf(l) {
		if f, isFused := as[fused](st.Layer); st.branches != nil {
			x, err = st.branches.attachMerge(s, lists.Pick(values, st.from))
		} else if isFused {
			x, err = s.attachPass(f, values[st.from[0]], !trains)
		} else if alone, ok := asPiped(st.Layer); ok {
			x, err = s.attachPass(alone, values[st.from[0]], !trains)
		} else {
			x, err = s.attachForeign(st.Layer, values[st.from[0]])
		}
		if err != nil {
			return nil, fmt.Errorf("layer %q: %w", st.Name(), err)
		}
		values, trains = append(values, x), trains || slices.ContainsFunc(st.Params(), (*Param).Trains)
	}
	return x, nil
}

// anyWidth makes newScope accept a matrix with any number of columns.
const anyWidth = -1

// newScope checks a user's node and returns the scope for batches of its size.
func newScope(x *gorgonia.Node, width, threads int) (*scope, error) {
	switch {
	case x == nil:
		return nil, errors.New("the input node is nil")
	case x.Dims() != 2 || x.Shape().TotalSize() < 1:
		return nil, fmt.Errorf("the input has shape %v, want a matrix with a row for each sample", x.Shape())
	case width != anyWidth && x.Shape()[1] != width:
		return nil, fmt.Errorf("the input has shape %v, want (batch, %d)", x.Shape(), width)
	case x.Dtype() != tensor.Float32:
		return nil, fmt.Errorf("the input holds %v, want float32", x.Dtype())
	}
	return scopeIn(x.Graph(), threads, x.Shape()[0]), kernel.Check()
}

// scopeIn returns a new scope, which in a graph that this package built follows that one's.
func scopeIn(g *gorgonia.ExprGraph, threads, samples int) *scope {
	for _, o := range opsIn(g) {
		if o.scope.owned && o.scope.samples == samples {
			return o.scope
		} else if s := *o.scope; s.owned {
			s.samples, s.standardized = samples, false
			return &s
		}
	}
	return &scope{threads: parallel.Threads(threads), training: true, samples: samples}
}

// scopesIn returns the scopes of a graph.
func scopesIn(g *gorgonia.ExprGraph) (all []*scope) {
	for _, o := range opsIn(g) {
		if !slices.Contains(all, o.scope) {
			all = append(all, o.scope)
		}
	}
	return all
}

// toTiles turns a [batch, width] node into tiles. Its gradient is toRows.
func (s *scope) toTiles(x *gorgonia.Node, width int) (*gorgonia.Node, error) {
	tiles := s.tiles()
	output, y := newTiles(tiles, width)
	return (&op{
		name: "tiles", scope: s, relayout: true, shape: output.Shape(), differentiable: 1,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			rows, err := elementsOf[float32](in[0], s.samples*width)
			if err != nil {
				return nil, err
			}
			parallel.For(s.threads, tiles, func(t int) {
				first, n := s.samplesIn(t)
				tile := kernel.Tile(y, width, t)
				kernel.Interleave(tile, n, func(k int) []float32 { return rows[(first+k)*width:][:width] })
				for i := range tile { // as a gradient, padding must count for nothing
					clear(tile[i][n:])
				}
			})
			return output, nil
		},
		diff: func(_ gorgonia.Nodes, _, grad *gorgonia.Node) (gorgonia.Nodes, error) {
			dx, err := s.toRows(grad, width)
			return gorgonia.Nodes{dx}, err
		},
	}).apply(x)
}

// toRows is the inverse of toTiles.
func (s *scope) toRows(x *gorgonia.Node, width int) (*gorgonia.Node, error) {
	rows := make([]float32, s.samples*width)
	return (&op{
		name: "rows", scope: s, relayout: true, shape: tensor.Shape{s.samples, width}, differentiable: 1,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			batch := tilesOf(in[0])
			parallel.For(s.threads, s.tiles(), func(t int) {
				first, n := s.samplesIn(t)
				kernel.Deinterleave(rows[first*width:][:n*width], kernel.Tile(batch, width, t))
			})
			// A new header, as stock ops may reshape the last one in place.
			return tensor.New(tensor.WithShape(s.samples, width), tensor.WithBacking(rows)), nil
		},
		diff: func(_ gorgonia.Nodes, _, grad *gorgonia.Node) (gorgonia.Nodes, error) {
			dx, err := s.toTiles(grad, width)
			return gorgonia.Nodes{dx}, err
		},
	}).apply(x)
}
