package layers

import (
	"fmt"

	"github.com/coppice-ml/coppice/internal/cell"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
)

const maxWidth = kernel.MaxWidth

const laneBytes = 4 * kernel.Width

// checkWidths refuses a network that could not even predict.
func (n *Network) checkWidths() error {
	var values float64
	for _, l := range n.steps {
		if min(l.Inputs(), l.Outputs()) < 1 || max(l.Inputs(), l.Outputs()) > maxWidth {
			return fmt.Errorf("layer %q takes %d values and gives %d, want 1 to %d of each", l.Name(), l.Inputs(), l.Outputs(), maxWidth)
		}
		values += float64(l.Outputs())
	}
	return memory.Check("the network", values*laneBytes)
}

// checkMemory refuses to train a network that cannot fit.
func (n *Network) checkMemory(batch int, f feed) error {
	body := n.bodyFor(f)
	edges, values := lists.Sum(n.synapses, func(s *Synapses) int { return s.wiring.Len() }), float64(body.Inputs()+2*n.Outputs())
	copies := 3.0 // a result, and its gradient before and after the activation
	if _, ok := asPiped(n.body); ok {
		copies = 1 // gradients share their memory, and some results too
	}
	frames, after := framesOf(n.series, f.longest)
	if n.series != nil {
		copies = 3
	}
	for _, l := range stepsOf(body) {
		r, _ := l.Layer.(*Recurrent)
		switch {
		case r == nil:
		case r == n.series || r.hasCellParams():
			steps, width := frames*r.dynamics.Steps, (&cell.Matrix{Neurons: r.wiring.Targets(), Inputs: r.dynamics.InputNeurons}).Width()
			values, frames = values+float64(width)*float64(segmentFor(steps, width)+steps/segmentFor(steps, width)+3), after
		default:
			values += float64(r.wiring.Targets()) * float64(r.dynamics.Steps+5)
		}
		values += copies * float64(l.Outputs()) * float64(frames)
	}
	return memory.Check(fmt.Sprintf("training %d edges in batches of %d", edges, batch),
		float64(edges)*memory.TrainedEdge+values*laneBytes*float64(kernel.Tiles(batch)))
}
