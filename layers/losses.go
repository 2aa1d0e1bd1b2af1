package layers

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/modelfile"
)

// A BasicLoss is a [Loss] without settings.
type BasicLoss string

// The basic losses.
const (
	// CrossEntropy is softmax and cross-entropy in one step, which is stable for any finite logits. It is the
	// mean over the samples, whose targets are labels or, as soft targets, the probabilities of the classes.
	CrossEntropy BasicLoss = "cross-entropy"
	// BinaryCrossEntropy is sigmoid and cross-entropy for each output by itself, as when a sample may
	// have several labels. It is the mean over all outputs of all samples.
	BinaryCrossEntropy BasicLoss = "binary-cross-entropy"
	// SquaredError is the mean squared error, over all outputs of all samples.
	SquaredError BasicLoss = "squared-error"
)

// Head implements [Loss].
func (l BasicLoss) Head() Head { return Head(modelfile.Heads[string(l)]) }

// Apply implements [Loss]. The targets may also be an int vector of labels.
func (l BasicLoss) Apply(outputs, targets *gorgonia.Node) (*gorgonia.Node, error) {
	return applyLoss(l, outputs, targets)
}

func (l BasicLoss) measure(slope, y, targets []lanes, n int) (loss, weight float64) {
	switch l {
	case CrossEntropy:
		return kernel.CrossEntropy(slope, y, targets, n), float64(n)
	case BinaryCrossEntropy:
		return meanOver(slope, y, targets, n, binaryCrossEntropy)
	}
	return squaredError(slope, y, targets, n)
}

// WeightedCrossEntropy is [CrossEntropy] with label smoothing and class weights, as PyTorch has them for labels.
type WeightedCrossEntropy struct {
	// Smoothing is the share of each target that is spread evenly over all classes.
	Smoothing float64 `json:"smoothing,omitempty"`
	// Weights, if not nil, says how much each class counts. The loss is divided by the sum of the samples' weights.
	Weights []float32 `json:"weights,omitempty"`
}

// Head implements [Loss].
func (WeightedCrossEntropy) Head() Head { return Softmax }

// Apply implements [Loss]. The targets may also be an int vector of labels.
func (l WeightedCrossEntropy) Apply(outputs, targets *gorgonia.Node) (*gorgonia.Node, error) {
	return applyLoss(l, outputs, targets)
}

func (l WeightedCrossEntropy) check(classes int) error {
	if l.Weights != nil && (len(l.Weights) != classes || check.NonFinite(l.Weights) >= 0 || slices.Min(l.Weights) <= 0) {
		return fmt.Errorf("the class weights are %v, want a number above 0 for each of the %d classes", l.Weights, classes)
	}
	return check.Fraction("the label smoothing", l.Smoothing)
}

func (l WeightedCrossEntropy) measure(slope, y, targets []lanes, n int) (loss, weight float64) {
	kept, spread, weighted := float32(1-l.Smoothing), float32(l.Smoothing)/float32(len(y)), make([]lanes, len(y))
	for i := range y {
		w := float32(1)
		if l.Weights != nil {
			w = l.Weights[i]
		}
		for k, t := range targets[i][:n] {
			weighted[i][k], weight = w*(kept*t+spread), weight+float64(w*t)
		}
	}
	return kernel.CrossEntropy(slope, y, weighted, n), weight
}

// Huber is half the squared error up to a miss of Delta, and grows along a line beyond it, so
// outliers pull less. It is the mean over all outputs of all samples.
type Huber struct {
	// Delta is in the units of the targets, and 1 by default.
	Delta float64 `json:"delta,omitempty"`
}

// Head implements [Loss].
func (Huber) Head() Head { return Identity }

// Apply implements [Loss].
func (l Huber) Apply(outputs, targets *gorgonia.Node) (*gorgonia.Node, error) {
	return applyLoss(l, outputs, targets)
}

func (l Huber) check(int) error { return check.NotNegative("Huber's delta", l.Delta) }

func (l Huber) measure(slope, y, targets []lanes, n int) (loss, weight float64) {
	delta := cmp.Or(l.Delta, 1)
	return meanOver(slope, y, targets, n, func(y, target float64) (loss, slope float64) {
		slope = max(-delta, min(y-target, delta))
		return slope * (y - target - slope/2), slope
	})
}

func binaryCrossEntropy(logit, target float64) (loss, slope float64) {
	e := math.Exp(-math.Abs(logit))
	probability := 1 / (1 + e)
	if logit < 0 {
		probability *= e
	}
	return max(logit, 0) - logit*target + math.Log1p(e), probability - target
}

// meanOver returns the sum over the samples of a loss's mean over the outputs. A missing target adds neither to that
// nor to the weight.
func meanOver(slope, y, targets []lanes, n int, of func(y, target float64) (loss, slope float64)) (sum, weight float64) {
	known := n * len(y)
	for i := range y {
		for k := range n {
			if isMissing(targets[i][k]) {
				slope[i][k], known = 0, known-1
				continue
			}
			loss, s := of(float64(y[i][k]), float64(targets[i][k]))
			sum, slope[i][k] = sum+loss, float32(s/float64(len(y)))
		}
	}
	return sum / float64(len(y)), float64(known) / float64(len(y))
}

func isMissing(target float32) bool { return math.IsNaN(float64(target)) }

// squaredError is meanOver for that loss, without a call for each value.
func squaredError(slope, y, targets []lanes, n int) (loss, weight float64) {
	known := n * len(y)
	for i := range y {
		for k := range n {
			if isMissing(targets[i][k]) {
				slope[i][k], known = 0, known-1
				continue
			}
			miss := y[i][k] - targets[i][k]
			loss += float64(miss) * float64(miss)
			slope[i][k] = 2 * miss / float32(len(y))
		}
	}
	return loss / float64(len(y)), float64(known) / float64(len(y))
}
