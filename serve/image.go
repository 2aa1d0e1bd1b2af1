package serve

import (
	"cmp"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A conv is the op of a convolution. Like a pool, it takes one sample at a time.
type conv struct {
	kernel.Convolution
	filters *linear
	solo    *kernel.SoloConv
}

func (r *reader) conv(x *node, l layer) *node {
	var s struct {
		Input kernel.Image
		kernel.Window
		Groups int
	}
	r.settings(l, &s)
	geometry, err := kernel.NewConvolution(s.Input, s.Window, s.Groups, l.Outputs)
	if !r.ok(err) || !r.takes(x, s.Input.Size()) {
		return nil
	}
	return &node{op: &conv{Convolution: geometry, filters: r.synapses(l)}, from: []*node{x}, width: geometry.Out.Size()}
}

func (c *conv) prepare(n *node) (scratch int) {
	floor := kernel.NoFloor
	if n.activation.Activation == kernel.ReLU { // which costs the kernel nothing
		floor, n.activation = 0, activation{}
	}
	matrix, weights := c.filters.matrix()
	c.solo = kernel.NewSoloConv(c.Convolution, matrix, weights, c.filters.bias, floor)
	return c.solo.Scratch()
}

func (c *conv) run(w *workspace, n *node) { c.solo.Forward(w.value(n), w.framed(n.from[0]), w.scratch) }

// channelNorm folds into the filters of a convolution just before it. Otherwise it is a function of each value.
func (r *reader) channelNorm(x *node, l layer) *node {
	var s struct {
		Input   kernel.Image
		Then    string
		Epsilon float64
	}
	if !r.settings(l, &s) || !r.ok(s.Input.Check()) || !r.takes(x, s.Input.Size()) {
		return nil
	}
	norm := r.norm(l.Name, s.Input.Channels, cmp.Or(s.Epsilon, kernel.NormEpsilon))
	if c, ok := x.op.(*conv); ok && x.isOpen() && c.Out == s.Input {
		for i, center := range norm.centers {
			c.filters.bias[i] -= center
		}
		c.filters = diagonal(norm.factors, norm.shifts).after(c.filters)
		return r.activate(x, s.Then)
	}
	spread := func(channels []float32) []float32 {
		return lists.Flat(channels, func(v float32) []float32 { return slices.Repeat([]float32{v}, s.Input.Height*s.Input.Width) })
	}
	return r.activate(r.standardize(x, standard{spread(norm.centers), spread(norm.factors), spread(norm.shifts)}), s.Then)
}

// A pool is the op of max pooling or average pooling.
type pool struct {
	scratchless
	*kernel.SoloPool
}

func (r *reader) pool(x *node, l layer) *node {
	var s struct {
		Input kernel.Image
		kernel.Window
		Average      bool
		CountPadding bool `json:"count_padding"`
	}
	r.settings(l, &s)
	p, err := kernel.NewPool(s.Input, s.Window, s.Average, s.CountPadding)
	if !r.ok(err) || !r.takes(x, s.Input.Size()) {
		return nil
	}
	return &node{op: pool{SoloPool: p.Solo()}, from: []*node{x}, width: p.Out.Size()}
}

func (p pool) run(w *workspace, n *node) { p.Forward(w.value(n), w.framed(n.from[0])) }
