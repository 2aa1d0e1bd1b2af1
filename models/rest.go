package models

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// RectifiedRest is the resting potential of leaky ReLU cells that keep their signs, as in Lappalainen et al. 2024.
// From 0, a cell that is only inhibited would never fire, and nothing behind it would learn.
const RectifiedRest = 0.5

// setRest makes the resting potentials a layer's biases. Neurons that share one get the mean of theirs.
func (r Recurrence) setRest(l *layers.Recurrent) error {
	rest, neurons, d := r.Rest, l.Wiring().Targets(), l.Dynamics()
	if rest == nil && r.KeepSigns && d.Cell == layers.Leaky && l.Activation() == layers.ReLU {
		rest = []float64{RectifiedRest}
	}
	switch len(rest) {
	case 0:
		return nil
	case 1:
		rest = slices.Repeat(rest, neurons)
	case neurons:
	default:
		return fmt.Errorf("there are %d resting potentials, want one for all, or one for each of the %d neurons", len(rest), neurons)
	}
	owner, owners := lists.Indices(neurons), neurons
	if d.Shared {
		owner, owners = graph.Numbered(l.Neurons().Groups)
	}
	sums, counts := make([]float64, owners), make([]float64, owners)
	for n, potential := range rest {
		sums[owner[n]] += potential
		counts[owner[n]]++
	}
	bias := lists.Filter(l.Params(), func(p *layers.Param) bool { return p.Role() == layers.Bias })[0]
	for i := range sums {
		bias.Values()[i] = float32(sums[i] / counts[i])
	}
	return nil
}
