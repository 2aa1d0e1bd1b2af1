// Package pruning removes and regrows edges while a network trains.
//
// A [Strategy] reads a [View] and proposes a [Plan]. A [Pruner] attaches it to
// train.Fit, checks each plan and carries it out. A [Solver] does the same for sparse layers in
// a Gorgonia graph of your own, and [Masks] for its ordinary weight nodes.
//
// Most strategies are a [Prune] or a [Regrow], made of three parts: what is
// scored ([Score]), how the budget is spread (graph.Spread), and when ([Schedule]).
// The built-in ones use nothing that yours cannot.
package pruning

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Strategy decides which edges go and come.
//
// One with state of its own should keep it in [View.Slot], or implement
// encoding.BinaryMarshaler and BinaryUnmarshaler. Either is part of a checkpoint.
type Strategy interface {
	// Due is asked before each step and after the last one.
	Due(c Clock) bool
	// Propose is called when Due says so. An error, a panic or a plan that cannot
	// be carried out stops the run, and leaves the network as it was.
	Propose(v *View) (Plan, error)
}

// A Budgeter is a [Strategy] that decides by itself how many edges a network is to end with.
type Budgeter interface {
	// Budget is asked once, before any pruning.
	Budget(c *graph.Circuit) (edges int, err error)
}

// An Observer is a [Strategy] that sees the gradient of each training step, at no further cost.
type Observer interface {
	// Observe is called after each step, for each of the budgeted layers that is not frozen.
	Observe(o Observation)
}

// An Observation is one layer at one training step. Only its slots and Updated may be changed.
type Observation struct {
	Layer string
	// Weights are those before the update, and Gradient is theirs.
	Weights, Gradient []float32
	// Updated are the weights after the update, which the next step will use.
	Updated []float32
	// Slot is as [View.Slot].
	Slot func(name string) []float32
}

// A Plan is what a strategy proposes. It is carried out in the order of its fields.
type Plan struct {
	// Rewind sets all weights and biases back to the last snapshot. An edge that
	// was added since becomes zero.
	Rewind bool
	// Edits has at most one edit for each layer.
	Edits []graph.Edit
	// Snapshot keeps a copy of all weights and biases.
	Snapshot bool
	// Restart, unless it is 0, clears the optimizer's moments and starts its rate
	// schedule anew, over that many steps.
	Restart int
}

// A View is a network at one moment of training. Its weights are copies.
type View struct {
	Clock
	// Circuit is the whole network. Layers are those that the budget covers.
	Circuit *graph.Circuit
	Layers  []*graph.Layer
	// Budget is the number of edges that Layers are to end with, and Start the
	// number that they had before any pruning. Under a budget of multiply-adds, these
	// two, [View.Edges] and [View.Keep] count each edge by its [View.Cost].
	Budget, Start int
	// Spread shares edges among the layers. If it is nil, all compete globally.
	Spread graph.Spread
	// Rand depends on the run's seed and the step.
	Rand *rand.Rand

	host       host
	unit       graph.Budget
	batches    map[int]graph.Batch
	tentative  bool // Circuit has edits that the network has not
	refuseTies bool
}

// A host is what a pruner works on: layers, or masked nodes.
type host interface {
	circuit() *graph.Circuit
	slot(layer int, name string) []float32
	batch(samples int) graph.Batch
	// values returns all weights and biases, and their snapshots.
	values() (present, snapshots [][]float32)
	rewire(edits []graph.Edit, allowDisconnected bool) error
	restart(steps int)
}

// Edges returns the number of edges that Layers have now.
func (v *View) Edges() int { return v.Circuit.Spent(v.unit) }

// Cost returns what an edge of a layer counts toward the budget: 1, or its multiply-adds.
func (v *View) Cost(l *graph.Layer) int { return v.unit.Cost(l) }

// edgeCounts returns the number of edges that each of Layers has now.
func (v *View) edgeCounts() []int {
	return lists.Map(v.Layers, func(l *graph.Layer) int { return l.Wiring.Len() })
}

// Gradient returns the gradient of the loss on the coming batch for some edges of
// a layer: l.Wiring, or any others of its shape. Its cost follows those edges.
func (v *View) Gradient(l *graph.Layer, edges *graph.Wiring) ([]float32, error) {
	return v.Batch(0).Gradient(l, edges)
}

// Batch returns the next n training samples, or for 0 the coming batch. No validation or test sample is ever
// among them. In a graph of your own they are the samples that its inputs hold, whatever n is.
func (v *View) Batch(n int) graph.Batch {
	if v.batches[n] == nil {
		if v.batches[n] = v.host.batch(n); v.tentative {
			v.batches[n] = v.batches[n].At(v.Circuit)
		}
	}
	return v.batches[n]
}

