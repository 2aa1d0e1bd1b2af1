package pruning

import (
	"fmt"

	"github.com/coppice-ml/coppice/graph"
)

// Movement is the movement pruning of Sanh et al. 2020. An edge's score is the sum of -weight × gradient over
// all steps so far, which is high if training moves the weight away from zero. An edge that has gone does not return.
type Movement struct {
	When Schedule // as in Prune
}

// Observe implements [Observer].
func (Movement) Observe(o Observation) {
	scores := o.Slot("movement")
	for i, g := range o.Gradient {
		scores[i] -= o.Weights[i] * g
	}
}

// Traits implements [Describer].
func (Movement) Traits() Traits { return Traits{NeedsBudget: true} }

// Due implements [Strategy].
func (m Movement) Due(c Clock) bool { return Prune{When: m.When}.Due(c) }

// Propose implements [Strategy].
func (m Movement) Propose(v *View) (Plan, error) {
	return Prune{When: m.When, Score: EachLayer(func(v *View, l *graph.Layer) ([]float32, error) {
		if v.Step == 0 || l.Frozen {
			return nil, fmt.Errorf("layer %q has not been trained, so its weights have not moved: want training before pruning", l.Name)
		}
		return v.Slot(l, "movement"), nil
	})}.Propose(v)
}
