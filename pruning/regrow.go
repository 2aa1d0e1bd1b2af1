package pruning

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Growth returns at least n of a layer's absent edges, or all there are, with a
// score for each. The highest are grown.
type Growth func(v *View, l *graph.Layer, n int) (candidates *graph.Wiring, scores []float32, err error)

// Anywhere is the [Growth] of random edges.
func Anywhere(v *View, l *graph.Layer, n int) (*graph.Wiring, []float32, error) {
	candidates := l.Wiring.Absent(n, v.Rand)
	return candidates, make([]float32, candidates.Len()), nil
}

// probed is the number of absent edges that ByGradient is always ready to look at.
const probed = 1 << 21

// ByGradient is the [Growth] of the edges whose gradient is largest in magnitude.
// If over two million are absent, it looks at a random sample: that many, or
// four times n.
func ByGradient(v *View, l *graph.Layer, n int) (*graph.Wiring, []float32, error) {
	candidates := l.Wiring.Absent(max(probed, 4*n), v.Rand)
	gradient, err := v.Gradient(l, candidates)
	return candidates, magnitudes(gradient), err
}

// Regrow is the [Strategy] that keeps a network sparse from its first step, and
// now and then swaps each layer's lowest edges for as many new ones, at weight zero.
// It leaves frozen layers alone, since a new edge there would stay at zero.
//
// Build the network at its budget. If it has more edges, they are first pruned by score.
type Regrow struct {
	Score Score    // Magnitude by default
	Grow  Growth   // Anywhere by default
	When  Schedule // by default 30% of the edges after each epoch but the last
	// Compete, if not nil, rates present edges as Grow rates absent ones. A dropped
	// edge then competes with those, and if it wins keeps its weight and moments.
	Compete func(v *View, l *graph.Layer) ([]float32, error)
}

// SET returns the sparse evolutionary training of Mocanu et al. 2018.
func SET() Regrow { return Regrow{} }

// RigL returns the method of Evci et al. 2020: growth by gradient, at first of 30%
// of the edges, every 100 steps for three quarters of the run.
func RigL() Regrow {
	return Regrow{Grow: ByGradient, When: Annealed(0.3, 100, 0.75), Compete: func(v *View, l *graph.Layer) ([]float32, error) {
		gradient, err := v.Gradient(l, l.Wiring)
		return magnitudes(gradient), err
	}}
}

func (r Regrow) amount(c Clock) (share float64, due bool) {
	if r.When == nil {
		return EachEpoch(0.3)(c)
	}
	return r.When(c)
}

// Due implements [Strategy].
func (r Regrow) Due(c Clock) bool {
	_, due := r.amount(c)
	return c.Step == 0 || due && !c.Done() // new edges need training
}

// Propose implements [Strategy].
func (r Regrow) Propose(v *View) (plan Plan, err error) {
	if !slices.ContainsFunc(v.Layers, func(l *graph.Layer) bool { return !l.Frozen }) {
		return Plan{}, errors.New("the weights of all layers are frozen, so new edges would stay at zero: want a layer that trains")
	}
	if v.Step == 0 {
		return Prune{Score: r.Score, When: At(0)}.Propose(v)
	}
	share, _ := r.amount(v.Clock)
	if err := check.Probability("the share of edges to swap", share); err != nil {
		return Plan{}, err
	}
	scores, err := v.score(r.Score)
	if err != nil {
		return Plan{}, err
	}
	for i, l := range v.Layers {
		if l.Frozen {
			continue
		}
		edit, err := r.swap(v, l, scores[i], int(math.Round(share*float64(l.Wiring.Len()))))
		if err != nil {
			return Plan{}, err
		}
		plan.Edits = append(plan.Edits, edit)
	}
	return plan, nil
}

// swap returns the edit that drops up to n edges of a layer, and grows as many.
func (r Regrow) swap(v *View, l *graph.Layer, scores []float32, n int) (graph.Edit, error) {
	grown, merits, err := r.Grow.best(v, l, min(n, l.Wiring.Possible()-l.Wiring.Len()))
	if err != nil || len(grown) == 0 {
		return graph.Edit{Layer: l.Name}, err
	}
	if r.Compete == nil {
		return graph.Edit{Layer: l.Name, Remove: marked(l.Wiring, graph.Top(scores, len(scores)-len(grown)), false), Add: grown}, nil
	}
	own, err := r.Compete(v, l)
	if err != nil {
		return graph.Edit{}, err
	}
	if len(own) != len(scores) || check.NonFinite(own) >= 0 {
		return graph.Edit{}, fmt.Errorf("layer %q: Compete gave %d scores, want a finite one for each of the %d edges", l.Name, len(own), len(scores))
	}
	kept := graph.Top(scores, len(scores)-n)
	dropped := slices.DeleteFunc(lists.Indices(len(kept)), func(i int) bool { return kept[i] })
	won := graph.Top(append(lists.Pick(own, dropped), merits...), n)
	for k, i := range dropped {
		kept[i] = won[k]
	}
	edit := graph.Edit{Layer: l.Name, Remove: marked(l.Wiring, kept, false)}
	for k, e := range grown {
		if won[n+k] {
			edit.Add = append(edit.Add, e)
		}
	}
	return edit, nil
}

// best returns up to n edges to grow, and their scores.
func (grow Growth) best(v *View, l *graph.Layer, n int) ([]graph.Edge, []float32, error) {
	if n == 0 || l.Wiring.Len() == l.Wiring.Possible() {
		return nil, nil, nil
	}
	if grow == nil {
		grow = Anywhere
	}
	candidates, scores, err := grow(v, l, n)
	if err != nil {
		return nil, nil, err
	}
	if len(scores) != candidates.Len() || check.NonFinite(scores) >= 0 {
		return nil, nil, fmt.Errorf("layer %q: growth gave %d scores, want a finite one for each of the %d candidates",
			l.Name, len(scores), candidates.Len())
	}
	edges := marked(candidates, graph.Top(scores, n), true)
	return edges, lists.Map(edges, func(e graph.Edge) float32 {
		i, _ := candidates.Find(e)
		return scores[i]
	}), nil
}
