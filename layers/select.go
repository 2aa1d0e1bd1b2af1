package layers

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

func init() {
	registerWith("select", func(c Config, s selectSettings) (*Select, error) { return NewSelect(c.Name, c.Inputs, s.From) })
}

type selectSettings struct {
	From []int `json:"from"`
}

// Select is a layer that moves values about, so it can crop, pad, transpose or repeat them.
type Select struct {
	Base
	from []int
}

// NewSelect returns the layer whose output i is input from[i], or zero where that is -1.
func NewSelect(name string, inputs int, from []int) (*Select, error) {
	if len(from) == 0 || max(inputs, len(from)) > limit.Width || inputs < 1 || slices.Min(from) < -1 || slices.Max(from) >= inputs {
		return nil, fmt.Errorf("layer %q selects %d of %d values, want 1 to %d of each, and places from -1 to the last",
			name, len(from), inputs, limit.Width)
	}
	return &Select{NewBase(Config{Name: name, Inputs: inputs, Outputs: len(from)}), slices.Clone(from)}, checkName(name)
}

// NewInput returns the layer that takes one of several inputs out of a sample's features, and has its name.
func NewInput(all samples.Inputs, name string) (*Select, error) {
	places, err := all.Places(name)
	if err != nil {
		return nil, err
	}
	return NewSelect(name, all.Size(), places)
}

// From returns the input that each output is, or -1.
func (l *Select) From() []int { return slices.Clone(l.from) }

// Apply implements [Layer].
func (l *Select) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return Apply(l, x) }

func (l *Select) settings() any { return selectSettings{l.from} }

// Build implements [Builder].
func (l *Select) Build(b *ops.Builder, x *ops.Value) *ops.Value {
	return gather(b, b.Flatten(x), l.from)
}

// gather returns some places along the last axis of x, which is nil after an error.
func gather(b *ops.Builder, x *ops.Value, places []int) *ops.Value {
	if x == nil {
		return nil
	}
	return b.Add(ops.Gather{Axis: x.LastAxis()}, x, ops.NewConstant(ops.Indices(places)))
}

// Shrink implements [Shrinker].
func (l *Select) Shrink(in, out []int) (Layer, error) {
	return NewSelect(l.Name(), len(in), lists.Map(out, func(i int) int {
		if place, found := slices.BinarySearch(in, l.from[i]); found {
			return place
		}
		return -1
	}))
}
