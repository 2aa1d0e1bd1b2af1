package graph

import (
	"slices"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Batch is some training samples and a network, as an initializer or a pruning strategy can
// examine them. It computes only what is asked for, and never changes the network.
//
// The network runs as in the coming training step: with that step's dropout, and normalized by the batch.
// When a trained network is pruned at once, it runs as in prediction.
//
// Inputs, Outputs and Deltas return a list for each neuron of a layer, with a value for each sample.
// A recurrent layer has such a run for each time step, one after another, without the sequences that have ended.
// A layer that applies to each token has one for each token. A convolution has one for each position, and its sources
// are the places in a filter; see [Layer.SourceOf].
//
// The Hessian product is the difference of two gradients, so no ReLU may switch on or off between them. It is refused
// where that cannot be ensured: for an activation with a kink in a recurrent layer, and for stock ops with a kink,
// such as Rectify. A frozen layer has no gradient.
//
// In a layer of your own, a batch refuses what it cannot see. Weights from layers.NewWeights have Inputs only if their
// matrix is on the right of Mul, which wanda, obd and lsuv need. They have no Outputs after an activation. Weights
// that are applied to several rows for each sample have no Samples, which obd needs.
type Batch interface {
	// Len returns the number of samples.
	Len() int
	// Loss returns their mean loss. If the network gives its targets their units back, the built-in losses
	// count each target's share over its variance, as training does.
	Loss() (float64, error)
	// Gradient returns the gradient of that loss for some edges of a layer: l.Wiring, or any others
	// of its shape. That of an absent edge is the one that it would have at weight zero.
	Gradient(l *Layer, edges *Wiring) ([]float32, error)
	// HessianProduct multiplies the Hessian of the loss by a vector that has a value for each edge of some layers.
	HessianProduct(layers []*Layer, vector [][]float32) ([][]float32, error)

	// Inputs returns what each source of a layer sends along its edges.
	Inputs(l *Layer) ([][]float32, error)
	// Outputs returns what each target gives, after its activation.
	Outputs(l *Layer) ([][]float32, error)
	// Deltas returns the gradient of the loss for each target's sum, before its activation.
	Deltas(l *Layer) ([][]float32, error)

	// Samples returns the number of the sample that each place in a list of Inputs or Deltas belongs to.
	Samples(l *Layer) ([]int, error)
	// At returns the same samples, with a copy of the edges, weights and biases of a changed circuit.
	At(c *Circuit) Batch
	// Tempered returns the batch with its logits divided by a temperature before the loss. That does
	// not apply to a loss on amounts, nor to a loss of stock ops in a graph of your own.
	Tempered(temperature float64) Batch
}

// NoBatch is the [Batch] that answers each question with an error.
type NoBatch struct{ Err error }

// Len implements [Batch].
func (NoBatch) Len() int { return 0 }

// Loss implements [Batch].
func (b NoBatch) Loss() (float64, error) { return 0, b.Err }

// Gradient implements [Batch].
func (b NoBatch) Gradient(*Layer, *Wiring) ([]float32, error) { return nil, b.Err }

// HessianProduct implements [Batch].
func (b NoBatch) HessianProduct([]*Layer, [][]float32) ([][]float32, error) { return nil, b.Err }

// Inputs implements [Batch].
func (b NoBatch) Inputs(*Layer) ([][]float32, error) { return nil, b.Err }

// Outputs implements [Batch].
func (b NoBatch) Outputs(*Layer) ([][]float32, error) { return nil, b.Err }

// Deltas implements [Batch].
func (b NoBatch) Deltas(*Layer) ([][]float32, error) { return nil, b.Err }

// Samples implements [Batch].
func (b NoBatch) Samples(*Layer) ([]int, error) { return nil, b.Err }

// At implements [Batch].
func (b NoBatch) At(*Circuit) Batch { return b }

// Tempered implements [Batch].
func (b NoBatch) Tempered(float64) Batch { return b }

// ExaminedSamples returns the size of the batch that Coppice's own methods examine: 256, or
// for a convolutional network or a transformer 64, since each of those samples counts at many positions.
func (c *Circuit) ExaminedSamples() int {
	if c.HasPositions() {
		return 64
	}
	return 256
}

// Gradients returns the gradient on a batch for the edges of each layer.
func Gradients(b Batch, layers []*Layer) (all [][]float32, err error) {
	all = make([][]float32, len(layers))
	for i := 0; i < len(layers) && err == nil; i++ {
		all[i], err = b.Gradient(layers[i], layers[i].Wiring)
	}
	return all, err
}

// Sums returns what the edges alone bring to each target, for inputs as [Batch.Inputs] gives them.
func (l *Layer) Sums(inputs [][]float32) [][]float32 {
	sums := lists.Map(l.Targets, func(int) []float32 { return make([]float32, len(inputs[0])) })
	for i, e := range l.Wiring.All() {
		gonum.Implementation{}.Saxpy(len(inputs[0]), l.Weights[i], inputs[l.SourceOf(e)], 1, sums[e.Target], 1)
	}
	return sums
}

// Clone returns a copy of the circuit whose layers, weights and biases may be changed.
func (c *Circuit) Clone() *Circuit {
	clone := *c
	clone.Layers = lists.Map(c.Layers, func(l *Layer) *Layer {
		own := *l
		own.Weights, own.Bias, own.DormantWeights = slices.Clone(l.Weights), slices.Clone(l.Bias), slices.Clone(l.DormantWeights)
		return &own
	})
	return &clone
}
