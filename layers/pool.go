package layers

import (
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
	pool   *kernel.Pool
}

// NewPool returns a pooling layer. Of equal maxima, the first gets the gradient.
func NewPool(name string, p Pooling) (*Pool, error) {
	pool, err := kernel.NewPool(kernel.Image(p.Input), kernel.Window(p.Window), p.Average, p.CountPadding)
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", name, err)
	}
	p.Window = Window(pool.Window)
	return &Pool{NewBase(Config{Name: name, Inputs: pool.In.Size(), Outputs: pool.Out.Size()}), p, Image(pool.Out), pool}, checkName(name)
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
	return &poolPass{pool: l.pool, average: l.shape.Average, groups: newGroupLoop(l, l.pool.Forward)}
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
	if !p.holds(s) {
		s.eachGroup(in, func(g int, c parallel.Cut) {
			p.pool.Backward(in.Group(dx, g), out.Group(dy, g), out.Group(y, g), in.Group(x, g), c)
		})
		return
	}
	for g, winners := range p.winners {
		dx, dy := in.Group(dx, g), out.Group(dy, g)
		clear(dx)
		for i, winner := range winners {
			dx[winner] += dy[i]
		}
	}
}