// After returns the view as it would be after some edits, with its batches and gradients. It changes nothing.
func (v *View) After(edits []graph.Edit) (_ *View, err error) {
	after := *v
	if after.Circuit, _, err = v.Circuit.Edited(edits); err != nil {
		return nil, err
	}
	after.Layers, after.batches, after.tentative = after.Circuit.Budgeted(), map[int]graph.Batch{}, true
	return &after, nil
}

// Slot returns a named number for each edge of a layer, for the strategy to
// write to. It follows its edge, and is zero for a new one.
func (v *View) Slot(l *graph.Layer, name string) []float32 {
	return v.host.slot(v.place(l), strategySlot+name)
}

const strategySlot = "strategy-"

func (v *View) place(l *graph.Layer) int {
	return slices.IndexFunc(v.Circuit.Layers, func(other *graph.Layer) bool { return other.Name == l.Name })
}

// Keep returns the plan that leaves n edges, or all if there are fewer: those
// with the highest scores, in each layer's share if there is a Spread.
func (v *View) Keep(scores [][]float32, n int) (Plan, error) {
	kept, err := v.top(scores, n, v.edgeCounts())
	if err != nil {
		return Plan{}, err
	}
	var plan Plan
	for i, l := range v.Layers {
		plan.Edits = append(plan.Edits, graph.Edit{Layer: l.Name, Remove: marked(l.Wiring, kept[i], false)})
	}
	return plan, nil
}

// top marks the n highest scores, of which each layer must have the given number.
func (v *View) top(scores [][]float32, n int, counts []int) ([][]bool, error) {
	if err := v.checkScores(scores, counts); err != nil {
		return nil, err
	}
	if v.Spread == nil {
		return v.topOfAll(slices.Concat(scores...), n, counts), nil
	}
	chosen := make([][]bool, len(scores))
	shares, err := v.Spread.Share(v.unit, n, v.Layers, counts)
	for i, share := range shares {
		chosen[i] = graph.Top(scores[i], share)
	}
	return chosen, err
}

// topOfAll marks the highest scores of all layers, as many as cost at most n.
func (v *View) topOfAll(scores []float32, n int, counts []int) (chosen [][]bool) {
	choose := func(edges int) (cost int) {
		all := graph.Top(scores, edges)
		chosen = make([][]bool, len(counts))
		for i, count := range counts {
			chosen[i], all = all[:count], all[count:]
			cost += v.Cost(v.Layers[i]) * len(lists.Filter(chosen[i], func(kept bool) bool { return kept }))
		}
		return cost
	}
	if choose(n) > n {
		choose(sort.Search(min(n, len(scores)), func(edges int) bool { return choose(edges+1) > n }))
	}
	return chosen
}

func (v *View) checkScores(scores [][]float32, counts []int) error {
	if len(scores) != len(counts) {
		return fmt.Errorf("there are scores for %d layers, want %d", len(scores), len(counts))
	}
	for i, l := range v.Layers {
		if len(scores[i]) != counts[i] {
			return fmt.Errorf("layer %q has %d scores, want one for each of its %d edges", l.Name, len(scores[i]), counts[i])
		}
		if slices.ContainsFunc(scores[i], func(s float32) bool { return math.IsNaN(float64(s)) }) {
			return fmt.Errorf("layer %q has a score of NaN, want numbers", l.Name)
		}
		if v.refuseTies && len(scores[i]) > 1 && slices.Min(scores[i]) == slices.Max(scores[i]) {
			return fmt.Errorf("all %d scores of layer %q are %v, so only their order would choose: want scores that differ",
				len(scores[i]), l.Name, scores[i][0])
		}
	}
	return nil
}

// score returns the checked scores of the present edges, by default their magnitudes.
func (v *View) score(score Score) ([][]float32, error) {
	if score == nil {
		score = Magnitude
	}
	scores, err := score(v)
	if err != nil {
		return nil, err
	}
	return scores, v.checkScores(scores, v.edgeCounts())
}

// checkBudget is for the strategies that cannot add to the number of edges.
func (v *View) checkBudget() error {
	if v.Budget > v.Start && v.unit.IsExact() {
		return fmt.Errorf("the budget is %d edges, want at most the %d that the network has", v.Budget, v.Start)
	}
	return nil
}

// marked returns the edges whose mark is as wanted.
func marked(w *graph.Wiring, marks []bool, want bool) (edges []graph.Edge) {
	for i, e := range w.All() {
		if marks[i] == want {
			edges = append(edges, e)
		}
	}
	return edges
}

var errNoData = errors.New("there is no data to examine, so the strategy needs training")
