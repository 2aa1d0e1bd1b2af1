package layers

import (
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/limit"
)

// A Layer is one stage of a [Network]. These five methods are enough for it to be
// trained, pruned and served; embed [Base] for the first four. [Register] lets it be loaded.
type Layer interface {
	// Name identifies the layer in errors and files.
	Name() string
	// Inputs and Outputs return the number of values that go in and come out for a sample.
	Inputs() int
	Outputs() int
	// Params returns all parameters, those of the layers inside it included.
	Params() []*Param
	// Apply adds the layer to the graph of x, a float32 [batch, inputs] matrix, and
	// returns one shaped [batch, outputs]. It is called for several graphs and batch sizes.
	Apply(x *gorgonia.Node) (*gorgonia.Node, error)
}

// Base has the methods of a [Layer] other than Apply.
type Base struct {
	made   Config
	params []*Param
}

// NewBase returns the base of a layer with the config's name and size.
func NewBase(c Config, params ...*Param) Base {
	if c.Wiring != nil {
		c.Inputs, c.Outputs = c.Wiring.Sources(), c.Wiring.Targets()
	}
	return Base{c.stored(), slices.Clone(params)}
}

// newElementwise returns the base of a layer that gives a value for each that it takes.
func newElementwise(name string, width int) (Base, error) {
	if width < 1 || width > limit.Width {
		return Base{}, fmt.Errorf("layer %q: the width is %d, want 1 to %d", name, width, limit.Width)
	}
	return NewBase(Config{Name: name, Inputs: width, Outputs: width}), checkName(name)
}

// Name implements [Layer].
func (b *Base) Name() string { return b.made.Name }

// Inputs implements [Layer].
func (b *Base) Inputs() int { return b.made.Inputs }

// Outputs implements [Layer].
func (b *Base) Outputs() int { return b.made.Outputs }

// Params implements [Layer].
func (b *Base) Params() []*Param { return slices.Clone(b.params) }

func (b *Base) config() Config { return b.made }

func checkName(name string) error {
	if name == "" || strings.Contains(name, "/") {
		return fmt.Errorf("a layer's name is %q, want some text without a slash", name)
	}
	return kernel.Check()
}
