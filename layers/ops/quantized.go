package ops

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
)

// This file has the products whose weights have a quantizer. They have no gradient.

// A Quantizer has Factors and Shifts by which a product rounds each channel of its input to a level from 0 to 255.
// The product then also rounds its weights, to 127 steps on either side of zero in each row.
type Quantizer = kernel.Quantizer

// NewQuantizer returns that of a node, given the range of each channel of its input. Zero is a level of each.
func NewQuantizer(n *Node, lows, highs []float32) *Quantizer {
	q := new(Quantizer)
	if conv, ok := n.Op.(Conv); ok {
		q.Channels = conv.geometryOf(n).Channels()
	}
	for i, low := range lows {
		low = min(low, 0)
		factor := kernel.TopLevel / (max(highs[i], 0) - low)
		q.Factors, q.Shifts = append(q.Factors, factor), append(q.Shifts, float32(int(0.5-low*factor)))
	}
	return q
}

// QuantizedChannels returns the number that a node's input has, and how many neighboring elements each of them has.
// It reports false unless the node is a product that gains by integers.
func QuantizedChannels(n *Node) (channels, run int, ok bool) {
	switch op := n.Op.(type) {
	case Linear:
		channels, run, ok = n.In[0].RowWidth(), 1, len(op.Driven) == 0 && !n.In[0].HasTime()
	case Conv:
		c := op.geometryOf(n)
		channels, run, ok = c.In.Channels, c.In.Height*c.In.Width, c.Groups == 1 || c.Groups < c.In.Channels
	}
	if !ok || n.In[Weights].IsComputed() || n.In[Weights].Tensor().Wiring == nil {
		return 0, 0, false
	}
	start, _ := n.In[Weights].Tensor().Wiring.Rows()
	for r := range len(start) - 1 {
		ok = ok && start[r+1]-start[r] <= kernel.MaxIntegerEdges
	}
	return channels, run, ok
}

// Integers returns the rounded weights of a matrix that has a quantizer, and the step of each row.
func (t Tensor) Integers() (weights []int8, steps []float32) {
	n := t.integers()
	return n.Weights, n.Steps
}

// WithIntegers is the reverse of [Tensor.Integers].
func (t Tensor) WithIntegers(weights []int8, steps []float32) Tensor {
	t.Floats = t.Quantizer.Restored(t.matrix(), weights, steps)
	return t
}

func (t Tensor) integers() *kernel.Integers {
	return kernel.NewIntegers(t.matrix(), t.Floats, t.Quantizer)
}

// rounded returns a product's input and weights as its integers stand for them, or as they are if it has no quantizer.
// Each channel of the input has a run of so many elements.
func rounded(x, weights Tensor, run int) (_, _ Tensor) {
	q := weights.Quantizer
	if q == nil {
		return x, weights
	}
	x.Floats, weights.Floats = slices.Clone(x.Floats), weights.integers().Floats()
	for i, v := range x.Floats {
		x.Floats[i] = q.Round(i/run%len(q.Factors), v)
	}
	return x, weights
}

func (op Linear) inIntegerTiles(n *Node, t Target) *Kernel {
	weights, bias, act := n.In[Weights], n.In[Bias], op.Activation.find()
	targets, sources := weights.Fixed()[0], weights.Fixed()[1]
	tiles := t.floats(n.Out[0]) / targets / Lanes
	var product *kernel.IntegerProduct
	return &Kernel{
		Scratch: kernel.IntegerScratch(sources),
		Load: func(int) {
			product = kernel.NewIntegerProduct(weights.Tensor().integers(), biasOf(bias, targets), tiles)
		},
		Bind: func(m Memory) Pass {
			y, x := m.Out[0].vectors(), m.In[0].vectors()
			return PassFunc(func() { product.Mul(y, x, act, m.Scratch) })
		},
	}
}

// inIntegerPlanes takes one image after another out of a batch, so that a score is that of the served model.
func (op Conv) inIntegerPlanes(n *Node) *Kernel {
	c := op.geometryOf(n)
	var solo kernel.SoloConv
	var rest kernel.Activation
	return &Kernel{
		Holds: c.In.Size() + c.Out.Size(),
		Load:  func(int) { solo, rest = op.solo(n) },
		Bind: func(m Memory) Pass {
			x, y, scratch := NewBuffer(c.In.Size()), NewBuffer(c.Out.Size()), NewBuffer(0)
			return PassFunc(func() {
				if len(scratch.Values()) < solo.Scratch() {
					scratch = NewBuffer(solo.Scratch())
				}
				for sample := range m.Run.Samples {
					c.In.TakeSample(x.Values(), m.In[0].vectors(), sample)
					solo.Forward(y.Values(), nil, x, scratch.Values())
					rest.Apply(y.vectors())
					c.Out.PutSample(m.Out[0].vectors(), y.Values(), sample)
				}
			})
		},
	}
}
