package pruning

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// A Pruner carries out a strategy's plans. It is a train.Callback, for one run at a time.
type Pruner struct {
	Strategy Strategy
	// Budget is what the strategy ends at or keeps to. By default it is what a
	// [Budgeter] says, or else the number of edges that the network starts with.
	Budget graph.Budget
	// Spread shares the budget among the layers. By default all edges compete.
	Spread graph.Spread
	// Floor keeps that competition from starving a layer: each keeps at least this part of the edges that
	// graph.ErdosRenyi would give it. It is [DefaultFloor] by default, and may be train.Off.
	Floor float64
	// Block, unless it is zero, is the form that the edges are to have.
	Block Block
	// AllowDisconnected lets a plan cut every path from an input to an output,
	// which otherwise is a [*graph.DisconnectedError].
	AllowDisconnected bool
	// RefuseTies makes it an error if all scores of a layer are equal, which mostly shows a fault in a strategy.
	RefuseTies bool

	state   prunerState
	before  [][]float32                     // the weights before the step, for an Observer
	buffers map[string]map[string][]float32 // of a Learner's masks, by layer
}

// DefaultFloor is that of a [Pruner], unless its strategy has the trait NoFloor.
const DefaultFloor = 0.5

// prunerState is what a checkpoint keeps of a Pruner.
type prunerState struct {
	Budget      int     `json:"budget"`
	Start       int     `json:"start"`
	Next        int     `json:"next"` // the step after the last plan
	HasSnapshot bool    `json:"has_snapshot"`
	Strategy    []byte  `json:"strategy,omitempty"`
	Floor       float64 `json:"floor,omitempty"`
	// Idle says that the strategy has not yet changed an edge, other than to give a sparse start its budget.
	Idle    bool                            `json:"idle,omitempty"`
	Numbers map[string]map[string][]float32 `json:"numbers,omitempty"`
	// Learned counts a Learner's steps. Learning says that those go on, and Masked that the network has its weights.
	Learned  int  `json:"learned,omitempty"`
	Learning bool `json:"learning,omitempty"`
	Masked   bool `json:"masked,omitempty"`
}

// To returns a pruner that takes a network to a budget.
func To(budget graph.Budget, strategy Strategy) *Pruner {
	return &Pruner{Strategy: strategy, Budget: budget}
}

// On implements train.Callback. Plans are carried out just before a step, so an
// epoch is validated as it was trained, and once more after the last step.
func (p *Pruner) On(event train.Event, s *train.State) error {
	switch event {
	case train.Start:
		s.SettlesAt = unsettled
		return p.begin(s.Net.Circuit())
	case train.BeforeStep:
		defer p.remember(s.Net)
		return p.actIn(s)
	case train.AfterStep:
		if err := p.observe(s.Net); err != nil || s.Step%s.StepsPerEpoch != 0 {
			return err
		}
		if clockOf(s).Done() {
			return p.actIn(s)
		}
		return p.mask(s)
	case train.End:
		return p.mask(s)
	}
	return nil
}

func clockOf(s *train.State) Clock { return Clock{s.Step, s.Steps(), s.StepsPerEpoch} }

// unsettled is the step at which a network has its final size, while it has more edges.
const unsettled = math.MaxInt

// actIn lets the strategy act in a run of train.Fit.
func (p *Pruner) actIn(s *train.State) error {
	if err := p.prepareStep(s); err != nil {
		return err
	}
	h := &layerHost{model: s.Net, examine: s.Examine, onRestart: s.RestartOptimizer}
	acted, err := p.act(h, clockOf(s), func() *rand.Rand { return s.Rand("pruning") })
	switch {
	case !acted:
	case s.Net.Circuit().Spent(p.Budget) <= p.state.Budget:
		s.SettlesAt = min(s.SettlesAt, s.Step+1)
	case !TraitsOf(p.Strategy).Drifts:
		s.SettlesAt = unsettled
	}
	return err
}

// remember notes the weights before a step, if the strategy is to observe it.
func (p *Pruner) remember(m model) {
	if _, ok := p.Strategy.(Observer); !ok {
		return
	}
	synapses := m.Synapses()
	if len(p.before) != len(synapses) {
		p.before = make([][]float32, len(synapses))
	}
	for i, s := range synapses {
		p.before[i] = append(p.before[i][:0], s.Weights().Values()...)
	}
}

