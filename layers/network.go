package layers

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
)

// A Network is a chain of layers and the loss that it is trained with.
type Network struct {
	// Info is saved with the network.
	Info Info
	// Threads limits the cores that Predict, Evaluate and Apply use. 0 means all.
	Threads int

	loss       Loss
	layers     []Layer
	predictors sync.Pool
}

// NewNetwork chains layers, which keep their weights. With [CrossEntropy] the
// last layer gives logits, so its activation is usually Linear.
func NewNetwork(loss Loss, chain ...Layer) (*Network, error) {
	if err := loss.check(); err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for i, l := range chain {
		switch {
		case l == nil:
			return nil, fmt.Errorf("layer %d is nil", i)
		case names[l.Name()]:
			return nil, fmt.Errorf("two layers are named %q, want each name once", l.Name())
		case i > 0 && l.Inputs() != chain[i-1].Outputs():
			return nil, fmt.Errorf("layer %q takes %d inputs, want the %d outputs of layer %q",
				l.Name(), l.Inputs(), chain[i-1].Outputs(), chain[i-1].Name())
		}
		names[l.Name()] = true
	}
	n := &Network{loss: loss, layers: slices.Clone(chain)}
	if len(n.Synapses()) == 0 {
		return nil, errors.New("the network has no layer with weights, want at least one")
	}
	if err := n.checkWidths(); err != nil {
		return nil, err
	}
	return n, nil
}

// Inputs returns the number of features in a sample.
func (n *Network) Inputs() int { return n.layers[0].Inputs() }

// Outputs returns the number of classes or predicted values.
func (n *Network) Outputs() int { return n.layers[len(n.layers)-1].Outputs() }

// Loss returns the loss that the network is trained with.
func (n *Network) Loss() Loss { return n.loss }

// Layers returns the layers in order.
func (n *Network) Layers() []Layer { return slices.Clone(n.layers) }

// Synapses returns the edges of each layer that has some, in the order of the
// layers of [Network.Circuit].
func (n *Network) Synapses() []*Synapses {
	var all []*Synapses
	for _, l := range n.layers {
		if w, ok := l.(weighted); ok {
			all = append(all, w.synapses())
		}
	}
	return all
}

// Params returns the parameters of all layers, frozen ones included.
func (n *Network) Params() []*Param {
	var all []*Param
	for _, l := range n.layers {
		all = append(all, l.Params()...)
	}
	return all
}

// Circuit returns the network as one graph. It shares the network's weights,
// and describes it until the next rewiring.
func (n *Network) Circuit() *graph.Circuit { return circuitOf(n.layers...) }

func circuitOf(chain ...Layer) *graph.Circuit {
	c := new(graph.Circuit)
	c.Inputs = c.AddNeurons(chain[0].Inputs())
	c.Outputs = c.Inputs
	for _, l := range chain {
		c.Outputs = l.place(c, c.Outputs)
	}
	return c
}

// Apply adds all layers to the graph of x, a float32 [batch, inputs] matrix.
// The result is the last layer's output, without a softmax. This is faster than
// applying the layers one by one.
func (n *Network) Apply(x *gorgonia.Node) (*gorgonia.Node, error) {
	return apply(x, n.Threads, n.layers...)
}

// Accepts returns an error if the network cannot be trained or scored on a set.
func (n *Network) Accepts(set *datasets.Set) error {
	switch {
	case set == nil || set.Len() == 0:
		return errors.New("the set has no samples, want at least one")
	case set.Features() != n.Inputs():
		return fmt.Errorf("the samples have %d features, want the %d inputs of layer %q", set.Features(), n.Inputs(), n.layers[0].Name())
	case set.Outputs() != n.Outputs():
		return fmt.Errorf("the samples have %d classes or targets, want the %d outputs of layer %q",
			set.Outputs(), n.Outputs(), n.layers[len(n.layers)-1].Name())
	case set.Label(0) < 0 && n.loss == CrossEntropy:
		return fmt.Errorf("the samples have target values, but the loss is %s; want labels, or the loss %s", CrossEntropy, SquaredError)
	}
	return nil
}
