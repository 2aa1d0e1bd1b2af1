package models

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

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
	shapes := c.shapes(hidden)
	edges, err := c.split(shapes)
	if err == nil {
		err = checkMemory(lists.Sum(edges, func(n int) int { return n }))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	ch := chain{Config: c}
	for i, shape := range shapes {
		config := layers.Config{Name: "output", Inputs: shape.Sources, Outputs: shape.Targets, Budget: graph.Edges(edges[i]), Seed: c.Seed}
		if i < len(hidden) {
			config.Name, config.Activation = fmt.Sprint("hidden", i+1), cmp.Or(c.Activation, layers.ReLU)
		}
		ch.add(layers.NewSparse(config))
		if i < len(hidden) {
			ch.dropout()
		}
	}
	return ch.network(model)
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
	if c.Spread == nil {
		c.Spread = graph.Uniform
	}
	edges, err := c.Spread.Split(total, shapes, limits)
	if slices.Contains(edges, 0) {
		return nil, fmt.Errorf("a budget of %v gives the layers %v edges, want at least one in each", c.Budget, edges)
	}
	return edges, err
}
