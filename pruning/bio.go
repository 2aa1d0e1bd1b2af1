package pruning

import (
	"cmp"
	"errors"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Bio is the bio pruning of Pircher et al. It starts with the edges of the largest
// magnitude, as many as the budget says, leaving out weights of zero.
//
// Up to that many edges are strong and never removed; any further ones are weak.
// After each epoch, weak edges turn strong by magnitude while there is room, a
// Poisson number of the smallest weak ones go, and a Poisson number of absent
// edges grow, by gradient. So the number of edges drifts above the budget.
type Bio struct {
	// Mean is that of both Poisson distributions, 20 by default.
	Mean float64
}

const bioMean = 20

// Traits implements [Describer].
func (Bio) Traits() Traits {
	return Traits{NeedsTraining: true, NoFloor: true, Drifts: true, SingleEdges: true}
}

// Due implements [Strategy].
func (Bio) Due(c Clock) bool { return c.BetweenEpochs() }

// Propose implements [Strategy].
func (b Bio) Propose(v *View) (Plan, error) {
	if err := check.NotNegative("the mean of bio pruning", b.Mean); err != nil {
		return Plan{}, err
	}
	if v.Step == 0 {
		return b.start(v)
	}
	type edge struct {
		layer, number int
		graph.Edge
		score float32
	}
	descending := func(a, b edge) int { return cmp.Compare(b.score, a.score) }
	var weak, grown []edge
	poisson := distuv.Poisson{Lambda: cmp.Or(b.Mean, bioMean), Src: v.Rand}
	going, growing := int(poisson.Rand()), int(poisson.Rand())
	plan := Plan{Edits: make([]graph.Edit, len(v.Layers))}
	for i, l := range v.Layers {
		plan.Edits[i].Layer = l.Name
		strong := v.Slot(l, "strong")
		for k, e := range l.Wiring.All() {
			if strong[k] == 0 {
				weak = append(weak, edge{i, k, e, abs(l.Weights[k])})
			}
		}
		if l.Frozen { // it has no gradient, and a new edge would stay at zero
			continue
		}
		edges, scores, err := Growth(ByGradient).best(v, l, growing)
		if err != nil {
			return Plan{}, err
		}
		for k, e := range edges {
			grown = append(grown, edge{layer: i, Edge: e, score: scores[k]})
		}
	}
	slices.SortStableFunc(weak, descending)
	slices.SortStableFunc(grown, descending)
	cost := func(e edge) int { return v.Cost(v.Layers[e.layer]) }
	for room := v.Budget - v.Edges() + lists.Sum(weak, cost); len(weak) > 0 && cost(weak[0]) <= room; weak = weak[1:] {
		room -= cost(weak[0])
		v.Slot(v.Layers[weak[0].layer], "strong")[weak[0].number] = 1
	}
	for _, e := range weak[max(0, len(weak)-going):] {
		plan.Edits[e.layer].Remove = append(plan.Edits[e.layer].Remove, e.Edge)
	}
	for _, e := range grown[:min(len(grown), growing)] {
		plan.Edits[e.layer].Add = append(plan.Edits[e.layer].Add, e.Edge)
	}
	return plan, nil
}

func (Bio) start(v *View) (Plan, error) {
	scores, err := Magnitude(v)
	nonzero := 0
	for i, l := range v.Layers {
		strong := v.Slot(l, "strong")
		for k, s := range scores[i] {
			strong[k] = 1
			if s > 0 {
				nonzero += v.Cost(l)
			}
		}
	}
	plan, keepErr := v.Keep(scores, min(v.Budget, nonzero))
	return plan, errors.Join(err, keepErr)
}
