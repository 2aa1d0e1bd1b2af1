package layers

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

func init() {
	Register("batch-norm", func(c Config) (*Norm, error) { return NewBatchNorm(c.Name, c.Inputs) })
	Register("layer-norm", func(c Config) (*Norm, error) { return NewLayerNorm(c.Name, c.Inputs) })
}

// normMomentum is the share of a batch in the running statistics, as in PyTorch.
const normMomentum = 0.1

// Norm standardizes its values, and then gives each neuron a gain and a bias to learn.
type Norm struct {
	Base
	gain, bias     *Param
	mean, variance *Param // nil in layer normalization
}

// NewLayerNorm returns a layer that standardizes each sample over its width values (Ba et al. 2016).
func NewLayerNorm(name string, width int) (*Norm, error) {
	base, err := newElementwise(name, width)
	if err != nil {
		return nil, err
	}
	l := &Norm{Base: base, gain: NewParam(name+".gain", Gain, width), bias: NewParam(name+".bias", Bias, width)}
	l.params = []*Param{l.gain, l.bias}
	return l, nil
}

// NewBatchNorm returns a layer that standardizes each of width neurons over the batch in training, and
// otherwise by running statistics (Ioffe and Szegedy 2015). So does a batch of one sample,
// and the layer if it is frozen.
func NewBatchNorm(name string, width int) (*Norm, error) {
	l, err := NewLayerNorm(name, width)
	if err != nil {
		return nil, err
	}
	l.mean, l.variance = NewParam(name+".mean", Statistic, width), NewParam(name+".variance", Statistic, width)
	copy(l.variance.values, l.gain.values)
	l.params = append(l.params, l.mean, l.variance)
	return l, nil
}

// Apply implements [Layer].
func (l *Norm) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, l) }

func (l *Norm) kind() string {
	if l.mean == nil {
		return "layer-norm"
	}
	return "batch-norm"
}

func (l *Norm) place(c *graph.Circuit, in []int) []int {
	if l.mean == nil {
		c.Couple(l.Name(), in)
	}
	return in
}

func (l *Norm) need(in, out []bool) {
	for i := range in {
		in[i] = in[i] || l.mean == nil
	}
	tie(in, out)
}

func (l *Norm) shrunk(in, _ []int) (Layer, error) {
	if l.mean == nil {
		return l, nil
	}
	part, err := NewBatchNorm(l.Name(), len(in))
	for i := 0; i < len(l.params) && err == nil; i++ {
		copy(part.params[i].values, lists.Pick(l.params[i].values, in))
	}
	return part, err
}

func (l *Norm) newPass(tiles int, _ bool) reversible {
	p := &normPass{Norm: l, tiles: tiles, standard: make([]lanes, tiles*l.Inputs()), means: make([]lanes, tiles)}
	p.factors = make([]lanes, max(tiles, kernel.Tiles(l.Inputs())))
	p.loop.set(p.standardizeSamples)
	return p
}

type normPass struct {
	*Norm
	tiles    int
	standard []lanes // the standardized values
	means    []lanes // of each sample, in layer normalization
	factors  []lanes // 1 / deviation, of each sample or of each neuron
	loop     batchLoop
}

func (*normPass) load(*scope) {}

func (p *normPass) usesBatch(s *scope) bool {
	return s.training && s.samples > 1 && (p.gain.Trains() || p.bias.Trains())
}

// each calls do with the place of a neuron in each tile, and the number of samples there.
func (p *normPass) each(s *scope, neuron int, do func(at, n int)) {
	for t := range p.tiles {
		_, n := s.samplesIn(t)
		do(t*p.Inputs()+neuron, n)
	}
}

func (p *normPass) forward(s *scope, y, x []lanes) {
	if p.mean != nil {
		p.inParts(s, p.Inputs(), y, x, (*normPass).standardizeNeuron)
		return
	}
	p.inParts(s, p.tiles, y, x, (*normPass).measureSamples)
	p.loop.run(s, p.tiles, y, x)
}

func (p *normPass) inParts(s *scope, parts int, y, x []lanes, do func(p *normPass, s *scope, y, x []lanes, part int)) {
	if s.threads > 1 {
		parallel.For(s.threads, parts, func(i int) { do(p, s, y, x, i) })
		return
	}
	for i := range parts { // spares Predict the closure
		do(p, s, y, x, i)
	}
}

