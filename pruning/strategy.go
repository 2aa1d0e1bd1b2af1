// Package pruning removes and regrows edges while a network trains.
//
// A [Strategy] reads a [View] and proposes a [Plan]. A [Pruner] attaches it to
// train.Fit, checks each plan and carries it out. A [Solver] does the same for sparse layers in
// a Gorgonia graph of your own, and [Masks] for its ordinary weight nodes.
//
// Most strategies are a [Prune] or a [Regrow], made of three parts: what is
// scored ([Score]), how the budget is spread (graph.Spread), and when ([Schedule]).
// The built-in ones use nothing that yours cannot.
//
// docs/pruning.md has the rules that every user needs. These are the finer ones.
//
// # Blocks
//
// In a convolution, a tile's sources are input channels at one place of the filter, as NVIDIA's sparse cores want them.
// A tile at the rim of a layer may be smaller.
//
// With a block, set and rigl get a dense model, and cut it down before the first step. A layer that is sparse already
// keeps its gaps within the tiles.
//
// # Pruning after training
//
// The network runs as it does in prediction: without dropout, and with the stored statistics of batch normalization.
//
// The strategy is asked once for all layers, which settles their shares. Each layer is then pruned on what it gets from
// the pruned layers before it.
//
// sparsegpt looks at 4,096 samples, or 128 with positions or tokens. It holds a matrix of a layer's sources by its
// sources, so its time grows with the cube of their number. It differs from the paper in three ways. The layers
// compete, by the share of their sums' mean square that an edge is worth; --spread uniform is the paper's. Each run of
// 128 sources keeps as many edges as score well in it, and not an equal share. And the biases are corrected too, unless
// sparsegpt.bias is false.
package pruning

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Strategy decides which edges go and come.
//
// One with state of its own should keep it in [View.Slot] and [View.Number], or implement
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
	// Spread shares edges among the layers. If it is nil, all compete globally, above each layer's floor.
	Spread graph.Spread
	// Block, unless it is zero, is the form that the edges are to have. [View.Keep] and [View.Top] follow it.
	Block Block
	// Rand depends on the run's seed and the step.
	Rand *rand.Rand

	host       host
	unit       graph.Budget
	batches    map[int]graph.Batch
	state      *prunerState
	floor      float64
	refuseTies bool

	// A view from After has the origins of its edges in the host, and copies of its slots. It does not keep the
	// view that it came from, since a hundred rounds would fill the memory.
	origins []graph.Origins
	slots   map[slotKey][]float32
}

type slotKey struct {
	layer int
	name  string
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
	// isLayerwise says that each layer is to be pruned after those before it.
	isLayerwise() bool
}

// Edges returns the number of edges that Layers have now.
func (v *View) Edges() int {
	return lists.Sum(v.Layers, func(l *graph.Layer) int { return l.Wiring.Len() * v.Cost(l) })
}

// Cost returns what an edge of a layer counts toward the budget: 1, or its multiply-adds.
func (v *View) Cost(l *graph.Layer) int { return v.unit.Cost(l) }

// Gradient returns the gradient of the loss on the coming batch for some edges of
// a layer: l.Wiring, or any others of its shape. Its cost follows those edges.
func (v *View) Gradient(l *graph.Layer, edges *graph.Wiring) ([]float32, error) {
	return v.Batch(0).Gradient(l, edges)
}

// Batch returns the next n training samples, or for 0 the coming batch. No validation or test sample is ever
// among them. In a graph of your own they are the samples that its inputs hold, whatever n is.
func (v *View) Batch(n int) graph.Batch {
	if v.batches[n] == nil {
		if v.batches[n] = v.host.batch(n); v.origins != nil {
			v.batches[n] = v.batches[n].At(v.Circuit)
		}
	}
	return v.batches[n]
}

// After returns the view as it would be after some edits, with its batches, gradients and slots. It changes nothing.
func (v *View) After(edits []graph.Edit) (_ *View, err error) {
	after := *v
	if after.Circuit, after.origins, err = v.Circuit.Edited(edits); err != nil {
		return nil, err
	}
	after.Layers = lists.Map(v.Layers, func(l *graph.Layer) *graph.Layer { return after.Circuit.Layers[v.place(l)] })
	after.batches, after.slots = map[int]graph.Batch{}, map[slotKey][]float32{}
	for key, values := range v.slots {
		after.slots[key] = moved(values, after.origins[key.layer])
	}
	for i, earlier := range v.origins {
		after.origins[i] = earlier.Then(after.origins[i])
	}
	return &after, nil
}

// Slot returns a named number for each edge of a layer, for the strategy to
// write to. It follows its edge, and is zero for a new one.
func (v *View) Slot(l *graph.Layer, name string) []float32 {
	key := slotKey{v.place(l), strategySlot + name}
	if v.origins == nil {
		return v.host.slot(key.layer, key.name)
	}
	if v.slots[key] == nil {
		v.slots[key] = moved(v.host.slot(key.layer, key.name), v.origins[key.layer])
	}
	return v.slots[key]
}

// moved returns a copy of a value for each edge, in the order after some edits.
func moved(values []float32, origins graph.Origins) []float32 {
	if origins == nil {
		return slices.Clone(values)
	}
	return origins.Move(values)
}

// Number returns a named number of a layer, for the strategy to write to. It is zero at first, and part of a checkpoint.
func (v *View) Number(l *graph.Layer, name string) *float32 {
	return &numberIn(v.state.numbersOf(l.Name), name)[0]
}

const strategySlot = "strategy-"

func (v *View) place(l *graph.Layer) int {
	return slices.IndexFunc(v.Circuit.Layers, func(other *graph.Layer) bool { return other.Name == l.Name })
}

// EditEach returns the plan with an edit for each of Layers that is not frozen.
func (v *View) EditEach(edit func(l *graph.Layer) (graph.Edit, error)) (plan Plan, err error) {
	for _, l := range lists.Filter(v.Layers, func(l *graph.Layer) bool { return !l.Frozen }) {
		own, err := edit(l)
		if err != nil {
			return Plan{}, err
		}
		plan.Edits = append(plan.Edits, own)
	}
	return plan, nil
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
	return scores, v.checkScores(lists.Map(v.Layers, present), scores)
}

// checkBudget is for the strategies that cannot add to the number of edges.
func (v *View) checkBudget() error {
	if v.Budget > v.Start && v.unit.IsExact() {
		return fmt.Errorf("the budget is %d edges, want at most the %d that the network has", v.Budget, v.Start)
	}
	return nil
}

// ErrNoData is what a batch answers where a network is pruned without data.
var ErrNoData = errors.New("there is no data to examine, so the strategy needs training")
