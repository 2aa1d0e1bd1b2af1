package layers

import (
	"fmt"
	"math"
	"sync/atomic"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/internal/seed"
)

// Dropout zeroes a random share of its values during training, and scales up
// the others to keep the mean. It does nothing in Predict, nor on a machine made
// with gorgonia.EvalMode.
type Dropout struct {
	elementwise
	rate float64
	seed uint64
	runs atomic.Int64 // in users' graphs
}

// NewDropout returns a layer that drops each of width values with probability rate.
func NewDropout(name string, width int, rate float64, randomSeed uint64) (*Dropout, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if width < 1 {
		return nil, fmt.Errorf("layer %q: the width is %d, want at least 1", name, width)
	}
	if err := check.Fraction("the dropout rate", rate); err != nil {
		return nil, fmt.Errorf("layer %q: %w", name, err)
	}
	return &Dropout{elementwise: elementwise{name, width}, rate: rate, seed: randomSeed}, nil
}

// Apply implements [Layer].
func (d *Dropout) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, d) }

func (d *Dropout) describe() description {
	return description{Kind: "dropout", Name: d.name, Inputs: d.width, Outputs: d.width, Rate: d.rate, Seed: d.seed}
}

func (d *Dropout) newPass(tiles int, reversible bool) pass {
	p := &dropoutPass{Dropout: d}
	if reversible {
		p.factors = make([]lanes, tiles*d.width)
	}
	return p
}

type dropoutPass struct {
	*Dropout
	factors []lanes // zero or the scale, for each value of the last batch
}

func (*dropoutPass) load(*scope) {}

func (p *dropoutPass) forward(s *scope, y, x []lanes) {
	if s.training {
		step := s.step
		if !s.owned {
			step = int(p.runs.Add(1))
		}
		parallel.For(s.threads, len(x)/p.width, func(t int) { p.draw(s.seed, step, t) })
	}
	p.scale(s, y, x)
}

// draw decides on two values with each random word.
func (p *dropoutPass) draw(runSeed uint64, step, tile int) {
	random := seed.Source(p.seed, "dropout/"+p.name, int(runSeed), step, tile)
	threshold, choices := uint64(p.rate*(1<<32)), [2]float32{float32(1 / (1 - p.rate)), 0}
	factors := kernel.Floats(kernel.Tile(p.factors, p.width, tile))
	for i := 0; i < len(factors); i += 2 {
		word := random.Uint64()
		factors[i] = choices[(word&math.MaxUint32-threshold)>>63]
		factors[i+1] = choices[(word>>32-threshold)>>63]
	}
}

func (p *dropoutPass) scale(s *scope, y, x []lanes) {
	if !s.training {
		copy(y, x)
		return
	}
	parallel.For(s.threads, len(x)/p.width, func(t int) {
		for i := t * p.width; i < (t+1)*p.width; i++ {
			y, x, factors := &y[i], &x[i], &p.factors[i]
			for k := range y {
				y[k] = x[k] * factors[k]
			}
		}
	})
}

func (p *dropoutPass) reverse() reversePass { return &dropoutReverse{dropoutPass: p} }

type dropoutReverse struct {
	*dropoutPass
	dy []lanes
}

func (r *dropoutReverse) backward(_ *scope, _ [][]float32, dy, _, _ []lanes) { r.dy = dy }
func (r *dropoutReverse) inputs(s *scope, dx []lanes)                        { r.scale(s, dx, r.dy) }
