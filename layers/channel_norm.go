package layers

import (
	"cmp"
	"fmt"
	"math"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

func init() {
	registerWith("channel-norm", func(c Config, n Normalization) (*ChannelNorm, error) { return NewChannelNorm(c.Name, n) })
}

// A Normalization describes the batch normalization of an image.
type Normalization struct {
	Input Image `json:"input"`
	// Activation follows, and is Linear by default. A ReLU costs nothing here.
	Activation Activation `json:"then"`
	// Epsilon is added to each variance. It is 1e-5 by default.
	Epsilon float64 `json:"epsilon"`
}

// ChannelNorm is the layer of [NewBatchNorm] for images: all values of a channel share their statistics, gain and bias.
type ChannelNorm struct {
	Base
	shape                      Normalization
	gain, bias, mean, variance *Param
}

// NewChannelNorm returns a layer whose Params are the gain, the bias, the running mean and the running variance.
func NewChannelNorm(name string, n Normalization) (*ChannelNorm, error) {
	n.Activation, n.Epsilon = cmp.Or(n.Activation, Linear), cmp.Or(n.Epsilon, kernel.NormEpsilon)
	if err := cmp.Or(kernel.Image(n.Input).Check(), n.Activation.Check(), check.NotNegative("epsilon", n.Epsilon)); err != nil {
		return nil, fmt.Errorf("layer %q: %w", name, err)
	}
	own, err := NewBatchNorm(name, n.Input.Channels)
	if err != nil {
		return nil, err
	}
	base := NewBase(Config{Name: name, Inputs: n.Input.Size(), Outputs: n.Input.Size()}, own.params...)
	return &ChannelNorm{base, n, own.gain, own.bias, own.mean, own.variance}, nil
}

// Normalization returns the layer's settings, with the defaults filled in.
func (l *ChannelNorm) Normalization() Normalization { return l.shape }

// Apply implements [Layer].
func (l *ChannelNorm) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, l) }

func (l *ChannelNorm) settings() any           { return l.shape }
func (l *ChannelNorm) planes() (in, out Image) { return l.shape.Input, l.shape.Input }
func (l *ChannelNorm) need(in, out []bool)     { tieChannels(l.shape.Input, l.shape.Input, in, out) }

func (l *ChannelNorm) place(c *graph.Circuit, in []int) []int {
	return activate(c, in, l.Name(), l.shape.Activation)
}

func (l *ChannelNorm) shrunk(in, _ []int) (Layer, error) {
	n, channels := l.shape, l.shape.Input.channelsOf(in)
	n.Input.Channels = len(channels)
	part, err := NewChannelNorm(l.Name(), n)
	for i := 0; i < len(l.params) && err == nil; i++ {
		copy(part.params[i].values, lists.Pick(l.params[i].values, channels))
	}
	return part, err
}

type channelNormPass struct {
	*ChannelNorm
	image   kernel.Image
	after   planarActivator
	factors []kernel.Factors // from the input to the output
	inverse []float64        // of each deviation
	groups  *batchLoop
	sums    []float32 // the moments of each group
}

func (l *ChannelNorm) newPlanarPass() planarPass {
	p := &channelNormPass{
		ChannelNorm: l, image: kernel.Image(l.shape.Input), after: newPlanarActivator(l.shape.Activation),
		factors: make([]kernel.Factors, l.shape.Input.Channels), inverse: make([]float64, l.shape.Input.Channels),
	}
	p.groups = newGroupLoop(l, func(y, x []float32, c parallel.Cut) { p.image.Affine(y, x, p.factors, c) })
	return p
}

func (*channelNormPass) load(*scope) {}

// count returns the number of values that a channel has in the batch.
func (p *channelNormPass) count(s *scope) float64 {
	return float64(s.samples) * float64(p.shape.Input.positions())
}

func (p *channelNormPass) usesBatch(s *scope) bool {
	return s.training && p.count(s) > 1 && (p.gain.Trains() || p.bias.Trains())
}

