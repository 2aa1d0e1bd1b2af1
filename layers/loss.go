package layers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers/internal/tape"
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
	s, err := tape.ScopeFor(outputs, tape.AnyWidth, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", LossName(l), err)
	}
	width := outputs.Shape()[1]
	switch err = checkLoss(l, width); {
	case err != nil:
	case targets == nil:
		err = errors.New("the targets node is nil")
	case targets.Dtype() == tensor.Int && targets.Shape().TotalSize() == s.Samples:
		targets, err = oneHot(s, targets, width)
	case targets.Dtype() == tensor.Float32 && targets.Dims() == 2 && targets.Shape().Eq(outputs.Shape()):
		targets, err = s.ToTiles(targets, width)
	default:
		err = fmt.Errorf("the targets are %v of shape %v, want float32 of shape %v or %d int labels",
			targets.Dtype(), targets.Shape(), outputs.Shape(), s.Samples)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", LossName(l), err)
	}
	if outputs, err = s.ToTiles(outputs, width); err != nil {
		return nil, err
	}
	return attachLoss(s, l, outputs, targets, &scorer{judge: byNothing, width: width, frames: 1})
}

// oneHot turns a node of labels into tiles.
func oneHot(s *tape.Scope, labels *gorgonia.Node, classes int) (*gorgonia.Node, error) {
	output, y := s.NewTiles(classes)
	return (&tape.Op{Name: "labels", Scope: s, Shape: output.Shape(), Compute: func(in []gorgonia.Value) (gorgonia.Value, error) {
		labels, err := tape.ElementsOf[int](in[0], s.Samples)
		clear(y)
		for i, label := range labels {
			if label < 0 || label >= classes {
				return nil, fmt.Errorf("sample %d has label %d, want 0 to %d", i, label, classes-1)
			}
			kernel.Tile(y, classes, i/kernel.Width)[label][i%kernel.Width] = 1
		}
		return output, err
	}}).Apply(labels)
}

// logitFactor returns what the outputs are multiplied by before a loss: 1, unless a batch is tempered.
func logitFactor(s *tape.Scope, l Loss) float32 {
	if s.Temperature == 0 || l.Head() == Identity {
		return 1
	}
	return float32(1 / s.Temperature)
}

// scaled returns a multiple of some tiles, which for 1 are those themselves.
func scaled(x []lanes, factor float32) []lanes {
	if factor == 1 {
		return x
	}
	return kernel.AsLanes(lists.Map(kernel.Floats(x), func(v float32) float32 { return factor * v }))
}

// attachLoss returns the loss of two nodes of tiles.
func attachLoss(s *tape.Scope, l Loss, outputs, targets *gorgonia.Node, result *scorer) (*gorgonia.Node, error) {
	if inTiles(l) == nil {
		return attachForeignLoss(s, l, outputs, targets, result)
	}
	o := &lossOp{loss: l, scope: s, result: result, width: result.frames * result.width, tallies: make([]tally, s.Tiles())}
	o.slope = make([]lanes, len(o.tallies)*o.width)
	return (&tape.Op{Name: LossName(l), Scope: s, Differentiable: 1, Compute: o.compute, Diff: o.diff}).Apply(outputs, targets)
}

// A lossOp is one use of a loss of this package in a Gorgonia graph.
type lossOp struct {
	loss    Loss
	scope   *tape.Scope
	result  *scorer
	width   int     // of a tile
	slope   []lanes // of the sum of the losses
	tallies []tally // of each tile
}

func (o *lossOp) logitFactor() float32 {
	if o.scope.Tempered { // by a loss from another package, which has this one inside
		return 1
	}
	return logitFactor(o.scope, o.loss)
}

func (o *lossOp) compute(in []gorgonia.Value) (gorgonia.Value, error) {
	y, want, tiled := scaled(tape.TilesOf(in[0]), o.logitFactor()), tape.TilesOf(in[1]), inTiles(o.loss)
	if o.scope.Examining && o.result.deviations != nil {
		tiled = standardizedLoss{tiled, o.result.deviations}
	}
	parallel.For(o.scope.Threads, len(o.tallies), func(t int) {
		own := func(batch []lanes) []lanes { return kernel.Tile(batch, o.width, t) }
		o.tallies[t] = o.result.measureTile(&o.scope.Run, tiled, own(o.slope), own(y), own(want), t)
		if o.result.taught != nil {
			o.distill(y, want, t)
		}
	})
	o.result.tally = total(o.tallies)
	return gorgonia.NewF32(float32(o.result.score().Loss)), nil
}

func (o *lossOp) diff(in gorgonia.Nodes, loss, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	dy := make([]lanes, len(o.slope))
	output := tensor.New(tensor.WithShape(in[0].Shape()...), tensor.WithBacking(kernel.Floats(dy)))
	compute := func(in []gorgonia.Value) (gorgonia.Value, error) {
		upstream, err := tape.ElementsOf[float32](in[0], 1)
		if err != nil {
			return nil, err
		}
		o.gradient(dy, upstream[0]/float32(cmp.Or(o.result.divisor, o.result.weight, 1))*o.logitFactor())
		return output, nil
	}
	node, err := (&tape.Op{Name: LossName(o.loss) + " gradient", Scope: o.scope, Shape: output.Shape(), Compute: compute}).Apply(grad, loss)
	return gorgonia.Nodes{node}, err
}

// gradient sets dy to a multiple of the slope. A standardized loss also divides by each target's variance. It does so
// in two steps, since the variance itself may overflow.
func (o *lossOp) gradient(dy []lanes, factor float32) {
	k := []kernel.Factors{{Scale: factor, Floor: kernel.NoFloor}}
	parallel.ForCuts(o.scope.Threads, len(o.tallies), o.width*kernel.Width, func(t int, c parallel.Cut) {
		kernel.Scale(parallel.Slice(kernel.Tile(dy, o.width, t), c), parallel.Slice(kernel.Tile(o.slope, o.width, t), c), k)
	})
	if o.result.deviations == nil {
		return
	}
	k = lists.Map(o.result.deviations, func(deviation float32) kernel.Factors {
		return kernel.Factors{Scale: kernel.Reciprocal(deviation), Floor: kernel.NoFloor}
	})
	for frame := range slices.Chunk(dy, len(k)) {
		kernel.Scale(frame, frame, k)
		kernel.Scale(frame, frame, k)
	}
}
