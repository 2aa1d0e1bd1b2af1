package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
)

func init() { Register[Norm]("norm") }

// Norm computes (x - mean) / √(variance + epsilon) × gain + bias. Its inputs are x and those four, which are optional,
// and have a value for each place along the Axis.
//
// Without a mean and a variance it is a layer normalization, which takes both from each sample, along that axis.
// With them it is a batch normalization. While its gain or bias trains, that takes both from the batch, and moves the
// given ones toward them.
type Norm struct {
	Axis int `json:"axis"`
	// Epsilon is 1e-5 if it is 0.
	Epsilon float64 `json:"epsilon,omitempty"`
	// Activation follows.
	Activation Activation `json:"activation,omitempty"`
}

// normMomentum is the share of a batch in the running statistics, as in PyTorch.
const normMomentum = 0.1

// The places of a [Norm]'s inputs after the first.
const (
	NormGain = iota + 1
	NormBias
	NormMean
	NormVariance
)

// Factor returns what a value's distance from the mean is multiplied by, before the gain.
func (op Norm) Factor(variance float64) float64 { return 1 / math.Sqrt(variance+op.epsilon()) }

func (op Norm) epsilon() float64 { return cmp.Or(op.Epsilon, kernel.NormEpsilon) }

// Infer implements [Op].
func (op Norm) Infer(in []Type) ([]Type, error) {
	if err := wantInputs(in, 5); err != nil {
		return nil, err
	}
	if err := wantAxis(in[0], op.Axis); err != nil {
		return nil, err
	}
	if !(op.Epsilon >= 0) {
		return nil, fmt.Errorf("the epsilon is %v, want 0 or more", op.Epsilon)
	}
	if in[NormMean].IsAbsent() != in[NormVariance].IsAbsent() {
		return nil, errors.New("there is only one of a mean and a variance, want both or neither")
	}
	for i, name := range []string{"gain", "bias", "mean", "variance"} {
		if err := wantOptional(name, in[NormGain+i], in[0].Dims[op.Axis].Length); err != nil {
			return nil, err
		}
	}
	return in[:1], op.Activation.check()
}

// Eval implements [Op].
func (op Norm) Eval(out, in []Tensor) {
	outer, length, inner := in[0].around(op.Axis)
	for line := range outer * inner {
		first := line/inner*length*inner + line%inner
		x, y := in[0].Floats[first:], out[0].Floats[first:]
		mean, variance := moments(x, length, inner)
		for i := range length {
			if in[NormMean].Floats != nil {
				mean, variance = float64(in[NormMean].Floats[i]), float64(in[NormVariance].Floats[i])
			}
			standard := (float64(x[i*inner]) - mean) * op.Factor(variance)
			y[i*inner] = float32(standard*float64(in[NormGain].at(i, 1)) + float64(in[NormBias].at(i, 0)))
		}
	}
	op.Activation.eval(out[0].Floats)
}

// moments returns those of some values that lie a stride apart.
func moments(x []float32, count, stride int) (mean, variance float64) {
	for i := range count {
		mean += float64(x[i*stride])
	}
	mean /= float64(count)
	for i := range count {
		distance := float64(x[i*stride]) - mean
		variance += distance * distance
	}
	return mean, variance / float64(count)
}

// MixesSamples implements [Mixer].
func (Norm) MixesSamples(n *Node) bool { return n.In[NormMean] != nil }

// Place implements [Placer].
func (op Norm) Place(p *Placing) [][]int {
	p.Normalized = true
	if op.MixesSamples(p.Node) {
		gain, variance := p.Node.In[NormGain].Tensor(), p.Node.In[NormVariance].Tensor()
		p.scale(op.Axis, func(i int) float32 { return gain.at(i, 1) * float32(op.Factor(float64(variance.at(i, 1)))) })
	} else {
		p.Couple(p.Node.Name, p.In[0])
	}
	return [][]int{p.Activate(p.In[0], op.Activation)}
}

