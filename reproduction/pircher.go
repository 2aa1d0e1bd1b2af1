package main

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/internal/lists"
)

// The bounds of readings.md, in percent or as Spearman's R.
const (
	alike, learns, slightly, fewEdges = 1, 50, 5, 5
	nearlySame, unlike                = 0.8, 0.5
)

var (
	solvers  = []reading{{"SGD", "solver=sgd"}, {"Momentum", "solver=momentum"}, {"Adam", "solver=adam"}}
	dataSets = []reading{{"MNIST", "data=mnist"}, {"Fashion-MNIST", "data=fashion-mnist"}}
	rankings = []reading{{"global", "spread=global"}, {"per layer", "spread=uniform"}}
	rewinds  = []reading{{"ticket from the start", "rewind=0"}, {"trained ticket", "rewind=last"}}

	strengths   = each("strength %s", "strength", "0.1", "0.3")
	lightning   = within("init=lightning", each("lightning %s", "strength", "0.1", "0.3"))
	diversities = each("`%s`", "init", "dense-diversity", "sparse-diversity")
	starts      = append([]reading{{"Glorot", "init=glorot|standard"}}, lightning...)

	large  = []string{"gnp-1194", "small-world-1194"}
	small  = []string{"gnp-177", "small-world-177", "human", "celegans", "celegans-gnp", "celegans-lenet"}
	models = slices.Concat(large, small)
	// unrestricted are the models that also ran with all edges.
	unrestricted = each("`%s`", "model", "celegans", "gnp-177", "human")
)

// The runs of figure 3.
const (
	plain        = "sweep=recurrent init=standard prune=none "
	ticket       = " init=winning-ticket strength="
	implantation = " init=structure-implantation rewind="
	allEdges     = " sweep=unrestricted all-edges=true"
)

// A judges makes the usual judgments on some runs.
type judges struct{ all runs }

func (j judges) of(where, measure string) sample { return j.all.where(where).of(measure) }

// level judges the mean of a measure.
func (j judges) level(measure string, by func(estimate) finding) func(string) finding {
	return func(where string) finding { return by(level(j.of(where, measure))) }
}

// lead judges by how much some runs exceed the best of some others.
func (j judges) lead(measure string, by func(estimate) finding, first string, others ...string) func(string) finding {
	return func(where string) finding {
		rivals := lists.Map(others, func(other string) sample { return j.of(where+" "+other, measure) })
		return by(lead(j.of(where+" "+first, measure), highest(rivals...)))
	}
}

func above(bound float64) func(estimate) finding {
	return func(e estimate) finding { return e.above(bound) }
}

func below(bound float64) func(estimate) finding {
	return func(e estimate) finding { return e.below(bound) }
}

func between(low, high float64) func(estimate) finding {
	return func(e estimate) finding { return e.between(low, high) }
}

func ofModels(names ...string) []string {
	return lists.Map(names, func(name string) string { return "model=" + name })
}

func pircher(all runs) map[string]claim {
	j, claims := judges{all}, map[string]claim{}
	for _, part := range []map[string]claim{j.initializers(), j.lowDegrees(), j.networks(), j.changes(), j.noise()} {
		maps.Copy(claims, part)
	}
	return claims
}

// initializers has the claims of figure 2B.
func (j judges) initializers() map[string]claim {
	const dense = "sweep=initializers"
	pretrained := within(dense, crossed(strengths, rewinds))
	return map[string]claim{
		"lightning": {within(dense, lightning), solvers, j.lead(speed, above(0), "",
			"init=standard strength=", "init=dense-diversity strength=", "init=sparse-diversity strength=")},
		"diversity":    {within(dense, diversities), solvers, j.lead(speed, below(alike), "", "init=standard")},
		"dense-alike":  {pretrained, solvers, j.lead(best, between(-alike, alike), implantation, ticket)},
		"dense-faster": {pretrained, solvers, j.lead(speed, above(0), implantation, ticket)},
		"dense-helps":  {within(dense, strengths), solvers, j.lead(speed, above(0), implantation, "init=standard strength=")},
	}
}

