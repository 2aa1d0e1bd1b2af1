package ops

import (
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// Kernel implements [Fast] for samples of one image. A plan folds any others.
func (op Conv) Kernel(n *Node, t Target) *Kernel {
	switch {
	case n.In[0].ChannelAxis() > 1:
		return nil
	case t.Layout == Rows:
		return op.inRows(n)
	case t.Layout != Planes || t.Serving:
		return nil
	case n.In[Weights].Tensor().Quantizer != nil:
		return op.inIntegerPlanes(n)
	}
	p := &convPass{geometry: op.geometryOf(n), weights: n.In[Weights], bias: n.In[Bias]}
	bind := func(m Memory) Pass {
		p.bind(m, newActivator(op.Activation, t, m))
		return p
	}
	return &Kernel{Load: p.load, Bind: bind, Holds: op.Activation.holds(n, t), KeepsInputs: true, KeepsOutputs: true}
}

// inRows also serves a [ConvSum].
func (op Conv) inRows(n *Node) *Kernel {
	c, rest := op.solo(n)
	return &Kernel{Scratch: c.Scratch(), Bind: func(m Memory) Pass {
		y, whole := m.Out[0].Values(), m.Out[0].vectors()
		var base []float32
		if len(m.In) > Residual {
			base = m.In[Residual].Values()
		}
		return PassFunc(func() {
			c.Forward(y, base, m.In[0], m.Scratch)
			rest.Apply(whole)
		})
	}}
}

// solo returns the convolution of one image with the node's present constants, and the activation that it leaves to do.
func (op Conv) solo(n *Node) (_ kernel.SoloConv, rest kernel.Activation) {
	rest = op.Activation.find()
	clamp, applied := rest.Clamp()
	if applied == rest { // which costs the convolution nothing
		rest = kernel.Identity
	}
	weights := n.In[Weights].Tensor()
	bias := biasOf(n.In[Bias], weights.Shape[0])
	if weights.Quantizer != nil {
		return kernel.NewIntegerConv(op.geometryOf(n), weights.integers(), bias, clamp), rest
	}
	return kernel.NewSoloConv(op.geometryOf(n), weights.matrix(), weights.Floats, bias, clamp), rest
}

// A convPass works in planes.
type convPass struct {
	geometry      kernel.Convolution
	weights, bias *Value
	conv          kernel.Conv

	run      *Run
	after    *activator
	x, y, dz []vector
	factors  []kernel.Factors
	task     func(group int, c parallel.Cut)
	// examined has the gradient of the last batch, if a plug-in may ask for it.
	examined kernel.ConvGradients
}

func (p *convPass) load(int) {
	weights := p.weights.Tensor()
	p.conv.Load(p.geometry, weights.matrix(), weights.Floats)
}

func (p *convPass) bind(m Memory, after *activator) {
	in, out := p.geometry.In, p.geometry.Out
	p.run, p.after, p.x, p.y = m.Run, after, m.In[0].vectors(), m.Out[0].vectors()
	p.factors = make([]kernel.Factors, out.Channels)
	p.task = func(g int, c parallel.Cut) { p.conv.Forward(out.Group(p.y, g), in.Group(p.x, g), p.factors, c) }
}

func (p *convPass) Forward() {
	clamp, applied := p.after.clamp()
	bias := p.bias.Tensor()
	for i := range p.factors {
		p.factors[i] = clamp.Factors()
		p.factors[i].Shift = bias.at(i, 0)
	}
	p.run.eachGroup(max(p.geometry.In.Size(), p.geometry.Out.Size()), p.task)
	p.after.finish(applied)
}

func (p *convPass) Backward(dIn, dOut [][]float32) {
	clamp, applied := p.after.clamp()
	dy := p.after.unfinish(applied, vectorsOf(dOut[0]), &p.dz)
	g := kernel.ConvGradients{DY: dy, Y: p.y, X: p.x, Clamp: clamp, Samples: p.run.Samples}
	p.examined = kernel.ConvGradients{}
	if p.run.Examining { // the gradient's memory goes to another value next
		p.examined = g
		p.examined.DY = slices.Clone(dy)
	}
	g.DX, g.Weights, g.Bias = vectorsOf(dIn[0]), dIn[Weights], dIn[Bias]
	p.conv.Backward(p.run.Threads, g)
}

func (p *convPass) GradientOf(edges *graph.Wiring) []float32 {
	g := p.examined
	g.Weights = make([]float32, edges.Len())
	kernel.Probe(p.run.Threads, p.geometry, p.weights.Tensor().matrixFor(edges), g)
	return g.Weights
}

func (p *convPass) Values(of Side) [][]float32 {
	out := p.geometry.Out
	switch of {
	case Sources:
		return p.run.patches(p.geometry.In, p.x, p.geometry.Window)
	case Targets:
		return p.run.patches(out, p.y, onePixel)
	}
	dz, gate := make([]vector, len(p.y)), []kernel.Factors{p.examined.Clamp.Factors()}
	for g := range kernel.Groups(p.run.Samples) {
		out.Blend(out.Group(dz, g), out.Group(p.examined.DY, g), out.Group(p.y, g), gate, parallel.Cut{})
	}
	return p.run.patches(out, dz, onePixel)
}