func (p *normPass) standardizeNeuron(s *scope, y, x []lanes, i int) {
	mean, variance := p.mean.values[i], p.variance.values[i]
	if p.usesBatch(s) {
		var sum, squares float64
		p.each(s, i, func(at, n int) {
			for _, v := range x[at][:n] {
				v := float64(v - x[i][0]) // from the first sample, so that no digits are lost
				sum, squares = sum+v, squares+v*v
			}
		})
		n := float64(s.samples)
		mean, variance = x[i][0]+float32(sum/n), float32(max(0, squares-sum*sum/n)/n)
		if !s.examining {
			p.mean.values[i] += normMomentum * (mean - p.mean.values[i])
			p.variance.values[i] += normMomentum * (variance*float32(n/(n-1)) - p.variance.values[i])
		}
	}
	factor, gain, bias := inverseRoot(variance), p.gain.values[i], p.bias.values[i]
	kernel.Floats(p.factors)[i] = factor
	for at := i; at < len(x); at += p.Inputs() {
		y, standard := &y[at], &p.standard[at]
		for k, v := range &x[at] {
			standard[k] = (v - mean) * factor
			y[k] = standard[k]*gain + bias
		}
	}
}

func inverseRoot(variance float32) float32 {
	return float32(1 / math.Sqrt(float64(variance)+kernel.NormEpsilon))
}

// measureSamples finds the means and the factors of a tile.
func (p *normPass) measureSamples(_ *scope, _, x []lanes, t int) {
	x = kernel.Tile(x, p.Inputs(), t)
	var means, squares lanes
	for i := range x {
		add(&means, &x[i])
	}
	for k := range means {
		means[k] /= float32(len(x))
	}
	for i := range x {
		for k, v := range &x[i] {
			squares[k] += (v - means[k]) * (v - means[k])
		}
	}
	for k, v := range squares {
		p.factors[t][k] = inverseRoot(v / float32(len(x)))
	}
	p.means[t] = means
}

func (p *normPass) standardizeSamples(t int, c parallel.Cut) {
	means, factors := &p.means[t], &p.factors[t]
	for i, end := c.Range(p.Inputs()); i < end; i++ {
		at := t*p.Inputs() + i
		y, standard, gain, bias := &p.loop.y[at], &p.standard[at], p.gain.values[i], p.bias.values[i]
		for k, v := range &p.loop.x[at] {
			standard[k] = (v - means[k]) * factors[k]
			y[k] = standard[k]*gain + bias
		}
	}
}

func (p *normPass) reverse() reversePass {
	return &normReverse{
		normPass: p, byGain: make([]float32, p.Inputs()), byBias: make([]float32, p.Inputs()),
		shifts: make([]lanes, p.tiles), slopes: make([]lanes, p.tiles),
	}
}

type normReverse struct {
	*normPass
	dy             []lanes
	byGain, byBias []float32 // kept apart, since a later op may add to the gradients
	shifts, slopes []lanes   // what a sample's gradient loses through its mean and its deviation
}

func (r *normReverse) backward(s *scope, grads [][]float32, dy, _, _ []lanes) {
	r.dy = dy
	parallel.For(s.threads, r.Inputs(), func(i int) {
		var byGain, byBias float32
		r.each(s, i, func(at, n int) {
			for k, g := range dy[at][:n] {
				byGain, byBias = byGain+g*r.standard[at][k], byBias+g
			}
		})
		r.byGain[i], r.byBias[i] = byGain, byBias
	})
	copy(grads[0], r.byGain)
	copy(grads[1], r.byBias)
}

func (r *normReverse) inputs(s *scope, dx []lanes) {
	if r.mean == nil {
		parallel.For(s.threads, r.tiles, r.measureGradient)
		s.eachTile(dx, r.Inputs(), func(t int, c parallel.Cut) { r.throughSamples(dx, t, c) })
		return
	}
	parallel.For(s.threads, r.Inputs(), func(i int) {
		var mean, slope float32
		if r.usesBatch(s) {
			mean, slope = r.byBias[i]/float32(s.samples), r.byGain[i]/float32(s.samples)
		}
		factor := r.gain.values[i] * kernel.Floats(r.factors)[i]
		r.each(s, i, func(at, n int) {
			for k, g := range r.dy[at][:n] {
				dx[at][k] = factor * (g - mean - slope*r.standard[at][k])
			}
			clear(dx[at][n:])
		})
	})
}

func (r *normReverse) measureGradient(t int) {
	width := r.Inputs()
	dy, standard := kernel.Tile(r.dy, width, t), kernel.Tile(r.standard, width, t)
	var shifts, slopes lanes
	for i := range dy {
		share := r.gain.values[i] / float32(width)
		for k, g := range &dy[i] {
			shifts[k], slopes[k] = shifts[k]+g*share, slopes[k]+g*share*standard[i][k]
		}
	}
	r.shifts[t], r.slopes[t] = shifts, slopes
}

func (r *normReverse) throughSamples(dx []lanes, t int, c parallel.Cut) {
	factors, shifts, slopes := &r.factors[t], &r.shifts[t], &r.slopes[t]
	for i, end := c.Range(r.Inputs()); i < end; i++ {
		at := t*r.Inputs() + i
		dx, standard, gain := &dx[at], &r.standard[at], r.gain.values[i]
		for k, g := range &r.dy[at] {
			dx[k] = factors[k] * (g*gain - shifts[k] - slopes[k]*standard[k])
		}
	}
}
