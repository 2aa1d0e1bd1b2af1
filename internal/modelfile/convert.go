package modelfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/safetensors"
	"github.com/coppice-ml/coppice/layers/ops"
)

// This file and convert_kinds.go give a graph to the files of versions 1 and 2, which have only layers. They know the kinds
// of layer that those versions had, and never need another.

// ErrNeedsGorgonia is the error for a model with a layer that has only Apply, and so is no graph of operations.
var ErrNeedsGorgonia = errors.New("its code needs Gorgonia: want layers.Load, in a program that registers it")

// A layer is what a file says of one. Its settings are further keys of the same object.
type layer struct {
	Kind, Name      string
	Activation      ops.Activation
	Inputs, Outputs int
	NoBias          bool `json:"no_bias"`
	// Series is a recurrent layer's, and Layers are a group's.
	Series bool
	Layers []json.RawMessage
	text   json.RawMessage
}

// A converter turns layers into nodes. Its methods take and return the value between two layers, in the shape that
// the last has left it in. That value is nil before the first layer, which gives the input its width, and after an error.
type converter struct {
	ops.Builder
	file        *safetensors.File
	isSequences bool
}

// Convert returns the graph of a file's layers, as they compute outside training.
func Convert(f *safetensors.File, layers []json.RawMessage) (*ops.Graph, error) {
	c := &converter{file: f, isSequences: takeSequences(layers)}
	y := c.chain(nil, layers)
	if y == nil {
		return nil, cmp.Or(c.Err(), errors.New("the network has no layers, want at least one"))
	}
	return c.Finish(c.Flatten(y))
}

func takeSequences(layers []json.RawMessage) bool {
	for _, text := range layers {
		var l layer
		if json.Unmarshal(text, &l) == nil && (l.Series || takeSequences(l.Layers)) {
			return true
		}
	}
	return false
}

func (c *converter) chain(x *ops.Value, layers []json.RawMessage) *ops.Value {
	for _, text := range layers {
		l := layer{text: text}
		if !c.settings(l, &l) {
			return nil
		}
		c.Name = l.Name
		if min(l.Inputs, l.Outputs) < 1 || max(l.Inputs, l.Outputs) > limit.Width {
			c.ok(fmt.Errorf("the size is %d → %d, want 1 to %d on each side", l.Inputs, l.Outputs, limit.Width))
			return nil
		}
		x = c.layer(x, l)
		if c.Err() != nil {
			return nil
		}
	}
	return x
}

// ok notes an error of the present layer, and reports whether there has been none.
func (c *converter) ok(err error) bool {
	if err != nil {
		err = fmt.Errorf("layer %q: %w", c.Name, err)
	}
	return c.OK(err)
}

// settings fills in a struct, and reports whether all is well so far.
func (c *converter) settings(l layer, settings any) bool {
	if err := json.Unmarshal(l.text, settings); err != nil {
		return c.ok(fmt.Errorf("the settings are damaged: %w", err))
	}
	return c.Err() == nil
}

// taking returns a value as it is, if it has the width that a layer takes.
func (c *converter) taking(x *ops.Value, width int) *ops.Value {
	switch {
	case c.Err() != nil:
		return nil
	case c.Graph.Inputs == nil && c.isSequences:
		return c.Graph.Input(ops.Sequences(width))
	case c.Graph.Inputs == nil:
		return c.Graph.Input(ops.Samples(width))
	case x.Width() != width:
		c.ok(fmt.Errorf("it takes %d inputs, want the %d values before it", width, x.Width()))
		return nil
	}
	return x
}

// shaped returns a value in the shape that a layer takes.
func (c *converter) shaped(x *ops.Value, shape ...int) *ops.Value {
	return c.Reshape(c.taking(x, ops.Samples(shape...).Width()), shape...)
}

func (c *converter) image(x *ops.Value, m kernel.Image) *ops.Value {
	c.ok(m.Check())
	return c.shaped(x, m.Channels, m.Height, m.Width)
}

// lastAxis returns that of a flat value.
func (c *converter) lastAxis(x *ops.Value) int {
	if x == nil {
		return 0
	}
	return x.LastAxis()
}

// vector returns a parameter of n values.
func (c *converter) vector(name string, n int) *ops.Value {
	values, err := GetValues(c.file, name, n)
	c.ok(err)
	return ops.NewConstant(ops.Vector(values))
}

// matrix returns the edges and weights of some name.
func (c *converter) matrix(name string, sources, targets int) *ops.Value {
	v, err := getMatrix(c.file, name, sources, targets)
	c.ok(err)
	return v
}

// bias returns that of a layer with edges, or nil if it has none.
func (c *converter) bias(l layer) *ops.Value {
	if l.NoBias {
		return nil
	}
	return c.vector(l.Name+".bias", l.Outputs)
}
