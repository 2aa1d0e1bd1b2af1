package pruning

import (
	"errors"
	"fmt"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// This file settles a pruner's budget at the start, and checks it at the end.

var (
	_ train.Pruner  = (*Pruner)(nil)
	_ train.Wrapper = (*Pruner)(nil)
)

// beginOutsideFit is begin for a loop whose steps a pruner does not control.
func (p *Pruner) beginOutsideFit(c *graph.Circuit) error {
	if _, learns := p.Strategy.(Learner); learns {
		return fmt.Errorf("strategy %T takes part in each step: want train.Fit", p.Strategy)
	}
	return p.begin(c)
}

func (p *Pruner) begin(c *graph.Circuit) (err error) {
	edges := c.Spent(p.Budget)
	p.state = prunerState{Budget: edges, Start: edges, Floor: p.floor(), Idle: true}
	if err := p.check(); err != nil {
		return err
	}
	if !p.Budget.IsZero() {
		if p.state.Budget, err = c.Limit(p.Budget); err != nil {
			return err
		}
	}
	own, ok := p.Strategy.(Budgeter)
	switch {
	case ok:
		if edges, err = own.Budget(c); err != nil {
			return fmt.Errorf("strategy %T: %w", p.Strategy, err)
		}
	case p.Block.Keep > 0:
		edges = p.Block.budget(c.Budgeted())
	default:
		return nil
	}
	if !p.Budget.IsZero() && (edges != p.state.Budget || !p.Budget.IsExact()) {
		return fmt.Errorf("the budget is %d %s, want none: strategy %T or its block has its own, of %d",
			p.state.Budget, p.Budget.Unit(), p.Strategy, edges)
	}
	p.state.Budget = edges
	return nil
}

func (p *Pruner) check() error {
	switch {
	case p.Strategy == nil:
		return errors.New("the pruner has no strategy")
	case p.Block != Block{} && TraitsOf(p.Strategy).SingleEdges:
		return fmt.Errorf("the block is %v, want none: strategy %T acts on each edge by itself", p.Block, p.Strategy)
	case p.Block.Keep > 0 && p.Spread != nil:
		return fmt.Errorf("the pattern %v decides each layer's edges, want no spread", p.Block)
	case p.Floor != train.Off:
		return errors.Join(p.Block.check(), check.Probability("the floor", p.Floor))
	}
	return p.Block.check()
}

// CheckBudget implements train.Pruner, once a run has begun. It also tells if the strategy did nothing.
func (p *Pruner) CheckBudget(net *layers.Network) error {
	c := net.Circuit()
	spent, largestBlock := c.Spent(p.Budget), 0
	if p.Block.isWhole() {
		largestBlock = p.Block.size()
	}
	switch {
	case !c.Meets(p.Budget, p.Target()) && (spent > p.Target() || p.Target()-spent >= largestBlock):
		return fmt.Errorf("missed its budget: it left %d %s, and the budget is %d", spent, p.Budget.Unit(), p.Target())
	case p.state.Idle && TraitsOf(p.Strategy).StartsSparse:
		return errors.New("swapped no edge, so the wiring is the one that the run began with")
	case p.state.Idle:
		return errors.New("changed no edge, since the network began at its budget")
	}
	return p.Block.checkKept(c.Budgeted())
}
