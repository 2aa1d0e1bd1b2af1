package layers

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// apply adds a chain of layers to a user's graph. Between them the batch stays in tiles.
func apply(x *gorgonia.Node, threads int, chain ...Layer) (*gorgonia.Node, error) {
	s, err := newScope(x, chain[0].Inputs(), threads)
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", chain[0].Name(), err)
	}
	if x, err = s.toTiles(x, chain[0].Inputs()); err != nil {
		return nil, err
	}
	for _, l := range chain {
		if x, err = s.attach(l).forward(x); err != nil {
			return nil, fmt.Errorf("layer %q: %w", l.Name(), err)
		}
	}
	return s.toRows(x, chain[len(chain)-1].Outputs())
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
	return &scope{threads: parallel.Threads(threads), training: true, samples: x.Shape()[0]}, kernel.Check()
}

// samplesIn returns the number of real samples in a tile, and the first one's row.
func (s *scope) samplesIn(tile int) (first, n int) {
	first = tile * kernel.Width
	return first, max(0, min(kernel.Width, s.samples-first))
}

// toTiles turns a [batch, width] node into tiles. Its gradient is toRows.
func (s *scope) toTiles(x *gorgonia.Node, width int) (*gorgonia.Node, error) {
	tiles := kernel.Tiles(s.samples)
	output, y := newTiles(tiles, width)
	return (&op{
		name: "tiles", scope: s, shape: output.Shape(), differentiable: 1,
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
		name: "rows", scope: s, shape: tensor.Shape{s.samples, width}, differentiable: 1,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			batch := tilesOf(in[0])
			parallel.For(s.threads, kernel.Tiles(s.samples), func(t int) {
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
