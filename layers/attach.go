package layers

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/kernel"
)

// An attachment is one use of a layer in a graph. It makes the ops.
//
// An op has one output, while a backward pass yields all of a layer's gradients
// at once. So one op runs that pass, and one more for each gradient hands it out.
type attachment struct {
	scope  *scope
	layer  Layer
	params []*Param
	tiles  int
	pass   pass
	back   reversePass // the latest one
}

func (s *scope) attach(l Layer) *attachment {
	tiles := kernel.Tiles(s.samples)
	return &attachment{scope: s, layer: l, params: l.Params(), tiles: tiles, pass: l.newPass(tiles, true)}
}

// forward returns the layer's output for a node of tiles.
func (a *attachment) forward(x *gorgonia.Node) (*gorgonia.Node, error) {
	inputs := gorgonia.Nodes{x}
	for _, p := range a.params {
		inputs = append(inputs, p.node(x.Graph()))
	}
	output, y := newTiles(a.tiles, a.layer.Outputs())
	return (&op{
		name: a.layer.Name(), scope: a.scope, shape: output.Shape(),
		differentiable: len(inputs), diff: a.gradients,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			if err := a.checkBound(in[1:]); err != nil {
				return nil, err
			}
			if w, ok := a.layer.(weighted); ok && !a.scope.owned {
				w.synapses().EnforceSigns() // the user's solver knows nothing of them
			}
			a.pass.load(a.scope)
			a.pass.forward(a.scope, y, tilesOf(in[0]))
			return output, nil
		},
	}).apply(inputs...)
}

// checkBound makes sure that the graph's parameter nodes still are the layer's memory.
func (a *attachment) checkBound(values []gorgonia.Value) error {
	for i, p := range a.params {
		if t, ok := values[i].(*tensor.Dense); !ok || &t.Float32s()[0] != &padded(p.values)[0] {
			return fmt.Errorf("%s was rewired or bound to another tensor since Apply; apply the layer to a new graph", p.name)
		}
	}
	return nil
}

// gradients returns the gradient nodes of the input and of each parameter.
func (a *attachment) gradients(inputs gorgonia.Nodes, output, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	back, name := a.pass.reverse(), a.layer.Name()
	a.back = back
	grads, values := make([][]float32, len(a.params)), make([]*tensor.Dense, len(a.params))
	done, err := (&op{
		name: name + " backward", scope: a.scope,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			for i, p := range a.params {
				if n := len(p.values); values[i] == nil || len(grads[i]) != n {
					grads[i] = make([]float32, n, max(n, 1))
					values[i] = vector(grads[i])
				}
			}
			back.backward(a.scope, grads, tilesOf(in[0]), tilesOf(in[1]), tilesOf(in[2]))
			return gorgonia.NewF32(0), nil
		},
	}).apply(grad, output, inputs[0])
	if err != nil {
		return nil, err
	}

	var dx *tensor.Dense // made on first use, since nobody may ask for it
	outputs := []*op{{name: name + " input gradient", do: func([]gorgonia.Value) (gorgonia.Value, error) {
		if dx == nil {
			dx, _ = newTiles(a.tiles, a.layer.Inputs())
		}
		back.inputs(a.scope, tilesOf(dx))
		return dx, nil
	}}}
	for i, p := range a.params {
		outputs = append(outputs, &op{name: p.name + " gradient", do: func([]gorgonia.Value) (gorgonia.Value, error) {
			if a.scope.owned {
				p.grad = grads[i]
			}
			return values[i], nil
		}})
	}
	nodes := make(gorgonia.Nodes, len(inputs))
	for i, o := range outputs {
		o.scope, o.shape = a.scope, inputs[i].Shape().Clone()
		if nodes[i], err = o.apply(done); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}
