package pruning

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/method"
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
	When  Schedule // by default 30% of the edges after each epoch but the last; see [Every]
	// Compete, if not nil, rates present edges as Grow rates absent ones. A dropped
	// edge then competes with those, and if it wins keeps its weight and moments.
	Compete func(v *View, l *graph.Layer) ([]float32, error)
}

// SET returns the sparse evolutionary training of Mocanu et al. 2018.
func SET() Regrow { return Regrow{} }

func newSET(s *method.Settings) Regrow {
	share := s.Float("share", 0.3, method.Share(), "the share of the edges that is swapped")
	every := s.Int("every", 0, method.AtLeast(0), "the steps between swaps; 0 is an epoch, or a quarter of a shorter run")
	return Regrow{When: Every(share, every)}
}

// RigL returns the method of Evci et al. 2020: growth by gradient, at first of 30%
// of the edges, every 100 steps for three quarters of the run. A short run swaps more often.
func RigL() Regrow { return newRigL(nil) }

func newRigL(s *method.Settings) Regrow {
	return Regrow{Grow: ByGradient, When: Annealing(s), Compete: func(v *View, l *graph.Layer) ([]float32, error) {
		gradient, err := v.Gradient(l, l.Wiring)
		return magnitudes(gradient), err
	}}
}

// Annealing asks for the settings of the schedule [Annealed], which by default is that of [RigL].
func Annealing(s *method.Settings) Schedule {
	return Annealed(
		s.Float("share", 0.3, method.Share(), "the share of the edges that is swapped at first"),
		s.Int("every", 0, method.AtLeast(0), "the steps between swaps; 0 is 100, or fewer for ten swaps in a short run"),
		s.Float("until", 0.75, method.Share(), "the share of the run after which swapping ends"))
}

func (r Regrow) amount(c Clock) (share float64, due bool) {
	if r.When == nil {
		return newSET(nil).When(c)
	}
	return r.When(c)
}

// Traits implements [Describer].
func (Regrow) Traits() Traits { return Traits{StartsSparse: true, NeedsTraining: true} }

// Due implements [Strategy].
func (r Regrow) Due(c Clock) bool {
	_, due := r.amount(c)
	return c.Step == 0 || due && !c.Done() // new edges need training
}

// Propose implements [Strategy].
func (r Regrow) Propose(v *View) (Plan, error) {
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
	return v.EditEach(func(l *graph.Layer) (graph.Edit, error) {
		return r.swap(v, l, scores[slices.Index(v.Layers, l)], int(math.Round(share*float64(l.Wiring.Len()))))
	})
}

// swap returns the edit that drops up to n edges of a layer, and grows as many.
func (r Regrow) swap(v *View, l *graph.Layer, scores []float32, n int) (graph.Edit, error) {
	if v.Block != (Block{}) {
		return r.swapInBlocks(v.alone(), l, scores, n)
	}
	grown, merits, err := r.Grow.best(v, l, min(n, l.Wiring.Possible()-l.Wiring.Len()))
	if err != nil || len(grown) == 0 {
		return graph.Edit{Layer: l.Name}, err
	}
	if r.Compete == nil {
		return graph.Edit{Layer: l.Name, Remove: marked(l.Wiring, graph.Top(scores, len(scores)-len(grown)), false), Add: grown}, nil
	}
	own, err := r.merits(v, l)
	if err != nil {
		return graph.Edit{}, err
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

// SwapRanks rates all possible edges of a layer as [RigL] does when it swaps a share of them, with a row for each target.
// The edges that stay come first, by the magnitude of their weights, and then all others by that of their gradients.
func (v *View) SwapRanks(l *graph.Layer, share float64) ([][]float32, error) {
	dense, err := l.Dense()
	if err != nil {
		return nil, err
	}
	ranks, err := v.Gradient(l, dense.Wiring)
	if err != nil {
		return nil, err
	}
	for i, gradient := range ranks {
		ranks[i] = -1 / abs(gradient) // which is below any magnitude
	}
	stays := graph.Top(magnitudes(l.Weights), int(math.Round((1-share)*float64(l.Wiring.Len()))))
	for i, e := range l.Wiring.All() {
		if stays[i] {
			ranks[e.Target*l.Wiring.Sources()+e.Source] = abs(l.Weights[i])
		}
	}
	return slices.Collect(slices.Chunk(ranks, l.Wiring.Sources())), nil
}

// merits returns those with which a layer's edges compete once they are dropped.
func (r Regrow) merits(v *View, l *graph.Layer) ([]float32, error) {
	if r.Compete == nil {
		return slices.Repeat([]float32{-math.MaxFloat32}, l.Wiring.Len()), nil
	}
	own, err := r.Compete(v, l)
	if err == nil && (len(own) != l.Wiring.Len() || check.NonFinite(own) >= 0) {
		err = fmt.Errorf("layer %q: Compete gave %d scores, want a finite one for each of the %d edges", l.Name, len(own), l.Wiring.Len())
	}
	return own, err
}

// swapInBlocks is swap under a block, which chooses among the edges that stay and all others.
func (r Regrow) swapInBlocks(v *View, l *graph.Layer, scores []float32, n int) (graph.Edit, error) {
	absent := l.Wiring.Possible() - l.Wiring.Len()
	if absent == 0 {
		return graph.Edit{Layer: l.Name}, nil
	}
	candidates, merits, err1 := r.Grow.rate(v, l, absent)
	own, err2 := r.merits(v, l)
	kept, err3 := v.top([]pool{present(l)}, [][]float32{scores}, len(scores)-min(n, absent))
	if err := cmp.Or(err1, err2, err3); err != nil {
		return graph.Edit{}, err
	}
	if v.Block.Keep > 0 { // under which all present edges are as safe
		kept[0] = graph.Top(scores, len(scores)-n)
	}
	chosen, err := v.top([]pool{present(l).with(candidates)}, [][]float32{append(favored(own, kept[0]), merits...)}, len(scores))
	if err != nil {
		return graph.Edit{}, err
	}
	return graph.Edit{Layer: l.Name, Remove: marked(l.Wiring, chosen[0], false), Add: marked(candidates, chosen[0][len(scores):], true)}, nil
}

// rate calls the growth, and checks what it gives.
func (grow Growth) rate(v *View, l *graph.Layer, n int) (*graph.Wiring, []float32, error) {
	if grow == nil {
		grow = Anywhere
	}
	candidates, scores, err := grow(v, l, n)
	if err == nil && (len(scores) != candidates.Len() || check.NonFinite(scores) >= 0) {
		err = fmt.Errorf("layer %q: growth gave %d scores, want a finite one for each of the %d candidates",
			l.Name, len(scores), candidates.Len())
	}
	return candidates, scores, err
}

// best returns up to n edges to grow, and their scores.
func (grow Growth) best(v *View, l *graph.Layer, n int) ([]graph.Edge, []float32, error) {
	if n == 0 || l.Wiring.Len() == l.Wiring.Possible() {
		return nil, nil, nil
	}
	candidates, scores, err := grow.rate(v, l, n)
	if err != nil {
		return nil, nil, err
	}
	edges := marked(candidates, graph.Top(scores, n), true)
	return edges, lists.Map(edges, func(e graph.Edge) float32 {
		i, _ := candidates.Find(e)
		return scores[i]
	}), nil
}
