package evo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/seed"
)

// selectAndMutate takes the genetic algorithm through a generation.
func (r *run) selectAndMutate(ctx context.Context, number int) (b brood, err error) {
	parents, err := r.parents(number)
	if err != nil {
		return b, err
	}
	next := r.spare
	if next == nil {
		next = make([]Agent, r.config.Population)
	}
	b.trials, b.fitness, err = r.train(ctx, next, number, func(tile int) error { return r.breed(next, parents, number, tile) })
	b.survivors, b.theirFitness = next, b.fitness
	return b, err
}

// parents returns the selection's choice, or nil before the first generation.
func (r *run) parents(number int) (parents []int, err error) {
	if r.agents == nil {
		return nil, nil
	}
	err = check.Safely(func() error {
		parents = r.config.Selection.Select(slices.Clone(r.fitness), seed.Stream(r.config.Seed, "selection", number))
		if n := len(r.agents); len(parents) != n || slices.Min(parents) < 0 || slices.Max(parents) >= n {
			return fmt.Errorf("it chose %d parents, want %d, each from 0 to %d", len(parents), n, n-1)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("selection %T: %w", r.config.Selection, err)
	}
	return parents, nil
}

// breed makes one tile of a generation.
func (r *run) breed(next []Agent, parents []int, number, tile int) error {
	rng, genes := seed.Stream(r.config.Seed, "breeding", number, tile), r.genome().genes
	for k := range tileOf(next, tile) {
		i := tile*kernel.Width + k
		child := &next[i]
		if parents == nil {
			*child = r.founder(rng)
			child.Rate = float32(r.config.Rate)
			r.constrain(child)
			continue
		}
		child.copyFrom(&r.agents[parents[i]])
		for _, m := range r.config.Mutations {
			m.Mutate(child, rng)
			if len(child.Weights) != genes || len(child.Severed) != genes {
				return fmt.Errorf("mutation %T left %d weights, want the %d that it was given", m, len(child.Weights), genes)
			}
		}
		if check.NonFinite([]float32{kernel.Largest(child.Weights), child.Rate, child.Threshold}) >= 0 {
			return errors.New("a mutation made a weight, the rate or the threshold NaN or infinite, want finite numbers")
		}
		r.constrain(child)
	}
	return nil
}
