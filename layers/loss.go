package layers

import (
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// A Loss measures how far outputs are from their targets.
type Loss string

const (
	// CrossEntropy is softmax and cross-entropy in one step, which is stable for
	// any finite logits. It is the mean over the samples.
	CrossEntropy Loss = "cross-entropy"
	// SquaredError is the mean squared error, over all outputs of all samples.
	SquaredError Loss = "squared-error"
)

func (l Loss) check() error {
	if l != CrossEntropy && l != SquaredError {
		return fmt.Errorf("the loss is %q, want %s or %s", string(l), CrossEntropy, SquaredError)
	}
	return nil
}

// A Score is the mean loss on some samples, and the share of them whose largest
// output is at their label. Without labels, that share is 0.
type Score struct {
	Loss     float64 `json:"loss"`
	Accuracy float64 `json:"accuracy"`
}

// on returns the score as it is meant for a set.
func (s Score) on(set *datasets.Set) Score {
	if set.Label(0) < 0 {
		s.Accuracy = 0
	}
	return s
}

// total adds up, in order, the sums that measure returned.
func total(sums []Score, samples int) (mean Score) {
	for _, s := range sums {
		mean.Loss += s.Loss
		mean.Accuracy += s.Accuracy
	}
	return Score{mean.Loss / float64(samples), mean.Accuracy / float64(samples)}
}

// Apply adds the loss to a graph, as a scalar node. Outputs is a float32 matrix
// with a row for each sample. Targets is another of that shape or an int vector
// of labels; no gradient flows into it.
func (l Loss) Apply(outputs, targets *gorgonia.Node) (*gorgonia.Node, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	s, err := newScope(outputs, anyWidth, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l, err)
	}
	width := outputs.Shape()[1]
	switch {
	case targets == nil:
		err = fmt.Errorf("%s: the targets node is nil", l)
	case targets.Dtype() == tensor.Int && targets.Shape().TotalSize() == s.samples:
		targets, err = s.oneHot(targets, width)
	case targets.Dtype() == tensor.Float32 && targets.Dims() == 2 && targets.Shape().Eq(outputs.Shape()):
		targets, err = s.toTiles(targets, width)
	default:
		err = fmt.Errorf("%s: the targets are %v of shape %v, want float32 of shape %v or %d int labels",
			l, targets.Dtype(), targets.Shape(), outputs.Shape(), s.samples)
	}
	if err != nil {
		return nil, err
	}
	if outputs, err = s.toTiles(outputs, width); err != nil {
		return nil, err
	}
	return l.attach(s, outputs, targets, width, new(Score))
}

// oneHot turns a node of labels into tiles.
func (s *scope) oneHot(labels *gorgonia.Node, classes int) (*gorgonia.Node, error) {
	output, y := newTiles(kernel.Tiles(s.samples), classes)
	return (&op{name: "labels", scope: s, shape: output.Shape(), do: func(in []gorgonia.Value) (gorgonia.Value, error) {
		labels, err := elementsOf[int](in[0], s.samples)
		clear(y)
		for i, label := range labels {
			if label < 0 || label >= classes {
				return nil, fmt.Errorf("sample %d has label %d, want 0 to %d", i, label, classes-1)
			}
			kernel.Tile(y, classes, i/kernel.Width)[label][i%kernel.Width] = 1
		}
		return output, err
	}}).apply(labels)
}

// attach returns the loss of two nodes of tiles. Each run also sets *score.
func (l Loss) attach(s *scope, outputs, targets *gorgonia.Node, width int, score *Score) (*gorgonia.Node, error) {
	tiles := kernel.Tiles(s.samples)
	slope, sums := make([]lanes, tiles*width), make([]Score, tiles)
	return (&op{
		name: string(l), scope: s, differentiable: 1,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			y, want := tilesOf(in[0]), tilesOf(in[1])
			parallel.For(s.threads, tiles, func(t int) {
				_, n := s.samplesIn(t)
				sums[t] = l.measure(kernel.Tile(slope, width, t), kernel.Tile(y, width, t), kernel.Tile(want, width, t), n)
			})
			*score = total(sums, s.samples)
			return gorgonia.NewF32(float32(score.Loss)), nil
		},
		diff: func(_ gorgonia.Nodes, loss, grad *gorgonia.Node) (gorgonia.Nodes, error) {
			output, dy := newTiles(tiles, width)
			node, err := (&op{name: string(l) + " gradient", scope: s, shape: output.Shape(), do: func(in []gorgonia.Value) (gorgonia.Value, error) {
				upstream, err := elementsOf[float32](in[0], 1)
				if err != nil {
					return nil, err
				}
				factor := upstream[0] / float32(s.samples)
				parallel.For(s.threads, tiles, func(t int) {
					dy := kernel.Floats(kernel.Tile(dy, width, t))
					for i, v := range kernel.Floats(kernel.Tile(slope, width, t)) {
						dy[i] = factor * v
					}
				})
				return output, nil
			}}).apply(grad, loss)
			return gorgonia.Nodes{node}, err
		},
	}).apply(outputs, targets)
}

// measure returns the sums of loss and of hits over the first n samples of a
// tile. It sets slope to the gradient of that loss, and to zero for the padding.
func (l Loss) measure(slope, y, targets []lanes, n int) (sum Score) {
	top, best := largest(y)
	if l == CrossEntropy {
		sum.Loss = crossEntropy(slope, y, targets, &top, n)
	} else {
		sum.Loss = squaredError(slope, y, targets, n)
	}
	for i := range slope {
		clear(slope[i][n:])
	}
	wanted, _ := largest(targets)
	for k := range n {
		if targets[best[k]][k] == wanted[k] {
			sum.Accuracy++
		}
	}
	return sum
}

// largest returns each sample's largest value, and the first neuron that has it.
func largest(y []lanes) (top lanes, neuron [kernel.Width]int32) {
	top = y[0]
	for i := range y {
		for k, v := range &y[i] {
			top[k] = max(top[k], v)
		}
	}
	for i := int32(len(y) - 1); i >= 0; i-- {
		for k, v := range &y[i] {
			at := neuron[k]
			if v == top[k] { // compiles to a conditional move
				at = i
			}
			neuron[k] = at
		}
	}
	return top, neuron
}

// exponentials sets e to exp(y - top), which cannot overflow, and returns each sample's sum.
func exponentials(e, y []lanes, top *lanes) (sums lanes) {
	for i := range y {
		for k, v := range &y[i] {
			e[i][k] = v - top[k]
		}
	}
	kernel.Exp(e)
	for i := range e {
		for k, v := range &e[i] {
			sums[k] += v
		}
	}
	return sums
}

func crossEntropy(slope, y, targets []lanes, top *lanes, n int) (loss float64) {
	sums := exponentials(slope, y, top)
	var mass, gaps lanes // mass is 1 for one-hot or normalized targets
	for i := range y {
		for k, t := range &targets[i] {
			mass[k] += t
			gaps[k] += t * (top[k] - y[i][k])
		}
	}
	for k := range n {
		loss += float64(gaps[k]) + float64(mass[k])*math.Log(float64(sums[k]))
		mass[k] /= sums[k]
	}
	for i := range slope {
		for k, t := range &targets[i] {
			slope[i][k] = slope[i][k]*mass[k] - t
		}
	}
	return loss
}

func squaredError(slope, y, targets []lanes, n int) (loss float64) {
	for i := range y {
		for k := range n {
			miss := y[i][k] - targets[i][k]
			loss += float64(miss) * float64(miss)
			slope[i][k] = 2 * miss / float32(len(y))
		}
	}
	return loss / float64(len(y))
}
