package layers

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// A Loss measures how far outputs are from their targets. Yours can be any Gorgonia expression.
type Loss interface {
	// Apply returns the mean loss of the samples as a scalar node. Outputs and targets are float32
	// matrices with a row for each sample, and labels come as one-hot rows. The outputs have not passed the Head.
	Apply(outputs, targets *gorgonia.Node) (*gorgonia.Node, error)
	// Head says what the outputs mean, and so what Predict does with them.
	Head() Head
}

func checkLoss(l Loss, outputs int) error {
	if l == nil || !slices.Contains([]Head{Softmax, Logistic, Identity}, l.Head()) {
		return fmt.Errorf("the loss is %#v, want one such as layers.CrossEntropy, whose head is Softmax, Logistic or Identity", l)
	}
	if own, ok := l.(interface{ check(outputs int) error }); ok {
		return own.check(outputs)
	}
	return nil
}

// applyLoss adds a loss of this package to a user's graph.
func applyLoss(l Loss, outputs, targets *gorgonia.Node) (*gorgonia.Node, error) {
	s, err := newScope(outputs, anyWidth, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", LossName(l), err)
	}
	width := outputs.Shape()[1]
	switch err = checkLoss(l, width); {
	case err != nil:
	case targets == nil:
		err = errors.New("the targets node is nil")
	case targets.Dtype() == tensor.Int && targets.Shape().TotalSize() == s.samples:
		targets, err = s.oneHot(targets, width)
	case targets.Dtype() == tensor.Float32 && targets.Dims() == 2 && targets.Shape().Eq(outputs.Shape()):
		targets, err = s.toTiles(targets, width)
	default:
		err = fmt.Errorf("the targets are %v of shape %v, want float32 of shape %v or %d int labels",
			targets.Dtype(), targets.Shape(), outputs.Shape(), s.samples)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", LossName(l), err)
	}
	if outputs, err = s.toTiles(outputs, width); err != nil {
		return nil, err
	}
	return s.attachLoss(l, outputs, targets, width, &scorer{judge: byNothing})
}

// oneHot turns a node of labels into tiles.
func (s *scope) oneHot(labels *gorgonia.Node, classes int) (*gorgonia.Node, error) {
	output, y := newTiles(s.tiles(), classes)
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

// A scorer gets the tally of each run of a loss.
type scorer struct {
	judge judge
	tally
}

// logitFactor returns what the outputs are multiplied by before a loss: 1, unless a batch is tempered.
func (s *scope) logitFactor(l Loss) float32 {
	if s.temperature == 0 || l.Head() == Identity {
		return 1
	}
	return float32(1 / s.temperature)
}

// scaled returns a multiple of some tiles, which for 1 are those themselves.
func scaled(x []lanes, factor float32) []lanes {
	if factor == 1 {
		return x
	}
	return kernel.AsLanes(lists.Map(kernel.Floats(x), func(v float32) float32 { return factor * v }))
}

// attachLoss returns the loss of two nodes of tiles.
func (s *scope) attachLoss(l Loss, outputs, targets *gorgonia.Node, width int, result *scorer) (*gorgonia.Node, error) {
	tiled, name, tiles := inTiles(l), LossName(l), s.tiles()
	if tiled == nil {
		return s.attachForeignLoss(l, outputs, targets, width, result)
	}
	logitFactor := func() float32 {
		if s.foreignLoss { // which has tempered them, and has this loss inside
			return 1
		}
		return s.logitFactor(l)
	}
	frameWidth := width
	if s.everyStep {
		width *= s.longest
	}
	slope, sums := make([]lanes, tiles*width), make([]tally, tiles)
	return (&op{
		name: name, scope: s, differentiable: 1,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			y, want := scaled(tilesOf(in[0]), logitFactor()), tilesOf(in[1])
			tiled := tiled
			if s.examining && s.deviations != nil {
				tiled = standardizedLoss{tiled, s.deviations}
			}
			parallel.For(s.threads, tiles, func(t int) {
				own := func(batch []lanes) []lanes { return kernel.Tile(batch, width, t) }
				sums[t] = s.measureTile(tiled, result.judge, own(slope), own(y), own(want), t, frameWidth)
			})
			result.tally = total(sums)
			return gorgonia.NewF32(float32(result.score().Loss)), nil
		},
		diff: func(_ gorgonia.Nodes, loss, grad *gorgonia.Node) (gorgonia.Nodes, error) {
			output, dy := newTiles(tiles, width)
			node, err := (&op{name: name + " gradient", scope: s, shape: output.Shape(), do: func(in []gorgonia.Value) (gorgonia.Value, error) {
				upstream, err := elementsOf[float32](in[0], 1)
				if err != nil {
					return nil, err
				}
				factor := upstream[0] / float32(result.weight) * logitFactor()
				k := []kernel.Factors{{Scale: factor, Floor: kernel.NoFloor}}
				s.eachTile(dy, width, func(t int, c parallel.Cut) {
					kernel.Scale(parallel.Slice(kernel.Tile(dy, width, t), c), parallel.Slice(kernel.Tile(slope, width, t), c), k)
				})
				return output, nil
			}}).apply(grad, loss)
			return gorgonia.Nodes{node}, err
		},
	}).apply(outputs, targets)
}
