package evo

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
)

// This file lets a pruning strategy work between generations. It sees a network of its own, which has the
// edges that it has left and the weights of the best agent. All agents then lack the edges which that one lacks.

// generationsPerEpoch is for the strategies that act after each epoch.
const generationsPerEpoch = 10

func (r *run) clock(generation int) pruning.Clock {
	return pruning.Clock{Step: generation, Steps: r.config.Generations, StepsPerEpoch: generationsPerEpoch}
}

// unpruned returns a network with all edges.
func (r *run) unpruned() (*layers.Network, error) {
	founder := r.founder(seed.Stream(r.config.Seed, "center"))
	if _, isBare := r.anatomy.(*bare); isBare { // whose network would lack the edges of weight zero
		for i, w := range founder.Weights {
			founder.Weights[i] = cmp.Or(w, math.SmallestNonzeroFloat32)
		}
	}
	return r.network(&founder)
}

// checkPruner goes through the whole schedule on the starting weights, so that a strategy which cannot work here fails at once.
func (r *run) checkPruner() (err error) {
	p := *r.config.Pruner
	if pruning.UsesEachStep(p.Strategy) {
		return fmt.Errorf("strategy %T follows the gradient, which evolution lacks: want one that goes by the weights", p.Strategy)
	}
	net, err := r.unpruned()
	if err != nil {
		return err
	}
	if l := net.Recurrent(); l != nil && l.Dynamics().Shared {
		return errors.New("the network shares its parameters, so its weights tell a strategy nothing: want severance")
	}
	if own, ok := p.Strategy.(interface {
		encoding.BinaryMarshaler
		encoding.BinaryUnmarshaler
	}); ok {
		state, stateErr := own.MarshalBinary()
		defer func() { err = errors.Join(err, stateErr, own.UnmarshalBinary(state)) }()
	}
	p.AllowDisconnected = true
	for generation := 0; generation <= r.config.Generations; generation++ {
		if _, err := p.PruneAt(net, r.clock(generation), r.config.Seed); err != nil {
			return err
		}
	}
	return r.eachEdge(net, func(int, *float32) {})
}

// eachEdge visits the weights of a network that has some of the genome's edges. It passes over edges into neurons that take none.
func (r *run) eachEdge(net *layers.Network, visit func(gene int, weight *float32)) error {
	first := 0
	for l, s := range budgeted(net) {
		all := r.genome().wirings[l]
		start, _ := all.Rows()
		for i, e := range s.Wiring().All() {
			if place, ok := all.Find(e); ok {
				visit(first+place, &s.Weights().Values()[i])
			} else if start[e.Target] < start[e.Target+1] {
				return fmt.Errorf("the strategy grows the edge %v in layer %q, want only edges that the agents start with", e, s.Name())
			}
		}
		first += all.Len()
	}
	return nil
}

// prune lets the strategy act after a generation, or for 0 before the first.
func (r *run) prune(generation int) error {
	if r.config.Pruner == nil {
		return nil
	}
	shown := make([]float32, r.genome().genes)
	if r.agents != nil {
		r.best().express(shown)
	}
	err := r.eachEdge(r.thin, func(gene int, weight *float32) {
		if r.agents == nil {
			shown[gene] = *weight
		}
		*weight = shown[gene]
	})
	if err != nil {
		return err
	}
	restart, err := r.config.Pruner.PruneAt(r.thin, r.clock(generation), r.config.Seed)
	if err != nil {
		return err
	}
	if restart && r.search != nil {
		r.search = &es.State{Mean: r.search.Mean}
	}
	err = r.eachEdge(r.thin, func(gene int, weight *float32) {
		if _, returns := slices.BinarySearch(r.pruned, gene); returns || *weight != shown[gene] {
			r.setGene(gene, *weight)
		}
	})
	return errors.Join(err, r.followPruning())
}

// setGene gives all agents an edge with a weight.
func (r *run) setGene(gene int, weight float32) {
	for _, a := range r.agents {
		a.Weights[gene], a.Severed[gene] = weight, false
	}
	if i, evolves := slices.BinarySearch(r.evolving, gene); evolves && r.search != nil {
		r.search.Mean[i] = float64(weight)
	}
}

// followPruning severs in all agents the edges that the strategy's network lacks.
func (r *run) followPruning() error {
	lacks := slices.Repeat([]bool{true}, r.edges())
	err := r.eachEdge(r.thin, func(gene int, _ *float32) { lacks[gene] = false })
	r.pruned = lists.Marked(lacks)
	for i := range r.agents {
		r.constrain(&r.agents[i])
	}
	return err
}

// constrain takes back what may not happen to an agent, such as the return of a pruned edge.
func (r *run) constrain(a *Agent) {
	r.genome().constrain(a)
	for _, gene := range r.pruned {
		a.Severed[gene] = true
	}
}