// lowDegrees has the claims of table 9.
func (j judges) lowDegrees() map[string]claim {
	const rests, trains = "sweep=low-degree", "sweep=low-degree-feedback"
	degrees := func(values ...string) []reading { return each("c = %s", "mean-degree", values...) }
	low := append(within(rests, degrees("5", "10")), reading{"c = 10, keeps training", trains + " mean-degree=10"})
	deep := within("sweep=deep-glorot mean-degree=22", []reading{
		{"`lenet-4x300`, c = 22", "prune=iterative"}, {"`lenet-4x300`, c = 22, keeps training", "prune=iterative-feedback"},
	})
	return map[string]claim{
		"glorot-fails": {within("init=glorot", crossed(rankings, low)), solvers, j.level(best, below(learns))},
		"glorot-learns": {
			within("init=glorot", crossed(rankings, append(within(rests, degrees("15", "22")), deep...))),
			solvers,
			j.level(best, above(learns)),
		},
		"diversity-learns": {
			within("sweep=low-degree-diversity", crossed(diversities, crossed(rankings, degrees("5", "10")))), solvers, j.level(best, above(learns)),
		},
		"lightning-learns": {crossed(lightning, crossed(rankings, low)), solvers, j.level(best, above(learns))},
	}
}

// networks has the claims of figures 2A, 2C and 3, and tables 1 to 6.
func (j judges) networks() map[string]claim {
	one := func(name, where string) []reading { return []reading{{name, where}} }
	pretrained := within(plain, each("`%s`", "model", append([]string{"gnp-1194"}, small...)...))
	pruning := within(plain, []reading{{"Wiring, or iterative", ""}, {"Bio pruning", "prune=bio"}})
	mnist, worm := one("MNIST", "data=mnist"), one("Worm", "sweep=worm model=celegans")
	treatments := append(slices.Clone(pruning), within(plain, []reading{{"Ticket", ticket}, {"Implantation", implantation}})...)
	notWorm := lists.Filter(small, func(name string) bool { return name != "celegans" })
	implanted := within(plain+"data=mnist", unrestricted)
	const fromAll = " sweep=unrestricted parent=all-edges"
	return map[string]claim{
		"worm-learns": {within("sweep=worm", each("`%s`", "model", "celegans", "celegans-lenet")), solvers, j.level(best, above(learns))},
		"worm-trained": {
			within("sweep=worm-trained", []reading{{"Ticket", ticket}, {"Implantation", implantation}}), solvers[2:],
			j.level(best, between(95-alike, 95+alike)),
		},
		"worm-leads": {worm, solvers, j.lead(best, above(0), "", "model=celegans-lenet")},
		"alike":      {pretrained, dataSets, j.lead(best, between(-alike, alike), implantation, ticket)},
		"faster": {within(plain, each("`%s`", "model", "gnp-1194", "celegans", "celegans-gnp", "celegans-lenet")), dataSets,
			j.lead(speed, above(0), implantation, ticket)},
		"ticket-177": {within(plain, each("`%s`", "model", "gnp-177", "small-world-177")), dataSets, j.lead(best, above(0), ticket, implantation)},
		"steadier": {
			within(plain+"model=gnp-1194", []reading{{"Against standard weights", ""}, {"Against the ticket", ticket}}), mnist,
			j.lead("dips", below(0), implantation, ""),
		},
		"large-lead": {within(plain, each("`%s`", "model", large...)), dataSets, j.lead(best, above(0), "", ofModels(small...)...)},
		"small-world": {one("1194 neurons", plain), dataSets,
			j.lead(best, above(0), "model=small-world-1194", "model=gnp-1194")},
		"small-world-177": {treatments, dataSets, j.lead(best, between(-alike, alike), "model=small-world-177", "model=gnp-177")},
		"worm-third":      {treatments, dataSets, j.lead(best, above(0), "model=celegans", ofModels(notWorm...)...)},
		"worm-third-all":  {one("All edges", allEdges), mnist, j.lead(best, above(0), "model=celegans", ofModels("gnp-177", "human")...)},
		"all-edges-lead":  {implanted, mnist, j.lead(best, above(0), allEdges, "")},
		"worm-declines":   {within(plain+"data=mnist", unrestricted[1:]), mnist, j.greaterDecline},
		"worm-helped": {
			[]reading{{"From its wiring", plain + "model=celegans"}, {"From all edges", plain + "model=celegans" + fromAll}}, dataSets,
			func(where string) finding {
				return lead(j.of(where+implantation, best), j.of(where+" sweep=recurrent parent=", best)).above(0)
			},
		},
		"worm-no-better":  {pruning, dataSets, j.lead(best, below(alike), "model=celegans", "model=celegans-gnp")},
		"human-no-better": {pruning, dataSets, j.lead(best, below(alike), "model=human", "model=gnp-177")},
		"all-close": {one("Best less worst", plain), dataSets, func(where string) finding {
			all := lists.Map(ofModels(models...), func(model string) sample { return j.of(where+" "+model, best) })
			return lead(highest(all...), lowest(all...)).below(slightly)
		}},
	}
}

