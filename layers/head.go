package layers

import (
	"fmt"
	"math"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/internal/tape"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/serve"
)

// A Head is what turns the last layer's values into predictions. It belongs to the loss, and is saved with a network.
type Head = serve.Head

// The heads.
const (
	// Softmax gives the probabilities of classes that exclude each other.
	Softmax = serve.Softmax
	// Logistic gives each output a probability of its own, by the sigmoid function.
	Logistic = serve.Logistic
	// Identity leaves the values as they are.
	Identity = serve.Identity
)

// checkTargets refuses target values that are not the probabilities that the head gives.
func checkTargets(h Head, set *samples.Set) error {
	const slack = 0.02 // for probabilities that were rounded
	for i := 0; i < set.Len() && h != Identity && set.Label(0) < 0; i++ {
		targets := slices.DeleteFunc(set.Targets(i), isMissing)
		sum := lists.Sum(targets, func(t float32) float64 { return float64(t) })
		switch {
		case len(targets) == 0:
		case slices.Min(targets) < 0 || slices.Max(targets) > 1:
			return fmt.Errorf("sample %d has the target values %v: want labels or probabilities from 0 to 1, or a loss for amounts, such as %s",
				i, targets[:min(len(targets), 8)], SquaredError)
		case h == Softmax && (math.Abs(sum-1) > slack || len(targets) < 2):
			return fmt.Errorf("the %d target values of sample %d sum to %.4g: want 2 or more that sum to 1, or the loss %s or %s",
				len(targets), i, sum, BinaryCrossEntropy, SquaredError)
		}
	}
	return nil
}

// winners returns the first neuron that has each sample's largest value.
func winners(y []lanes) (neuron [kernel.Width]int32) {
	top := kernel.Highest(y)
	for i := int32(len(y) - 1); i >= 0; i-- {
		for k, v := range &y[i] {
			at := neuron[k]
			if v == top[k] { // compiles to a conditional move
				at = i
			}
			neuron[k] = at
		}
	}
	return neuron
}

// LogSoftmax returns the logarithm of the softmax of each row of a float32 matrix. Use it in
// a loss of your own: Gorgonia's SoftMax and LogSoftMax overflow.
func LogSoftmax(x *gorgonia.Node) (*gorgonia.Node, error) {
	if _, err := tape.ScopeFor(x, tape.AnyWidth, 0); err != nil {
		return nil, fmt.Errorf("log-softmax: %w", err)
	}
	return Apply(&logSoftmax{NewBase(Config{Name: "log-softmax", Inputs: x.Shape()[1], Outputs: x.Shape()[1]})}, x)
}

type logSoftmax struct{ Base }

func (*logSoftmax) Apply(x *gorgonia.Node) (*gorgonia.Node, error) { return LogSoftmax(x) }

func (*logSoftmax) Build(b *ops.Builder, x *ops.Value) *ops.Value { return b.Add(ops.LogSoftmax{}, x) }
