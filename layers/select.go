package layers

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

func init() {
	registerWith("select", func(c Config, s selectSettings) (*Select, error) { return NewSelect(c.Name, c.Inputs, s.From) })
}

type selectSettings struct {
	From []int `json:"from"`
}

// Select is a layer that moves values about, so it can crop, pad, transpose or repeat them.
type Select struct {
	Base
	from []int
}

// NewSelect returns the layer whose output i is input from[i], or zero where that is -1.
func NewSelect(name string, inputs int, from []int) (*Select, error) {
	if len(from) == 0 || max(inputs, len(from)) > maxWidth || inputs < 1 || slices.Min(from) < -1 || slices.Max(from) >= inputs {
		return nil, fmt.Errorf("layer %q selects %d of %d values, want 1 to %d of each, and places from -1 to the last",
			name, len(from), inputs, maxWidth)
	}
	return &Select{NewBase(Config{Name: name, Inputs: inputs, Outputs: len(from)}), slices.Clone(from)}, checkName(name)
}

// From returns the input that each output is, or -1.
func (l *Select) From() []int { return slices.Clone(l.from) }

// Apply implements [Layer].
func (l *Select) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, l) }

func (l *Select) settings() any { return selectSettings{l.from} }

func (l *Select) place(c *graph.Circuit, in []int) []int {
	if slices.Contains(l.from, -1) {
		in = slices.Concat(in, c.AddNeurons(1)) // which nothing reaches
	}
	return lists.Map(l.from, func(i int) int { return in[(i+len(in))%len(in)] })
}

func (l *Select) need(in, out []bool) {
	for i, from := range l.from {
		if from >= 0 && out[i] {
			in[from] = true
		}
	}
}

func (l *Select) shrunk(in, out []int) (Layer, error) {
	return NewSelect(l.Name(), len(in), lists.Map(out, func(i int) int {
		if place, found := slices.BinarySearch(in, l.from[i]); found {
			return place
		}
		return -1
	}))
}

type selectPass struct {
	*Select
	tiles int
	loop  batchLoop
}

func (l *Select) newPass(tiles int, _ bool) reversible {
	p := &selectPass{Select: l, tiles: tiles}
	p.loop.set(func(t int, c parallel.Cut) {
		y, x := parallel.Slice(kernel.Tile(p.loop.y, l.Outputs(), t), c), kernel.Tile(p.loop.x, l.Inputs(), t)
		for i, from := range parallel.Slice(l.from, c) {
			if y[i] = (lanes{}); from >= 0 {
				y[i] = x[from]
			}
		}
	})
	return p
}

func (*selectPass) load(*scope)                      {}
func (p *selectPass) forward(s *scope, y, x []lanes) { p.loop.run(s, p.tiles, y, x) }

func (p *selectPass) reverse() reversePass {
	return &plainReverse{gradient: func(s *scope, dx, dy, _ []lanes) {
		s.eachTile(dx, p.Inputs(), func(t int, c parallel.Cut) {
			dx, dy := kernel.Tile(dx, p.Inputs(), t), kernel.Tile(dy, p.Outputs(), t)
			first, end := c.Range(len(dx))
			clear(dx[first:end])
			for i, from := range p.from {
				if first <= from && from < end {
					kernel.Add(dx[from][:], dx[from][:], dy[i][:])
				}
			}
		})
	}}
}
