// Package models builds the named architectures from layers.
package models

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/layers"
)

// A Config holds the choices that the models share. The zero value gives the
// model as published, for MNIST.
type Config struct {
	// Inputs and Outputs are 784 and 10 by default.
	Inputs, Outputs int
	// Shape is that of a sample, which a convolutional model needs: height and width, or
	// channels, height and width. It is 28 × 28 by default.
	Shape []int
	// Budget sizes the wiring. By default a feed-forward model is dense, and
	// a recurrent one has the paper's edges.
	Budget graph.Budget
	// ToBePruned says that the budget is where pruning will end. The model then
	// starts with its default wiring, and only the initializer hears of the budget.
	ToBePruned bool
	// Spread shares a feed-forward model's budget among its layers. By default it is
	// graph.Uniform in an MLP, and graph.ErdosRenyi in any other.
	Spread graph.Spread
	// FixedCounts makes an initializer that chooses edges keep to the Spread. By default it may move them between layers.
	FixedCounts bool
	// Init is initializer.Standard by default.
	Init initializer.Initializer
	// Seed decides the wiring, the weights and dropout.
	Seed uint64

	// Activation is that of the hidden neurons: ReLU in a feed-forward model and with
	// initializer.IRNN, else tanh.
	Activation layers.Activation
	// Dropout is the share of hidden neurons' outputs dropped in training. It may be [AutoDropout].
	Dropout float64
	// Loss is layers.CrossEntropy by default.
	Loss layers.Loss
	Hidden

	// InputScaling and OutputScaling, unless they are zero, let the network take and
	// give values in their own units, and standardize them inside. A loss on probabilities takes no OutputScaling.
	InputScaling, OutputScaling samples.Scaling
	// Trends are the targets of a forecast that the model follows by their changes. Each must have the scaling of its channel.
	Trends []samples.Trend

	Recurrence

	data defaults.Data // as For found it
}

// AutoDropout leaves the dropout to the model and the data of [For]: an MLP on a table
// gets up to 0.2, by the number of rows, and any other model none.
const AutoDropout = -1

// For returns the config that fits some data: its size and its loss. For a table, or numbers in memory, it also has
// the scaling of the training rows, [AutoDropout], and a spread that leaves edges to the tiny last layer.
func For(data datasets.Data) Config {
	c := Config{Inputs: data.Train.Features(), Outputs: data.Train.Outputs(), Shape: data.Train.Shape()}
	c.data = defaults.Of(data)
	if c.data.Table {
		c.InputScaling, c.OutputScaling = data.Scalings()
		c.Dropout, c.Spread = AutoDropout, graph.ErdosRenyi
	}
	c.Series, c.EveryStep = data.Train.IsSequences(), data.Train.EveryStep()
	c.nameNeurons(data.Schema)
	c.Trends = data.Trends()
	if data.Train.Classes() == nil {
		c.Loss = layers.SquaredError
	}
	return c
}

var errNotRecurrent = errors.New("is not recurrent, so it takes no sequences, and the settings of recurrent models do not apply")

func (c Config) inputs() int  { return cmp.Or(c.Inputs, 784) }
func (c Config) outputs() int { return cmp.Or(c.Outputs, 10) }

// A chain collects layers, and keeps the first error.
type chain struct {
	Config
	layers  []layers.Layer
	encoder *layers.Sparse // or nil
	err     error
	foreign bool // some of the layers are a user's
	thins   bool // the layers are yet to be brought to the budget
}

func (c *chain) add(l layers.Layer, err error) {
	c.err = cmp.Or(c.err, err)
	if c.err == nil {
		c.layers = append(c.layers, l)
	}
}

// dropout adds dropout after the last layer, if the config asks for it.
func (c *chain) dropout() {
	if c.Dropout != 0 && c.Dropout != AutoDropout && c.err == nil {
		last := c.layers[len(c.layers)-1]
		c.add(layers.NewDropout(last.Name()+"-dropout", last.Outputs(), c.Dropout, c.Seed))
	}
}

// network joins and initializes the layers.
func (c *chain) network(model string) (*layers.Network, error) {
	if c.Hidden != (Hidden{}) {
		return nil, fmt.Errorf("%s is no MLP, so a kind of layer, a normalization and residual connections do not apply", model)
	}
	c.followTrends()
	if inner := c.layers; c.InputScaling.Mean != nil {
		c.layers = nil
		c.add(layers.NewScale("scale", c.InputScaling, false))
		c.layers = append(c.layers, inner...)
	}
	loss := c.Loss
	if loss == nil {
		loss = layers.CrossEntropy
	}
	if c.OutputScaling.Mean != nil && loss.Head() == layers.Identity {
		c.add(layers.NewScale("units", c.OutputScaling, true))
	}
	net, err := c.initialized(loss)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	if net.Info.Model = model; c.foreign {
		net.Info.Activation = cmp.Or(c.Activation, layers.ReLU)
	}
	return net, nil
}

// initialized returns the network of the layers, at its budget and with its starting weights.
func (c *chain) initialized(loss layers.Loss) (*layers.Network, error) {
	if c.err != nil {
		return nil, c.err
	}
	net, err := layers.NewNetwork(loss, c.layers...)
	if err == nil && c.thins {
		err = net.Initialize(thinning{c.Spread, c.Budget}, c.Budget, c.Seed)
	}
	if err != nil {
		return nil, err
	}
	if err := c.checkBudget(net.Circuit()); err != nil {
		return nil, err
	}
	return net, c.initialize(net)
}

// initialize refuses an initializer that moves edges to where they cost more than the budget.
func (c Config) initialize(net *layers.Network) error {
	if c.FixedCounts && !c.ToBePruned {
		return net.InitializeWithFixedCounts(c.Init, c.Seed)
	}
	if err := net.Initialize(c.Init, c.Budget, c.Seed); err != nil || c.Budget.IsExact() {
		return err
	}
	if c.checkBudget(net.Circuit()) != nil {
		return fmt.Errorf("initializer %T chooses edges that cost more than %v: want a budget of edges, or pruning", c.Init, c.Budget)
	}
	return nil
}

// checkBudget refuses a budget that a model with a fixed wiring would ignore.
func (c Config) checkBudget(circuit *graph.Circuit) error {
	if c.Budget.IsZero() || c.ToBePruned {
		return nil
	}
	limit, err := circuit.Limit(c.Budget)
	if err == nil && !circuit.Meets(c.Budget, limit) {
		return fmt.Errorf("the wiring has %d %s, and only pruning can bring it to a budget of %v", circuit.Spent(c.Budget), c.Budget.Unit(), c.Budget)
	}
	return err
}

// checkMemory refuses a model that is too large to train, before any of it is built.
func checkMemory(edges int) error {
	return memory.Check(fmt.Sprintf("training %d edges", edges), float64(edges)*memory.TrainedEdge)
}
