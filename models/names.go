package models

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// A Model is a named architecture.
type Model struct {
	Name string
	// FeedForward marks the models whose wiring a budget alone decides.
	FeedForward bool
	// Convolutional marks those of them that take images.
	Convolutional bool
	// Gated marks those of them that have LSTM or GRU cells.
	Gated bool
	// Recurrent marks the models that run a wiring of neurons in time steps.
	Recurrent bool
	// Transformer marks the models that have attention.
	Transformer bool
	// Custom marks one from a [Builder], whose layers are not known until it is built.
	Custom bool

	// Activation is that of the hidden neurons by default, if that is not what their kind of model has.
	Activation layers.Activation

	hidden  []int
	muscles bool                                  // a layer of them follows the neurons
	build   func(Config) (*layers.Network, error) // or, for a model of a graph:
	wrap    func(*graph.Graph, Config) (*layers.Network, error)
	fetch   func(datasets.Finder, context.Context) (*graph.Graph, error)
}

var named = []Model{
	{Name: "lenet-300-100", build: LeNet300100, FeedForward: true, hidden: []int{300, 100}},
	{Name: "lenet-4x300", build: LeNet4x300, FeedForward: true, hidden: []int{300, 300, 300, 300}},
	{Name: "lenet-5", build: LeNet5, FeedForward: true, Convolutional: true},
	{Name: "conv-2", build: Conv2, FeedForward: true, Convolutional: true},
	{Name: "conv-4", build: Conv4, FeedForward: true, Convolutional: true},
	{Name: "conv-6", build: Conv6, FeedForward: true, Convolutional: true},
	{Name: "resnet-20", build: ResNet20, FeedForward: true, Convolutional: true},
	{
		Name: "mobilenet-v2-cifar", build: MobileNetV2CIFAR,
		FeedForward: true, Convolutional: true, Activation: layers.ReLU6,
	},
	{Name: "vit", build: ViT, FeedForward: true, Convolutional: true, Transformer: true, Activation: layers.GELU},
	{Name: "gpt", build: GPT, FeedForward: true, Transformer: true, Activation: layers.GELU},
	gatedModel("lstm", LSTM),
	gatedModel("gru", GRU),
	{Name: "gnp-1194", build: GNP1194, Recurrent: true},
	{Name: "small-world-1194", build: SmallWorld1194, Recurrent: true},
	{Name: "full-1194", build: Full1194, Recurrent: true},
	{Name: "gnp-177", build: GNP177, Recurrent: true},
	{Name: "small-world-177", build: SmallWorld177, Recurrent: true},
	{Name: "human", wrap: Human, fetch: datasets.Finder.Human, Recurrent: true},
	{Name: "celegans", wrap: CElegans, fetch: datasets.Finder.Worm, Recurrent: true, muscles: true},
	{Name: "celegans-gnp", wrap: CElegansGNP, fetch: datasets.Finder.Worm, Recurrent: true, muscles: true},
	{Name: "celegans-lenet", wrap: CElegansLeNet, fetch: datasets.Finder.Worm, muscles: true},
	{Name: "recurrent", wrap: Recurrent, Recurrent: true},
}

func gatedModel(name string, build func(Config, ...int) (*layers.Network, error), cells ...int) Model {
	return Model{
		Name: name, FeedForward: true, Gated: true, Activation: layers.Tanh,
		build: func(c Config) (*layers.Network, error) { return build(c, cells...) },
	}
}

// Names returns the names that [Find] knows.
func Names() []string {
	return lists.Map(named, func(m Model) string { return m.Name })
}

// Find returns the model with one of the [Names], or for a name such as
// "mlp-256-64" the [MLP] with those hidden layers. "lstm-64" and "gru-128-128" give the sizes of those models.
func Find(name string) (Model, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return named[i], nil
	}
	switch kind, hidden := hiddenSizes(name); kind {
	case "mlp":
		build := func(c Config) (*layers.Network, error) { return MLP(c, hidden...) }
		return Model{Name: name, FeedForward: true, hidden: hidden, build: build}, nil
	case "lstm":
		return gatedModel(name, LSTM, hidden...), nil
	case "gru":
		return gatedModel(name, GRU, hidden...), nil
	}
	return Model{}, fmt.Errorf("unknown model %q, want hidden sizes as in mlp-256-64 or lstm-64, or %s",
		name, suggest.OneOf(name, Names()))
}

// OneLayer reports whether a budget covers only one of the model's layers.
func (m Model) OneLayer() bool {
	return len(m.hidden) == 0 && !m.muscles && (m.IsMLP() || !m.FeedForward)
}

// IsMLP reports whether the model is a chain of hidden layers, whose kind can be chosen.
func (m Model) IsMLP() bool {
	return m.FeedForward && !m.Custom && !m.Convolutional && !m.Transformer && !m.Gated
}

// Shapes returns the shape of each layer of an MLP.
func (m Model) Shapes(c Config) []graph.Shape { return c.shapes(m.hidden) }

// Graph returns the connectome that the model is usually built on, or nil if it has none.
func (m Model) Graph(ctx context.Context, finder datasets.Finder) (*graph.Graph, error) {
	if m.fetch == nil {
		return nil, nil
	}
	return m.fetch(finder, ctx)
}

// TakesGraph reports whether the model is built around one, as the connectome models and "recurrent" are.
func (m Model) TakesGraph() bool { return m.wrap != nil }

// Build returns a new network. The graph must be nil unless the model takes one.
func (m Model) Build(g *graph.Graph, c Config) (*layers.Network, error) {
	switch {
	case m.wrap != nil && g == nil:
		return nil, fmt.Errorf("the model %s needs a graph", m.Name)
	case m.wrap != nil:
		return m.wrap(g, c)
	case g != nil:
		return nil, fmt.Errorf("the model %s makes its own wiring: for a graph, want recurrent or a connectome model", m.Name)
	}
	return m.build(c)
}

// hiddenSizes takes a name such as mlp-256-64 apart. For one of another form, the kind is empty.
func hiddenSizes(name string) (kind string, hidden []int) {
	parts := strings.Split(name, "-")
	for _, part := range parts[1:] {
		size, err := strconv.Atoi(part)
		if err != nil {
			return "", nil
		}
		hidden = append(hidden, size)
	}
	return parts[0], hidden
}
