package models

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
)

// LeNet300100 returns the MLP with hidden layers of 300 and 100 neurons.
func LeNet300100(c Config) (*layers.Network, error) { return mlp("lenet-300-100", c, 300, 100) }

// LeNet4x300 returns the MLP with four hidden layers of 300 neurons.
func LeNet4x300(c Config) (*layers.Network, error) { return mlp("lenet-4x300", c, 300, 300, 300, 300) }

// MLP returns a feed-forward network with hidden layers of the given sizes,
// named hidden1, hidden2 and so on, and a layer named output. A budget is met
// exactly, with the same density in each layer and random edges.
func MLP(c Config, hidden ...int) (*layers.Network, error) {
	var name strings.Builder
	for _, size := range hidden {
		fmt.Fprintf(&name, "-%d", size)
	}
	return mlp("mlp"+name.String(), c, hidden...)
}

func mlp(model string, c Config, hidden ...int) (*layers.Network, error) {
	sizes := slices.Concat([]int{c.inputs()}, hidden, []int{c.outputs()})
	if !c.Recurrence.isZero() {
		return nil, fmt.Errorf("%s %w", model, errNotRecurrent)
	}
	budget := c.Budget
	if c.ToBePruned {
		budget = graph.Budget{}
	}
	edges, err := spread(budget, sizes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	ch := chain{Config: c}
	for i := range hidden {
		ch.add(layers.NewSparse(layers.Config{
			Name: fmt.Sprintf("hidden%d", i+1), Inputs: sizes[i], Outputs: sizes[i+1], Budget: graph.Edges(edges[i]),
			Activation: cmp.Or(c.Activation, layers.ReLU), Seed: c.Seed,
		}))
		ch.dropout()
	}
	last := len(hidden)
	ch.add(layers.NewSparse(layers.Config{
		Name: "output", Inputs: sizes[last], Outputs: sizes[last+1], Budget: graph.Edges(edges[last]), Seed: c.Seed,
	}))
	return ch.network(model)
}

// spread returns the number of edges between each two layers of the given sizes.
func spread(budget graph.Budget, sizes []int) ([]int, error) {
	if slices.Min(sizes) < 1 || slices.Max(sizes) > graph.MaxNeurons {
		return nil, fmt.Errorf("the layers have %v neurons, want 1 to %d in each", sizes, graph.MaxNeurons)
	}
	var shares []float64
	var limits []int
	size := graph.Size{Neurons: sizes[0]}
	for i, n := range sizes[1:] {
		shares, limits = append(shares, float64(sizes[i]*n)), append(limits, sizes[i]*n)
		size.Neurons, size.Possible = size.Neurons+n, size.Possible+sizes[i]*n
	}
	total, err := budget.Count(size.Possible, size.Neurons)
	if err != nil {
		return nil, err
	}
	edges := graph.Apportion(total, shares, limits)
	if slices.Contains(edges, 0) {
		return nil, fmt.Errorf("a budget of %v gives the layers %v edges, want at least one in each", budget, edges)
	}
	return edges, nil
}
