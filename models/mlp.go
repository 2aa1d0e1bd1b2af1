package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// Hidden says what the hidden layers of an MLP are made of.
type Hidden struct {
	// Layer is the name of a kind from layers.Register, and "sparse" by default.
	Layer string
	// Norm is "batch" or "layer" for that normalization before each activation.
	Norm string
	// Residual adds its input to each hidden layer that is as wide as the one before it.
	Residual bool
}

var norms = map[string]func(name string, width int) (*layers.Norm, error){"batch": layers.NewBatchNorm, "layer": layers.NewLayerNorm}

// HiddenOf returns what the hidden layers of an MLP are made of.
func HiddenOf(net *layers.Network) Hidden {
	h := Hidden{Layer: "sparse"}
	for _, l := range net.Layers() {
		switch kind := layers.KindOf(l); {
		case l.Name() == "hidden1":
			h.Layer = kind
		case l.Name() == "hidden1-norm":
			h.Norm = strings.TrimSuffix(kind, "-norm")
		case strings.HasSuffix(l.Name(), "-residual"):
			h.Residual = true
		}
	}
	return h
}

// LeNet300100 returns the MLP with hidden layers of 300 and 100 neurons.
func LeNet300100(c Config) (*layers.Network, error) { return mlp("lenet-300-100", c, 300, 100) }

// LeNet4x300 returns the MLP with four hidden layers of 300 neurons.
func LeNet4x300(c Config) (*layers.Network, error) { return mlp("lenet-4x300", c, 300, 300, 300, 300) }

// MLP returns a feed-forward network with hidden layers of the given sizes,
// named hidden1, hidden2 and so on, and a layer named output. A budget is met
// exactly, with random edges.
func MLP(c Config, hidden ...int) (*layers.Network, error) {
	var name strings.Builder
	for _, size := range hidden {
		fmt.Fprintf(&name, "-%d", size)
	}
	return mlp("mlp"+name.String(), c, hidden...)
}

func mlp(model string, c Config, hidden ...int) (*layers.Network, error) {
	if !c.isZero() {
		return nil, fmt.Errorf("%s %w", model, errNotRecurrent)
	}
	if c.Dropout == AutoDropout {
		c.Dropout = defaults.Run{Data: c.data, MLP: true}.Dropout()
	}
	h, shapes := c.Hidden, c.shapes(hidden)
	h.Layer, c.Hidden = cmp.Or(h.Layer, "sparse"), Hidden{}
	if c.Spread == nil {
		c.Spread = graph.Uniform
	}
	ch := chain{Config: c, foreign: h.Layer != "sparse", thins: h.Layer != "sparse" && c.startsSparse()}
	c.ToBePruned = c.ToBePruned || ch.thins // another kind may have any number of wirings, so it starts full
	edges, err := c.split(shapes)
	if err == nil {
		err = cmp.Or(checkMemory(lists.Sum(edges, func(n int) int { return n })), h.check(hidden))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	for i, shape := range shapes {
		config := layers.Config{Name: "output", Inputs: shape.Sources, Outputs: shape.Targets, Budget: graph.Edges(edges[i]), Seed: c.Seed}
		if i == len(hidden) {
			ch.add(layers.NewSparse(config))
			break
		}
		config.Name, config.Activation = fmt.Sprint("hidden", i+1), cmp.Or(c.Activation, layers.ReLU)
		ch.addHidden(h, config, h.Residual && i > 0 && shape.Sources == shape.Targets)
	}
	return ch.network(model)
}

func (h Hidden) check(sizes []int) error {
	switch {
	case h.Norm != "" && norms[h.Norm] == nil:
		return fmt.Errorf("the normalization is %q, want batch or layer", h.Norm)
	case h.Residual && len(slices.Compact(slices.Clone(sizes))) == len(sizes):
		return errors.New("residual connections need two hidden layers in a row of one size, as in mlp-256-256")
	}
	return nil
}

func (c *chain) addHidden(h Hidden, config layers.Config, residual bool) {
	first, activation := len(c.layers), config.Activation
	if h.Layer != "sparse" {
		config.Budget = graph.Budget{}
	}
	if h.Norm != "" {
		config.Activation = layers.Linear
	}
	c.add(layers.New(h.Layer, config))
	if h.Norm != "" {
		c.add(norms[h.Norm](config.Name+"-norm", config.Outputs))
		c.add(layers.NewFunction(config.Name+"-activation", config.Outputs, activation))
	}
	if c.dropout(); residual && c.err == nil {
		block := c.layers[first:]
		c.layers = c.layers[:first]
		c.add(layers.NewResidual(config.Name+"-residual", block...))
	}
}

func (c Config) shapes(hidden []int) (shapes []graph.Shape) {
	sizes := slices.Concat([]int{c.inputs()}, hidden, []int{c.outputs()})
	for i, n := range sizes[1:] {
		shapes = append(shapes, graph.Shape{Sources: sizes[i], Targets: n})
	}
	return shapes
}

// split returns the number of edges that each layer of an MLP starts with.
func (c Config) split(shapes []graph.Shape) ([]int, error) {
	var limits []int
	size := graph.Size{Neurons: shapes[0].Sources}
	for _, s := range shapes {
		if min(s.Sources, s.Targets) < 1 || max(s.Sources, s.Targets) > graph.MaxNeurons {
			return nil, fmt.Errorf("a layer joins %d to %d neurons, want 1 to %d in each", s.Sources, s.Targets, graph.MaxNeurons)
		}
		limits = append(limits, s.Sources*s.Targets)
		size.Neurons, size.Possible = size.Neurons+s.Targets, size.Possible+s.Sources*s.Targets
	}
	if c.ToBePruned {
		return limits, nil
	}
	total, err := c.Budget.Count(size.Possible, size.Neurons)
	if err != nil {
		return nil, err
	}
	edges, err := c.Spread.Split(total, shapes, limits)
	if slices.Contains(edges, 0) {
		return nil, fmt.Errorf("a budget of %v gives the layers %v edges, want at least one in each", c.Budget, edges)
	}
	return edges, err
}
