package main

import (
	"cmp"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/method"
	"github.com/coppice-ml/coppice/pruning"
)

// srigl is the structured RigL of Lasby et al. 2024. All neurons of a layer have one in-degree, and one
// with too few salient edges gives up all of them. Regrow brings the schedule and the sparse start.
type srigl struct {
	pruning.Regrow
	salient float64
}

func newSRigL(s *method.Settings) pruning.Strategy {
	salient := s.Float("salient", 0.3, method.Share(), "the part of the in-degree that must be salient for a neuron to stay")
	return srigl{pruning.Regrow{When: pruning.Annealing(s)}, salient}
}

func (s srigl) Propose(v *pruning.View) (pruning.Plan, error) {
	if v.Step == 0 {
		return s.Regrow.Propose(v)
	}
	share, _ := s.When(v.Clock)
	return v.EditEach(func(l *graph.Layer) (graph.Edit, error) {
		total := v.Number(l, "edges") // as at the start, since the in-degrees are rounded down
		*total = cmp.Or(*total, float32(l.Wiring.Len()))
		ranks, err := v.SwapRanks(l, share)
		if err != nil {
			return graph.Edit{}, err
		}
		salient, alive := make([]float64, l.Wiring.Targets()), []int{}
		for i, isSalient := range graph.Top(slices.Concat(ranks...), l.Wiring.Len()) {
			if isSalient {
				salient[i/l.Wiring.Sources()]++
			}
		}
		least := s.salient * float64(slices.Max(l.Wiring.InDegrees()))
		for target, n := range salient {
			if n >= least || slices.Contains(v.Circuit.Outputs, l.Targets[target]) {
				alive = append(alive, target)
			}
		}
		var edges []graph.Edge
		for _, target := range alive {
			for source, stays := range graph.Top(ranks[target], int(*total)/len(alive)) {
				if stays {
					edges = append(edges, graph.Edge{Source: source, Target: target})
				}
			}
		}
		return l.EditTo(edges), nil
	})
}
