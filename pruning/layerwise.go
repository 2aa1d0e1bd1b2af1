package pruning

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// layerByLayer asks a strategy for each layer in turn, on a network in which those before it are pruned.
// Its plan for the whole network only decides how many edges each layer keeps.
func layerByLayer(s Strategy, v *View) (Plan, error) {
	whole, err := s.Propose(v)
	if err != nil || len(v.batches) == 0 || len(v.Layers) == 1 { // without data, the layers do not depend on each other
		return whole, err
	}
	pruned, _, err := v.Circuit.Edited(whole.Edits)
	if err != nil {
		return Plan{}, err
	}
	sofar := Plan{}
	for i, l := range v.Layers {
		left := pruned.Budgeted()[i].Wiring.Len()
		if left >= l.Wiring.Len() {
			sofar.Edits = append(sofar.Edits, lists.Filter(whole.Edits, func(e graph.Edit) bool { return e.Layer == l.Name })...)
			continue
		}
		trial, err := v.After(sofar.Edits)
		if err != nil {
			return Plan{}, err
		}
		trial = trial.alone()
		trial.Layers, trial.Start, trial.Budget = trial.Layers[i:i+1], l.Wiring.Len(), left
		plan, err := s.Propose(trial)
		if err != nil {
			return Plan{}, err
		}
		if slices.ContainsFunc(plan.Edits, func(e graph.Edit) bool { return e.Layer != l.Name }) {
			return Plan{}, fmt.Errorf("the view has only layer %q, and the plan edits others: want it to go by View.Layers", l.Name)
		}
		sofar.Edits = append(sofar.Edits, plan.Edits...)
	}
	return sofar, nil
}