// greaterDecline judges whether the worm loses more than another model by being kept to its wiring. The loss is taken seed by seed.
func (j judges) greaterDecline(where string) finding {
	decline := func(where string) sample {
		free, kept := j.of(where+allEdges, best), j.of(where, best)
		if !slices.Equal(free.splits, kept.splits) {
			return sample{}
		}
		floats.Sub(free.values, kept.values)
		return free
	}
	return lead(decline(where+" model=celegans"), decline(where)).above(0)
}

// changes has the claims of figures 4, 6 and 7.
func (j judges) changes() map[string]claim {
	pruned := within("sweep=changes data=mnist", crossed([]reading{{"Pruned", ""}}, starts))
	dense := within("sweep=initializers", crossed([]reading{{"Dense", ""}}, starts))
	feedback := within("sweep=low-degree-feedback spread=global", crossed([]reading{{"Keeps training", ""}}, lightning))
	recurrent := within(plain+"data=mnist", each("`%s`", "model", "gnp-1194", "celegans", "human"))
	kinds := []reading{{"Wiring, or iterative", ""}, {"Bio pruning", "prune=bio"}, {"All edges", allEdges}}
	return map[string]claim{
		"edges-stay":                 {slices.Concat(pruned, feedback, dense), solvers, j.level("edges_changed", below(fewEdges))},
		"recurrent-edges-stay":       {recurrent[1:], kinds, j.level("edges_changed", below(fewEdges))},
		"weights-stay":               {pruned, solvers, j.level("weights_r", above(nearlySame))},
		"recurrent-weights-stay":     {recurrent, solvers[2:], j.level("weights_r", above(nearlySame))},
		"edges-transfer":             {pruned, solvers, j.level("other_data_edges_changed", below(fewEdges))},
		"weights-transfer":           {pruned, solvers, j.level("other_data_weights_r", above(nearlySame))},
		"recurrent-weights-transfer": {recurrent, solvers[2:], j.level("other_data_weights_r", above(nearlySame))},
		"recurrent-biases-differ":    {recurrent, solvers[2:], j.level("other_data_biases_r", below(unlike))},
		"biases-differ":              {pruned, solvers, j.level("other_data_biases_r", below(unlike))},
		"not-isomorphic": {[]reading{{"Dense", "sweep=initializers"}, {"Pruned", "sweep=changes"}}, solvers,
			j.level("isomorphic", below(learns))},
	}
}

// noise has the claims of figure 5.
func (j judges) noise() map[string]claim {
	const quiet = "disturb= noise="
	disturbed := within("sweep=noise", []reading{
		{"Weights", "disturb=weights"}, {"Biases", "disturb=biases"}, {"Blocked biases", "disturb=blocked-biases"},
	})
	low, high := each("σ = %s", "noise", "0.001", "0.01"), each("σ = %s", "noise", "0.1")
	return map[string]claim{
		"noise-is-borne": {disturbed, low, j.lead(best, below(slightly), quiet, "")},
		"noise-breaks":   {disturbed[:1], high, j.lead(best, above(slightly), quiet, "")},
		"biases-bear-it": {disturbed[1:], append(low[1:], high...), j.lead(best, above(0), "", "disturb=weights")},
		"biases-learn":   {[]reading{{"Blocked weights", "sweep=noise disturb=blocked-weights"}}, low, j.level(best, between(35, 65))},
		"biases-do-it": {
			[]reading{{"Blocked weights", "sweep=noise disturb=blocked-weights"}},
			low[:1],
			j.lead(best, above(0), "", "disturb=blocked-biases"),
		},
		"overreacts":      {disturbed[:1], high, j.level("weight_change", above(1))},
		"weights-persist": {disturbed[:2], low, j.level("weights_r", above(nearlySame))},
	}
}