func (p *Pruner) observe(m model) error {
	if _, ok := p.Strategy.(Observer); !ok {
		return nil
	}
	for i, s := range m.Synapses() {
		if w := s.Weights(); !s.Auxiliary() && w.Grad() != nil {
			if err := p.show(Observation{s.Name(), p.before[i], w.Grad(), w.Values(), w.Slot}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Pruner) show(o Observation) error {
	slot := o.Slot
	o.Slot = func(name string) []float32 { return slot(strategySlot + name) }
	err := check.Safely(func() error {
		p.Strategy.(Observer).Observe(o)
		return nil
	})
	if err != nil {
		return fmt.Errorf("strategy %T: %w", p.Strategy, err)
	}
	return nil
}

// PruneNow prunes a network to the budget at once, without data or training.
func (p *Pruner) PruneNow(net *layers.Network, randomSeed uint64) error {
	_, err := p.pruneWithoutData(net, Clock{StepsPerEpoch: 1}, seed.Stream(randomSeed, "pruning"))
	return err
}

// PruneAt lets the strategy act without data in a loop of your own, such as evolution. Call it for each
// step from 0 to the last. It reports whether the plan asks for the search to start anew.
func (p *Pruner) PruneAt(net *layers.Network, clock Clock, randomSeed uint64) (restart bool, err error) {
	return p.pruneWithoutData(net, clock, seed.Stream(randomSeed, "pruning", clock.Step))
}

func (p *Pruner) pruneWithoutData(net *layers.Network, clock Clock, rng *rand.Rand) (restart bool, err error) {
	if clock.Step == 0 {
		if err := p.beginOutsideFit(net.Circuit()); err != nil {
			return false, err
		}
	}
	h := &layerHost{model: net, examine: func(int) graph.Batch { return graph.NoBatch{Err: ErrNoData} }, onRestart: func(int) { restart = true }}
	_, err = p.act(h, clock, func() *rand.Rand { return rng })
	return restart, err
}

// act asks the strategy, and carries out at most one plan for each step.
func (p *Pruner) act(s host, clock Clock, rng func() *rand.Rand) (acted bool, err error) {
	if clock.Step < p.state.Next {
		return false, nil
	}
	var plan Plan
	err = check.Safely(func() (err error) {
		acted = p.Strategy.Due(clock)
		if acted {
			plan, err = p.propose(p.view(s, clock, rng()))
		}
		return err
	})
	if err == nil && acted {
		err = p.carryOut(s, plan, clock)
	}
	if err != nil {
		return false, fmt.Errorf("strategy %T: %w", p.Strategy, err)
	}
	if acted {
		p.state.Next = clock.Step + 1
	}
	return acted, nil
}

func (p *Pruner) propose(v *View) (Plan, error) {
	if v.host.isLayerwise() || TraitsOf(p.Strategy).Layerwise {
		return layerByLayer(p.Strategy, v)
	}
	return p.Strategy.Propose(v)
}

// floor returns the one that applies.
func (p *Pruner) floor() float64 {
	if t := TraitsOf(p.Strategy); p.Floor == 0 && !t.NoFloor && !t.OwnSpread {
		return DefaultFloor
	}
	return max(p.Floor, 0)
}

func (p *Pruner) view(s host, clock Clock, rng *rand.Rand) *View {
	c := s.circuit().Clone()
	return &View{
		Clock: clock, Circuit: c, Layers: c.Budgeted(), Budget: p.state.Budget, Start: p.state.Start,
		Spread: p.Spread, Rand: rng, host: s, unit: p.Budget, batches: map[int]graph.Batch{}, refuseTies: p.RefuseTies,
		state: &p.state, floor: p.state.Floor, Block: p.Block,
	}
}

func (p *Pruner) carryOut(s host, plan Plan, clock Clock) error {
	if err := cmp.Or(checkFrozen(s.circuit(), plan.Edits), p.checkBlocks(s.circuit(), plan.Edits)); err != nil {
		return err
	}
	var present, before [][]float32
	if plan.Rewind {
		if !p.state.HasSnapshot {
			return errors.New("the plan rewinds, but no earlier one took a snapshot")
		}
		var snapshots [][]float32
		present, snapshots = s.values()
		before = lists.Map(present, slices.Clone)
		copyEach(present, snapshots)
	}
	if err := s.rewire(plan.Edits, p.AllowDisconnected); err != nil {
		copyEach(present, before)
		return err
	}
	rewires := func(e graph.Edit) bool { return len(e.Remove)+len(e.Suspend)+len(e.Add) > 0 }
	if slices.ContainsFunc(plan.Edits, rewires) && (clock.Step > 0 || !TraitsOf(p.Strategy).StartsSparse) {
		p.state.Idle = false
	}
	if plan.Snapshot {
		present, snapshots := s.values()
		copyEach(snapshots, present)
		p.state.HasSnapshot = true
	}
	if plan.Restart > 0 {
		s.restart(plan.Restart)
	}
	return nil
}

func (p *Pruner) checkBlocks(c *graph.Circuit, edits []graph.Edit) error {
	if !p.Block.isWhole() {
		return nil
	}
	after, _, err := c.Edited(edits)
	for i := 0; err == nil && i < len(c.Layers); i++ {
		if !c.Layers[i].Auxiliary {
			err = p.Block.checkEdit(c.Layers[i], after.Layers[i])
		}
	}
	return err
}

// checkFrozen refuses new edges and new weights in a frozen layer. Dormant edges may return.
func checkFrozen(c *graph.Circuit, edits []graph.Edit) error {
	for _, edit := range edits {
		i, err := c.Find(edit.Layer)
		if err != nil {
			return err
		}
		l := c.Layers[i]
		isNew := func(e graph.Edge) bool {
			if l.Dormant == nil || edit.Weights != nil {
				return true
			}
			_, dormant := l.Dormant.Find(e)
			return !dormant
		}
		if l.Frozen && (edit.Set != nil || edit.Bias != nil) {
			return fmt.Errorf("the plan sets the weights of layer %q, which is frozen: want a layer that trains", l.Name)
		}
		if l.Frozen && slices.ContainsFunc(edit.Add, isNew) {
			return fmt.Errorf("the plan adds edges to layer %q, which is frozen: want it to skip a layer that is Frozen", l.Name)
		}
	}
	return nil
}

// Target returns the budget as a number of edges or multiply-adds, once a run has begun.
func (p *Pruner) Target() int { return p.state.Budget }

func copyEach(to, from [][]float32) {
	for i := range from {
		copy(to[i], from[i])
	}
}

// MarshalBinary returns the state of the pruner and its strategy, for a checkpoint.
func (p *Pruner) MarshalBinary() (_ []byte, err error) {
	state := p.state
	if m, ok := p.Strategy.(encoding.BinaryMarshaler); ok {
		if state.Strategy, err = m.MarshalBinary(); err != nil {
			return nil, err
		}
	}
	return json.Marshal(savedPruner{p.Budget.String(), fmt.Sprintf("%T", p.Strategy), state})
}

// UnmarshalBinary takes the state from a checkpoint.
func (p *Pruner) UnmarshalBinary(content []byte) error {
	var saved savedPruner
	if err := json.Unmarshal(content, &saved); err != nil {
		return err
	}
	if saved.Asked != p.Budget.String() {
		return fmt.Errorf("the budget is %v, want %s as in the run that wrote it", p.Budget, saved.Asked)
	}
	if kind := fmt.Sprintf("%T", p.Strategy); cmp.Or(saved.Kind, kind) != kind {
		return fmt.Errorf("the strategy is a %s, want a %s as in the run that wrote it", kind, saved.Kind)
	}
	p.state = saved.prunerState
	if u, ok := p.Strategy.(encoding.BinaryUnmarshaler); ok {
		return u.UnmarshalBinary(saved.Strategy)
	}
	return nil
}

type savedPruner struct {
	Asked string `json:"asked"`          // the budget, as it was given
	Kind  string `json:"kind,omitempty"` // the strategy's type; empty in version 1
	prunerState
}
