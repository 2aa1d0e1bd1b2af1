package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A step is a spec, or a part of one.
type step struct {
	spec string
	// part, if not empty, names the runs that meet the conditions of where. A later step may have them too.
	part, where string
	// compares says that the trained networks of each model and seed are compared in pairs.
	compares bool
}

func (s step) String() string { return strings.TrimSuffix(s.spec+", "+s.part, ", ") }

const (
	figure3       = "pircher-figure-3-tables-1-6"
	smallNetworks = "model=gnp-177|small-world-177|human|celegans|celegans-gnp|celegans-lenet"
)

// fullSize is the experiments of both papers, in the order in which they are run. What the headline claims need is first.
var fullSize = queue{dir: "specs", steps: []step{
	{spec: "gerum-figures-2-3"},
	{spec: "gerum-figure-5"},
	{spec: "pircher-figure-2"},
	{spec: "pircher-table-9"},
	{spec: figure3, part: "the headlines", where: "data=mnist init=standard prune=none"},
	{spec: "pircher-figure-5", part: "the headline", where: "disturb=|blocked-weights noise=|0.0001"},
	{spec: figure3, part: "small networks on MNIST", where: "data=mnist " + smallNetworks},
	{spec: figure3, part: "small networks", where: smallNetworks},
	{spec: figure3},
	{spec: "pircher-figures-4-6", compares: true},
	{spec: "pircher-figures-7-8", compares: true},
	{spec: "pircher-figure-5"},
}}

// A queue is some steps, and the folder of their specs.
type queue struct {
	dir   string
	steps []step
}

// A stage is a step with its plan, and its own jobs of that.
type stage struct {
	step
	plan *bench.Plan
	jobs []job
}

// stagesOf returns the steps that a plan is of. A plan is named by its spec, which a dot and its code may follow.
func (q queue) stagesOf(plan *bench.Plan) (stages []stage, err error) {
	spec, _, _ := strings.Cut(plan.Name, ".")
	for _, s := range lists.Filter(q.steps, func(s step) bool { return s.spec == spec }) {
		jobs, err := jobsOf(plan)
		if err != nil {
			return nil, err
		}
		stages = append(stages, stage{s, plan, lists.Filter(jobs, func(j job) bool { return j.settings.meets(s.where) })})
	}
	return stages, nil
}

// plan plans all steps, so that missing data show at once. Each code has its own plans, and leaves those of others.
func (q queue) plan(ctx context.Context, runner *bench.Runner) (all []stage, err error) {
	for _, spec := range lists.Distinct(lists.Map(q.steps, func(s step) string { return s.spec })) {
		sweep, err := bench.ReadSweep(filepath.Join(q.dir, spec+".toml"), false)
		if err != nil {
			return nil, err
		}
		sweep.Name += "." + runner.Code
		plan, err := runner.Plan(ctx, sweep)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", spec, err)
		}
		stages, err := q.stagesOf(plan)
		if err != nil {
			return nil, err
		}
		all = append(all, stages...)
	}
	slices.SortFunc(all, func(a, b stage) int { return slices.Index(q.steps, a.step) - slices.Index(q.steps, b.step) })
	return all, nil
}

// collect adds to a ledger what a store has finished of the queue, and returns the store's other plans.
func (q queue) collect(store bench.Store, l ledger) (others []*bench.Plan, err error) {
	plans, err := plansIn(store)
	if err != nil {
		return nil, err
	}
	var all []stage
	for _, plan := range plans {
		stages, err := q.stagesOf(plan)
		if err != nil {
			return nil, err
		}
		if stages == nil {
			others = append(others, plan)
		}
		all = append(all, stages...)
	}
	for _, s := range all {
		if err := l.addRuns(store, s.plan, s.jobs); err != nil {
			return nil, err
		}
	}
	for _, s := range lists.Filter(all, func(s stage) bool { return s.compares }) {
		chosen, _ := l.choose(s.jobs)
		if err := l.addPairs(store, s.plan, chosen); err != nil {
			return nil, err
		}
	}
	return others, nil
}

// run does the runs that neither a ledger nor the runner's store has. It writes only to the store.
func (q queue) run(ctx context.Context, runner *bench.Runner, l ledger) error {
	stages, err := q.plan(ctx, runner)
	if err != nil {
		return err
	}
	if _, err := q.collect(runner.Store, l); err != nil {
		return err
	}
	var unfinished []string
	for _, s := range stages {
		if err := s.do(ctx, runner, l, lists.Filter(trialsOf(s.jobs), l.lacks)); err != nil {
			return err
		}
		chosen, waiting := l.choose(s.jobs)
		if err := s.do(ctx, runner, l, s.lacking(l, chosen)); err != nil {
			return err
		}
		if waiting != nil || slices.ContainsFunc(chosen, l.lacks) {
			unfinished = append(unfinished, s.String())
		}
	}
	if unfinished != nil {
		return fmt.Errorf("some runs have failed in %s: run this again to repeat them", strings.Join(unfinished, "; "))
	}
	return nil
}

// lacking returns the jobs that a ledger lacks, or whose networks a lacking comparison needs.
func (s stage) lacking(l ledger, jobs []job) []job {
	needed := map[string]bool{}
	if s.compares {
		for _, both := range slices.Concat(l.lackingPairs(jobs)...) {
			needed[both[0].id], needed[both[1].id] = true, true
		}
	}
	return lists.Filter(jobs, func(j job) bool { return l.lacks(j) || needed[j.id] })
}

// do runs some jobs seed by seed, so that a part of them is balanced over the variants, and adds them to a ledger.
func (s stage) do(ctx context.Context, runner *bench.Runner, l ledger, jobs []job) error {
	keys := map[uint64][]string{}
	for _, j := range jobs {
		keys[j.seed] = append(keys[j.seed], j.key)
	}
	for _, seed := range slices.Sorted(maps.Keys(keys)) {
		if err := runner.RunSome(ctx, s.plan, keys[seed]); err != nil {
			return err
		}
	}
	return l.addRuns(runner.Store, s.plan, jobs)
}

// status prints how many of each step's runs a ledger has. Trials count, and parents do not.
func (q queue) status(ctx context.Context, w io.Writer, runner *bench.Runner, l ledger) error {
	stages, err := q.plan(ctx, runner)
	if err != nil {
		return err
	}
	count := func(jobs []job) int { return len(groupBy(jobs, func(j job) string { return j.id })) }
	for _, s := range stages {
		trials := trialsOf(s.jobs)
		chosen, waiting := l.choose(s.jobs)
		all := count(slices.Concat(trials, chosen, waiting))
		lacking := count(slices.Concat(lists.Filter(slices.Concat(trials, waiting), l.lacks), s.lacking(l, chosen)))
		fmt.Fprintf(w, "%4d of %4d runs  %s\n", all-lacking, all, s)
	}
	return nil
}
