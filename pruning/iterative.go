package pruning

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
)

// Iterative is the iterative pruning of Pircher et al. Before each
// epoch, the edges of the largest magnitude are active. The others lie
// dormant with their last weight, and return when they outrank an active one. None returns after the last step,
// since no training would follow.
type Iterative struct{}

// Traits implements [Describer].
func (Iterative) Traits() Traits { return Traits{NoFloor: true} }

// Due implements [Strategy].
func (Iterative) Due(c Clock) bool { return c.Step == 0 || c.BetweenEpochs() && !c.Done() }

// Propose implements [Strategy].
func (Iterative) Propose(v *View) (plan Plan, err error) {
	scores, pools := make([][]float32, len(v.Layers)), make([]pool, len(v.Layers))
	for i, l := range v.Layers {
		scores[i] = magnitudes(slices.Concat(l.Weights, l.DormantWeights))
		for k := len(l.Weights); k < len(scores[i]); k++ {
			scores[i][k] = math.Nextafter32(scores[i][k], -1) // a tie is not enough to return
		}
		pools[i] = present(l).with(l.Dormant)
	}
	active, err := v.top(pools, scores, v.Budget)
	if err != nil {
		return Plan{}, err
	}
	for i, l := range v.Layers {
		edit := graph.Edit{Layer: l.Name, Suspend: marked(l.Wiring, active[i], false)}
		if l.Dormant != nil {
			edit.Add = marked(l.Dormant, active[i][len(l.Weights):], true)
		}
		plan.Edits = append(plan.Edits, edit)
	}
	return plan, v.checkBudget()
}

// Feedback is [Iterative] with masked weights that keep training, as in Lin et al. 2020. A masked edge
// carries no signal, and its weight gathers the updates that a weight of zero gets in its place.
// All edges stay until the end of the run, so it costs as much as training without pruning.
type Feedback struct{}

// Due implements [Strategy].
func (Feedback) Due(c Clock) bool { return c.BetweenEpochs() || c.Done() }

// Observe implements [Observer].
func (Feedback) Observe(o Observation) {
	held := o.Slot("held")
	for k, masked := range o.Slot("masked") {
		moved := masked * o.Updated[k]
		held[k], o.Updated[k] = held[k]+moved, o.Updated[k]-moved
	}
}

// Propose implements [Strategy].
func (Feedback) Propose(v *View) (plan Plan, err error) {
	scores := make([][]float32, len(v.Layers))
	for i, l := range v.Layers {
		for k, held := range v.Slot(l, "held") {
			l.Weights[k] += held
		}
		scores[i] = magnitudes(l.Weights)
		for k, masked := range v.Slot(l, "masked") {
			if masked != 0 && v.Done() { // the network keeps the mask that it has trained with
				scores[i][k] = -1
			}
		}
	}
	active, err := v.Top(scores, v.Budget)
	if err != nil {
		return Plan{}, err
	}
	for i, l := range v.Layers {
		held, masked := v.Slot(l, "held"), v.Slot(l, "masked")
		for k, w := range l.Weights {
			if held[k], masked[k] = 0, 0; !active[i][k] {
				held[k], masked[k], l.Weights[k] = w, 1, 0
			}
		}
		plan.Edits = append(plan.Edits, graph.Edit{Layer: l.Name, Set: l.Weights})
		if v.Done() {
			plan.Edits[i].Remove = marked(l.Wiring, active[i], false)
		}
	}
	return plan, v.checkBudget()
}