// Need implements [Narrower].
func (op Norm) Need(n *Node, in, out []Marks) {
	outer, length, _ := n.In[0].around(op.Axis)
	if !op.MixesSamples(n) || outer > 1 {
		keepAll(in, out)
		return
	}
	in[0].tieChannels(out[0], length)
}

// Kernel implements [Fast]. For serving, a rewrite leaves the constants to a [Linear] or a [Conv].
func (op Norm) Kernel(n *Node, t Target) *Kernel {
	x, byBatch := n.In[0], op.MixesSamples(n)
	switch {
	case t.Serving:
		return op.forServing(n, t)
	case t.Layout == Planes && byBatch && op.Axis == 1:
		return op.inPlanes(n, t)
	case t.Layout == Tiles && op.Axis == x.LastAxis() && (!byBatch || len(x.Dims) == 2):
		return op.inTiles(n, t)
	}
	return nil
}

// forServing returns the kernel of a bare layer normalization.
func (op Norm) forServing(n *Node, t Target) *Kernel {
	hasConstants := slices.ContainsFunc(n.In[1:], func(v *Value) bool { return v != nil })
	if !n.In[0].IsFlat() || hasConstants || !op.Activation.IsIdentity() || !t.isAnyOf(Rows, Tiles) {
		return nil
	}
	epsilon, width := op.epsilon(), n.In[0].Width()
	return &Kernel{Sharing: InPlace, Bind: func(m Memory) Pass {
		y, x := m.Out[0].Values(), m.In[0].Values()
		if t.Layout == Rows {
			return PassFunc(func() { kernel.StandardizeRow(y, x, epsilon) })
		}
		return PassFunc(func() {
			y, x := kernel.AsLanes(y), kernel.AsLanes(x)
			for tile := range len(x) / width {
				kernel.Standardize(kernel.Tile(y, width, tile), kernel.Tile(x, width, tile), epsilon)
			}
		})
	}}
}

// A normPass has what those in tiles and in planes share.
type normPass struct {
	op        Norm
	constants []*Value
	run       *Run
	after     *activator
	x, y, dz  []vector
	// length is that of the axis, and positions the number of a sample's values at each place along it.
	length, positions int

	gain, bias, mean, variance Tensor
}

func (op Norm) newPass(n *Node, t Target, m Memory) normPass {
	outer, length, inner := n.In[0].around(op.Axis)
	return normPass{
		op: op, constants: n.In, run: m.Run, after: newActivator(op.Activation, t, m),
		x: m.In[0].vectors(), y: m.Out[0].vectors(), length: length, positions: outer * inner,
	}
}

func (p *normPass) load() {
	p.gain, p.bias = p.constants[NormGain].Tensor(), p.constants[NormBias].Tensor()
	p.mean, p.variance = p.constants[NormMean].Tensor(), p.constants[NormVariance].Tensor()
}

// count returns the number of the batch's values at each place along the axis.
func (p *normPass) count() float64 { return float64(p.run.Samples) * float64(p.positions) }

// usesBatch reports whether a batch normalization takes its statistics from the batch.
func (p *normPass) usesBatch() bool {
	return p.run.Training && p.count() > 1 && (p.constants[NormGain].Trains() || p.constants[NormBias].Trains())
}

// observe returns the batch's mean and variance at one place, and moves the running ones toward them. It takes the sums
// of the values' distances from an origin and of their squares. The origin is one of the values, so no digits are lost.
func (p *normPass) observe(i int, origin float32, sum, squares float64) (mean float32, variance float64) {
	n := p.count()
	mean, squares = origin+float32(sum/n), max(0, squares-sum*sum/n)
	if !p.run.Examining {
		share := float32(normMomentum)
		if p.run.Averaged > 0 {
			share = 1 / float32(p.run.Averaged)
		}
		p.mean.Floats[i] += share * (mean - p.mean.Floats[i])
		p.variance.Floats[i] += share * (float32(squares/(n-1)) - p.variance.Floats[i])
	}
	return mean, squares / n
}
