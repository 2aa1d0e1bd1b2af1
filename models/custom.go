package models

import (
	"fmt"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Builder returns the layers of a model of your own, for the config's Inputs and Outputs and with its Seed.
// It gives them all the edges that they may have: the budget, the scaling and the initializer are seen to.
type Builder func(c Config) ([]layers.Layer, error)

// Custom returns the model of a builder. Like an MLP, it gets a random wiring of the size of its budget.
func Custom(name string, build Builder) Model {
	return Model{Name: name, FeedForward: true, Custom: true, build: func(c Config) (*layers.Network, error) {
		c.Inputs, c.Outputs = c.inputs(), c.outputs()
		if c.Dropout == AutoDropout {
			c.Dropout = 0
		}
		ch := chain{Config: c, foreign: true, thins: c.startsSparse()}
		ch.err = check.Safely(func() (err error) {
			ch.layers, err = build(c)
			return err
		})
		return ch.network(name)
	}}
}

func (c Config) startsSparse() bool { return !c.Budget.IsZero() && !c.ToBePruned }

// thinning is the initializer that only draws wirings, of the size of the budget.
type thinning struct {
	spread graph.Spread
	budget graph.Budget
}

func (t thinning) Init(c *graph.Circuit, _ int, rng *rand.Rand) error {
	if t.spread == nil {
		t.spread = graph.ErdosRenyi
	}
	all := c.Budgeted()
	limit, _ := c.Limit(t.budget) // which Initialize has checked
	counts, err := t.spread.Share(t.budget, limit, all, lists.Map(all, func(l *graph.Layer) int { return l.Wiring.Len() }))
	if err != nil {
		return err
	}
	for i, l := range all {
		if l.Wiring.Len() == l.Wiring.Possible() {
			l.Wiring, err = graph.Balanced(l.Wiring.Sources(), l.Wiring.Targets(), counts[i], rng)
		} else { // a wiring that the builder chose
			kept := lists.Pick(l.Wiring.Edges(), graph.Sample(l.Wiring.Len(), counts[i], rng))
			l.Wiring, err = graph.NewWiring(l.Wiring.Sources(), l.Wiring.Targets(), kept)
		}
		if l.Weights = make([]float32, counts[i]); err != nil {
			return fmt.Errorf("layer %q: %w", l.Name, err)
		}
	}
	return nil
}
