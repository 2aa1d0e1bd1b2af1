package evo_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/cartpole"
	"github.com/coppice-ml/coppice/evo/es"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestAStalledSearchBeginsAnewAndResumesAlike(t *testing.T) {
	env := steady(1)
	c := evo.Config{Method: es.PGPE{}, Network: controller(env), Normalize: true, Generations: 120, Population: 4}
	want := Must(evo.Evolve(t.Context(), env, c))
	if !slices.Equal(want.Restarts, []int{50, 100}) {
		t.Errorf("the search began anew after %v, want after each 50 generations without progress", want.Restarts)
	}
	c.Checkpoint, c.Resume = filepath.Join(t.TempDir(), "checkpoint"), true
	var got evo.Result
	for _, c.Generations = range []int{50, 73, 120} {
		got = Must(evo.Evolve(t.Context(), env, c))
	}
	if !same(got, want) || !slices.Equal(got.Restarts, want.Restarts) {
		t.Errorf("in three parts, the search began anew after %v and ends otherwise", got.Restarts)
	}
}

func TestARunNeverEndsBelowItsStart(t *testing.T) {
	env := cartpole.Environment{}
	c := evo.Config{Method: es.SepCMA{}, Network: controller(env), Normalize: true, Generations: 40, Population: 32, Seed: 1}
	good := Must(evo.Evolve(t.Context(), env, c))
	for _, c := range []evo.Config{{Method: es.CEM{Sigma: 50}}, {Rate: 1, Sever: 0.5}} {
		c.Network, c.Generations, c.Population = good.Best, 3, 4
		r := Must(evo.Evolve(t.Context(), env, c))
		again := Must(Must(evo.NewSubject(env, r.Best, 1)).Outcome(t.Context()))
		if again.Validation != good.Outcome.Validation || r.Generation != 0 {
			t.Errorf("the agent of generation %d scores %v, want the start's %v", r.Generation, again.Validation, good.Outcome.Validation)
		}
	}
}

func TestTheFirstStepFollowsTheFanIn(t *testing.T) {
	env := cartpole.Environment{}
	c := evo.Config{Method: es.CEM{}, Network: controller(env)} // 16 + 16 + 8 edges into 4 + 4 + 2 neurons
	fresh := Must(c.Sigma(env))
	c.Refine = true
	Near(t, "sigma", []float64{fresh, Must(c.Sigma(env))}, []float64{0.70710678, 0.070710678}, 1e-6)
}
