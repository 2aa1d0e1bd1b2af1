package layers

import (
	"cmp"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/kernel"
)

// attachForeignLoss is attachLoss for any loss.
func (s *scope) attachForeignLoss(l Loss, outputs, targets *gorgonia.Node, width int, result *scorer) (*gorgonia.Node, error) {
	s.mixed, s.foreignLoss = true, true
	logits, err := s.temper(l, outputs)
	if err != nil {
		return nil, err
	}
	y, err1 := s.toRows(logits, width)
	want, err2 := s.toRows(targets, width)
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	loss, err := safely(func() (*gorgonia.Node, error) { return l.Apply(y, want) }, nil)
	if err != nil {
		return nil, fmt.Errorf("the loss %s: %w", LossName(l), err)
	}
	return (&op{
		name: "score", scope: s, differentiable: 1,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			mean, err := elementsOf[float32](in[0], 1)
			if err != nil {
				return nil, err
			}
			n := float64(s.samples)
			result.tally = tally{loss: float64(mean[0]) * n, weight: n, samples: n}
			for t := range s.tiles() {
				_, n := s.samplesIn(t)
				result.hits += result.judge(kernel.Tile(tilesOf(in[1]), width, t), kernel.Tile(tilesOf(in[2]), width, t), n)
			}
			return gorgonia.NewF32(mean[0]), nil
		},
		diff: func(_ gorgonia.Nodes, _, grad *gorgonia.Node) (gorgonia.Nodes, error) {
			return gorgonia.Nodes{grad}, nil
		},
	}).apply(loss, outputs, targets)
}

// temper multiplies a node of tiles by the logit factor. So does its gradient.
func (s *scope) temper(l Loss, x *gorgonia.Node) (*gorgonia.Node, error) {
	output, y := newTiles(1, x.Shape()[0])
	return (&op{
		name: "temperature", scope: s, shape: output.Shape(), differentiable: 1,
		do: func(in []gorgonia.Value) (gorgonia.Value, error) {
			copy(y, scaled(tilesOf(in[0]), s.logitFactor(l)))
			return output, nil
		},
		diff: func(_ gorgonia.Nodes, _, grad *gorgonia.Node) (gorgonia.Nodes, error) {
			dx, err := s.temper(l, grad)
			return gorgonia.Nodes{dx}, err
		},
	}).apply(x)
}

// A foreignLoss scores tiles with graphs of its own, one for each number of samples.
type foreignLoss struct {
	Loss
	scope *scope // which gets any error
	runs  map[int]func(y, targets []lanes) (float64, error)
}

func (f *foreignLoss) measure(_, y, targets []lanes, n int) (loss, weight float64) {
	if f.runs[n] == nil {
		f.runs[n] = f.compile(n, len(y))
	}
	loss, err := f.runs[n](y, targets)
	f.scope.err = cmp.Or(f.scope.err, err)
	return loss * float64(n), float64(n)
}

func (f *foreignLoss) compile(n, width int) func(y, targets []lanes) (float64, error) {
	var given [2][]lanes
	s, sum := &scope{threads: 1, owned: true, samples: n}, &scorer{judge: byNothing}
	run, err := compile(func(g *gorgonia.ExprGraph) (gorgonia.Nodes, error) {
		var y, targets *gorgonia.Node
		y, given[0] = s.input(g, "outputs", width)
		targets, given[1] = s.input(g, "targets", width)
		loss, err := s.attachLoss(f.Loss, y, targets, width, sum)
		return gorgonia.Nodes{loss}, err
	}, gorgonia.EvalMode())
	return func(y, targets []lanes) (float64, error) {
		if err != nil {
			return 0, err
		}
		copy(given[0], y)
		copy(given[1], targets)
		err := run()
		return sum.score().Loss, err
	}
}
