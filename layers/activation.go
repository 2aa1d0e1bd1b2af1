package layers

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// An Activation is the function that a layer applies to each neuron's sum.
type Activation string

// The activations. The zero value is the default of the layer or model.
const (
	Linear  Activation = "linear"
	ReLU    Activation = "relu"
	Tanh    Activation = "tanh"
	Sigmoid Activation = "sigmoid"
	// CappedReLU is ReLU up to 1e9, so that a recurrent layer cannot overflow.
	CappedReLU Activation = "capped-relu"
)

var activationKernels = map[Activation]kernel.Activation{
	Linear: kernel.Identity, ReLU: kernel.ReLU, Tanh: kernel.Tanh, Sigmoid: kernel.Sigmoid, CappedReLU: kernel.CappedReLU,
}

// Check returns an error unless the activation is one of the constants.
func (a Activation) Check() error {
	_, err := a.kernel()
	return err
}

func (a Activation) kernel() (kernel.Activation, error) {
	k, ok := activationKernels[a]
	if !ok {
		return 0, fmt.Errorf("the activation is %q, want linear, relu, tanh, sigmoid or capped-relu", string(a))
	}
	return k, nil
}

// Apply adds the activation by itself to the graph of x, a float32 matrix.
func (a Activation) Apply(x *gorgonia.Node) (*gorgonia.Node, error) {
	k, err := a.kernel()
	if err != nil {
		return nil, err
	}
	if _, err := newScope(x, anyWidth, 0); err != nil {
		return nil, fmt.Errorf("%s: %w", a, err)
	}
	return apply(x, 0, &activationLayer{elementwise{string(a), x.Shape()[1]}, k})
}

// elementwise is the common part of the layers that have no edges.
type elementwise struct {
	name  string
	width int
}

// Name implements [Layer].
func (e elementwise) Name() string { return e.name }

// Inputs implements [Layer].
func (e elementwise) Inputs() int { return e.width }

// Outputs implements [Layer].
func (e elementwise) Outputs() int { return e.width }

// Params implements [Layer].
func (elementwise) Params() []*Param { return nil }

func (elementwise) place(_ *graph.Circuit, in []int) []int { return in }

// An activationLayer serves Activation.Apply, and is never part of a Network.
type activationLayer struct {
	elementwise
	act kernel.Activation
}

func (l *activationLayer) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, l) }
func (l *activationLayer) describe() description                          { return description{} }
func (l *activationLayer) newPass(int, bool) pass                         { return &activationPass{act: l.act} }

type activationPass struct {
	act   kernel.Activation
	dy, y []lanes
}

func (*activationPass) load(*scope) {}

func (p *activationPass) forward(_ *scope, y, x []lanes) {
	copy(y, x)
	p.act.Apply(y)
}

func (p *activationPass) reverse() reversePass { return &activationPass{act: p.act} }

func (p *activationPass) backward(_ *scope, _ [][]float32, dy, y, _ []lanes) { p.dy, p.y = dy, y }
func (p *activationPass) inputs(_ *scope, dx []lanes)                        { p.act.Backward(dx, p.dy, p.y) }
