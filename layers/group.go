package layers

import (
	"fmt"
	"reflect"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// The ways in which a [Group] combines its layers.
const (
	inSequence = "sequence"
	bySum      = "sum"
	byJoin     = "join"
)

func init() {
	for _, how := range []string{inSequence, bySum, byJoin} {
		registerWith(how, func(c Config, s groupSettings) (*Group, error) {
			parts, err := build(s.Layers, c.file)
			if err != nil {
				return nil, err
			}
			return newGroup(how, c.Name, parts)
		})
	}
}

type groupSettings struct {
	Layers []description `json:"layers"`
}

// A Group is a layer that is made of others. Groups may be nested.
type Group struct {
	Base
	how   string
	parts []Layer
}

// NewSequence returns a layer that applies some layers one after another.
func NewSequence(name string, layers ...Layer) (*Group, error) {
	return newGroup(inSequence, name, layers)
}

// NewSum returns a layer that gives its input to each branch, and adds up their outputs.
func NewSum(name string, branches ...Layer) (*Group, error) { return newGroup(bySum, name, branches) }

// NewJoin returns a layer that gives its input to each branch, and puts their outputs side by side.
func NewJoin(name string, branches ...Layer) (*Group, error) { return newGroup(byJoin, name, branches) }

// NewResidual returns a layer that adds its input to the output of a sequence of layers.
func NewResidual(name string, layers ...Layer) (*Group, error) {
	branch, err := NewSequence(name+"-branch", layers...)
	if err != nil {
		return nil, err
	}
	skip, err := NewFunction(name+"-skip", branch.Inputs(), Linear)
	if err != nil {
		return nil, err
	}
	return NewSum(name, skip, branch)
}

func newGroup(how, name string, parts []Layer) (*Group, error) {
	if i := slices.IndexFunc(parts, func(l Layer) bool { return l == nil || reflect.ValueOf(l).IsZero() }); i >= 0 {
		return nil, fmt.Errorf("layer %d of %s is nil", i, name)
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("%s has no layers, want at least one", name)
	}
	first := parts[0]
	c := Config{Name: name, Inputs: first.Inputs(), Outputs: parts[len(parts)-1].Outputs()}
	if how == byJoin {
		c.Outputs = lists.Sum(parts, Layer.Outputs)
	}
	for i, l := range parts[1:] {
		switch before := parts[i]; {
		case how == inSequence && l.Inputs() != before.Outputs():
			return nil, fmt.Errorf("layer %q takes %d inputs, want the %d outputs of layer %q", l.Name(), l.Inputs(), before.Outputs(), before.Name())
		case how != inSequence && l.Inputs() != first.Inputs():
			return nil, fmt.Errorf("%s: branch %q takes %d inputs, want %d like %q", name, l.Name(), l.Inputs(), first.Inputs(), first.Name())
		case how == bySum && l.Outputs() != first.Outputs():
			return nil, fmt.Errorf("%s: branch %q gives %d outputs, want %d like %q", name, l.Name(), l.Outputs(), first.Outputs(), first.Name())
		}
	}
	return &Group{NewBase(c, paramsOf(parts)...), how, slices.Clone(parts)}, checkName(name)
}

// Layers returns the layers or branches.
func (g *Group) Layers() []Layer { return slices.Clone(g.parts) }

// Apply implements [Layer].
func (g *Group) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, g) }

func (g *Group) kind() string  { return g.how }
func (g *Group) settings() any { return groupSettings{lists.Map(g.parts, describe)} }

// within returns a layer and, if it is a group, all layers inside it.
func within(l Layer) []Layer {
	if p, ok := l.(piped); ok {
		return within(p.Layer)
	}
	if g, ok := l.(*Group); ok {
		return append([]Layer{l}, lists.Flat(g.parts, within)...)
	}
	return []Layer{l}
}

