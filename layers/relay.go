package layers

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/cell"
	"github.com/coppice-ml/coppice/internal/kernel"
)

func init() { registerWith("relay", NewRelay) }

// A Bypass lets values skip layers of a chain, so that inputs can enter at any depth.
type Bypass struct {
	// Driven lists the neurons whose sums each get one input value added.
	Driven []int `json:"driven,omitempty"`
	// Carried is the number of values that pass by unchanged.
	Carried int `json:"carried,omitempty"`
}

// Relay is a [Sparse] layer with a [Bypass]. Its input is the sources of its
// edges, then a value for each driven neuron, then the carried values. Its
// output is its neurons, then the carried values.
type Relay struct {
	*Synapses
	bypass Bypass
}

// NewRelay returns an initialized layer.
func NewRelay(c Config, b Bypass) (*Relay, error) {
	s, err := newSynapses(c, Linear)
	if err != nil {
		return nil, err
	}
	l, err := newRelay(s, b)
	if err != nil {
		return nil, err
	}
	return l, s.initializeAlone(l, c)
}

func newRelay(s *Synapses, b Bypass) (*Relay, error) {
	err := cell.CheckNeurons("driven", b.Driven, s.wiring.Targets())
	if b.Carried < 0 || b.Carried > graph.MaxNeurons {
		err = fmt.Errorf("%d values are carried, want 0 to %d", b.Carried, graph.MaxNeurons)
	}
	if err != nil {
		return nil, fmt.Errorf("layer %q: %w", s.name, err)
	}
	return &Relay{s, Bypass{append([]int(nil), b.Driven...), b.Carried}}, nil
}

// Bypass returns the layer's bypass.
func (l *Relay) Bypass() Bypass { return Bypass{slices.Clone(l.bypass.Driven), l.bypass.Carried} }

// Inputs implements [Layer].
func (l *Relay) Inputs() int { return l.wiring.Sources() + len(l.bypass.Driven) + l.bypass.Carried }

// Outputs implements [Layer].
func (l *Relay) Outputs() int { return l.wiring.Targets() + l.bypass.Carried }

// Apply implements [Layer].
func (l *Relay) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, l) }

// split cuts a sample's or a tile's input into its three parts.
func split[T any](l *Relay, in []T) (sources, drive, carried []T) {
	n := l.wiring.Sources()
	return in[:n], in[n:][:len(l.bypass.Driven)], in[len(in)-l.bypass.Carried:]
}

func (l *Relay) place(c *graph.Circuit, in []int) []int {
	sources, drive, carried := split(l, in)
	return slices.Concat(l.join(c, sources, merged(c, l.wiring.Targets(), l.bypass.Driven, drive)).Targets, carried)
}

func (l *Relay) settings() any { return l.bypass }

func (l *Relay) need(in, out []bool) {
	sources, drive, carried := split(l, in)
	for i, n := range l.bypass.Driven {
		tie(drive[i:i+1], out[n:n+1])
	}
	tie(carried, out[l.wiring.Targets():])
	keepOne(out[:l.wiring.Targets()])
	l.sourcesOf(sources, out)
	keepOne(sources)
}

func (l *Relay) shrunk(in, out []int) (Layer, error) {
	sources, _ := slices.BinarySearch(in, l.wiring.Sources())
	targets, _ := slices.BinarySearch(out, l.wiring.Targets())
	s, err := l.between(in[:sources], out[:targets])
	if err != nil {
		return nil, err
	}
	return newRelay(s, Bypass{Driven: placesIn(out[:targets], l.bypass.Driven), Carried: len(out) - targets})
}

// A relayPass moves values to and from the buffers of a sparse pass.
type relayPass struct {
	*sparsePass
	layer            *Relay
	sources, targets []lanes
}

func (l *Relay) newPass(tiles int, _ bool) reversible {
	size := tiles * l.wiring.Targets()
	inner := newSparsePass(l.Synapses, tiles)
	inner.base = make([]lanes, size)
	return &relayPass{inner, l, make([]lanes, tiles*l.wiring.Sources()), make([]lanes, size)}
}

func (p *relayPass) tile(batch []lanes, t int) []lanes {
	return kernel.Tile(batch, len(batch)/p.tiles, t)
}

func (p *relayPass) forward(s *scope, y, x []lanes) {
	for t := range p.tiles {
		sources, drive, carried := split(p.layer, p.tile(x, t))
		copy(p.tile(p.sources, t), sources)
		copy(p.tile(y, t)[p.wiring.Targets():], carried)
		for i, n := range p.layer.bypass.Driven {
			p.tile(p.base, t)[n] = drive[i]
		}
	}
	p.sparsePass.forward(s, p.targets, p.sources)
	for t := range p.tiles {
		copy(p.tile(y, t), p.tile(p.targets, t))
	}
}

type relayReverse struct {
	*sparseReverse
	relay              *relayPass
	dy                 []lanes
	dSources, dTargets []lanes
}

func (p *relayPass) reverse() reversePass {
	return &relayReverse{
		sparseReverse: p.sparsePass.reverse().(*sparseReverse), relay: p,
		dSources: make([]lanes, len(p.sources)), dTargets: make([]lanes, len(p.targets)),
	}
}

func (r *relayReverse) backward(s *scope, grads [][]float32, dy, _, _ []lanes) {
	p := r.relay
	r.dy = dy
	for t := range p.tiles {
		copy(p.tile(r.dTargets, t), p.tile(dy, t))
	}
	r.sparseReverse.backward(s, grads, r.dTargets, p.targets, p.sources)
}

func (r *relayReverse) inputs(s *scope, dx []lanes) {
	p := r.relay
	r.sparseReverse.inputs(s, r.dSources)
	for t := range p.tiles {
		sources, drive, carried := split(p.layer, p.tile(dx, t))
		copy(sources, p.tile(r.dSources, t))
		copy(carried, p.tile(r.dy, t)[p.wiring.Targets():])
		for i, n := range p.layer.bypass.Driven {
			drive[i] = p.tile(r.dz, t)[n]
		}
	}
}
