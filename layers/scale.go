package layers

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/check"
)

// Scale is a fixed change of units. As a network's first layer it standardizes the
// features, and as its last it gives a regression's outputs their units back. So
// the network takes and gives values as they are in the user's data.
type Scale struct {
	elementwise
	scaling datasets.Scaling
	inverse bool
}

// NewScale returns the layer y = (x - mean) / deviation, or its inverse. Where the
// deviation is 0, y is 0.
//
// A [Program] passes gradients through an inverse as if the loss were on the
// standardized values, so that no rate depends on the units of the targets.
func NewScale(name string, s datasets.Scaling, inverse bool) (*Scale, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if len(s.Mean) == 0 || len(s.Mean) != len(s.Deviation) || check.NonFinite(slices.Concat(s.Mean, s.Deviation)) >= 0 ||
		slices.Min(s.Deviation) < 0 || inverse && slices.Min(s.Deviation) == 0 {
		return nil, fmt.Errorf(
			"layer %q: there are %d means and %d deviations, want as many of each, all finite, and deviations above 0",
			name,
			len(s.Mean),
			len(s.Deviation),
		)
	}
	return &Scale{elementwise{name, len(s.Mean)}, datasets.Scaling{Mean: slices.Clone(s.Mean), Deviation: slices.Clone(s.Deviation)}, inverse}, nil
}

// Scaling returns the layer's numbers, which must not be changed.
func (l *Scale) Scaling() datasets.Scaling { return l.scaling }

// Inverse reports whether the layer gives units back.
func (l *Scale) Inverse() bool { return l.inverse }

// Apply implements [Layer].
func (l *Scale) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return apply(x, 0, l) }

func (l *Scale) describe() description {
	return description{Kind: "scale", Name: l.name, Inputs: l.width, Outputs: l.width, Scaling: l.scaling, Inverse: l.inverse}
}

func (l *Scale) newPass(int, bool) pass { return &scalePass{Scale: l} }

func reciprocal(deviation float32) float32 {
	if deviation == 0 {
		return 0
	}
	return 1 / deviation
}

type scalePass struct {
	*Scale
	dy []lanes
}

func (*scalePass) load(*scope) {}

func (p *scalePass) forward(_ *scope, y, x []lanes) {
	for i := range y {
		before, factor, after := -p.scaling.Mean[i%p.width], reciprocal(p.scaling.Deviation[i%p.width]), float32(0)
		if p.inverse {
			before, factor, after = 0, p.scaling.Deviation[i%p.width], -before
		}
		for k, v := range &x[i] {
			y[i][k] = (v+before)*factor + after
		}
	}
}

func (p *scalePass) reverse() reversePass { return &scalePass{Scale: p.Scale} }

func (p *scalePass) backward(_ *scope, _ [][]float32, dy, _, _ []lanes) { p.dy = dy }

func (p *scalePass) inputs(s *scope, dx []lanes) {
	for i := range dx {
		factor := p.scaling.Deviation[i%p.width]
		if !p.inverse || s.owned {
			factor = reciprocal(factor)
		}
		for k, v := range &p.dy[i] {
			dx[i][k] = v * factor
		}
	}
}