// A step is a layer that is no group, or the meeting of a group's branches. It takes some
// earlier values, of which value 0 is the input, and value i+1 is the result of step i.
type step struct {
	Layer
	from     []int
	branches *Group // or nil
}

// stepsOf lays out a layer as steps.
func stepsOf(l Layer) (steps []step) {
	var lay func(l Layer, from int) (result int)
	lay = func(l Layer, from int) int {
		switch g, isGroup := l.(*Group); {
		case !isGroup:
			steps = append(steps, step{l, []int{from}, nil})
		case g.how == inSequence:
			for _, part := range g.parts {
				from = lay(part, from)
			}
		default:
			ends := lists.Map(g.parts, func(part Layer) int { return lay(part, from) })
			steps = append(steps, step{l, ends, g})
		}
		return len(steps)
	}
	lay(l, 0)
	return steps
}

// partOf returns the part of one tile of the group's output that a branch goes into.
func partOf[T any](g *Group, branch int, output []T) []T {
	if g.how == bySum {
		return output
	}
	return output[lists.Sum(g.parts[:branch], Layer.Outputs):][:g.parts[branch].Outputs()]
}

// A mergePass puts together the results of a group's branches.
type mergePass struct {
	loop  batchLoop
	tiles int
}

func newMergePass(g *Group, tiles int, branch func(i int) []lanes) *mergePass {
	p := &mergePass{tiles: tiles}
	p.loop.set(func(t int, c parallel.Cut) {
		var sum []lanes
		for i, part := range g.parts {
			y := parallel.Slice(partOf(g, i, kernel.Tile(p.loop.y, g.Outputs(), t)), c)
			switch x := parallel.Slice(kernel.Tile(branch(i), part.Outputs(), t), c); {
			case g.how != bySum || len(g.parts) == 1:
				copy(y, x)
			case i == 0:
				sum = x
			default:
				kernel.Add(kernel.Floats(y), kernel.Floats(sum), kernel.Floats(x))
				sum = y
			}
		}
	})
	return p
}

func (*mergePass) load(*scope)                      {}
func (p *mergePass) forward(s *scope, y, _ []lanes) { p.loop.run(s, p.tiles, y, nil) }

// part copies a branch's part of the group's output.
func (g *Group) part(branch, tiles int, dst, output []lanes) {
	for t := range tiles {
		copy(kernel.Tile(dst, g.parts[branch].Outputs(), t), partOf(g, branch, kernel.Tile(output, g.Outputs(), t)))
	}
}

// attachMerge returns the group's output for its branches' nodes of tiles.
func (g *Group) attachMerge(s *scope, branches gorgonia.Nodes) (*gorgonia.Node, error) {
	var values []gorgonia.Value
	tiles := s.tiles()
	output, y := newTiles(tiles, g.Outputs())
	merge := newMergePass(g, tiles, func(i int) []lanes { return tilesOf(values[i]) })
	return (&op{
		name: g.Name(), scope: s, shape: output.Shape(), differentiable: len(branches), branches: g,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			values = in
			merge.forward(s, y, nil)
			return output, nil
		},
		diff: func(_ gorgonia.Nodes, _, grad *gorgonia.Node) (grads gorgonia.Nodes, err error) {
			grads = make(gorgonia.Nodes, len(g.parts))
			for i := 0; i < len(grads) && err == nil; i++ {
				grads[i], err = g.branchGradient(s, tiles, i).apply(grad)
			}
			return grads, err
		},
	}).apply(branches...)
}

// branchGradient copies, since Gorgonia adds to gradients in place.
func (g *Group) branchGradient(s *scope, tiles, branch int) *op {
	output, dx := newTiles(tiles, g.parts[branch].Outputs())
	return &op{name: g.Name() + " gradient", scope: s, shape: output.Shape(), do: func(in []gorgonia.Value) (gorgonia.Value, error) {
		g.part(branch, tiles, dx, tilesOf(in[0]))
		return output, nil
	}}
}