// moments returns each channel's two sums of kernel.Image.Moments, over the real samples.
func (p *channelNormPass) moments(s *scope, dy, y, x []lanes, k []kernel.Factors) [][2]float64 {
	depth, groups := kernel.Depth(), kernel.Groups(s.samples)
	size := 2 * len(k) * depth
	if len(p.sums) < groups*size {
		p.sums = make([]float32, groups*size)
	}
	s.eachGroup(p.image, func(g int, c parallel.Cut) {
		p.image.Moments(p.sums[g*size:][:size], p.image.Group(dy, g), p.image.Group(y, g), p.image.Group(x, g), k, c)
	})
	totals := make([][2]float64, len(k))
	for i := range groups * 2 * len(k) {
		for _, v := range p.sums[i*depth:][:min(depth, s.samples-i*depth/size*depth)] {
			totals[i/2%len(k)][i%2] += float64(v)
		}
	}
	return totals
}

func (p *channelNormPass) forward(s *scope, y, x []lanes) {
	if p.usesBatch(s) {
		p.measure(s, x)
	} else {
		for i := range p.factors {
			p.standardize(s, i, p.mean.values[i], float64(p.variance.values[i]))
		}
	}
	p.groups.run(s, kernel.Groups(s.samples), y, x)
	p.after.finish(s, y)
}

func (p *channelNormPass) standardize(s *scope, i int, mean float32, variance float64) {
	p.inverse[i] = 1 / math.Sqrt(variance+p.shape.Epsilon)
	p.factors[i] = kernel.Factors{Center: mean, Scale: p.gain.values[i] * float32(p.inverse[i]), Shift: p.bias.values[i], Floor: p.after.floor(s)}
}

// measure standardizes by the batch. It sums the distances from one of the values, so that no digits are lost.
func (p *channelNormPass) measure(s *scope, x []lanes) {
	for i := range p.factors {
		origin := kernel.Floats(x)[p.image.Offset(i, p.image.Height/2, p.image.Width/2)]
		p.factors[i] = kernel.Factors{Shift: origin, Center: origin, Floor: kernel.NoFloor}
	}
	n := p.count(s)
	for i, sums := range p.moments(s, x, x, x, p.factors) {
		mean, squares := p.factors[i].Center+float32(sums[0]/n), max(0, sums[1]-sums[0]*sums[0]/n)
		p.standardize(s, i, mean, squares/n)
		if !s.examining {
			p.mean.values[i] += normMomentum * (mean - p.mean.values[i])
			p.variance.values[i] += normMomentum * (float32(squares/(n-1)) - p.variance.values[i])
		}
	}
}

func (p *channelNormPass) backward(s *scope, grads [][]float32, dx, dy, y, x []lanes) {
	if dy = p.after.unfinish(s, dy, y); p.after.floor(s) != 0 {
		y = x // which is read anyway, and closes no gate either
	}
	k := lists.Map(p.factors, func(k kernel.Factors) kernel.Factors {
		return kernel.Factors{Scale: k.Scale, Center: k.Center, Floor: k.Floor}
	})
	for i, sums := range p.moments(s, dy, y, x, k) {
		byGain, byBias := sums[1]*p.inverse[i], sums[0]
		grads[0][i], grads[1][i] = float32(byGain), float32(byBias)
		if share := -float64(k[i].Scale) / p.count(s); p.usesBatch(s) {
			k[i].Shift, k[i].Slope = float32(share*byBias), float32(share*byGain*p.inverse[i])
		}
	}
	if dx == nil {
		return
	}
	s.eachGroup(p.image, func(g int, c parallel.Cut) {
		dx, depth := p.image.Group(dx, g), kernel.Depth()
		p.image.Blend(dx, p.image.Group(dy, g), p.image.Group(y, g), p.image.Group(x, g), k, c)
		from, to := c.Range(p.image.Height)
		dx = dx[p.image.Offset(0, from, 0):p.image.Offset(0, to, 0)]
		for at, real := 0, s.samples-g*depth; real < depth && at < len(dx); at += depth {
			clear(dx[at+real : at+depth])
		}
	})
}
