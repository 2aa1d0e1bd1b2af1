package layers

import (
	"cmp"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

func init() {
	registerWith("pool", func(c Config, p Pooling) (*Pool, error) { return NewPool(c.Name, p) })
}

// A Pooling says how a window sums up each channel of an image.
type Pooling struct {
	Input Image `json:"input"`
	// Window is the whole image if it is left zero, which is global pooling.
	Window
	// Average takes the mean in place of the maximum.
	Average bool `json:"average,omitempty"`
	// CountPadding takes the padding for zeros in a mean. By default it does not count.
	CountPadding bool `json:"count_padding,omitempty"`
}

// Pool is a layer of max pooling or average pooling.
type Pool struct {
	Base
	shape  Pooling
	output Image
}

// NewPool returns a pooling layer. Of equal maxima, the first gets the gradient.
func NewPool(name string, p Pooling) (_ *Pool, err error) {
	l := new(Pool)
	p.Size = cmp.Or(p.Size, [2]int{p.Input.Height, p.Input.Width})
	if p.Window, l.output, err = p.over(p.Input, p.Input.Channels, p.Size); err != nil {
		return nil, fmt.Errorf("layer %q: %w", name, err)
	}
	for axis, positions := range []int{l.output.Height, l.output.Width} {
		for position := range positions {
			if from, to := kernel.Window(p.Window).Taps(kernel.Image(p.Input), axis, position); from == to {
				return nil, fmt.Errorf("layer %q: the window %+v sees only padding at some place, want less padding", name, p.Window)
			}
		}
	}
	l.shape, l.Base = p, NewBase(Config{Name: name, Inputs: p.Input.Size(), Outputs: l.output.Size()})
	return l, checkName(name)
}

// Pooling returns the layer's geometry, with the defaults filled in.
func (l *Pool) Pooling() Pooling { return l.shape }

// Output returns the image that the layer gives.
func (l *Pool) Output() Image { return l.output }

// Apply implements [Layer].
func (l *Pool) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, l) }

func (l *Pool) settings() any           { return l.shape }
func (l *Pool) planes() (in, out Image) { return l.shape.Input, l.output }
func (l *Pool) need(in, out []bool)     { tieChannels(l.shape.Input, l.output, in, out) }

func (l *Pool) place(c *graph.Circuit, in []int) []int {
	return repeatEach(l.shape.Input.neurons(c, l.Name(), in), l.output.positions())
}

func (l *Pool) shrunk(in, _ []int) (Layer, error) {
	p := l.shape
	p.Input.Channels = len(p.Input.channelsOf(in))
	return NewPool(l.Name(), p)
}

type poolPass struct {
	pool    *kernel.Pool
	average bool
	groups  *batchLoop
	winners [][]int32 // of each group, when the kinks were noted
}

func (l *Pool) newPlanarPass() planarPass {
	pool := kernel.NewPool(kernel.Image(l.shape.Input), kernel.Window(l.shape.Window), l.shape.Average, l.shape.CountPadding)
	return &poolPass{pool: pool, average: l.shape.Average, groups: newGroupLoop(l, pool.Forward)}
}

func (*poolPass) load(*scope) {}

// holds reports whether each maximum stays at the place where it was noted.
func (p *poolPass) holds(s *scope) bool { return s.holdKinks && !p.average }

func (p *poolPass) forward(s *scope, y, x []lanes) {
	in, out := p.pool.In, p.pool.Out
	if p.holds(s) {
		for g, winners := range p.winners {
			for i, winner := range winners {
				out.Group(y, g)[i] = in.Group(x, g)[winner]
			}
		}
		return
	}
	p.groups.run(s, kernel.Groups(s.samples), y, x)
	p.winners = nil
	for g := 0; s.noteKinks && !p.average && g < kernel.Groups(s.samples); g++ {
		p.winners = append(p.winners, p.pool.Winners(in.Group(x, g)))
	}
}

func (p *poolPass) backward(s *scope, _ [][]float32, dx, dy, y, x []lanes) {
	in, out := p.pool.In, p.pool.Out
	parallel.For(s.threads, kernel.Groups(s.samples), func(g int) {
		dx, dy := in.Group(dx, g), out.Group(dy, g)
		if !p.holds(s) {
			p.pool.Backward(dx, dy, out.Group(y, g), in.Group(x, g))
			return
		}
		clear(dx)
		for i, winner := range p.winners[g] {
			dx[winner] += dy[i]
		}
	})
}
