package layers

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

func init() {
	registerWith("scale", func(c Config, s scaleSettings) (*Scale, error) { return NewScale(c.Name, s.Scaling, s.Inverse) })
}

type scaleSettings struct {
	samples.Scaling
	Inverse bool `json:"inverse,omitempty"`
}

// Scale is a fixed change of units. As a network's first layer it standardizes the
// features, and as its last it gives a regression's outputs their units back. So
// the network takes and gives values as they are in the user's data.
type Scale struct {
	Base
	scaling samples.Scaling
	inverse bool
	// reciprocals has that of each deviation, or 0.
	reciprocals []float32
}

// NewScale returns the layer y = (x - mean) / deviation, or its inverse. Where the
// deviation is 0, y is 0, and the inverse gives the mean.
//
// If an inverse is the last layer, training takes the gradient of [SquaredError] and [Huber] as if the loss
// were on the standardized values, so that no rate depends on the units of the targets.
func NewScale(name string, s samples.Scaling, inverse bool) (*Scale, error) {
	if len(s.Mean) == 0 || len(s.Mean) != len(s.Deviation) || check.NonFinite(slices.Concat(s.Mean, s.Deviation)) >= 0 ||
		slices.Min(s.Deviation) < 0 {
		return nil, fmt.Errorf("layer %q: there are %d means and %d deviations, "+
			"want as many of each, all finite, and no deviation below 0", name, len(s.Mean), len(s.Deviation))
	}
	base, err := newElementwise(name, len(s.Mean))
	if err != nil {
		return nil, err
	}
	own := samples.Scaling{Mean: slices.Clone(s.Mean), Deviation: slices.Clone(s.Deviation)}
	return &Scale{base, own, inverse, lists.Map(s.Deviation, kernel.Reciprocal)}, nil
}

// Scaling returns a copy of the layer's numbers.
func (l *Scale) Scaling() samples.Scaling {
	return samples.Scaling{Mean: slices.Clone(l.scaling.Mean), Deviation: slices.Clone(l.scaling.Deviation)}
}

// Inverse reports whether the layer gives units back.
func (l *Scale) Inverse() bool { return l.inverse }

// Apply implements [Layer].
func (l *Scale) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

func (l *Scale) settings() any { return scaleSettings{l.scaling, l.inverse} }

// SetScaling implements [Rescaler].
func (l *Scale) SetScaling(s samples.Scaling) {
	copy(l.scaling.Mean, s.Mean)
	copy(l.scaling.Deviation, s.Deviation)
	copy(l.reciprocals, lists.Map(s.Deviation, kernel.Reciprocal))
}

// Build implements [Builder].
func (l *Scale) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	vector := func(values []float32) *ops.Value { return ops.NewConstant(ops.Vector(values)) }
	if l.inverse {
		return b.Add(ops.Scale{}, b.Flatten(x), nil, vector(l.scaling.Deviation), vector(l.scaling.Mean))
	}
	return b.Add(ops.Scale{}, b.Flatten(x), vector(l.scaling.Mean), vector(l.reciprocals), nil)
}

// Shrink implements [Shrinker].
func (l *Scale) Shrink(in, _ []int) (Layer, error) {
	return NewScale(l.Name(), samples.Scaling{Mean: lists.Pick(l.scaling.Mean, in), Deviation: lists.Pick(l.scaling.Deviation, in)}, l.inverse)
}

// A Scaler is a layer that changes units, as a [Scale] does.
type Scaler interface {
	Scaling() samples.Scaling
	// Inverse reports whether it gives units back.
	Inverse() bool
}

// A Rescaler is a [Scaler] that can take the numbers of a checkpoint.
type Rescaler interface {
	Layer
	Scaler
	// SetScaling takes one of the same length. It works in place, so that the layer's graphs follow.
	SetScaling(s samples.Scaling)
}

// FeatureScaling returns that by which the network's first layer standardizes the features, if it does.
func (n *Network) FeatureScaling() (samples.Scaling, bool) { return scalingOf(n.body.parts[0], false) }

// TargetScaling returns that by which the network's last layer gives the outputs their units back, if it does.
func (n *Network) TargetScaling() (samples.Scaling, bool) {
	return scalingOf(n.body.parts[len(n.body.parts)-1], true)
}

// learnUnits gives the targets that the network has held out so far, and now learns, the scaling of their values.
func (n *Network) learnUnits(data samples.Data) {
	last, isScaled := n.body.parts[len(n.body.parts)-1].(*Scale)
	if !isScaled || !last.inverse || n.Info.Schema == nil || len(n.Info.Schema.Targets) != len(data.Schema.Targets) {
		return
	}
	learned := data.Schema.NewlyLearned(n.Info.Schema)
	if len(learned) == 0 {
		return
	}
	_, own := data.Scalings()
	scaling := last.Scaling()
	for _, k := range learned {
		scaling.Mean[k], scaling.Deviation[k] = own.Mean[k], own.Deviation[k]
	}
	last.SetScaling(scaling)
}

func scalingOf(l Layer, inverse bool) (samples.Scaling, bool) {
	if s, ok := l.(Scaler); ok && s.Inverse() == inverse {
		return s.Scaling(), true
	}
	return samples.Scaling{}, false
}

// targetDeviations returns those of the targets, if a graph ends in giving them their units back and a loss grows with
// the square of those units. Otherwise it returns nil.
func targetDeviations(l Loss, g *ops.Graph) []float32 {
	_, isHuber := l.(Huber)
	last := g.Outputs[0].From
	if last == nil || !isHuber && l != Loss(SquaredError) {
		return nil
	}
	if _, scales := last.Op.(ops.Scale); !scales || last.In[ops.ScaleShift] == nil || paramsIn(last) != nil {
		return nil
	}
	return last.In[ops.ScaleFactor].Tensor().Floats
}

// A standardizedLoss is the loss on amounts whose gradient training takes: each target counts over its variance.
type standardizedLoss struct {
	tileLoss
	deviations []float32
}

func (l standardizedLoss) measure(slope, y, targets []lanes, n int) (loss, weight float64) {
	for i, deviation := range l.deviations {
		if deviation == 0 { // the output is fixed
			continue
		}
		own, _ := l.tileLoss.measure(slope[i:i+1], y[i:i+1], targets[i:i+1], n)
		loss += own / float64(deviation) / float64(deviation) / float64(len(y))
	}
	_, weight = l.tileLoss.measure(slope, y, targets, n)
	return loss, weight
}
