package layers

import (
	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// A Layer is one stage of a [Network]. Only this package implements it; to mix
// layers with other computations, apply them in a Gorgonia graph of your own.
type Layer interface {
	// Name identifies the layer in errors and files.
	Name() string
	// Inputs and Outputs return the number of values that go in and come out for a sample.
	Inputs() int
	Outputs() int
	// Params returns the weights and the bias, as far as the layer has them.
	Params() []*Param
	// Apply adds the layer to the graph of x, a float32 [batch, inputs] matrix.
	Apply(x *gorgonia.Node) (*gorgonia.Node, error)

	// newPass returns a workspace for batches of the given number of tiles.
	// Only a reversible one can compute gradients.
	newPass(tiles int, reversible bool) pass
	// place adds the layer to a circuit, fed by the given neurons, and returns
	// the neurons of its output.
	place(c *graph.Circuit, in []int) (out []int)
	// describe returns what the model file says of the layer.
	describe() description
}

type lanes = kernel.Lanes

// A pass computes one layer's output, in tiles. Gorgonia's ops and Predict both run on it.
type pass interface {
	// load takes in the layer's present wiring and weights.
	load(s *scope)
	forward(s *scope, y, x []lanes)
	// reverse returns a workspace for the gradients of this pass.
	reverse() reversePass
}

// A reversePass computes the gradients for the last batch of a pass.
type reversePass interface {
	// backward fills in a gradient for each of the layer's Params.
	backward(s *scope, grads [][]float32, dy, y, x []lanes)
	// inputs computes the gradient of the layer's input, after backward.
	inputs(s *scope, dx []lanes)
}

// A prober is the reverse pass of a layer with edges.
type prober interface {
	// probe computes, after backward, the gradient that the edges of another
	// matrix would have if they were added with weight zero.
	probe(s *scope, grad []float32, m *kernel.Matrix)
}

// A scope is what the ops of one graph share.
type scope struct {
	threads  int
	training bool
	samples  int // in the batch; the last tile's other lanes are padding

	// owned marks the graph of a Program. It follows rewiring, and its
	// randomness depends on seed and step alone.
	owned bool
	seed  uint64
	step  int
}
